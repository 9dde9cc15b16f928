"""The errors that users see. Each says what happened, where, and what to do next."""

import errno
from importlib.util import find_spec


class CouncilError(Exception):
    """The base of every error that is no bug of ours."""

    exit_code = 3


class InputError(CouncilError):
    """Bad usage, config or input. No model was called."""

    exit_code = 2


class StoreError(CouncilError):
    """The store cannot be read or written. What it held before stays."""


class DiskFullError(InputError):
    """A file cannot be written for lack of space."""

    exit_code = 3


class NotFoundError(InputError):
    """The store has nothing of that name."""


class ConflictError(InputError):
    """What was asked does not fit the state that a run is in."""


class RunBusyError(ConflictError):
    """Another live process owns the run."""


class LeaseLostError(StoreError):
    """Another process took the run over, so this one may write no more."""


class ReplayError(CouncilError):
    """A run's journal does not fit its rules: it was edited, or made by other code."""


class InterruptedRunError(CouncilError):
    """A signal ended the command, in good order."""

    exit_code = 130


def require_extra(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise InputError(f'This needs the extra `{extra}`. In a clone, run: pip install ".[{extra}]"')


def is_disk_full(error: BaseException) -> bool:
    """Python's temporary files and SQLite each have their own way to say so."""
    said = ("No usable temporary directory", "database or disk is full")
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or any(each in str(error) for each in said)


def unwritable(error: OSError, message: str) -> InputError:
    return (DiskFullError if is_disk_full(error) else InputError)(message)
