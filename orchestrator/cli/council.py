"""`council run`, `panel`, `revisit` and `follow-up`."""

from functools import partial
from typing import Annotated, Any

import typer

from .options import Asked, DecisionOutput, DryRunFlag, Limits, ProtocolFlag, RunName, Seating, Watching, flag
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
