"""`council run` and `council panel`."""

from typing import Annotated, Any

from .options import Asked, DecisionOutput, DryRunFlag, ProtocolFlag, Seating, Watching
from .protocol_flags import FlagsOf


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
