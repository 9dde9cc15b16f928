"""`council refute` and `council gate`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from .options import AsJson, DryRunFlag, RefutationOutput, Seating, TierFlag, Watching, flag
from .revision import Looping

Task = Annotated[str, flag("--task", help="Names the evidence folder, such as a pull request's number.", metavar="ID")]
EvidenceDir = Annotated[
    Path | None, flag("--evidence-dir", help="Holds each task's evidence. Default: .council/evidence.", metavar="DIR")
]


def refute(
    task: Task,
    looping: Looping,
    seating: Seating,
    output: RefutationOutput,
    watching: Watching,
    findings: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FINDINGS]", help="A JSON, JSON Lines, YAML or SARIF file. With none, finders look first."
        ),
    ] = None,
    repo: Annotated[Path, flag("--repo", help="The code. Default: this folder.", metavar="DIR")] = Path(),
    tier: TierFlag = "Standard",
    threshold: Annotated[
        str | None,
        flag("--threshold", help="The least that is tested. Default: high, or med with --fix.", metavar="SEVERITY"),
    ] = None,
    evidence_dir: EvidenceDir = None,
    diff: Annotated[
        str | None, flag("--diff", help="Test only what changed since this branch or commit.", metavar="REF")
    ] = None,
    fix: Annotated[
        bool, flag("--fix", help="Fix the survivors in a copy, and attack the result.", panel="Loop")
    ] = False,
    max_hops: Annotated[
        int, flag("--max-hops", help="The most hops, with the first. Default: 3.", panel="Loop", metavar="N", min=1)
    ] = 3,
    dry_run: DryRunFlag = False,
) -> None:
    """Have skeptics try to disprove each serious finding against the code."""
    from ..api import refutation
    from . import session

    given: dict[str, object] = {
        "findings": findings,
        "task": task,
        "repo": repo,
        "tier": tier,
        "threshold": threshold,
        "diff": diff,
    }
    given |= {"evidence_dir": evidence_dir, "fix": fix, "max_hops": max_hops, **asdict(looping)}
    session.hold(refutation.estimate_refutation if dry_run else refutation.refute, given, seating, output, watching)


def gate(
    task: Task,
    evidence_dir: EvidenceDir = None,
    advisory: Annotated[bool, flag("--advisory", help="Warn, and exit 0.")] = False,
    require_marker: Annotated[bool, flag("--require-marker", help="Fail if nothing was declared.")] = False,
    fail_on: Annotated[
        str | None, flag("--fail-on", help="Also fail for a finding of this or above that stands.", metavar="SEVERITY")
    ] = None,
    json: AsJson = False,
) -> None:
    """Check that a task's evidence folder holds a sound record. Calls no model."""
    from ..api.refutation import gate as adjudicate
    from ..protocols.refutation.report import gate as report
    from . import session

    checked = session.wait_for(
        adjudicate(task, evidence_dir=evidence_dir, require_marker=require_marker, fail_on=fail_on)
    )
    session.show(checked, report(checked, advisory=advisory), "json" if json else "text")
    raise typer.Exit(0 if checked.passed or advisory else 1)
