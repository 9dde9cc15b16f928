"""The council, from Python."""

from pathlib import Path
from typing import Literal, Unpack

from ..protocols.council.protocol import COUNCIL
from ..protocols.council.result import CouncilResult
from .running import DecisionLike, DryRun, Options, convene, estimate_run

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
    return await convene(
        COUNCIL, decision, mode=mode, if_warranted=if_warranted, refute=refute, tier=tier, root=root, **options
    )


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
    return await estimate_run(
        COUNCIL, decision, mode=mode, if_warranted=if_warranted, refute=refute, tier=tier, root=root, **options
    )
