"""The revision loop, from Python."""

import re
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, TypedDict, TypeVar, Unpack

from ..errors import InputError
from ..formats.validation import validate
from ..protocols.revision.flow import REVISION
from ..protocols.revision.result import CHECK, REFUTATION, Loop, RevisionBrief, RevisionResult
from ..settings import Config
from ..workspace import RefusedError, Snapshot, Tree, git
from ..workspace.lookups import under
from .running import DryRun, Job, Options, configure, dry_run, start
from .trees import on_snapshot

T = TypeVar("T")


class _Asked(TypedDict, total=False):
    nodes: Sequence[str] | None
    root: Path | str | None
    bound: int
    max_rounds: int
    check: str | None
    check_timeout: float
    apply: bool


class ReviseOptions(Options, _Asked, total=False):
    """The options of every run, and those of `council revise` under the same names."""


async def revise(path: Path | str, *, goal: str, **options: Unpack[ReviseOptions]) -> RevisionResult:
    """Have a writer and critics work on a private copy of a file or folder, until no objection is open.

    The result holds a patch. The files themselves change only with `apply`, and only if the loop converged.
    """
    result: RevisionResult = await _go(start, Path(path), goal, dict(options))
    return result


async def estimate_revision(path: Path | str, *, goal: str, **options: Unpack[ReviseOptions]) -> DryRun:
    """The calls and cost of one round for each node, with no lookup counted and no model called."""
    return (await _go(dry_run, Path(path), goal, dict(options))).leaving_out("lookups", "further rounds")


async def _go(go: Callable[[Job, Options], Awaitable[T]], given: Path, goal: str, options: Any) -> T:
    asked = {name: value for name in _Asked.__annotations__ if (value := options.pop(name, None)) is not None}
    config, path = configure(options), given.resolve()
    root, alone = _root(path, asked.pop("root", None))
    scope = "" if path == root else path.relative_to(root).as_posix()
    nodes = _nodes(asked.pop("nodes", None) or ["reviewer"], config)
    loop = validate(Loop, asked | {"goal": goal, "nodes": nodes, "scope": scope}, "the options")

    def job(snapshot: Snapshot) -> Job:
        with Tree(snapshot) as tree:
            try:
                tree.find(scope) if path.is_file() else tree.locate(scope)
            except RefusedError as error:
                raise InputError(f"{given} cannot be revised: {error}.") from None
            exists = any(tree.files[name] for name in under(tree.files, scope))
        brief = RevisionBrief(snapshot=snapshot, loop=loop, exists=exists)
        return Job(protocol=REVISION, brief=brief, config=config, title=loop.goal)

    return await on_snapshot(root, config, job, go, options, whole=bool(loop.check), only=scope if alone else None)


def _root(path: Path, named: Path | str | None) -> tuple[Path, bool]:
    """The folder that seats may read, and whether they may read only the one file in it."""
    if named:
        if not (Path(named).is_dir() and path.is_relative_to(Path(named).resolve())):
            raise InputError(f"--root {named}: it must be a folder that holds {path}.")
        return Path(named).resolve(), False
    if path.is_dir():
        return path, False
    if not path.parent.is_dir():
        raise InputError(f"{path.parent}: no such folder. Check the path, or make the folder.")
    if not (path.exists() or path.suffix):
        raise InputError(f"{path}: no such file or folder. For new work, make it first, empty.")
    top = git.top(path.parent)
    return (top, False) if top and not git.word(path.parent, "check-ignore", f"./{path.name}") else (path.parent, True)


def _nodes(names: Sequence[str], config: Config) -> list[tuple[str, str]]:
    listed = [names] if isinstance(names, str) else list(names)
    for name in listed:
        if name in (CHECK, REFUTATION) or not re.fullmatch(r"[\w-]{1,60}", name) or listed.count(name) > 1:
            raise InputError(
                f"--node {name}: a node is named once, in letters, digits and hyphens, and not {CHECK} or {REFUTATION}."
            )
    return [(name, config.focus(name)) for name in listed]
