"""A document as Markdown, in which no user's or model's text becomes markup, a link or a mention."""

import re
from collections.abc import Iterable

from ..document import Block, Bullets, Code, Details, Grid, Heading, Line, Paragraph, Picture, parts, visible

_INLINE = re.compile(r"[\\`*\[\]<>|~]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_LINE_START = re.compile(r"^(\d*)((?<=\d)[.)](?=\s|$)|(?<!\d)[#+=-])")
# GitHub links these even when they are escaped, but not across a word joiner.
_AUTOMATIC = re.compile(r"(?<!\w)@(?=\w)|:(?=//)|\bwww(?=\.)")


def to_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(_block(block) for block in blocks if not isinstance(block, Picture | Details)) + "\n"


def _block(block: Heading | Paragraph | Bullets | Grid | Code) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {_one_line(text)}"
        case Paragraph(line):
            return "\n\n".join(_lines(line))
        case Bullets(lines):
            return "\n".join(f"- {_one_line(line)}" for line in lines)
        case Grid(head, rows):
            cells = [map(_one_line, head), ["---"] * len(head), *(map(_one_line, row) for row in rows)]
            return "\n".join(f"| {' | '.join(row)} |" for row in cells)
        case Code(text, language):
            ticks = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
            return f"{ticks}{language}\n{visible(text).rstrip()}\n{ticks}"


def _one_line(line: Line) -> str:
    return " ".join(_lines(line))


def _lines(line: Line) -> list[str]:
    written = ""
    for text, tone in parts(line):
        escaped = _AUTOMATIC.sub(r"\g<0>&#8288;", _INLINE.sub(r"\\\g<0>", text))
        bold = tone not in (None, "faint") and escaped.strip()
        written += f"**{' '.join(escaped.split())}**" if bold else escaped
    return [_LINE_START.sub(r"\1\\\2", each.strip()) for each in written.split("\n") if each.strip()]
