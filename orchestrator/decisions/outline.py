"""Markdown cut into sections and blocks, each keeping the text as it was typed."""

import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.token import Token

_PARSER = MarkdownIt("commonmark").enable("table").disable("inline")
_CODE_OR_COMMENT = re.compile(r"(`[^`\n]*+`)|<!--.*?(?:-->|\Z)", re.S)
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])[ \t]*(?:\[[ xX]\] +)?")


@dataclass
class Block:
    kind: str
    text: str
    items: list[str] = field(default_factory=list)
    """A list's items, or a table's rows."""


@dataclass
class Section:
    heading: str
    level: int
    blocks: list[Block] = field(default_factory=list)

    @property
    def body(self) -> str:
        return join(*(block.text for block in self.blocks))

    @property
    def text(self) -> str:
        return join(f"{'#' * self.level} {self.heading}" if self.heading else "", self.body)


def join(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part.strip())


def without_comments(text: str) -> str:
    """The text less its HTML comments; those shown as code stay."""
    if "<!--" not in text:
        return text
    lines = text.split("\n")
    for token in _PARSER.parse(text):
        is_closed = token.type == "inline" and "-->" in token.content
        if token.map and "<!--" in token.content and (is_closed or token.type == "html_block"):
            start, end = token.map
            kept = _CODE_OR_COMMENT.sub(r"\1", "\n".join(lines[start:end])).split("\n")
            lines[start:end] = kept + [""] * (end - start - len(kept))
    return "\n".join(lines)


def outline(text: str, *, is_heading: Callable[[str], bool]) -> list[Section]:
    """The sections in order; the first has no heading, and holds what stands before any.

    In a text with no subheadings, a line such as `Options:` is one if `is_heading` says so.
    """
    lines = text.split("\n")
    tokens = _PARSER.parse(text)
    starts = [index for index, token in enumerate(tokens) if token.level == 0 and token.map]
    has_subheadings = sum(tokens[index].type == "heading_open" for index in starts) > 1

    sections = [Section("", 0)]
    done = 0
    for index, following in zip(starts, [*starts[1:], len(tokens)], strict=False):
        token = tokens[index]
        start, end = token.map or (done, done)
        _add_definitions(sections[-1], lines[done:start])
        done = end
        source = "\n".join(lines[start:end]).rstrip()
        if token.type == "heading_open":
            sections.append(Section(tokens[index + 1].content, int(token.tag[1])))
        elif token.type == "paragraph_open" and not has_subheadings and is_heading(lines[start]):
            rest = "\n".join(lines[start + 1 : end])
            sections.append(Section(lines[start].strip(), 2, [Block("paragraph", rest)] if rest else []))
        else:
            kind = "list" if token.type.endswith("list_open") else token.type.removesuffix("_open")
            inner = tokens[index:following]
            items = _rows(inner) if kind == "table" else _items(inner, lines) if kind == "list" else []
            sections[-1].blocks.append(Block(kind, source, items))
    _add_definitions(sections[-1], lines[done:])
    return sections


def _add_definitions(section: Section, lines: list[str]) -> None:
    """Keep the lines between tokens. They are link definitions, the only text that yields no token."""
    if text := "\n".join(lines).strip():
        section.blocks.append(Block("definitions", text))


def _items(tokens: list[Token], lines: list[str]) -> list[str]:
    items = []
    for token in tokens:
        if token.type == "list_item_open" and token.level == 1 and token.map:
            first, *rest = lines[token.map[0] : token.map[1]]
            item = _BULLET.sub("", first, count=1) + "\n" + textwrap.dedent("\n".join(rest))
            items.append(item.strip())
    return [item for item in items if item]


def _rows(tokens: list[Token]) -> list[str]:
    """Each row as its first cell, then a line for each other cell under its column's name."""
    rows: list[list[str]] = []
    for token in tokens:
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":
            rows[-1].append(token.content)
    header, *body = rows
    described = (
        [row[0], *(f"{name}: {cell}" for name, cell in zip(header[1:], row[1:], strict=False) if cell)] for row in body
    )
    return [text for lines in described if (text := "\n".join(lines).strip())]
