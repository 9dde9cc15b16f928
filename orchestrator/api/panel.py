"""The deliberation panel, from Python."""

from pathlib import Path
from typing import Unpack

from ..formats.validation import validate
from ..protocols.panel.flow import PANEL
from ..protocols.panel.result import Domain, PanelBrief, PanelResult, Stance
from ..settings import Config
from .running import DecisionLike, DryRun, Job, Options, configure, dry_run, read, start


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
    result: PanelResult = await start(panel_job(decision, root, configure(options), **asked, inline=inline), options)
    return result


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
    job = panel_job(decision, root, configure(options), decision_domain=decision_domain, stance=stance, inline=inline)
    return await dry_run(job, options)


def panel_job(decision: DecisionLike, root: Path | str | None, config: Config, **asked: object) -> Job:
    written, packet, about = read(decision, config, root)
    leading = written.leading if asked.get("stance") == "adversarial" else None
    brief = validate(PanelBrief, {"packet": packet, "leading": leading, **asked}, "the options")
    return Job(protocol=PANEL, brief=brief, embed=True, **about)
