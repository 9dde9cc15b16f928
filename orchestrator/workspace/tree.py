"""A snapshot with edits laid over it. A tree never changes, and opens nothing until it is read."""

import json
import os
import posixpath
import re
import threading
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from ..errors import InputError
from ..formats.attachments import Extract, extract
from ..formats.text import encoding_of
from ..values import Value, sha256
from .ranking import WordIndex
from .secrets import is_secret, mask
from .snapshot import BASE, MANIFEST, MAX_FILE_BYTES, Manifest, Snapshot, is_plain


class RefusedError(Exception):
    """A path or an edit that is not served. A seat may be shown the message."""


class MissingError(RefusedError):
    """There is no such file or line."""


class Edit(Value):
    file: str
    old: str
    """Text that stands in the file exactly once. Empty for a new file."""
    new: str
    delete: bool | None = None
    rename_to: str | None = None
    """The file moves there, after any replacement."""


class _SharedArchive:
    """The archive, shared by all the trees over it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._lock = threading.Lock()
        self._opened: tuple[ZipFile, Manifest] | None = None

    def open(self) -> tuple[ZipFile, Manifest]:
        with self._lock:
            if self._opened is None:
                archive = self._snapshot.open()
                self._opened = archive, json.loads(archive.read(MANIFEST))
            return self._opened

    def close(self) -> None:
        with self._lock:
            if self._opened:
                self._opened[0].close()
            self._opened = None


class Tree:
    def __init__(
        self, snapshot: Snapshot, parent: "Tree | None" = None, edits: Sequence[Edit] = (), *, at_base: bool = False
    ) -> None:
        self._at_base = at_base
        self.snapshot = snapshot
        self._parent = parent
        self._edits = edits
        self._archive: _SharedArchive = parent._archive if parent else _SharedArchive(snapshot)
        self.lines = lru_cache(maxsize=64)(self._lines)
        self.extracted = cache(self._extracted)
        self.index = WordIndex()

    def __enter__(self) -> "Tree":
        return self

    def __exit__(self, *_: object) -> None:
        self._archive.close()
        self.index.close()
        if base := vars(self).get("base"):
            base.index.close()

    def edited(self, edits: Sequence[Edit]) -> "Tree":
        return Tree(self.snapshot, self, edits) if edits else self

    @cached_property
    def base(self) -> "Tree | None":
        """The tree as it was in the snapshot's base commit, if it has one."""
        return Tree(self.snapshot, self, at_base=True) if self.snapshot.base else None

    @cached_property
    def changed_since_base(self) -> dict[str, dict[str, Any] | None]:
        """The manifest entry that each changed file had then. None stands for a file that is new."""
        return dict(json.loads(self._archive.open()[0].read(BASE)))

    @cached_property
    def manifest(self) -> Manifest:
        now = self._archive.open()[1]
        return (
            {name: entry for name, entry in (now | self.changed_since_base).items() if entry} if self._at_base else now
        )

    @cached_property
    def written(self) -> dict[str, bytes | None]:
        """The files that differ from the snapshot. A deleted one is None. A bad edit raises `RefusedError`."""
        if self._parent is None or self._at_base:
            return {}
        files = dict(self._parent.written)
        for number, edit in enumerate(self._edits, 1):
            try:
                name = self._writable(edit.file, files)
                data = files.get(name, self.original(name))
                if not (edit.delete or edit.rename_to):
                    files[name] = _apply(edit, data)
                    continue
                if data is None or (edit.delete and edit.rename_to):
                    raise RefusedError(
                        "there is no such file" if data is None else "give delete or rename_to, not both"
                    )
                if edit.rename_to:
                    target = self._writable(edit.rename_to, files)
                    if files.get(target, self.original(target)) is not None:
                        raise RefusedError("the file of rename_to exists already")
                    files[target] = _apply(edit, data) if edit.old or edit.new else data
                files[name] = None
            except RefusedError as error:
                raise RefusedError(f"edit {number}, of {edit.file[:200]!r}: {error}") from None
        return {name: data for name, data in sorted(files.items()) if data != self.original(name)}

    def mode(self, name: str) -> int:
        """A renamed file keeps its mode."""
        if name in self.manifest or self._parent is None:
            return int(self.manifest.get(name, {}).get("mode", 0o644))
        for edit in reversed(self._edits):
            if edit.rename_to and self.locate(edit.rename_to) == name:
                name = self.locate(edit.file)
        return self._parent.mode(name)

    @property
    def digest(self) -> str:
        parts = [
            part for name, data in self.written.items() for part in (name, "deleted" if data is None else data.hex())
        ]
        return sha256(self.snapshot.digest, *parts) if parts else self.snapshot.digest

    @cached_property
    def files(self) -> dict[str, int]:
        """The size of each file that a seat may read, in order."""
        sizes = {
            name: entry["size"] for name, entry in self.manifest.items() if not entry.keys() & {"withheld", "link"}
        }
        sizes |= {name: None if data is None else len(data) for name, data in self.written.items()}
        return {
            name: sizes[name]
            for name in sorted(sizes)
            if sizes[name] is not None and self.snapshot.only in (None, name)
        }

    def original(self, name: str) -> bytes | None:
        blob = self.manifest.get(name, {}).get("blob")
        return self._archive.open()[0].read(blob) if blob else None

    def data(self, name: str) -> bytes | None:
        return self.written[name] if name in self.written else self.original(name)

    def locate(self, path: str) -> str:
        """A path in its plain form, with links resolved. The root is the empty name."""
        plain = posixpath.normpath(path.strip(" \n").replace("\\", "/") or ".")
        if not is_plain(plain) or len(plain) > 1000 or re.match(r"/|~(/|$)|[A-Za-z]:/|\.\.(/|$)", plain):
            raise RefusedError("it is not a path inside the root")
        name = ""
        for part in plain.split("/") if plain != "." else ():
            name = posixpath.join(name, part)
            entry = self.manifest.get(name, {})
            if "withheld" in entry:
                raise RefusedError(f"it exists, but is withheld: {entry['withheld']}")
            name = "" if entry.get("link") == "." else entry.get("link", name)
        if is_secret(plain) or is_secret(name):
            raise RefusedError("it is withheld: it may hold credentials")
        return name

    def find(self, path: str) -> str:
        """The name of a file that may be read."""
        name = self.locate(path)
        if name in self.files:
            return name
        if withheld := self.manifest.get(name, {}).get("withheld"):
            raise RefusedError(f"it exists, but is withheld: {withheld}")
        if not name or any(other.startswith(f"{name}/") for other in self.files):
            raise RefusedError("it is a folder")
        if not (self._at_base or name in self.written) and os.path.lexists(Path(self.snapshot.root, name)):
            raise RefusedError("it is withheld: git ignores it, or it is no part of the snapshot")
        raise MissingError("there is no such file")

    def masked(self, text: str) -> str:
        return mask(text, self.snapshot.key_variables)

    def text(self, name: str) -> str:
        """A file's text, unmasked. A document that cannot be read has none."""
        return self.extracted(name).text if self.snapshot.is_document(name) else as_text(self.data(name) or b"")

    def _extracted(self, name: str) -> Extract:
        try:
            return extract(self.data(name) or b"", name)
        except InputError as error:
            return Extract("", str(error).rstrip("."))

    def _lines(self, path: str) -> list[str]:
        name = self.find(path)
        if self.snapshot.is_document(name) and not self.text(name):
            raise RefusedError(self.extracted(name).notice or "it holds no text")
        return split(self.masked(self.text(name)))

    def _writable(self, path: str, files: dict[str, bytes | None]) -> str:
        name = self.locate(path)
        if name not in files and self._parent:
            try:
                self._parent.find(name)
            except MissingError:
                taken = (*self.manifest, *files)
                if any(name.startswith(f"{other}/") or other.startswith(f"{name}/") for other in taken):
                    raise RefusedError("a file and a folder would have one name") from None
                if any(len(part.encode()) > 255 for part in name.split("/")):
                    raise RefusedError("the name is too long") from None
        return name


