"""The text of a DOCX file, with its tables, notes and equations, in reading order.

Elements are known by their local names, so Strict Open XML reads like the usual kind.
"""

import re
from itertools import count
from typing import Any
from zipfile import ZipFile

from ..errors import InputError
from .office import parsed, related

_NOTICE = (
    "Figures, images, headers, footers, comments and list numbers were not read. "
    "Page marks follow the breaks saved in the file."
)
# XML cannot hold these characters, so no document's text has them.
_BREAK, _STRUCK, _LIVE = "\f", "\1", "\2"
_SYMBOLS = {"tab": "\t", "cr": "\n", "noBreakHyphen": "-", "lastRenderedPageBreak": _BREAK}
# Formatting, text that a tracked change removed, and the second copy of a text box.
_UNREAD = {"pPr", "rPr", "del", "moveFrom", "Fallback"}
_SHIFTED = {
    "superscript": (str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻"), "^"),
    "subscript": (str.maketrans("0123456789+-−", "₀₁₂₃₄₅₆₇₈₉₊₋₋"), "_"),
}
_SYMBOL_FONT = {"A3": "≤", "B3": "≥", "B1": "±", "B4": "×", "B9": "≠", "BB": "≈", "B0": "°", "6D": "µ", "2D": "−"}
_UNKNOWN_SYMBOL = "[symbol]"
_CAVEATS = {
    "sym": f"A character of a symbol font may stand as {_UNKNOWN_SYMBOL}.",
    "oMath": "Equations were put on one line, and may have lost accents and layout.",
    "altChunk": "An embedded document was not read.",
}

Format = dict[str, str]
"""A run's properties by name, each with its value."""


def read_docx(archive: ZipFile, where: str) -> tuple[str, str]:
    """The text with page marks, and a notice of what was not read."""
    main = next((name for name in related(archive, "").values() if name.startswith("word/")), "word/document.xml")
    document, reader = parsed(archive, main), _Reader(archive)
    if not (body := reader.text(document)).strip():
        raise InputError(f"{where}: the DOCX has no text, and figures are not read. Give the text.")
    notes = [
        f"[{kind} {_attribute(note, 'id')}] {text}"
        for kind in ("footnote", "endnote")
        for note in _part(archive, f"{kind}s")
        if (text := reader.text(note).strip())
    ]
    # Word saves a typed page break and, just after it, the break that it drew.
    pages = re.split(r"\f(?:\s*?\f)?", body)
    whole = "\n\n".join([*(f"[page {number}]\n{page.strip()}" for number, page in zip(count(1), pages)), *notes])
    caveats = [said for name, said in _CAVEATS.items() if document.find(f".//{{*}}{name}") is not None]
    caveats += ["Struck-out text stands between ~~ marks."] * (_STRUCK in whole)
    caveats += ["Hidden text was not read."] * reader.met_hidden_text
    whole = re.sub(f"{_LIVE}( *){_STRUCK}", r"\1", whole)
    return re.sub(f"[{_STRUCK}{_LIVE}]", "~~", whole), " ".join([_NOTICE, *caveats])


class _Reader:
    def __init__(self, archive: ZipFile) -> None:
        self._styles = {_attribute(style, "styleId"): style for style in _part(archive, "styles")}
        self.met_hidden_text = False

    def text(self, element: Any, inherited: Format | None = None) -> str:
        name = _name(element)
        if name in _UNREAD:
            return ""
        if (leaf := _leaf(name, element)) is not None:
            return leaf
        if name == "p":
            inherited = self._style(_value(element, "{*}pPr/{*}pStyle"))
        parts = [(_name(child), self.text(child, inherited)) for child in element]
        inner = "".join(text for _, text in parts)
        if name == "r":
            return self._formatted(inner, (inherited or {}) | self._style(_value(element, "{*}rPr/{*}rStyle")), element)
        if name == "tc":
            return f" {' '.join(inner.split())} |" + _BREAK * (_BREAK in inner)
        if name == "tr":
            # A row that starts a page carries the break in each of its cells.
            return _BREAK * (_BREAK in inner) + f"|{inner.replace(_BREAK, '')}\n"
        return inner + "\n" if name == "p" else _equation(name, element, parts) or inner

    def _style(self, name: str | None, depth: int = 20) -> Format:
        if not (name and depth) or (style := self._styles.get(name)) is None:
            return {}
        return self._style(_value(style, "{*}basedOn"), depth - 1) | _format(style)

    def _formatted(self, text: str, style: Format, run: Any) -> str:
        on = {name: value for name, value in (style | _format(run)).items() if value not in ("0", "false", "off")}
        if not (core := text.strip()):
            return text
        if "vanish" in on:
            self.met_hidden_text = True
            return ""
        shown = core
        if on.get("vertAlign") in _SHIFTED and not re.fullmatch(r"st|nd|rd|th|\W+|\[(foot|end)note .*", core):
            shown = _shifted(core, on["vertAlign"])
        return text.replace(core, f"{_STRUCK}{shown}{_LIVE}" if on.keys() & {"strike", "dstrike"} else shown, 1)


def _leaf(name: str, element: Any) -> str | None:
    if name == "t":
        return element.text or ""
    if name == "br":
        return _BREAK if _attribute(element, "type") == "page" else "\n"
    if name in ("footnoteReference", "endnoteReference"):
        return f"[{name.removesuffix('Reference')} {_attribute(element, 'id')}]"
    if name == "sym":
        known = _SYMBOL_FONT if _attribute(element, "font") == "Symbol" else {}
        return known.get(_attribute(element, "char")[-2:].upper(), _UNKNOWN_SYMBOL)
    return _SYMBOLS.get(name)


def _equation(name: str, element: Any, parts: list[tuple[str, str]]) -> str:
    """A piece of an equation on one line, if the element is one."""
    inner = "".join(text for _, text in parts)

    def setting(key: str, default: str) -> str:
        return default if (value := _value(element, f"{{*}}{name}Pr/{{*}}{key}")) is None else value

    match name:
        case "sup" | "sub" if inner:
            return _shifted(inner, "superscript" if name == "sup" else "subscript")
        case "f":
            # The space keeps 1¼ from reading as 11/4.
            return " " + "/".join(_grouped(text) for part, text in parts if part in ("num", "den"))
        case "rad":
            degree = dict(parts).get("deg")
            return f"{_shifted(degree, 'superscript') if degree else ''}√{_grouped(dict(parts).get('e', ''))}"
        case "d":
            inside = setting("sepChr", "|").join(text for part, text in parts if part == "e")
            return setting("begChr", "(") + inside + setting("endChr", ")")
        case "nary":
            return setting("chr", "∫") + inner
        case "mr" | "eqArr":
            return f"[{', '.join(text for part, text in parts if part == 'e')}]"
    return ""


def _shifted(text: str, position: str) -> str:
    digits, sign = _SHIFTED[position]
    return text.translate(digits) if re.fullmatch(r"[0-9+\-−]+", text) else sign + _grouped(text)


def _grouped(text: str) -> str:
    return text if re.fullmatch(r"[\d.]+|\w|\([^()]*\)", text) else f"({text})"


def _part(archive: ZipFile, name: str) -> Any:
    return parsed(archive, f"word/{name}.xml") if f"word/{name}.xml" in archive.namelist() else ()


def _format(element: Any) -> Format:
    return {_name(each): _attribute(each, "val") for each in element.iterfind("{*}rPr/*")}


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _value(element: Any, path: str) -> str | None:
    return None if (found := element.find(path)) is None else _attribute(found, "val")


def _attribute(element: Any, name: str) -> str:
    return next((str(value) for key, value in element.items() if key.endswith("}" + name)), "")
