"""Reading, searching and listing a tree for a seat, within bounds."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Annotated, Literal, NamedTuple

from pydantic import BeforeValidator, Field
from pydantic_core import SchemaError, SchemaValidator, core_schema

from ..values import Value, canon
from . import ranking
from .tree import MissingError, RefusedError, Tree, split

MOST_LOOKUPS = 8
MOST_CHARACTERS = 8000
LONGEST_LINE = 2000
LONGEST_PATTERN = 200
SEARCH_SECONDS = 5
TOO_MANY = f"Refused: the rest, since a turn has {MOST_LOOKUPS} lookups."


class Lookup(Value):
    kind: Literal["read", "search", "list", "find", "tool", "run"]
    path: str | None = None
    start_line: int | None = None
    end_line: int | None = None
    pattern: str | None = None
    tool: str | None = None
    arguments: Annotated[
        str | None, BeforeValidator(lambda given: canon(given) if isinstance(given, dict) else given)
    ] = None
    """A JSON object, as text, since strict providers take no open object."""
    command: str | None = None
    base: bool | None = None
    """Whether to look at the tree as it was before the change."""


class Found(Value):
    """A lookup's answer."""

    text: str
    """All that the seat is shown."""
    lines: dict[str, list[int]] = Field(default_factory=dict)
    """The numbers of the lines that it shows, by file."""
    path: str | None = None
    """The name that code gave to a result which is no file."""
    output: tuple[str, ...] = ()
    """That result's lines."""
    exit_code: int | None = None
    fault: str | None = None
    """Why a tool or a command gave less than a whole answer."""
    on_base: "Found | None" = None
    """What the same command gave before the change."""


class _Row(NamedTuple):
    text: str
    file: str = ""
    line: int = 0


def look_up(tree: Tree, lookup: Lookup, most: int = MOST_CHARACTERS) -> Found:
    path, pattern = lookup.path or "", lookup.pattern or ""
    try:
        if lookup.kind == "read":
            return _read(tree, path, lookup.start_line or 1, lookup.end_line, most)
        if lookup.kind in ("tool", "run"):
            raise RefusedError("that kind of lookup is not offered")
        if not (names := under(tree.files, folder := tree.locate(path))):
            raise MissingError("no file that may be read is there")
        if lookup.kind == "list":
            return _bounded(map(_Row, names), most, "[cut here; narrow the path]")
        if not 0 < len(pattern) <= LONGEST_PATTERN:
            raise RefusedError(f"a pattern has 1 to {LONGEST_PATTERN} characters")
        if lookup.kind == "find":
            return _bounded(_find(tree, folder, pattern), most, "[weaker matches are left out]")
        return _bounded(_search(tree, names, pattern), most, "[cut here; narrow the path or the pattern]")
    except RefusedError as error:
        return refusal(error)


def describe_lookup(lookup: Lookup) -> str:
    lines = f":{lookup.start_line or 1}-{lookup.end_line or 'end'}" if lookup.start_line or lookup.end_line else ""
    within = f" in {lookup.path}" if (lookup.path or ".") != "." else ""
    return {
        "read": f"read {lookup.path}{lines}",
        "list": f"list {lookup.path or '.'}",
        "tool": f"call {lookup.tool} {lookup.arguments or ''}".rstrip(),
        "run": f"run {lookup.command}",
    }.get(lookup.kind, f"{lookup.kind} {lookup.pattern}{within}") + " on the base" * bool(lookup.base)


def refusal(reason: object) -> Found:
    return Found(text=f"Refused: {reason}.")


def numbered(tree: Tree, path: str, start: int = 1, end: int | None = None, *, most: int = MOST_CHARACTERS) -> str:
    found = _read(tree, path, start, end, most)
    return found.text if found.lines else ""


def under(names: Iterable[str], folder: str) -> list[str]:
    return [name for name in names if not folder or f"{name}/".startswith(f"{folder}/")]


def outline(tree: Tree, most: int) -> str:
    """The tree's files. Folders give way to a count of their files, the deepest first, until it fits."""
    paths = [name.split("/") for name in tree.files]
    for depth in range(min(8, max(map(len, paths), default=1)), 0, -1):
        for with_files in (True, False):
            cut = (
                parts if len(parts) <= depth and (with_files or len(parts) == 1) else [*parts[:-1][:depth], ""]
                for parts in paths
            )
            counts = Counter(map("/".join, cut))
            rows = [f"{name} ({count} files)" if name.endswith("/") else name for name, count in counts.items()]
            if sum(len(row) + 1 for row in rows) <= most:
                return "\n".join(rows)
    folders_first = sorted(rows, key=lambda row: "/" not in row)
    return _bounded(map(_Row, folders_first), most, f"[cut here; there are {len(paths)} files]").text


def _read(tree: Tree, path: str, start: int, end: int | None, most: int) -> Found:
    lines, name = tree.lines(path), tree.find(path)
    start, end = max(start, 1), min(end or len(lines), len(lines))
    if start > max(len(lines), 1):
        raise MissingError(f"the file has {len(lines)} lines, so there is no line {start}")
    rows = (_Row(f"{n}| {_clipped(lines[n - 1], LONGEST_LINE)}", name, n) for n in range(start, end + 1))
    return _bounded(rows, most, f"[cut here; the file has {len(lines)} lines]", empty="No lines.")


def _search(tree: Tree, names: Sequence[str], pattern: str) -> Iterator[_Row]:
    matches: Callable[[str], bool]
    try:
        # Rust's engine never backtracks, so no pattern takes more than linear time.
        matches = SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")).isinstance_python
    except SchemaError:
        yield _Row("[not a supported regular expression, so it was searched for as plain text]")
        matches = lambda line: pattern in line  # noqa: E731
    deadline = time.monotonic() + SEARCH_SECONDS
    for name in names:
        for index, line in enumerate(split(tree.text(name))):
            if time.monotonic() > deadline:
                yield _Row(f"[stopped in {name} after {SEARCH_SECONDS} s; narrow the path or the pattern]")
                return
            # The masked line must match too, or a search could spell a secret out.
            if matches(line[:LONGEST_LINE]) and matches(shown := tree.lines(name)[index][:LONGEST_LINE]):
                yield _Row(f"{name}:{index + 1}| {_clipped(shown, 240)}", name, index + 1)


def _find(tree: Tree, folder: str, words: str) -> Iterator[_Row]:
    pieces = tree.index.best(words, folder, ((name, tree.text(name)) for name in tree.files))
    for name, first, last in ranking.passages(words, pieces, tree.lines):
        yield _Row(f"{name}:")
        for number, line in enumerate(tree.lines(name)[first - 1 : last], first):
            yield _Row(f"{number}| {_clipped(line, 500)}", name, number)


def _clipped(line: str, most: int) -> str:
    return line if len(line) <= most else f"{line[:most]} [line cut]"


def _bounded(rows: Iterable[_Row], most: int, notice: str, *, empty: str = "No match.") -> Found:
    kept: list[str] = []
    lines: dict[str, list[int]] = {}
    for row in rows:
        if (most := most - len(row.text) - 1) < 0 and kept:
            kept.append(notice)
            break
        kept.append(row.text)
        if row.file:
            lines.setdefault(row.file, []).append(row.line)
    return Found(text="\n".join(kept) or empty, lines=lines)
