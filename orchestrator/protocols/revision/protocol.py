"""Revision's options and its `Protocol` description."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator

from ...decisions.fields import as_list
from ...engine.protocol import Case, Protocol
from ...errors import InputError
from ...formats.validation import validate
from ...settings import Config
from ...workspace import RefusedError, Tree, git
from ...workspace.lookups import under
from ..options import option
from ..sandboxing import SandboxOptions
from . import flow
from .replies import CriticReply, WriterReply
from .report import report
from .result import BOUND, CHECK, MAX_ROUNDS, REFUTATION, Loop, RevisionBrief, RevisionResult


class LoopOptions(SandboxOptions):
    bound: int = option(BOUND, "Rounds of neglect that end a node.", metavar="N", ge=1)
    max_rounds: int = option(MAX_ROUNDS, "Writer rounds for each node.", metavar="N", ge=1)
    check: str | None = option(None, "A command that must pass in the copy. It runs a model's code.", metavar="CMD")
    check_timeout: float = option(600, "Its time limit.", metavar="SECONDS")
    sandbox: bool = option(False, "Run the check in the sandbox: no network, no keys and no home folder.")
    apply: bool = option(False, "Write the patch into your files, if the work is finished.")

    def loop(self, config: Config) -> dict[str, object]:
        if self.sandbox and not self.check:
            raise InputError("--sandbox is for the check. Add --check, or leave it out.")
        named = self.model_dump(include={"bound", "max_rounds", "check", "check_timeout", "apply"})
        return named | {"sandbox": self.sandbox_if(self.sandbox, config, "--sandbox")}


class RevisionOptions(LoopOptions):
    path: Path
    goal: str = option(..., "What the work must achieve.")
    nodes: Annotated[list[str], BeforeValidator(as_list)] = option(
        [], "A stage: reviewer (the default), test-reviewer, or yours.", flag="--node", metavar="NAME"
    )
    root: Path | None = option(None, "A folder around PATH that seats may read, and the check runs in.", metavar="DIR")


def _brief(case: Case, options: RevisionOptions) -> RevisionBrief:
    path = options.path.resolve()
    root, alone = _root(path, options.root)
    scope = "" if path == root else path.relative_to(root).as_posix()
    nodes = _nodes(options.nodes or ["reviewer"], case.config)
    loop = validate(
        Loop, options.loop(case.config) | {"goal": options.goal, "nodes": nodes, "scope": scope}, "the options"
    )
    with Tree(case.snapshot(root, whole=bool(loop.check), only=scope if alone else None)) as tree:
        try:
            tree.find(scope) if path.is_file() else tree.locate(scope)
        except RefusedError as error:
            raise InputError(f"{options.path} cannot be revised: {error}.") from None
        exists = any(tree.files[name] for name in under(tree.files, scope))
    return RevisionBrief(snapshot=tree.snapshot, loop=loop, exists=exists)


def _root(path: Path, named: Path | None) -> tuple[Path, bool]:
    """The folder that seats may read, and whether they may read only the one file in it."""
    if named:
        if not (named.is_dir() and path.is_relative_to(named.resolve())):
            raise InputError(f"--root {named}: it must be a folder that holds {path}.")
        return named.resolve(), False
    if path.is_dir():
        return path, False
    if not path.parent.is_dir():
        raise InputError(f"{path.parent}: no such folder. Check the path, or make the folder.")
    if not (path.exists() or path.suffix):
        raise InputError(f"{path}: no such file or folder. For new work, make it first, empty.")
    top = git.top(path.parent)
    return (top, False) if top and not git.line(path.parent, "check-ignore", f"./{path.name}") else (path.parent, True)


def _nodes(names: Sequence[str], config: Config) -> list[tuple[str, str]]:
    for name in names:
        if name in (CHECK, REFUTATION) or not re.fullmatch(r"[\w-]{1,60}", name) or names.count(name) > 1:
            raise InputError(
                f"--node {name}: a node is named once, in letters, digits and hyphens, and not {CHECK} or {REFUTATION}."
            )
    return [(name, config.focus(name)) for name in names]


REVISION = Protocol(
    name="revision",
    options=RevisionOptions,
    takes_decision=False,
    brief=RevisionBrief,
    make_brief=_brief,
    title=lambda brief: brief.loop.goal,
    replies={"writer": WriterReply, "critic": CriticReply},
    flow=flow.revise,
    plan=flow.plan,
    result=RevisionResult,
    report=report,
    exports={"patch": lambda result: result.patch},
)
