"""A ranked search over 20,000 files: the first, which builds the index, and the later ones.

The files are the Python sources of this environment. The yardstick is reading each of them once.
"""

import sys
import time
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from orchestrator import Lookup, Snapshot, Tree
from orchestrator.workspace.lookups import look_up

FILES = 20_000
QUERIES = ("retry after header seconds", "close the connection pool", "self return if none", "parse ISO date")


def seconds(tree, kind, pattern):
    began = time.monotonic()
    found = look_up(tree, Lookup(kind=kind, pattern=pattern))
    return time.monotonic() - began, found


if __name__ == "__main__":
    sources = [path for path in sorted(Path(sys.prefix).rglob("*.py")) if 0 < path.stat().st_size < 50_000]
    with TemporaryDirectory() as folder:
        size = 0
        for number, source in enumerate(islice(cycle(sources), FILES)):
            (path := Path(folder, "tree", str(number % 200), f"m{number}.py")).parent.mkdir(parents=True, exist_ok=True)
            size += path.write_bytes(source.read_bytes() + f"\n# {number}\n".encode())
        Path(folder, "tree/7/note.md").write_text("The quokka ledger takes one writer.")
        with Tree(Snapshot.take(Path(folder, "tree"), Path(folder, "store"))) as tree:
            first, found = seconds(tree, "find", "quokka ledgers")
            assert next(iter(found.lines)) == "7/note.md"
            later = max(seconds(tree, "find", words)[0] for words in QUERIES)
            began = time.monotonic()
            assert sum("quokka" in tree.text(name) for name in tree.files) == 1
            reading = time.monotonic() - began
    print(f"{FILES:,} files, {size / 1e6:.0f} MB. Reading them all: {reading:.2f} s.")
    print(f"The first search: {first:.1f} s ({first / reading:.1f} times that).")
    print(f"The slowest later one: {later:.2f} s ({later / reading:.2f}).")
