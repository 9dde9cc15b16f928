"""`council run`."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

from .options import Asked, DecisionOutput, DryRunFlag, Seating, TierFlag, Watching, flag


@dataclass(frozen=True)
class Convening:
    mode: Annotated[
        Literal["standard", "lightweight"],
        flag("--mode", help="Three members and two reviewers (standard), or two and one.", panel="Council"),
    ] = "standard"
    if_warranted: Annotated[
        bool,
        flag(
            "--if-warranted",
            help="Decline unless the decision matters, is open, and has enough evidence.",
            panel="Council",
        ),
    ] = False
    refute: Annotated[bool, flag("--refute", help="Have skeptics test the chair's claims.", panel="Council")] = False
    tier: TierFlag = "Standard"


def run(
    asked: Asked,
    convening: Convening,
    seating: Seating,
    output: DecisionOutput,
    watching: Watching,
    dry_run: DryRunFlag = False,
) -> None:
    """Convene a council: isolated members, blind reviewers and a chair."""
    from ..api.council import estimate_council, run_council
    from . import session

    given: dict[str, Any] = {"decision": asked.read(), "root": asked.root, **asdict(convening)}
    session.hold(estimate_council if dry_run else run_council, given, seating, output, watching)
