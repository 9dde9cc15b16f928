"""Which files a folder holds: all that git would not ignore, whether or not it is a repository."""

import os
from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from . import git

# With no git to ask, these are taken for what a project would ignore.
_GENERATED = {".git", ".hg", ".svn", "node_modules", "__pycache__", ".venv", ".tox", ".mypy_cache", ".ruff_cache"}


def listing(root: Path) -> Iterator[str]:
    if git.top(root) is None:
        yield from _walk(root, "", [])
        return
    for name in set(git.names(root, "ls-files", "--cached", "--others", "--exclude-standard")):
        path = root / name
        if path.is_symlink() or not path.is_dir():
            yield name
        elif path != root and git.top(path) == path:  # a submodule, or a nested repository
            yield from (f"{name.rstrip('/')}/{inner}" for inner in listing(path))


def _walk(root: Path, prefix: str, ignores: list[tuple[str, GitIgnoreSpec]]) -> Iterator[str]:
    folder = root / prefix
    try:
        entries = list(os.scandir(folder))
        if (folder / ".gitignore").is_file():
            lines = (folder / ".gitignore").read_text("utf-8-sig", errors="replace").splitlines()
            ignores = [(prefix, GitIgnoreSpec.from_lines(filter(_is_pattern, lines))), *ignores]
    except OSError:
        return
    for entry in entries:
        name = prefix + entry.name + "/" * entry.is_dir(follow_symlinks=False)
        rulings = (spec.check_file(name.removeprefix(start)).include for start, spec in ignores)
        if entry.name in _GENERATED or next((ruling for ruling in rulings if ruling is not None), False):
            continue
        yield from _walk(root, name, ignores) if name.endswith("/") else [name]


def _is_pattern(line: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError:
        return False
    return True
