"""Dividing code among finders, so that all of it is shown and what belongs together stays together."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from ...workspace import Tree
from ...workspace.diffs import Diff, in_pieces
from ...workspace.excerpts import MARGIN, Piece

FINDERS_WANTED = 3
HEADING_CHARACTERS = 80

_TEST_MARK = re.compile(r"^(test|spec)_|[_.-](tests?|spec)$|(?<=[a-z])Tests?$")
_IMPORT = re.compile(r"^\s*(?:import|from|use|#\s*include)\b.*|\b(?:require\s*\(|from\s+['\"]).*", re.MULTILINE)
_COMMON = {"__init__", "index", "mod", "main", "readme"}


def of_change(diff: Diff, room: int) -> list[dict[str, Any]]:
    """As many scopes as the change takes."""
    names = [name for name in diff.names if not diff.why_unread(name)]
    pieces = {name: list(diff.pieces(name, MARGIN, room - len(name) - HEADING_CHARACTERS)) for name in names}
    groups = [[piece for name in group for piece in pieces[name]] for group in related(diff.after, names)]
    return [_view(code, changed=True) | {"files": diff.summary} for code in _packed(groups, room)]


def of_tree(tree: Tree, room: int, most: int) -> list[dict[str, Any]]:
    """At most so many scopes. The last one's `left` names the files that did not fit whole."""

    def pieces(name: str) -> Iterator[Piece]:
        rows = [f"{number}| {line}" for number, line in enumerate(tree.lines(name), 1)]
        return in_pieces(name, rows, room - len(name) - HEADING_CHARACTERS, status="")

    names: list[str] = []
    left: list[str] = []
    size = 0
    for name in (name for name, length in tree.files.items() if length):
        fits = size + tree.files[name] <= room * most
        (names if fits else left).append(name)
        size += tree.files[name] * fits
    scopes = _packed([[each for name in group for each in pieces(name)] for group in related(tree, names)], room, most)
    views = [_view(code, changed=False) for code in scopes[:most] or [[]]]
    views[-1]["left"] = sorted({*left, *(piece["file"] for code in scopes[most:] for piece in code)})
    return views


def related(tree: Tree, names: Sequence[str]) -> list[list[str]]:
    """Groups of files: one with its tests and headers, and those that import each other."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(_stem(name), []).append(name)
    for name in (name for name in names if name in tree.files):
        own = groups[_stem(name)]
        for word in re.findall(r"\w+", " ".join(_IMPORT.findall(tree.text(name))).casefold()):
            if (other := groups.get(word, own)) is not own:
                own += other
                groups |= {_stem(each): own for each in other}
    return list({id(group): group for group in groups.values()}.values())


def _stem(name: str) -> str:
    path = PurePosixPath(name)
    stem = _TEST_MARK.sub("", path.stem).casefold()
    return path.parent.name.casefold() if stem in _COMMON else stem


def _size(code: Sequence[Piece]) -> int:
    return sum(len(piece["text"]) + len(piece["file"]) + HEADING_CHARACTERS for piece in code)


def _packed(groups: Sequence[list[Piece]], room: int, most: int = FINDERS_WANTED) -> list[list[Piece]]:
    """A group is split only if it fits no scope. Small work is still shared out, so that several models look."""
    share = sum(map(_size, groups)) / min(most, FINDERS_WANTED)
    scopes: list[list[Piece]] = []
    filled = 0
    for group in groups:
        for part in [group] if _size(group) <= room else [[piece] for piece in group]:
            if (
                not scopes
                or filled + _size(part) > room
                or (part is group and filled >= 0.75 * share and len(scopes) < min(most, FINDERS_WANTED))
            ):
                scopes.append([])
                filled = 0
            scopes[-1] += part
            filled += _size(part)
    return scopes


def _view(code: list[Piece], *, changed: bool) -> dict[str, Any]:
    # The first release's templates, which a resumed run keeps, read `unshown`.
    return {"code": code, "changed": changed, "unshown": [], "partly": 0}
