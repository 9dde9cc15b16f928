"""Write files whole: several appear together or not at all, and none is replaced unasked."""

import os
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import InputError, unwritable
from ..values import Value


class Output(Value):
    """A file to write. Text goes in UTF-8, with its line ends as they are."""

    path: Path
    text: str | bytes
    mode: int | None = None
    private: bool = False
    """Mode 0600 from its first byte. Otherwise the umask decides."""


def write_files(outputs: Sequence[Output], *, force: bool = False, inputs: Sequence[Path] = ()) -> None:
    """Write every output, or leave every file as it was. Missing folders are made.

    An error or an interrupt is undone. A kill between two renames cannot be, but each file is whole.
    """
    current = None
    try:
        for index, current in enumerate(outputs):
            earlier = [output.path for output in outputs[:index]]
            check_target(current.path, force=force, inputs=inputs, outputs=earlier)
        with ExitStack() as cleanup, ExitStack() as undo:
            drafts = []
            for current in outputs:
                drafts.append(_draft(current, cleanup))
            for current, draft in zip(outputs, drafts, strict=True):
                _publish(draft, current.path, undo, force=force)
            undo.pop_all()
    except OSError as error:
        path = current.path if current else error.filename
        raise unwritable(
            error, f"{path}: cannot be written ({error.strerror}). Nothing was changed; choose another path."
        ) from error


def check_target(path: Path, *, force: bool, inputs: Sequence[Path], outputs: Sequence[Path]) -> None:
    if path.is_symlink():
        raise InputError(f"{path}: is a link. Name a plain file to write.")
    if path.exists() and not path.is_file():
        kind = "a folder" if path.is_dir() else "a device, pipe or socket"
        raise InputError(f"{path}: is {kind}. Name a plain file to write.")
    if any(_same_file(path, other) for other in inputs):
        raise InputError(f"{path}: is also an input. Name another file to write.")
    if any(_same_file(path, other) for other in outputs):
        raise InputError(f"{path}: is named for two outputs. Give each its own file.")
    if path.exists() and not force:
        raise InputError(f"{path}: already exists. Pass --force to replace it.")


def _same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def _draft(output: Output, cleanup: ExitStack) -> Path:
    # Beside its target, since a rename is atomic only within one file system.
    output.path.parent.mkdir(parents=True, exist_ok=True)
    folder = cleanup.enter_context(TemporaryDirectory(prefix=".council-", dir=output.path.parent))
    draft = Path(folder, "new")
    draft.touch(mode=0o600 if output.private else 0o666)
    with draft.open("wb") as file:
        file.write(output.text.encode() if isinstance(output.text, str) else output.text)
        file.flush()
        os.fsync(file.fileno())
    if output.mode is not None:
        draft.chmod(output.mode)
    return draft


def _publish(draft: Path, path: Path, undo: ExitStack, *, force: bool) -> None:
    if force and path.exists():
        backup = draft.with_name("old")
        shutil.copy2(path, backup)
        draft.replace(path)
        undo.callback(backup.replace, path)
        return
    try:
        # Unlike a rename, a link fails if the file has appeared since it was checked.
        path.hardlink_to(draft)
    except OSError:
        # Some file systems have no links. Claiming the name first refuses a late file too.
        path.touch(exist_ok=False)
        undo.callback(path.unlink)
        draft.replace(path)
    else:
        undo.callback(path.unlink)
