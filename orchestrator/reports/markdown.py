"""A document as Markdown, in which no user's or model's text becomes markup, a link or a mention."""

import re
from collections.abc import Iterable
from itertools import count, groupby, repeat

from ..document import (
    Block,
    Code,
    Grid,
    Heading,
    Items,
    Line,
    Paragraph,
    Quotation,
    inert_in_logs,
    parts,
    visible,
)
from .model_text import expanded

_INLINE = re.compile(r"[\\`*\[\]<>|~]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_LINE_START = re.compile(r"^(\d*)((?<=\d)[.)](?=\s|$)|(?<!\d)[#+=-])")
# GitHub links these even when they are escaped, but not across a word joiner.
_AUTOMATIC = re.compile(r"(?<!\w)@(?=\w)|:(?=//)|\bwww(?=\.)")
_MARKS = {None: "", "faint": "", "emphasis": "*", "struck": "~~"}


def to_markdown(blocks: Iterable[Block]) -> str:
    return inert_in_logs(_joined(expanded(blocks)) + "\n")


def _joined(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(_block, blocks)))


def _block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {_one_line(text)}"
        case Paragraph(line):
            return "\n\n".join(_lines(line))
        case Items(items, start):
            marks = repeat("- ") if start is None else (f"{number}. " for number in count(start))
            return "\n".join(
                _indented(_joined(item), mark, " " * len(mark)) for item, mark in zip(items, marks, strict=False)
            )
        case Quotation(blocks):
            return "\n".join(f"> {line}" for line in _joined(blocks).split("\n"))
        case Grid(head, rows):
            cells = [map(_cell, head), ["---"] * len(head), *(map(_cell, row) for row in rows)]
            return "\n".join(f"| {' | '.join(row)} |" for row in cells)
        case Code(text, language):
            ticks, code = _ticks(text, 3), visible(text).removesuffix("\n")
            return f"{ticks}{language}\n{code}\n{ticks}"
    return ""


def _indented(text: str, first: str, rest: str) -> str:
    return first + re.sub(r"\n(?=.)", "\n" + rest, text)


def _ticks(code: str, fewest: int) -> str:
    return "`" * max(fewest, 1 + max(map(len, re.findall("`+", code)), default=0))


def _cell(line: Line) -> str:
    return " ".join(_lines(line, in_table=True))


def _one_line(line: Line) -> str:
    return " ".join(_lines(line))


def _lines(line: Line, *, in_table: bool = False) -> list[str]:
    written = ""
    for tone, run in groupby(parts(line), key=lambda part: part[1]):
        text = "".join(each for each, _ in run)
        if tone == "code":
            code, pad = " ".join(text.split("\n")), " " * ("`" in text or text[0] == text[-1] == " ")
            written += _ticks(code, 1) + pad + (code.replace("|", r"\|") if in_table else code) + pad + _ticks(code, 1)
            continue
        escaped = _AUTOMATIC.sub(r"\g<0>&#8288;", _INLINE.sub(r"\\\g<0>", text))
        mark = _MARKS.get(tone, "**")
        written += re.sub(r"\S(?:.*\S)?", rf"{mark}\g<0>{mark}", escaped) if mark else escaped
    return [_LINE_START.sub(r"\1\\\2", each.strip()) for each in written.split("\n") if each.strip()]
