"""The revision loop, from Python."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from ..protocols.revision.protocol import REVISION
from ..protocols.revision.result import RevisionResult
from .running import DryRun, Options, convene, estimate_run


class LoopOptions(Options, total=False):
    bound: int
    max_rounds: int
    check: str | None
    check_timeout: float
    apply: bool


class ReviseOptions(LoopOptions, total=False):
    """The options of every run, and those of `council revise` under the same names."""

    nodes: Sequence[str] | None
    root: Path | str | None


async def revise(path: Path | str, *, goal: str, **options: Unpack[ReviseOptions]) -> RevisionResult:
    """Have a writer and critics work on a private copy of a file or folder, until no objection is open.

    The result holds a patch. The files themselves change only with `apply`, and only if the loop converged.
    """
    return await convene(REVISION, path=path, goal=goal, **options)


async def estimate_revision(path: Path | str, *, goal: str, **options: Unpack[ReviseOptions]) -> DryRun:
    """The calls and cost of one round for each node, with no lookup counted and no model called."""
    return await estimate_run(REVISION, path=path, goal=goal, **options)
