"""From a decision to its packet: files are read here, once."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from ..formats.attachments import extract
from ..formats.text import MAX_BYTES, decode, read_bytes
from ..workspace.tree import split
from .decision import TOO_LARGE, Decision, WrittenEvidence, WrittenSource, text_size
from .evidence_flags import split_lines
from .git import revision
from .packet import Evidence, Option, Packet, Source

_COPIED = [name for name in Packet.model_fields if name not in ("options", "evidence", "sources", "rubric")]


def build_packet(decision: Decision, *, root: Path | None = None, rubric: Sequence[str] = ()) -> Packet:
    """Build the packet from files under the decision's folder or `root`. `rubric` is used if it has none."""
    refuse_own_record(decision)
    files = _Files(decision, root)
    return Packet(
        **{name: getattr(decision, name) for name in _COPIED},
        options=tuple(Option(**vars(option)) for option in decision.options),
        evidence=tuple(files.evidence(item, f"evidence[{i}]") for i, item in enumerate(decision.evidence)),
        sources=tuple(files.source(item, f"sources[{i}]") for i, item in enumerate(decision.sources)),
        rubric=decision.rubric or ((rubric,) if isinstance(rubric, str) else tuple(rubric)),
    )


def refuse_own_record(decision: Decision) -> None:
    if run := (decision.earlier or {}).get("record_of"):
        raise InputError(
            "Council wrote this record, so it shows the old verdict and holds none of the evidence. "
            f"To decide again, blind and with all of it: council revisit {run} --evidence NEW"
        )


class _Files:
    """Reads one decision's files, within its folders and its size limit."""

    def __init__(self, decision: Decision, root: Path | None) -> None:
        self._decision = decision
        self._root = root
        self._size = 0

    def evidence(self, item: WrittenEvidence, place: str) -> Evidence:
        if item.file is None:
            return Evidence(id=item.id, text=item.text, label=item.label)
        try:
            file, lines = split_lines(item.file, self._decision.folder or Path())
            path, name = self._locate(file, anywhere=item.file in self._decision.named_files)
            text, notice = extract(read_bytes(path), str(path))
            if lines:
                text, name = _some_lines(text, *lines, name)
            if not text.strip():
                raise InputError(f"{path}: the file is empty. Fill it, or remove the item.")
            self._count(text, name)
        except InputError as error:
            raise self._at(place, error) from None
        return Evidence(id=item.id, text=text, label=item.label, file=name, notice=notice)

    def source(self, item: WrittenSource, place: str) -> Source:
        try:
            path, name = self._locate(item.path)
            data = read_bytes(path)
            text = decode(data, str(path))
            self._count(text, name)
        except InputError as error:
            raise self._at(place, error) from None
        sha256 = hashlib.sha256(data).hexdigest()
        return Source(id=item.id, path=name, text=text, sha256=sha256, revision=revision(path, data), label=item.label)

    def _locate(self, written: str, *, anywhere: bool = False) -> tuple[Path, str]:
        """The file with links resolved, and the relative name that the packet gives it."""
        try:
            folder = self._decision.folder or Path.cwd().resolve()
            folders = [folder, self._root.resolve()] if self._root else [folder]
            given = Path(written).expanduser() if anywhere else Path(written.replace("\\", "/"))
            path = Path(os.path.realpath(folder / given))
        except (OSError, ValueError, RuntimeError):
            raise InputError(f"{written[:200]!r} is not a usable path. Check it.") from None

        for allowed in folders:
            if path.is_relative_to(allowed):
                return path, _printable(path.relative_to(allowed).as_posix())
        if anywhere:
            here = Path.cwd().resolve()
            return path, _printable(path.relative_to(here).as_posix() if path.is_relative_to(here) else given.name)
        raise InputError(
            f"{written} lies outside {' and '.join(map(str, folders))}, once links are followed. "
            "Move it there, or pass a folder that holds it as --root."
        )

    def _count(self, text: str, name: str) -> None:
        self._size = (self._size or text_size(self._decision)) + text_size(text)
        if self._size > MAX_BYTES:
            raise InputError(f"with {name}, {TOO_LARGE}")

    def _at(self, place: str, error: InputError) -> InputError:
        owner = f"{self._decision.id}: " if self._decision.id else ""
        return InputError(f"{owner}{place}: {error}")


def _some_lines(text: str, first: int, last: int, name: str) -> tuple[str, str]:
    lines = split(text)
    if not 1 <= first <= min(last, len(lines)):
        raise InputError(f"{name} has {len(lines)} lines, so there are no lines {first}-{last}.")
    return "\n".join(lines[first - 1 : last]), f"{name}:{first}-{min(last, len(lines))}"


def _printable(name: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in name)
