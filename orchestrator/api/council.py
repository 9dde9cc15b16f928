"""The council, from Python."""

from pathlib import Path
from typing import Literal, Unpack

from ..formats.validation import validate
from ..protocols.council.flow import COUNCIL
from ..protocols.council.result import CouncilBrief, CouncilResult
from ..settings import Config
from .running import DecisionLike, DryRun, Job, Options, configure, dry_run, read, start

AskedMode = Literal["standard", "lightweight"]


async def run_council(
    decision: DecisionLike,
    *,
    mode: AskedMode = "standard",
    if_warranted: bool = False,
    refute: bool = False,
    tier: str = "Standard",
    root: Path | str | None = None,
    **options: Unpack[Options],
) -> CouncilResult:
    """Put a decision before isolated members, blind reviewers and a chair.

    With `refute`, as many skeptics as the `tier` declares test each claim that the chair relies on.
    Bad input raises `InputError` before any call. A run that cannot finish returns with the status `failed`.
    """
    job = council_job(
        decision, root, configure(options), mode=mode, if_warranted=if_warranted, refute=refute, tier=tier
    )
    result: CouncilResult = await start(job, options)
    return result


async def estimate_council(
    decision: DecisionLike,
    *,
    mode: AskedMode = "standard",
    if_warranted: bool = False,
    refute: bool = False,
    tier: str = "Standard",
    root: Path | str | None = None,
    **options: Unpack[Options],
) -> DryRun:
    """The packet, seats, calls and cost of `run_council`, with no model called."""
    job = council_job(
        decision, root, configure(options), mode=mode, if_warranted=if_warranted, refute=refute, tier=tier
    )
    return await dry_run(job, options)


def council_job(
    decision: DecisionLike,
    root: Path | str | None,
    config: Config,
    *,
    refute: bool = False,
    tier: str = "Standard",
    **asked: object,
) -> Job:
    written, packet, about = read(decision, config, root)
    asked |= {"packet": packet, "activation": written.activation, "skeptics": len(config.tier(tier)) if refute else 0}
    return Job(protocol=COUNCIL, brief=validate(CouncilBrief, asked, "the options"), embed=True, **about)
