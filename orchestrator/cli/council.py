"""`council run`, `panel`, `revisit`, `follow-up` and `draft`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from .options import (
    AsJson,
    Asked,
    DecisionOutput,
    DryRunFlag,
    Limits,
    Output,
    ProtocolFlag,
    RunName,
    Seating,
    Watching,
    flag,
)
from .protocol_flags import FlagsOf

NewEvidence = Annotated[
    list[str] | None, flag("--evidence", help="A file, a folder or a glob. Repeatable.", metavar="[LABEL:]PATH")
]


def run(
    asked: Asked,
    own: Annotated[dict[str, Any], FlagsOf()],
    seating: Seating,
    output: DecisionOutput,
    watching: Watching,
    protocol: ProtocolFlag = "council",
    dry_run: DryRunFlag = False,
) -> None:
    """Convene a council: isolated members, blind reviewers and a chair."""
    from .session import hold

    hold(protocol, asked.read(), own | {"root": asked.root}, seating, output, watching, dry_run=dry_run)


def panel(
    asked: Asked,
    own: Annotated[dict[str, Any], FlagsOf("panel")],
    seating: Seating,
    output: DecisionOutput,
    watching: Watching,
    dry_run: DryRunFlag = False,
) -> None:
    """Hold a deliberation panel: an advocate for each axis, cross-examination, and a scorecard."""
    run(asked, own, seating, output, watching, "panel", dry_run)


def revisit(
    run: RunName,
    limits: Limits,
    output: DecisionOutput,
    watching: Watching,
    evidence: NewEvidence = None,
    dry_run: DryRunFlag = False,
) -> None:
    """Decide again with new evidence, blind to the old answer, and show what changed."""
    from ..api import sequels
    from .session import hold_sequel

    hold_sequel(partial(sequels.revisit, run, evidence or ()), limits, output, watching, dry_run=dry_run)


def follow_up(
    run: RunName,
    question: Annotated[str, typer.Argument(metavar="QUESTION", help="What to ask next.")],
    limits: Limits,
    output: DecisionOutput,
    watching: Watching,
    option: Annotated[list[str] | None, flag("--option", help="An option. Repeatable.")] = None,
    evidence: NewEvidence = None,
    dry_run: DryRunFlag = False,
) -> None:
    """Ask a council a further question, with an earlier run's evidence, answer, models and cap."""
    from ..api import sequels
    from .session import hold_sequel

    work = partial(sequels.follow_up, run, question, options=option or (), evidence=evidence or ())
    hold_sequel(work, limits, output, watching, dry_run=dry_run)


def draft(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Any document: text, PDF, DOCX or xlsx.")],
    limits: Limits,
    watching: Watching,
    out: Annotated[
        Path | None, flag("--out", help="Write the decision here, and print a report.", metavar="FILE.yaml")
    ] = None,
    force: Annotated[bool, flag("--force", help="Replace --out if it exists.")] = False,
    json: AsJson = False,
    dry_run: DryRunFlag = False,
) -> None:
    """Have one model turn any document into a decision file, for you to check. It is printed as YAML."""
    from ..api.running import convene
    from ..document import visible
    from ..formats import writing
    from ..protocols.draft import DRAFT, read_document
    from . import session

    document = read_document(file)
    if dry_run:
        session.hold(DRAFT.name, None, {"document": document}, limits, Output(json=json), watching, dry_run=True)
        return
    if out:
        writing.check_target(out, force=force, inputs=[file], outputs=())
    result = session.drive(lambda options: convene(DRAFT, document=document, **options), limits, watching)
    if result.decision and out:
        writing.write_files([writing.Output(path=out, text=result.as_yaml)], force=force)
        typer.echo(f"Wrote {out}. Check it, then: council run {out}", err=True)
    if out or json or not result.decision:
        session.finish(result, limits, Output(json=json), watching)
    typer.echo(result.as_yaml.encode(), nl=False)
    for disclosure in result.disclosures:
        typer.echo(visible(disclosure.message), err=True)
    session.conclude(result, limits, watching)
