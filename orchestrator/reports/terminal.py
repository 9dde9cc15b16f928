"""A document on a terminal. No text is read as Rich markup."""

from collections.abc import Iterable, Iterator

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from ..document import (
    Block,
    Code,
    Details,
    Grid,
    Heading,
    Items,
    Line,
    Paragraph,
    Picture,
    Quotation,
    inert_in_logs,
    parts,
    visible,
)
from .model_text import expanded

WIDEST = 110

_STYLES = {None: "", "strong": "bold", "good": "bold green", "warn": "bold yellow", "bad": "bold red", "faint": "dim"}
_STYLES |= {"emphasis": "italic", "struck": "strike", "code": "cyan"}
_KEPT_MARKS = {"struck": "~~", "code": "`"}
"""These would be lost with no colours."""


def styled(line: Line) -> Text:
    marked = ((_KEPT_MARKS.get(tone or "", ""), text, _STYLES[tone]) for text, tone in parts(line))
    return Text.assemble(*((f"{mark}{text}{mark}", style) for mark, text, style in marked))


def to_terminal(blocks: Iterable[Block], console: Console | None = None) -> str:
    """With the colours and width of `console`, or plain."""
    console = console or Console(color_system=None, width=WIDEST)
    return inert_in_logs("".join(f"{line}\n" for line in _lines(console, expanded(blocks), "", "")))


def _lines(console: Console, blocks: Iterable[Block], first: str, rest: str) -> Iterator[str]:
    """`first` stands before the first line, and `rest` before the others."""
    is_close = True
    for block in (block for block in blocks if not isinstance(block, Picture | Details)):
        if not (is_close or (rest and isinstance(block, Items))):
            yield rest.rstrip()
        match block:
            case Code(text):  # never wrapped or indented, so that it can be copied
                yield from [first.rstrip()] * (first != rest)
                yield visible(text).removesuffix("\n")
            case Items(items, start):
                for number, item in enumerate(items, start or 0):
                    mark = "• " if start is None else f"{number}. "
                    yield from _lines(console, item, first + mark, rest + " " * len(mark))
                    first = rest
            case Quotation(inner):
                yield from _lines(console, inner, f"{first}│ ", f"{rest}│ ")
            case Heading() | Paragraph() | Grid():
                with console.capture() as captured:
                    console.print(_block(block), width=max(20, min(console.width, WIDEST) - len(rest)))
                for line in captured.get().splitlines():
                    yield (first + line).rstrip()
                    first = rest
        first, is_close = rest, isinstance(block, Heading) and block.level > 1


def _block(block: Heading | Paragraph | Grid) -> RenderableType:
    match block:
        case Heading(text, level):
            return Text(visible(text), style="bold cyan" if level == 2 else "bold")
        case Paragraph(line):
            return styled(line)
        case Grid(head, rows):
            table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
            for title in head:
                table.add_column(styled(title), overflow="fold")
            for row in rows:
                table.add_row(*map(styled, row))
            return table
