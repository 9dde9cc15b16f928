"""The deliberation panel, from Python."""

from pathlib import Path
from typing import Unpack

from ..protocols.panel.protocol import PANEL
from ..protocols.panel.result import Domain, PanelResult, Stance
from .running import DecisionLike, DryRun, Options, convene, estimate_run


async def run_panel(
    decision: DecisionLike,
    *,
    decision_domain: Domain,
    stance: Stance = "evaluative",
    consent_confirmed: bool = False,
    inline: bool = False,
    root: Path | str | None = None,
    **options: Unpack[Options],
) -> PanelResult:
    """Derive the axes that separate the options, give each an advocate, and count how many converge.

    Without `consent_confirmed` it makes one call and returns as `awaiting_consent`; `resume_run` takes the consent.
    """
    asked = {"decision_domain": decision_domain, "stance": stance, "consent_confirmed": consent_confirmed}
    return await convene(PANEL, decision, **asked, inline=inline, root=root, **options)


async def estimate_panel(
    decision: DecisionLike,
    *,
    decision_domain: Domain,
    stance: Stance = "evaluative",
    inline: bool = False,
    root: Path | str | None = None,
    **options: Unpack[Options],
) -> DryRun:
    """The calls and cost of a whole panel with six axes, the most, with no model called."""
    asked = {"decision_domain": decision_domain, "stance": stance, "inline": inline}
    return await estimate_run(PANEL, decision, **asked, root=root, **options)
