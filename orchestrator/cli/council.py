"""`council run`."""

from typing import Annotated, Any, Literal

from .options import Asked, DryRunFlag, Output, Seating, Watching, flag


def run(
    asked: Asked,
    seating: Seating,
    output: Output,
    watching: Watching,
    mode: Annotated[
        Literal["standard", "lightweight"],
        flag("--mode", help="Three members and two reviewers (standard), or two and one."),
    ] = "standard",
    if_warranted: Annotated[
        bool, flag("--if-warranted", help="Decline unless the decision matters, is open, and has enough evidence.")
    ] = False,
    dry_run: DryRunFlag = False,
) -> None:
    """Convene a council: isolated members, blind reviewers and a chair."""
    from ..api.council import estimate_council, run_council
    from . import session

    given: dict[str, Any] = {"decision": asked.read(), "root": asked.root, "mode": mode, "if_warranted": if_warranted}
    if dry_run:
        session.show_dry_run(session.wait_for(estimate_council(**given, **seating.options())), output)
        return
    result = session.drive(lambda options: run_council(**given, **options), seating, watching)
    session.finish(result, seating, output, watching)
