"""The text of a DOCX file, with its tables and notes, in reading order."""

import io
import re
import zipfile
from itertools import count
from typing import Any

import docx
from docx.oxml.parser import parse_xml

from ..errors import InputError

MAX_UNPACKED = 50_000_000

_NOTICE = (
    "Figures, images, headers, footers, comments and list numbers were not read. "
    "Page marks follow the breaks saved in the file."
)
_BREAK = "\f"  # marks a page break; XML cannot hold it, so no document's text has it
_SYMBOLS = {"tab": "\t", "cr": "\n", "noBreakHyphen": "-", "lastRenderedPageBreak": _BREAK}
# Formatting, text that a tracked change removed, and the second copy of a text box.
_UNREAD = {"pPr", "rPr", "del", "moveFrom", "Fallback"}


def read_docx(data: bytes, where: str) -> tuple[str, str]:
    """The text with page marks, and a notice of what was not read."""
    try:
        body, notes = _read(data, where)
    except InputError:
        raise
    except Exception as error:  # a damaged file surfaces as nearly any exception
        raise InputError(f"{where}: the DOCX cannot be read ({str(error)[:200]}). Save it again.") from None
    if not body.strip():
        raise InputError(f"{where}: the DOCX has no text, and figures are not read. Give the text.")

    # Word saves a typed page break and, just after it, the break that it drew.
    pages = re.split(r"\f(?:\s*?\f)?", body)
    marked = [f"[page {number}]\n{page.strip()}" for number, page in zip(count(1), pages)]
    return "\n\n".join([*marked, *notes]), _NOTICE


def _read(data: bytes, where: str) -> tuple[str, list[str]]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if not any(name.startswith("word/") for name in archive.namelist()):
            raise InputError(f"{where}: this binary file is not DOCX. Give text (such as CSV), PDF or DOCX.")
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
            raise InputError(f"{where}: it unpacks to over the limit of 50 MB. Give only the part that matters.")
        # This reads in small pieces, so a member that understates its size fails before it is unpacked.
        if damaged := archive.testzip():
            raise zipfile.BadZipFile(f"{damaged} is damaged")
        notes = [
            f"[{kind} {_attribute(note, 'id')}] {text}"
            for kind in ("footnote", "endnote")
            if f"word/{kind}s.xml" in archive.namelist()
            for note in parse_xml(archive.read(f"word/{kind}s.xml"))
            if (text := _text(note).strip())
        ]
    return _text(docx.Document(io.BytesIO(data)).element.body), notes


def _text(element: Any) -> str:
    """An element's text. python-docx's own `.text` skips tracked insertions, content controls and text boxes."""
    name = _name(element)
    if name in _UNREAD:
        return ""
    if name == "t":
        return element.text or ""
    if name == "br":
        return _BREAK if _attribute(element, "type") == "page" else "\n"
    if name in ("footnoteReference", "endnoteReference"):
        return f"[{name.removesuffix('Reference')} {_attribute(element, 'id')}]"

    inner = _SYMBOLS.get(name) or "".join(_text(child) for child in element)
    if name == "tc":
        return f" {' '.join(inner.split())} |" + _BREAK * (_BREAK in inner)
    if name == "tr":
        # A row that starts a page carries the break in each of its cells.
        return _BREAK * (_BREAK in inner) + f"|{inner.replace(_BREAK, '')}\n"
    return inner + "\n" if name == "p" else inner


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _attribute(element: Any, name: str) -> str:
    return next((str(value) for key, value in element.items() if key.endswith("}" + name)), "")
