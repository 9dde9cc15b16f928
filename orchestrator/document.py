"""The parts of a report. Their texts are plain: each format escapes them in its own way."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

Tone = Literal["strong", "good", "warn", "bad", "faint", "emphasis", "struck", "code"]

# Controls that a terminal obeys, and the marks that reorder text.
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_WORKFLOW_COMMAND = re.compile(
    r"(?:(?<=##)(?=\[)|(?<![^\n])[^\S\n]*(?=::))(?=(?:\[|::)(?:add-|remove-|set-|save-|stop-|echo|error|warning|notice|debug|(?:end)?group))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Span:
    text: str
    tone: Tone = "strong"


@dataclass(frozen=True)
class Markdown:
    """Text as a model wrote it. Its lists, tables and code become parts of the report, and its HTML stays text."""

    text: str


Line = str | Span | Markdown | tuple[str | Span | Markdown, ...]


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    line: Line


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[Line]


@dataclass(frozen=True)
class Items:
    """A list whose items hold blocks. With a `start` it is numbered."""

    items: Sequence[Sequence["Block"]]
    start: int | None = None


@dataclass(frozen=True)
class Quotation:
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Grid:
    head: Sequence[str]
    rows: Sequence[Sequence[Line]]


@dataclass(frozen=True)
class Code:
    text: str
    language: str = ""


@dataclass(frozen=True)
class Picture:
    """Only HTML shows it."""

    title: str
    svg: str


@dataclass(frozen=True)
class Details:
    """Marks where a report's answer ends and its details begin. The disclosures go here."""


Block = Heading | Paragraph | Bullets | Items | Quotation | Grid | Code | Picture | Details


@dataclass(frozen=True, kw_only=True)
class Record:
    """What a protocol puts into a decision record."""

    question: str
    options: Mapping[str, str]
    """Each description, by id."""
    option: str | None
    because: str
    confidence: Sequence[Line]
    good: Sequence[Line]
    bad: Sequence[Line]
    revisit: Sequence[str]
    pros: Mapping[str, Sequence[str]]
    cons: Mapping[str, Sequence[str]]
    drivers: Sequence[str] = ()
    supersedes: str | None = None
    """The run whose record this one replaces."""
    changed: Sequence[Line] = ()


def section(title: str, lines: Iterable[Line], *, level: int = 2) -> list[Block]:
    """A heading over bullets, or nothing where there are none."""
    listed = list(lines)
    return [Heading(title, level), Bullets(listed)] if listed else []


def pieces(line: Line) -> tuple[str | Span | Markdown, ...]:
    return line if isinstance(line, tuple) else (line,)


def parts(line: Line) -> list[tuple[str, Tone | None]]:
    return [
        (visible(p if isinstance(p, str) else p.text), p.tone if isinstance(p, Span) else None) for p in pieces(line)
    ]


def visible(text: str) -> str:
    """The text with each control character spelled out."""
    return CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def inert_in_logs(text: str) -> str:
    """The text with a backslash before whatever GitHub's runner would obey as a workflow command."""
    return _WORKFLOW_COMMAND.sub(r"\g<0>\\", text)


def brief(text: str, most: int = 100) -> str:
    line = " ".join(text.strip().partition("\n")[0].split())
    return line if len(line) <= most else line[: most - 1].rstrip() + "…"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
