"""What `--evidence` names: a file, some of its lines, a folder or a glob."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..formats.attachments import extract
from ..formats.text import MAX_BYTES, read_bytes
from ..formats.validation import validate
from ..workspace.listing import listing
from ..workspace.secrets import is_secret
from ..workspace.snapshot import is_plain
from .decision import MAX_EVIDENCE, Decision, text_size
from .packet import LABELS, UNKNOWN

LINES = re.compile(r"^(.+):(\d{1,9})(?:[-–](\d{1,9}))?$")


def with_evidence(decision: Decision, flags: Sequence[str]) -> Decision:
    """The decision with more evidence. Each flag is `[LABEL:]PATH`, from the working directory."""
    items: list[dict[str, Any]] = []
    notices: list[str] = []
    for flag in flags:
        label, name = split_label(flag, "--evidence")
        path = Path(name).expanduser()
        is_pattern = glob.has_magic(name) and not os.path.lexists(split_lines(str(path))[0])
        is_many = bool(name) and (is_pattern or os.path.isdir(path))  # noqa: PTH112  it does not raise for a long name
        files = _readable(name, path, decision.own_files, notices) if is_many else [str(path) if name else ""]
        # A decision file's paths start at its own folder.
        items += [{"label": label, "file": os.path.abspath(file) if decision.folder else file} for file in files]  # noqa: PTH100
    if not items:
        return decision
    data = decision.model_dump(exclude_defaults=True)
    whole = validate(Decision, data | {"evidence": [*data.get("evidence", ()), *items]}, "the command line")
    named = [item.file for item in whole.evidence[len(decision.evidence) :] if item.file]
    return decision.model_copy(update={"evidence": whole.evidence}).with_origin(notices=notices, named_files=named)


def split_label(given: str, flag: str, default: str = UNKNOWN) -> tuple[str, str]:
    label, colon, path = given.partition(":")
    if colon and label.strip().lower() in LABELS:
        return label.strip().lower(), path
    # One letter before a colon is a Windows drive.
    if colon and len(label) > 1 and label.isalpha() and not os.path.lexists(split_lines(given)[0]):
        raise InputError(
            f"{flag} {given}: no such file, and {label!r} is not a label. "
            f"Write PATH or LABEL:PATH with one of: {', '.join(LABELS)}."
        )
    return default, given


def split_lines(written: str, folder: Path = Path()) -> tuple[str, tuple[int, int] | None]:
    """`FILE:10-40` as the file and its lines. A file that really has such a name is taken whole."""
    if not (found := LINES.fullmatch(written)) or os.path.lexists(folder / written):
        return written, None
    return found[1], (int(found[2]), int(found[3] or found[2]))


def _readable(name: str, path: Path, without: Sequence[Path], notices: list[str]) -> list[str]:
    """The files of a folder or a glob that hold text. The others are named in a notice."""
    files, left_out, size = [], [], 0
    for file in sorted(_matches(path)):
        if file.resolve() in without:
            continue
        try:
            if is_secret(file.as_posix()) or file.is_symlink() or not is_plain(str(file)):
                raise InputError("it is a link, is oddly named, or may hold credentials")
            if not (text := extract(read_bytes(file), file.name).text).strip():
                continue
        except InputError as error:
            left_out.append(
                f"{ascii(str(file))[1:-1]} ({str(error).removeprefix(f'{file.name}: ').partition('. ')[0].rstrip('.')})"
            )
            continue
        files.append(str(file))
        if (size := size + text_size(text)) > MAX_BYTES or len(files) > MAX_EVIDENCE:
            raise InputError(
                f"--evidence {name}: it is over the limit of 10 MB or {MAX_EVIDENCE:,} files. "
                "Give the folder as --repo, so that seats look up what they need."
            )
    listed = "; ".join(left_out[:10]) + f"; and {len(left_out) - 10} more" * (len(left_out) > 10)
    if not files:
        raise InputError(f"--evidence {name}: no file with text is there. {listed}".strip())
    notices += [f"Left out of {name}: {listed}."] * bool(left_out)
    return files


def _matches(path: Path) -> Iterator[Path]:
    """A folder's files are those that git would not ignore."""
    if path.is_dir():
        return (path / name for name in listing(path.resolve()) if os.path.lexists(path / name))
    return (Path(name) for name in glob.iglob(str(path), recursive=True) if not Path(name).is_dir())  # noqa: PTH207
