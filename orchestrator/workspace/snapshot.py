"""A frozen, private copy of a tree. It is kept until its run ends, so that a resume reads the same bytes."""

import hashlib
import os
import re
import secrets
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile, ZipFile

from ..errors import CouncilError, InputError, unwritable
from ..formats.text import MAX_BYTES
from ..values import Value, canon, digest
from . import git
from .listing import listing
from .secrets import is_secret

MAX_FILE_BYTES = 2_000_000
MAX_TREE_BYTES = 2_000_000_000
MANIFEST = "manifest.json"
BASE = "base.json"
DOCUMENTS = (".pdf", ".docx")

Manifest = dict[str, dict[str, Any]]
"""By path: `blob` names the content, `link` is a target inside the root, and `withheld` is why no seat may read it."""


class Snapshot(Value):
    root: str
    archive: str
    digest: str = ""
    branch: str = ""
    sha: str = ""
    prefix: str = ""
    """The path from the top of the repository to the root."""
    only: str | None = None
    """The one file that seats may read."""
    whole: bool = False
    """Whether it also holds what no seat can read, for a check to run on."""
    documents: bool = False
    """Whether seats may read the text of PDF and DOCX files."""
    base: str = ""
    """A commit. The archive then also holds what each changed file was in it."""
    excluded: tuple[str, ...] = ()
    key_variables: tuple[str, ...] = ()

    @classmethod
    def take(cls, root: Path, folder: Path, *, without: Iterable[Path] = (), **more: Any) -> Self:
        """Copy `root` into a new file in `folder`."""
        root, folder = root.resolve(), folder.resolve()
        inside = (path for path in (folder, *map(Path.resolve, without)) if path.is_relative_to(root) and path != root)
        top = git.top(root) if root.is_dir() else None
        planned = cls(
            root=str(root),
            archive=str(folder / f"{secrets.token_hex(16)}.snapshot"),
            branch=git.line(root, "branch", "--show-current") if top else "",
            sha=git.line(root, "rev-parse", "--verify", "--quiet", "HEAD") if top else "",
            prefix=git.line(root, "rev-parse", "--show-prefix") if top else "",
            excluded=tuple(path.relative_to(root).as_posix() for path in inside),
            **more,
        )
        return planned.model_copy(update={"digest": planned._write()})

    def open(self) -> ZipFile:
        """Open the archive. If it was lost, it is made again, provided that the tree has not changed."""
        try:
            return ZipFile(self.archive)
        except (OSError, BadZipFile):
            self.discard()
        if self._write() != self.digest:
            self.discard()
            raise CouncilError(f"The run's snapshot is gone, and {self.root} has changed. Restore it, or start anew.")
        return ZipFile(self.archive)

    def covers(self, name: str) -> bool:
        """Whether the name lies outside the excluded paths, such as our own store inside the root."""
        return not any(f"{name}/".startswith(f"{other}/") for other in self.excluded)

    def is_document(self, name: str) -> bool:
        return self.documents and name.lower().endswith(DOCUMENTS)

    def discard(self) -> None:
        if re.fullmatch(r"[0-9a-f]{32}\.snapshot", Path(self.archive).name):
            Path(self.archive).unlink(missing_ok=True)

    def _write(self) -> str:
        root, target = Path(self.root), Path(self.archive)
        names = set(listing(root)) if root.is_dir() and (self.whole or not self.only) else set()
        names |= {self.only} if self.only else set()
        try:
            target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            target.touch(mode=0o600, exist_ok=False)
            with ZipFile(target, "w") as archive:
                manifest: Manifest = {}
                for name in sorted(filter(is_plain, filter(self.covers, names))):
                    if entry := self._add(root, name, archive):
                        manifest[name] = entry
                archive.writestr(MANIFEST, canon(manifest))
                archive.writestr(BASE, canon(base := self._base(root, archive) if self.base else {}))
        except BaseException as error:
            self.discard()
            if isinstance(error, OSError):
                raise unwritable(error, f"{root} cannot be copied into {target.parent} ({error.strerror}).") from None
            raise
        return digest([manifest, base] if self.base else manifest)

    def _base(self, root: Path, archive: ZipFile) -> dict[str, dict[str, Any] | None]:
        def entry(name: str, held: git.Held) -> dict[str, Any]:
            if is_secret(name) or stat.S_ISLNK(held.mode):
                return {"withheld": "it may hold credentials" if is_secret(name) else "it is a link"}
            return self._stored(name, held.data, len(held.data), held.mode, archive)

        changed = git.changed_since(root, self.base).items()
        return {
            name if is_plain(name) else ascii(name): held and entry(name, held)
            for name, held in changed
            if self.covers(name)
        }

    def _add(self, root: Path, name: str, archive: ZipFile) -> dict[str, Any] | None:
        path = root / name
        if (real := Path(os.path.realpath(path))) != path:
            inside = real.is_relative_to(root)
            return {"link": real.relative_to(root).as_posix()} if inside else {"withheld": "it links outside the root"}
        if is_secret(name):
            return {"withheld": "it may hold credentials"}
        try:
            status = path.lstat()
            if not stat.S_ISREG(status.st_mode):
                return None
            huge = status.st_size > self._limit(name)
            if archive.fp and archive.fp.tell() + status.st_size * (self.whole or not huge) > MAX_TREE_BYTES:
                raise InputError(f"{root} is over the limit of 2 GB. Name a smaller folder, or let git ignore more.")
            data = b"" if huge and not self.whole else path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            return {"withheld": f"it cannot be read ({error.strerror})"}
        return self._stored(name, data, status.st_size, status.st_mode, archive)

    def _limit(self, name: str) -> int:
        return MAX_BYTES if self.is_document(name) else MAX_FILE_BYTES

    def _stored(self, name: str, data: bytes, size: int, mode: int, archive: ZipFile) -> dict[str, Any]:
        entry: dict[str, Any] = {"size": size, "mode": stat.S_IMODE(mode)}
        if size > self._limit(name):
            entry["withheld"] = f"it is over the limit of {self._limit(name) // 10**6} MB"
        elif is_binary(data) and not self.is_document(name):
            entry["withheld"] = "it is binary"
        if self.whole or "withheld" not in entry:
            entry["blob"] = hashlib.sha256(data).hexdigest()
            if entry["blob"] not in archive.NameToInfo:
                archive.writestr(entry["blob"], data)
        return entry


def is_binary(data: bytes) -> bool:
    return b"\0" in data[:8000] and not data.startswith((b"\xff\xfe", b"\xfe\xff"))


def is_plain(name: str) -> bool:
    """Whether the name has no control characters and no bytes that are not text."""
    return not re.search("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", name)
