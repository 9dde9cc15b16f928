"""A document on a terminal. No text is read as Rich markup."""

from collections.abc import Iterable

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from ..document import Block, Bullets, Code, Details, Grid, Heading, Line, Paragraph, Picture, parts, visible

WIDEST = 110

_STYLES = {None: "", "strong": "bold", "good": "bold green", "warn": "bold yellow", "bad": "bold red", "faint": "dim"}


def styled(line: Line) -> Text:
    return Text.assemble(*((text, _STYLES[tone]) for text, tone in parts(line)))


def to_terminal(blocks: Iterable[Block], console: Console | None = None) -> str:
    """With the colours and width of `console`, or plain."""
    console = console or Console(color_system=None, width=WIDEST)
    with console.capture() as captured:
        under_heading = True
        for block in (block for block in blocks if not isinstance(block, Picture | Details)):
            if not under_heading:
                console.print()
            if isinstance(block, Code):  # never wrapped, so that it can be copied
                console.print(Text(visible(block.text).rstrip()), soft_wrap=True)
            else:
                console.print(_block(block), width=min(console.width, WIDEST))
            under_heading = isinstance(block, Heading) and block.level > 1
    return "".join(line.rstrip() + "\n" for line in captured.get().splitlines())


def _block(block: Heading | Paragraph | Bullets | Grid) -> RenderableType:
    match block:
        case Heading(text, level):
            return Text(visible(text), style="bold cyan" if level == 2 else "bold")
        case Paragraph(line):
            return styled(line)
        case Bullets(lines):
            bullets = Table.grid(padding=(0, 1))
            bullets.add_column()
            bullets.add_column(overflow="fold")
            for line in lines:
                bullets.add_row("•", styled(line))
            return bullets
        case Grid(head, rows):
            table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
            for title in head:
                table.add_column(styled(title), overflow="fold")
            for row in rows:
                table.add_row(*map(styled, row))
            return table
