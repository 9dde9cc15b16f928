"""The code that goes into a prompt: around a cited line, or as many whole files as there is room for."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from .changes import Lines
from .lookups import numbered
from .tree import MissingError, RefusedError, Tree

MOST_NAMES = 200
MARGIN = 30


class Piece(TypedDict):
    file: str
    line: int | None
    text: str
    changed: str
    status: NotRequired[str]
    """What a change did to the file, where the text is a diff."""
    problem: str | None
    missing: bool
    """Whether the file or line does not exist. It is False for a file that is only withheld."""


def piece_of(file: str, **fields: Any) -> Piece:
    blank: Any = {"file": file, "line": None, "text": "", "changed": "", "problem": None, "missing": False}
    piece: Piece = blank | fields
    return piece


def relative(tree: Tree, path: str) -> str:
    """Convert a tool's path to the tree's name for the file. An absolute path may be of another checkout."""
    name = _under_root(tree, path)
    try:
        return tree.locate(name) or name
    except RefusedError:
        return name


def _under_root(tree: Tree, path: str) -> str:
    plain = path.replace("\\", "/").removeprefix("./")
    if not re.match(r"/|[A-Za-z]:/", plain):
        return plain if plain in tree.manifest else plain.removeprefix(tree.snapshot.prefix)
    if Path(plain).is_relative_to(tree.snapshot.root):
        return Path(plain).relative_to(tree.snapshot.root).as_posix()
    parts = plain.split("/")
    endings = ("/".join(parts[start:]) for start in range(1, len(parts)))
    return next((ending for ending in endings if ending in tree.manifest), plain)


def around(tree: Tree, file: str, line: int | None, end: int | None = None, *, margin: int = MARGIN) -> Piece:
    try:
        numbered(tree, file, line or 1, line or 1)
        if line and not tree.lines(file):
            raise MissingError("the file is empty")
        first, last = line or 1, max(end or 0, line or margin)
        # The lines above get a bound of their own, so that long ones cannot crowd out the line itself.
        above = numbered(tree, file, first - margin, first - 1, most=10**6)[-200 * margin :] if first > 1 else ""
        text = f"{above}\n{numbered(tree, file, first, last + margin, most=300 * margin)}".lstrip("\n")
        return piece_of(tree.find(file), line=line, text=text)
    except RefusedError as error:
        return piece_of(file, line=line, problem=str(error), missing=isinstance(error, MissingError))


def fit(tree: Tree, names: Sequence[str], room: int, changed: Mapping[str, Sequence[Lines]]) -> dict[str, Any]:
    """Fit files into `room` characters. Returns their `code`, the `unshown` names, and a `partly` shown count."""
    code, unshown, partly = [], [], 0
    for name in names:
        ranges = changed.get(name, ())
        text = numbered(tree, name, most=10**9) if tree.files[name] <= room else None
        if text is None or len(text) > room:
            partly += 1
            windows = (numbered(tree, name, first - MARGIN, last + MARGIN) for first, last in ranges)
            text = "\n[...]\n".join(windows) or numbered(tree, name, most=room - 100) if room > 2000 else None
        if text is None:
            unshown.append(name)
            continue
        text = text if len(text) <= room else text[:room] + "\n[cut here]"
        room -= len(text) + len(name) + 60
        code.append(piece_of(name, text=text, changed=", ".join(f"{first}-{last}" for first, last in ranges[:50])))
    more = [f"and {len(unshown) - MOST_NAMES} more"] * (len(unshown) > MOST_NAMES)
    return {"code": code, "unshown": unshown[:MOST_NAMES] + more, "partly": partly}
