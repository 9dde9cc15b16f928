"""`council panel`."""

import sys
from typing import Annotated, Any, Literal

from .options import Asked, ConsentFlag, DecisionOutput, DryRunFlag, Seating, Watching, flag

Domain = Literal["design", "research-options", "viability-feasibility", "general-tradeoff"]
StanceFlag = Annotated[
    Literal["evaluative", "adversarial"],
    flag("--stance", help="Weigh the options (evaluative, the default), or attack the leading one."),
]
InlineFlag = Annotated[bool, flag("--inline", help="One call reasons through the axes. That is no panel.")]


def panel(
    asked: Asked,
    seating: Seating,
    output: DecisionOutput,
    watching: Watching,
    decision_domain: Annotated[Domain, flag("--decision-domain", help="The kind of decision.")],
    stance: StanceFlag = "evaluative",
    consent_confirmed: ConsentFlag = False,
    inline: InlineFlag = False,
    dry_run: DryRunFlag = False,
) -> None:
    """Hold a deliberation panel: an advocate for each axis, cross-examination, and a scorecard."""
    from ..api.panel import estimate_panel, run_panel
    from ..api.resuming import resume_run
    from ..engine.results import Result
    from . import session

    given: dict[str, Any] = {"decision": asked.read(), "root": asked.root, "inline": inline}
    given |= {"decision_domain": decision_domain, "stance": stance}
    if dry_run:
        session.show_dry_run(session.wait_for(estimate_panel(**given, **seating.options())), output)
        return
    result: Result = session.drive(
        lambda options: run_panel(**given, consent_confirmed=consent_confirmed, **options), seating, watching
    )
    if result.status == "awaiting_consent" and output.chosen == "text" and _at_a_terminal():
        session.show_result(result, "text", seating)
        run_id = result.run_id
        if not _says_yes():
            session.conclude(result, seating, watching)
        result = session.drive(lambda options: resume_run(run_id, consent_confirmed=True, **options), seating, watching)
    session.finish(result, seating, output, watching)


def _at_a_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))


def _says_yes() -> bool:
    try:
        return input("\nType yes to hold the panel: ").strip().lower() in ("y", "yes")
    except (EOFError, KeyboardInterrupt):
        return False
