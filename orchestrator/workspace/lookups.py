"""Reading, searching and listing for a seat, within bounds."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal

from pydantic_core import SchemaError, SchemaValidator, core_schema

from ..values import Value
from .tree import MissingError, RefusedError, Tree, as_text, split

MOST_LOOKUPS = 8
MOST_CHARACTERS = 8000
LONGEST_LINE = 2000
LONGEST_PATTERN = 200
SEARCH_SECONDS = 5


class Lookup(Value):
    kind: Literal["read", "search", "list"]
    path: str | None = None
    start_line: int | None = None
    end_line: int | None = None
    pattern: str | None = None


def serve(tree: Tree, lookups: Sequence[Lookup]) -> list[str]:
    """Answer each lookup. A refused one is answered with the reason."""
    answers = [_answer(tree, lookup) for lookup in lookups[:MOST_LOOKUPS]]
    return answers + [f"Refused: the rest, since a turn has {MOST_LOOKUPS} lookups."] * (len(lookups) > MOST_LOOKUPS)


def numbered(tree: Tree, path: str, start: int = 1, end: int | None = None, *, most: int = MOST_CHARACTERS) -> str:
    lines = tree.lines(path)
    start, end = max(start, 1), min(end or len(lines), len(lines))
    if start > max(len(lines), 1):
        raise MissingError(f"the file has {len(lines)} lines, so there is no line {start}")
    shown = (f"{number}| {_clipped(lines[number - 1], LONGEST_LINE)}" for number in range(start, end + 1))
    return _bounded(shown, most, f"[cut here; the file has {len(lines)} lines]")


def under(names: Iterable[str], folder: str) -> list[str]:
    return [name for name in names if not folder or f"{name}/".startswith(f"{folder}/")]


def _answer(tree: Tree, lookup: Lookup) -> str:
    path = lookup.path or ""
    try:
        if lookup.kind == "read":
            return numbered(tree, path, lookup.start_line or 1, lookup.end_line) or "No lines."
        names = under(tree.files, tree.locate(path))
        if not names:
            raise MissingError("no file that may be read is there")
        found = names if lookup.kind == "list" else _search(tree, names, lookup.pattern or "")
        return _bounded(found, MOST_CHARACTERS, "[cut here; narrow the path or the pattern]") or "No match."
    except RefusedError as error:
        return f"Refused: {error}."


def _search(tree: Tree, names: Sequence[str], pattern: str) -> Iterator[str]:
    if not 0 < len(pattern) <= LONGEST_PATTERN:
        raise RefusedError(f"a pattern has 1 to {LONGEST_PATTERN} characters")
    matches: Callable[[str], bool]
    try:
        # Rust's engine never backtracks, so no pattern takes more than linear time.
        matches = SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")).isinstance_python
    except SchemaError:
        yield "[not a supported regular expression, so it was searched for as plain text]"
        matches = lambda line: pattern in line  # noqa: E731
    deadline = time.monotonic() + SEARCH_SECONDS
    for name in names:
        for index, line in enumerate(split(as_text(tree.data(name) or b""))):
            if time.monotonic() > deadline:
                yield f"[stopped in {name} after {SEARCH_SECONDS} s; narrow the path or the pattern]"
                return
            # The masked line must match too, or a search could spell a secret out.
            if matches(line[:LONGEST_LINE]) and matches(shown := tree.lines(name)[index][:LONGEST_LINE]):
                yield f"{name}:{index + 1}| {_clipped(shown, 240)}"


def _clipped(line: str, most: int) -> str:
    return line if len(line) <= most else f"{line[:most]} [line cut]"


def _bounded(lines: Iterable[str], most: int, notice: str) -> str:
    kept: list[str] = []
    for line in lines:
        if (most := most - len(line) - 1) < 0 and kept:
            return "\n".join([*kept, notice])
        kept.append(line)
    return "\n".join(kept)
