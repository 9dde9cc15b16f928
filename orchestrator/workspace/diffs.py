"""A change as seats read it: masked hunks, with the removed lines, and with the numbers that the lines have now."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from .changes import between
from .excerpts import Piece, piece_of
from .lookups import LONGEST_LINE
from .tree import Tree

WHOLE_FILE_CHARACTERS = 16_000
MOST_NAMES = 200

_DEFINED = re.compile(
    r"\b(?:def|class|function|func|fn|struct|interface|enum|type|const)\s+(\w{3,})|^([A-Z_]{3,})\s*[:=]"
)


@dataclass(frozen=True)
class Diff:
    before: Tree | None
    """None for a run of the first release, which kept no base. Its changed files are shown whole."""
    after: Tree
    names: Sequence[str]
    renames: Mapping[str, str] = field(default_factory=dict)

    def status(self, name: str) -> str:
        if name in self.renames:
            return f"renamed from {self.renames[name]}"
        if not _has(self.after, name):
            return "deleted"
        return "added" if self.before and not _has(self.before, name) else "modified"

    @property
    def summary(self) -> str:
        rows = [f"{name} ({self.status(name)})" for name in self.names[:MOST_NAMES]]
        return "\n".join(rows + [f"and {len(self.names) - MOST_NAMES} more"] * (len(self.names) > MOST_NAMES))

    def why_unread(self, name: str) -> str | None:
        if name in self.after.files or (not _has(self.after, name) and self.before and name in self.before.files):
            return None
        entry = self.after.manifest.get(name) or (self.before.manifest.get(name) if self.before else None) or {}
        return str(entry.get("withheld", "it is a link" if entry else "it is no plain file"))

    def pieces(self, name: str, context: int, room: int, *, whole: bool = True) -> Iterator[Piece]:
        """A file's hunks in pieces of at most `room` characters. With `whole`, a short file is shown in full."""
        is_short = whole and self.after.files.get(name, 0) <= min(WHOLE_FILE_CHARACTERS, room // 2)
        rows = list(self._rows(name, 10**9 if is_short else context)) or ["[no line differs]"]
        return in_pieces(name, rows, room, status=self.status(name))

    @cached_property
    def redefined(self) -> set[str]:
        """The names whose definitions were removed or rewritten."""
        removed = (row[3:] for name in self.names for row in self._rows(name, 0) if row.startswith("|- "))
        return {word for line in removed for found in _DEFINED.findall(line) for word in found if word}

    def _rows(self, name: str, context: int) -> Iterator[str]:
        sides = ((self.before, self.renames.get(name, name)), (self.after, name))
        old, new = (tree.lines(path) if tree and path in tree.files else [] for tree, path in sides)
        # The real bytes are compared, so that a change inside a masked value still shows.
        data = [tree.data(path) if tree and path in tree.files else None for tree, path in sides]
        rows: list[tuple[int, str]] = []
        number, shift = 1, 0
        for change in between(name, data[0], data[1]):
            first = change.line + shift
            rows += [(n, f"{n}|  {new[n - 1]}") for n in range(number, first)]
            rows += [(0, f"|- {line}") for line in old[change.line - 1 : change.line - 1 + change.removed]]
            number, shift = first + change.added, shift + change.added - change.removed
            rows += [(0, f"{n}|+ {new[n - 1]}") for n in range(first, number)]
        if not rows:
            return
        rows += [(n, f"{n}|  {new[n - 1]}") for n in range(number, len(new) + 1)]
        shown_to = 0
        for index in (index for index, (unchanged, _) in enumerate(rows) if not unchanged):
            start = max(shown_to, index - context)
            yield from ["[...]"] * (start > shown_to)
            shown_to = min(len(rows), index + context + 1)
            yield from (row for _, row in rows[start:shown_to])
        yield from ["[...]"] * (shown_to < len(rows))


def in_pieces(name: str, rows: Sequence[str], room: int, **fields: str) -> Iterator[Piece]:
    """A long line is broken, and not cut, so that all of it is read."""
    width, size = min(LONGEST_LINE, room // 2), 0
    kept: list[str] = []
    for part in (row[start : start + width] for row in rows for start in range(0, len(row), width)):
        if (size := size + len(part) + 1) > room:
            yield piece_of(name, text="\n".join(kept), **fields)
            kept, size = [], len(part) + 1
        kept.append(part)
    yield piece_of(name, text="\n".join(kept), **fields)


def _has(tree: Tree, name: str) -> bool:
    return tree.written[name] is not None if name in tree.written else name in tree.manifest
