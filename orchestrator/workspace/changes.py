"""Which lines changed, and where other lines went."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import groupby, takewhile
from typing import Annotated

from pydantic import Field
from unidiff import PatchSet, UnidiffParseError

from ..errors import InputError
from ..values import Value
from .tree import Tree, as_text, split

LAST_LINE = 10_000_000
MOST_PAIRS = 300_000

Lines = tuple[int, int]
"""A range of lines: the first and the last, counted from 1."""


class Change(Value):
    """`removed` lines from `line` on gave way to `added` lines. Numbers are those before any change of its set."""

    file: str
    line: Annotated[int, Field(ge=1, le=LAST_LINE)]
    removed: Annotated[int, Field(ge=0, le=LAST_LINE)]
    added: Annotated[int, Field(ge=0, le=LAST_LINE)]

    def touches(self, lines: Lines) -> bool:
        """Whether it affects these lines. An insertion just above or below counts, as it may guard them."""
        if not self.removed:
            return lines[0] <= self.line <= lines[1] + 1
        return overlap(lines, (self.line, self.line + self.removed - 1))


def overlap(one: Lines, other: Lines) -> bool:
    return one[0] <= other[1] and other[0] <= one[1]


def between(file: str, before: bytes | None, after: bytes | None) -> Iterator[Change]:
    old, new = (split(as_text(data or b"")) for data in (before, after))
    same = _alike(old, new)
    end = _alike(old[same:][::-1], new[same:][::-1])
    old, new = old[same : len(old) - end], new[same : len(new) - end]
    # Diff time grows with the pairs of equal lines. Past a limit, the whole middle counts as one change.
    counts = Counter(new)
    is_slow = sum(counts[line] for line in old if counts[line] <= len(new) // 100 + 1) > MOST_PAIRS
    steps = [("replace", 0, len(old), 0, len(new))] if is_slow else SequenceMatcher(None, old, new).get_opcodes()
    for tag, start, end, new_start, new_end in steps:
        if tag != "equal":
            yield Change(file=file, line=same + start + 1, removed=end - start, added=new_end - new_start)


def _alike(one: Sequence[str], other: Sequence[str]) -> int:
    """How many lines both begin with."""
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))


def of_edits(before: Tree, after: Tree) -> list[Change]:
    names = sorted({*before.written, *after.written})
    return [change for name in names for change in between(name, before.data(name), after.data(name))]


def followed(lines: Lines, changes: Sequence[Change]) -> Lines:
    """Where a range of lines is after these changes to its file."""

    def moved(number: int, *, last: bool) -> int:
        shift = 0
        for change in sorted(changes, key=lambda change: change.line):
            if change.line + change.removed <= number:
                shift += change.added - change.removed
            elif change.line <= number and change.added != change.removed:
                return change.line + shift + (change.added - 1 if last else 0)
        return number + shift

    first = moved(lines[0], last=False)
    return first, max(first, moved(lines[1], last=True))


def new_lines(changes: Iterable[Change]) -> dict[str, list[Lines]]:
    """By file, the lines that the changes wrote. A removal marks the lines on both sides of it."""
    marked: dict[str, list[Lines]] = {}
    shifts: dict[str, int] = {}
    for change in sorted(changes, key=lambda change: change.line):
        first = change.line + shifts.get(change.file, 0)
        lines = (first, first + change.added - 1) if change.added else (max(first - 1, 1), first)
        marked.setdefault(change.file, []).append(lines)
        shifts[change.file] = shifts.get(change.file, 0) + change.added - change.removed
    return marked


def since_base(tree: Tree, renames: Mapping[str, str]) -> dict[str, list[Lines]]:
    """By file, the lines that differ from the base. One that is gone, unreadable or only renamed has no lines."""
    assert tree.base
    names, data = tree.changed_since_base, tree.base.data
    readable = (name for name in names if name in tree.files)
    marked = new_lines(
        change for name in readable for change in between(name, data(renames.get(name, name)), tree.data(name))
    )
    return {name: marked.get(name, []) for name in sorted(names) if name not in renames.values()}


def in_diff(diff: str) -> list[Change]:
    """The changes in a unified diff, such as `git diff` prints."""
    try:
        files = PatchSet(diff)
    except (UnidiffParseError, ValueError) as error:
        raise InputError(f"The diff cannot be read: {str(error).strip()}.") from None
    if diff.strip() and not files:
        raise InputError("The diff names no file. Give the output of `git diff`.")
    changes = []
    for file in files:
        for hunk in (hunk for hunk in file if hunk.source_start < LAST_LINE):
            line = hunk.source_start + (hunk.source_length == 0)
            for is_context, run in groupby(
                (each for each in hunk if each.line_type in " +-"), lambda each: each.is_context
            ):
                kinds = [each.line_type for each in run]
                if not is_context:
                    changes.append(Change(file=file.path, line=line, removed=kinds.count("-"), added=kinds.count("+")))
                line += len(kinds) - kinds.count("+")
    return changes