def as_text(data: bytes) -> str:
    return data.decode(encoding_of(data) or "utf-8", "replace").replace("\r\n", "\n")


def split(text: str) -> list[str]:
    """Lines as git counts them: only a line feed ends one."""
    return text.removesuffix("\n").split("\n") if text else []


def _apply(edit: Edit, data: bytes | None) -> bytes:
    if data is None and edit.old:
        raise RefusedError("there is no such file. To make one, leave old empty")
    encoding = encoding_of(data or b"") or "utf-8"
    text = (data or b"").decode(encoding, "replace")
    if text.encode(encoding, "replace") != (data or b""):
        raise RefusedError("the file's encoding is unclear, so an edit could damage the rest of it")
    if text and not edit.old:
        raise RefusedError("old is empty, but the file exists. Quote the text to replace")
    old = re.compile(r"\r?\n".join(map(re.escape, edit.old.replace("\r\n", "\n").split("\n"))))
    found = old.search(text)
    if found is None:
        raise RefusedError("old is not in the file. Copy it exactly, without line numbers or masked text")
    if text and old.search(text, found.start() + 1 + found[0].startswith("\r\n")):
        raise RefusedError("old stands in the file more than once. Quote more of the lines around it")
    # In a file of mixed line ends, new lines take that of the line they join.
    end = next((at for at in (text.find("\n", found.start()), text.rfind("\n")) if at >= 0), 0)
    new = edit.new.replace("\r\n", "\n").replace("\n", "\r\n" if text[end - 1 : end] == "\r" else "\n")
    try:
        result = (text[: found.start()] + new + text[found.end() :]).encode(encoding)
    except UnicodeEncodeError:
        raise RefusedError(f"new holds a character that the file's encoding, {encoding}, lacks") from None
    if len(result) > MAX_FILE_BYTES or "\0" in new:
        raise RefusedError("the file would be binary, or over the limit of 2 MB")
    return result
