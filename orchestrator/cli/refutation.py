"""`council refute` and `council gate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from .options import AsJson, DryRunFlag, RefutationOutput, Seating, Watching, flag
from .protocol_flags import FlagsOf

Task = Annotated[str, flag("--task", help="Names the evidence folder, such as a pull request's number.", metavar="ID")]
EvidenceDir = Annotated[
    Path | None, flag("--evidence-dir", help="Holds each task's evidence. Default: .council/evidence.", metavar="DIR")
]


def refute(
    own: Annotated[dict[str, Any], FlagsOf("refutation", without=("findings",))],
    seating: Seating,
    output: RefutationOutput,
    watching: Watching,
    findings: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FINDINGS]", help="A JSON, JSON Lines, YAML or SARIF file. With none, finders look first."
        ),
    ] = None,
    dry_run: DryRunFlag = False,
) -> None:
    """Have skeptics try to disprove each serious finding against the code."""
    from .session import hold

    hold("refutation", None, own | {"findings": findings}, seating, output, watching, dry_run=dry_run)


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
    from ..api.built_in import gate as adjudicate
    from ..protocols.refutation.report import gate as report
    from . import session

    checked = session.wait_for(
        adjudicate(task, evidence_dir=evidence_dir, require_marker=require_marker, fail_on=fail_on)
    )
    session.show(checked, report(checked, advisory=advisory), "json" if json else "text")
    raise typer.Exit(0 if checked.passed or advisory else 1)
