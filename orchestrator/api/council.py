"""The council, from Python."""

from pathlib import Path
from typing import Literal, Unpack

from ..formats.validation import validate
from ..protocols.council.flow import COUNCIL
from ..protocols.council.result import CouncilBrief, CouncilResult
from .running import DecisionLike, DryRun, Job, Options, configure, dry_run, read, start

AskedMode = Literal["standard", "lightweight"]


async def run_council(
    decision: DecisionLike,
    *,
    mode: AskedMode = "standard",
    if_warranted: bool = False,
    root: Path | str | None = None,
    **options: Unpack[Options],
) -> CouncilResult:
    """Put a decision before isolated members, blind reviewers and a chair.

    Bad input raises `InputError` before any call. A run that cannot finish returns with the status `failed`.
    """
    result: CouncilResult = await start(_job(decision, root, options, mode=mode, if_warranted=if_warranted), options)
    return result


async def estimate_council(
    decision: DecisionLike,
    *,
    mode: AskedMode = "standard",
    if_warranted: bool = False,
    root: Path | str | None = None,
    **options: Unpack[Options],
) -> DryRun:
    """The packet, seats, calls and cost of `run_council`, with no model called."""
    return await dry_run(_job(decision, root, options, mode=mode, if_warranted=if_warranted), options)


def _job(decision: DecisionLike, root: Path | str | None, options: Options, **asked: object) -> Job:
    written, packet, about = read(decision, configure(options), root)
    brief = validate(CouncilBrief, {"packet": packet, "activation": written.activation, **asked}, "the options")
    return Job(protocol=COUNCIL, brief=brief, embed=True, **about)
