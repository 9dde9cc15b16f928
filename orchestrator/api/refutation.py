"""Refutation and its gate, from Python."""

import os
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, TypeVar, Unpack
from urllib.parse import urlsplit

from ..engine.calls.adapters import LOOPBACK
from ..errors import InputError
from ..formats.validation import validate
from ..protocols.refutation.evidence import MARKER, require_ours, task_folder
from ..protocols.refutation.findings import SPELLINGS, Finding, as_findings, read_findings
from ..protocols.refutation.flow import REFUTATION
from ..protocols.refutation.gate import adjudicate
from ..protocols.refutation.result import GateReport, RefutationBrief, RefutationResult
from ..protocols.revision.result import REFUTATION as NODE
from ..settings import Config, ProviderConfig, shipped
from ..workspace import Snapshot, Tree, changes, excerpts
from .running import DryRun, Job, Options, configure, dry_run, start
from .trees import on_snapshot

T = TypeVar("T")

FindingsLike = Path | str | Sequence[Finding | Mapping[str, Any]] | Mapping[str, Any]
"""A file of findings, a list of them, or a SARIF log."""

_GOAL = "Remove each defect in the objections. Keep all other behaviour as it is."


class _Asked(TypedDict, total=False):
    tier: str
    threshold: str | None
    evidence_dir: Path | str | None
    diff: str | None
    fix: bool
    max_hops: int
    apply: bool
    check: str | None
    check_timeout: float
    bound: int
    max_rounds: int


class RefuteOptions(Options, _Asked, total=False):
    """The options of every run, and those of `council refute` under the same names."""


async def refute(
    findings: FindingsLike | None = None, *, task: str, repo: Path | str = ".", **options: Unpack[RefuteOptions]
) -> RefutationResult:
    """Have skeptics try to disprove each serious finding against the code. With no findings, finders look first.

    `result.passed` is false while a finding of `med` or above has survived or is unverified.
    """
    result: RefutationResult = await _go(start, findings, task, Path(repo), dict(options))
    return result


async def estimate_refutation(
    findings: FindingsLike | None = None, *, task: str, repo: Path | str = ".", **options: Unpack[RefuteOptions]
) -> DryRun:
    """The skeptics of the findings given, or else the finders, with no lookup counted and no model called."""
    left_out = ["lookups", *["the skeptics of what finders report"] * (findings is None)]
    left_out += ["fixes and further hops"] * bool(options.get("fix"))
    return (await _go(dry_run, findings, task, Path(repo), dict(options))).leaving_out(*left_out)


async def gate(
    task: str, *, evidence_dir: Path | str | None = None, require_marker: bool = False, fail_on: str | None = None
) -> GateReport:
    """Whether a task's evidence folder holds a sound record. It calls no model."""
    floor = SPELLINGS.get((fail_on or "").lower())
    if fail_on and not floor:
        raise InputError(f"{fail_on!r} is no severity to fail on. Use one of: {', '.join(SPELLINGS)}.")
    return adjudicate(task_folder(evidence_dir, task), task, require_marker=require_marker, fail_on=floor)


async def _go(
    go: Callable[[Job, Options], Awaitable[T]], findings: FindingsLike | None, task: str, repo: Path, options: Any
) -> T:
    asked = {name: value for name in _Asked.__annotations__ if (value := options.pop(name, None)) is not None}
    # A found config may be the pull request's own, which must not weaken its review.
    config = _sparing_this_machine(configure(options, use_found=False))
    if not repo.is_dir():
        raise InputError(f"--repo {repo}: no such folder.")
    folder = task_folder(asked.pop("evidence_dir", None), task).absolute()
    brief: dict[str, Any] = _brief(asked, config) | {"task": task.strip(), "folder": str(folder), "begun": time.time()}

    def job(snapshot: Snapshot) -> Job:
        with Tree(snapshot) as tree:
            changed = changes.since(tree, brief["diff"]) if brief.get("diff") else None
            if findings is None and not tree.files:
                raise InputError(f"--repo {repo}: it holds no text file that finders could read.")
            read = {"snapshot": snapshot, "changed": changed, "findings": _read(findings, tree)}
        checked = validate(RefutationBrief, brief | read, "the options")
        require_ours(folder)
        return Job(protocol=REFUTATION, brief=checked, config=config, title=f"Refutation for {task}")

    # No seat may read a verdict, of this task or of another.
    without = [folder, *(marker.parent for marker in folder.parent.glob(f"*/{MARKER}"))]
    without += [Path(findings)] if isinstance(findings, str | Path) else []
    whole = "check" in (brief["fix"] or ())
    return await on_snapshot(repo, config, job, go, options, without=without, whole=whole)


def _brief(asked: dict[str, Any], config: Config) -> dict[str, Any]:
    of_loop = ("apply", "check", "check_timeout", "bound", "max_rounds")
    loop = {name: asked.pop(name) for name in of_loop if name in asked}
    fix = asked.pop("fix", False)
    if not fix and (stray := next((name for name in ("apply", "check") if loop.get(name)), None)):
        raise InputError(f"--{stray} applies to fixes. Add --fix, or leave it out.")
    tier = asked.pop("tier", "Standard")
    if fix and str(asked.get("threshold")).lower() in ("critical", "high"):
        raise InputError(
            "With --fix the threshold is med or lower, since a clean end means that nothing above low stands."
        )
    return {
        "threshold": "med" if fix else "high",
        **asked,
        "tier": tier,
        "verticals": config.tier(tier),
        "fix": loop | {"goal": _GOAL, "nodes": [(NODE, config.focus(NODE))]} if fix else None,
    }


def _read(given: FindingsLike | None, tree: Tree) -> list[Finding] | None:
    def relative(path: str) -> str:
        return excerpts.relative(tree, path)

    if given is None:
        return None
    is_file = isinstance(given, str | Path)
    found = read_findings(Path(str(given)), relative) if is_file else as_findings(given, "the findings", relative)
    return [finding.model_copy(update={"claim": tree.masked(finding.claim)}) for finding in found]


def _sparing_this_machine(config: Config) -> Config:
    """A free model server on this machine gets its cores less two, unless the config says otherwise."""
    limit = {"max_concurrency": max(1, (os.cpu_count() or 1) - 2)}
    spared = {
        name: config.providers.get(name, ProviderConfig()).model_copy(update=limit)
        for name in {*shipped("providers"), *config.providers}
        if urlsplit((provider := config.provider(name)).base_url or "").hostname in LOOPBACK
        and provider.free
        and "max_concurrency" not in provider.model_fields_set
    }
    return config.model_copy(update={"providers": config.providers | spared})
