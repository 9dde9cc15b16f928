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
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import InputError
from ..formats.writing import Output, write_files
from .tree import Tree, as_text

_NO_NEWLINE = "\n\\ No newline at end of file\n"


def patch(tree: Tree, *, masked: bool = False) -> str:
    """Its paths start at the top of the repository, if there is one, since git passes over any others.

    A `masked` one is for reading. Whole files are masked, since a hunk may hold only the middle of a private key.
    """

    def shown(data: bytes | None) -> bytes | None:
        return tree.masked(as_text(data)).encode() if masked and data else data

    return "".join(
        line
        for name, data in tree.written.items()
        for line in _file_patch(tree.snapshot.prefix + name, shown(tree.original(name)), shown(data), tree.mode(name))
    )


def _file_patch(name: str, before: bytes | None, after: bytes | None, mode: int) -> Iterator[str]:
    old, new = (json.dumps(side + name, ensure_ascii=False) if '"' in name else side + name for side in ("a/", "b/"))
    yield f"diff --git {old} {new}\n"
    if None in (before, after):
        yield f"{'new' if before is None else 'deleted'} file mode {100755 if mode & stat.S_IXUSR else 100644}\n"
    try:
        sides = [re.findall(r"[^\n]*\n|[^\n]+", (data or b"").decode()) for data in (before, after)]
    except UnicodeDecodeError:
        yield from _binary(before, after)
        return
    names = [
        "/dev/null" if data is None else side + "\t" * (" " in name) for side, data in ((old, before), (new, after))
    ]
    for line in difflib.unified_diff(sides[0], sides[1], names[0], names[1]):
        yield line if line.endswith("\n") else line + _NO_NEWLINE


def _binary(before: bytes | None, after: bytes | None) -> Iterator[str]:
    """For a file that is not UTF-8, whose bytes a text cannot hold."""
    ids = (
        "0" * 40 if data is None else hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()
        for data in (before, after)
    )
    yield f"index {'..'.join(ids)}\nGIT binary patch\nliteral {len(after or b'')}\n"
    packed = zlib.compress(after or b"")
    for piece in (packed[start : start + 52] for start in range(0, len(packed), 52)):
        length = chr(ord("A") + len(piece) - 1 if len(piece) <= 26 else ord("a") + len(piece) - 27)
        yield f"{length}{base64.b85encode(piece, pad=True).decode()}\n"
    yield "\n"


def apply(tree: Tree) -> str | None:
    """Write every edited file, or none and say why. A file that already holds its edit is left alone."""
    outputs, deleted = [], []
    try:
        for name, data in tree.written.items():
            path = Path(tree.snapshot.root, name)
            moved = Path(os.path.realpath(path)) != path or (path.exists() and not path.is_file())
            now = path.read_bytes() if path.exists() and not moved else None
            if moved or now not in (tree.original(name), data):
                return f"{name} has changed since the run began."
            if now != data and data is None:
                deleted.append(path)
            elif now != data and data is not None:
                is_plain_new = now is None and tree.mode(name) == 0o644
                mode = tree.mode(name) if now is None else stat.S_IMODE(path.stat().st_mode)
                outputs.append(Output(path=path, text=data, mode=None if is_plain_new else mode))
        with ExitStack() as cleanup, ExitStack() as undo:
            for path in deleted:
                aside = Path(cleanup.enter_context(TemporaryDirectory(prefix=".council-", dir=path.parent)), "old")
                undo.callback(path.replace(aside).replace, path)
            write_files(outputs, force=True)
            undo.pop_all()
    except (InputError, OSError) as error:
        return str(error)
    return None
