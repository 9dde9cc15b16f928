"""A tree's edits as a patch for `git apply`, or written into the user's folder."""

import base64
import difflib
import hashlib
import json
import os
import re
import stat
import zlib
from collections.abc import Iterator
from pathlib import Path

from ..errors import InputError
from ..formats.writing import Output, write_files
from .tree import Tree

_NO_NEWLINE = "\n\\ No newline at end of file\n"


def patch(tree: Tree) -> str:
    """Its paths start at the top of the repository, if there is one, since git passes over any others."""
    return "".join(
        line
        for name, data in tree.written.items()
        for line in _file_patch(tree.snapshot.prefix + name, tree.original(name), data)
    )


def _file_patch(name: str, before: bytes | None, after: bytes) -> Iterator[str]:
    old, new = (json.dumps(side + name, ensure_ascii=False) if '"' in name else side + name for side in ("a/", "b/"))
    yield f"diff --git {old} {new}\n"
    if before is None:
        yield "new file mode 100644\n"
    try:
        sides = [re.findall(r"[^\n]*\n|[^\n]+", data.decode()) for data in (before or b"", after)]
    except UnicodeDecodeError:
        yield from _binary(before or b"", after)
        return
    end = "\t" * (" " in name)
    for line in difflib.unified_diff(sides[0], sides[1], "/dev/null" if before is None else old + end, new + end):
        yield line if line.endswith("\n") else line + _NO_NEWLINE


def _binary(before: bytes, after: bytes) -> Iterator[str]:
    """For a file that is not UTF-8, whose bytes a text cannot hold."""
    ids = (hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest() for data in (before, after))
    yield f"index {'..'.join(ids)}\nGIT binary patch\nliteral {len(after)}\n"
    packed = zlib.compress(after)
    for piece in (packed[start : start + 52] for start in range(0, len(packed), 52)):
        length = chr(ord("A") + len(piece) - 1 if len(piece) <= 26 else ord("a") + len(piece) - 27)
        yield f"{length}{base64.b85encode(piece, pad=True).decode()}\n"
    yield "\n"


def apply(tree: Tree) -> str | None:
    """Write every edited file, or none and say why. A file that already holds its edit is left alone."""
    outputs = []
    try:
        for name, data in tree.written.items():
            path = Path(tree.snapshot.root, name)
            moved = Path(os.path.realpath(path)) != path or (path.exists() and not path.is_file())
            now = path.read_bytes() if path.exists() and not moved else None
            if moved or now not in (tree.original(name), data):
                return f"{name} has changed since the run began."
            if now != data:
                mode = None if now is None else stat.S_IMODE(path.stat().st_mode)
                outputs.append(Output(path=path, text=data, mode=mode))
        write_files(outputs, force=True)
    except (InputError, OSError) as error:
        return str(error)
    return None
