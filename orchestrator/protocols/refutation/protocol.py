"""Refutation's options and its `Protocol` description."""

import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ...engine.calls.machine import is_loopback
from ...engine.protocol import Case, Protocol
from ...errors import InputError
from ...settings import Config, ProviderConfig, Settings, load_config, shipped
from ...workspace import Tree, changes, excerpts, git
from ..council.protocol import TIER
from ..options import option
from ..revision.protocol import REVISION, LoopOptions
from ..revision.result import REFUTATION as NODE
from . import flow
from .evidence import DEFAULT_FOLDER, MARKER, require_ours, task_folder
from .findings import Finding, as_findings, read_findings
from .replies import FinderReply, SkepticReply
from .report import report
from .result import RefutationBrief, RefutationResult
from .sarif_export import to_code_scanning, to_sarif

LONGEST_MESSAGES = 4000

_GOAL = "Remove each defect in the objections. Keep all other behaviour as it is."


class RefutationOptions(LoopOptions):
    task: str = option(..., "Names the evidence folder, such as a pull request's number.", metavar="ID")
    findings: Any = option(
        None,
        "A JSON, YAML or SARIF file, or a list of {severity, claim, citations: [{file, line}]}. Else finders look.",
    )
    repo: Path = option(Path(), "The code.", metavar="DIR")
    tier: str = option("Standard", TIER)
    threshold: str | None = option(
        None,
        "The least that is tested. Default: med, or high for findings that you give without fix.",
        metavar="SEVERITY",
    )
    evidence_dir: Path | None = option(None, f"Holds each task's evidence. Default: {DEFAULT_FOLDER}.", metavar="DIR")
    diff: str | None = option(None, "Test only what changed since this branch or commit.", metavar="REF")
    allow_run: bool = option(False, "Let skeptics run a reproduction in the sandbox.")
    reuse: bool = option(False, "Keep stored answers whose finding, models and files are unchanged.")
    fix: bool = option(False, "Fix the survivors in a copy, attack the result, and give a patch.")
    max_hops: int = option(3, "The most hops, with the first.", metavar="N", ge=1)


def _brief(case: Case, options: RefutationOptions) -> dict[str, Any]:
    repo, findings, config = options.repo, options.findings, case.config
    if not repo.is_dir():
        raise InputError(f"--repo {repo}: no such folder.")
    if not options.fix and (given := [name for name in ("apply", "check", "sandbox") if getattr(options, name)]):
        raise InputError(f"--{given[0]} applies to fixes. Add --fix, or leave it out.")
    if options.fix and str(options.threshold).lower() in ("critical", "high"):
        raise InputError(
            "With --fix the threshold is med or lower, since a clean end means that nothing above low stands."
        )
    require_ours(folder := task_folder(options.evidence_dir, options.task).absolute())
    brief = options.model_dump(include={"tier", "diff", "max_hops", "reuse"}) | {"verticals": config.tier(options.tier)}
    brief |= {"task": options.task.strip(), "folder": str(folder), "begun": time.time()}
    brief["threshold"] = options.threshold or ("med" if options.fix or findings is None else "high")
    brief["sandbox"] = options.sandbox_if(options.allow_run or options.sandbox, config, "--allow-run or --sandbox")
    if not options.allow_run:
        brief["sandbox"] = None
    if options.fix:
        loop = options if options.sandbox else options.model_copy(update={"sandbox_read": []})
        brief["fix"] = loop.loop(config) | {"goal": _GOAL, "nodes": [(NODE, config.focus(NODE))]}
    # No seat may read a verdict, of this task or of another.
    without = [folder, *(marker.parent for marker in folder.parent.glob(f"*/{MARKER}"))]
    without += [Path(findings)] if isinstance(findings, str | Path) else []
    base = git.fork_point(repo.resolve(), options.diff) if options.diff else ""
    with Tree(case.snapshot(repo, without=without, base=base, whole=bool(options.check or options.allow_run))) as tree:
        if findings is None and not (tree.files or base):
            raise InputError(f"--repo {repo}: it holds no text file that finders could read.")
        brief |= {
            "snapshot": tree.snapshot,
            "findings": _read(findings, tree),
            "first_file": next(iter(tree.files), ""),
        }
        return brief | (_change(tree) if base else {})


def _change(tree: Tree) -> dict[str, Any]:
    root, base = Path(tree.snapshot.root), tree.snapshot.base
    # A file that was moved out of hiding counts as new, and is read whole.
    pairs = git.renames(root, base).items()
    renames = {new: old for new, old in pairs if new in tree.files and tree.base and old in tree.base.files}
    messages = tree.masked(git.messages(root, base))
    return {
        "changed": changes.since_base(tree, renames),
        "renames": renames,
        "hunks": {name: lines for name, lines in git.hunks(root, base).items() if name in tree.files},
        "commit_messages": messages[:LONGEST_MESSAGES] + "\n[cut here]" * (len(messages) > LONGEST_MESSAGES),
    }


def _confine(given: dict[str, Any], confined: Callable[[Path | str], Path]) -> dict[str, Any]:
    evidence = given["repo"] / DEFAULT_FOLDER
    confined(task_folder(evidence, given["task"]))
    findings = given.get("findings")
    return given | {"evidence_dir": evidence, "findings": confined(findings) if isinstance(findings, str) else findings}


def _read(given: Any, tree: Tree) -> list[Finding] | None:
    if given is None:
        return None
    relative = partial(excerpts.relative, tree)
    is_file = isinstance(given, str | Path)
    found = read_findings(Path(str(given)), relative) if is_file else as_findings(given, "the findings", relative)
    return [finding.model_copy(update={"claim": tree.masked(finding.claim)}) for finding in found]


def _load_config(settings: Settings) -> Config:
    """Load the config. A free model server on this machine defaults to as many calls as there are cores, less two."""
    # A found config may be the pull request's own, which must not weaken its review.
    config = load_config(settings, use_found=False)
    limit = {"max_concurrency": max(1, (os.cpu_count() or 1) - 2)}
    spared = {
        name: config.providers.get(name, ProviderConfig()).model_copy(update=limit)
        for name in {*shipped("providers"), *config.providers}
        if is_loopback(urlsplit((provider := config.provider(name)).base_url or "").hostname)
        and provider.free
        and "max_concurrency" not in provider.model_fields_set
    }
    return config.model_copy(update={"providers": config.providers | spared})


REFUTATION = Protocol(
    name="refutation",
    description="Have skeptics try to disprove serious findings against the code, before anyone acts on them.",
    options=RefutationOptions,
    served=("task", "findings", "repo", "tier", "threshold", "diff", "fix", "allow_run", "reuse"),
    rules=2,
    confine=_confine,
    takes_decision=False,
    load_config=_load_config,
    brief=RefutationBrief,
    make_brief=_brief,
    title=lambda brief: f"Refutation for {brief.task}",
    replies={"finder": FinderReply, "skeptic": SkepticReply, **REVISION.replies},
    flow=flow.refute,
    plan=flow.plan,
    result=RefutationResult,
    report=report,
    exports={"sarif": to_sarif, "code-scanning": to_code_scanning, "patch": lambda result: result.patch},
)
