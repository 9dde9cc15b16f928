"""A model's Markdown as the parts of a report, so that each format shows it and escapes it as it does any other text.

HTML is not parsed. A link or an image becomes its text and its address, so nothing is loaded or followed.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from ..document import (
    Block,
    Bullets,
    Code,
    Grid,
    Heading,
    Items,
    Line,
    Markdown,
    Paragraph,
    Quotation,
    Span,
    Tone,
    pieces,
)

_TONES: dict[str, Tone] = {"strong": "strong", "em": "emphasis", "s": "struck"}


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("js-default").disable("reference")
    parser.normalizeLink = str  # type: ignore[assignment]  # an address is shown as it was written
    return parser


def expanded(blocks: Iterable[Block]) -> Iterator[Block]:
    """The blocks with no `Markdown` and no `Bullets` left in them."""
    level = 2
    for block in blocks:
        match block:
            case Paragraph(line):
                yield from _laid_out(line, level)
            case Bullets(lines):
                yield Items([_laid_out(line, level) for line in lines])
            case Grid(head, rows):
                yield Grid(head, [[_in_one_line(cell) for cell in row] for row in rows])
            case _:
                level = block.level if isinstance(block, Heading) else level
                yield block


def _laid_out(line: Line, level: int) -> list[Block]:
    """Text that stands before or after the Markdown joins its first or last paragraph."""
    blocks: list[Block] = []
    for piece in pieces(line):
        made = _blocks(SyntaxTreeNode(_parser().parse(piece.text)), level) if isinstance(piece, Markdown) else None
        made = [Paragraph(piece)] if made is None else made
        if blocks and made and isinstance(blocks[-1], Paragraph) and isinstance(made[0], Paragraph):
            blocks[-1] = Paragraph((*pieces(blocks[-1].line), *pieces(made[0].line)))
            del made[0]
        blocks += made
    return blocks


def _in_one_line(line: Line) -> Line:
    def spans(piece: str | Span | Markdown) -> Iterable[str | Span]:
        return _spans(_parser().parseInline(piece.text)[0].children or ()) if isinstance(piece, Markdown) else [piece]

    return tuple(span for piece in pieces(line) for span in spans(piece))


def _blocks(parent: SyntaxTreeNode, level: int) -> list[Block]:
    """Headings keep their order of rank, below the report's own heading of `level`."""
    ranks = sorted({node.tag for node in parent.children if node.type == "heading"})
    blocks: list[Block] = []
    for node in parent.children:
        match node.type:
            case "paragraph":
                blocks.append(Paragraph(_line(node)))
            case "heading":
                blocks.append(Heading(_plain(node), min(6, level + 1 + ranks.index(node.tag))))
            case "fence" | "code_block":
                language = re.match(r"[\w+#.-]{1,30}", node.info.strip())
                blocks.append(Code(node.content, language[0] if language else ""))
            case "bullet_list" | "ordered_list":
                start = int(node.attrs.get("start", 1)) if node.type == "ordered_list" else None
                blocks.append(Items([_blocks(item, level) for item in node.children], start))
            case "blockquote":
                blocks.append(Quotation(_blocks(node, level)))
            case "table":
                head, *rows = (row.children for part in node.children for row in part.children)
                blocks.append(Grid([*map(_plain, head)], [[*map(_line, row)] for row in rows]))
    return blocks


def _line(node: SyntaxTreeNode) -> tuple[str | Span, ...]:
    return tuple(_spans(node.children[0].to_tokens()[0].children or ()))


def _plain(node: SyntaxTreeNode) -> str:
    return "".join(span if isinstance(span, str) else span.text for span in _line(node))


def _spans(tokens: Sequence[Token]) -> Iterator[str | Span]:
    tones: list[Tone | None] = [None]
    address = before = ""
    for token in tokens:
        name, _, side = token.type.partition("_")
        text = "\n" if name.endswith("break") else token.content
        if name in _TONES:
            # In `__init__` and in 2*3*4 the marks are part of the text.
            is_text = tones.pop() is None if side == "close" else token.markup == "__" or before[-1:].isalnum()
            tones += [None if is_text else _TONES[name]] * (side == "open")
            text = token.markup * is_text
        elif name == "link" and token.markup != "autolink":
            text, address = f" ({address})" * (side == "close"), str(token.attrs.get("href"))
        elif name == "image":
            text = f"{text} (image: {token.attrs['src']})"
        tone: Tone | None = "code" if name == "code" else "struck" if "struck" in tones else tones[-1]
        if text:
            yield Span(text, tone) if tone else text
            before = text
