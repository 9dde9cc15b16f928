"""Which lines changed, and where other lines went."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from pathlib import Path

from pydantic import NonNegativeInt, PositiveInt
from unidiff import PatchSet, UnidiffParseError

from ..errors import InputError
from ..values import Value
from . import git
from .tree import Tree, as_text, split

Lines = tuple[int, int]
"""The first and the last, counted from 1."""


class Change(Value):
    """`removed` lines from `line` on gave way to `added` lines. Numbers are those before any change of its set."""

    file: str
    line: PositiveInt
    removed: NonNegativeInt
    added: NonNegativeInt

    def touches(self, lines: Lines) -> bool:
        """Lines put in just above or below count, as a guard for those lines would be."""
        if not self.removed:
            return lines[0] <= self.line <= lines[1] + 1
        return overlap(lines, (self.line, self.line + self.removed - 1))


def overlap(one: Lines, other: Lines) -> bool:
    return one[0] <= other[1] and other[0] <= one[1]


def between(file: str, before: bytes | None, after: bytes | None) -> Iterator[Change]:
    old, new = (split(as_text(data or b"")) for data in (before, after))
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            yield Change(file=file, line=start + 1, removed=end - start, added=new_end - new_start)


def of_edits(before: Tree, after: Tree) -> list[Change]:
    names = sorted({*before.written, *after.written})
    return [change for name in names for change in between(name, before.data(name), after.data(name))]


def followed(lines: Lines, changes: Sequence[Change]) -> Lines:
    """Where these lines of the changes' file are afterwards."""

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


def since(tree: Tree, ref: str) -> dict[str, list[Lines]]:
    """By file, the lines that differ from where the branch left `ref`. A file that cannot be read has no lines."""
    root = Path(tree.snapshot.root)
    held = git.changed_since(root, git.fork_point(root, ref))
    marked = new_lines(
        change for name in held if name in tree.files for change in between(name, held[name], tree.data(name))
    )
    return marked | {name: [] for name in held if name not in tree.files and name.isprintable()}


def in_diff(diff: str) -> list[Change]:
    """The changes in a unified diff, such as `git diff` prints."""
    try:
        files = PatchSet(diff)
    except UnidiffParseError as error:
        raise InputError(f"The diff cannot be read: {str(error).strip()}.") from None
    if diff.strip() and not files:
        raise InputError("The diff names no file. Give the output of `git diff`.")
    changes = []
    for file in files:
        for hunk in file:
            line = hunk.source_start + (hunk.source_length == 0)
            for is_context, run in groupby(
                (each for each in hunk if each.line_type in " +-"), lambda each: each.is_context
            ):
                kinds = [each.line_type for each in run]
                if not is_context:
                    changes.append(Change(file=file.path, line=line, removed=kinds.count("-"), added=kinds.count("+")))
                line += len(kinds) - kinds.count("+")
    return changes
