"""A run's usage and its lost or substituted seats, read from its journal."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ...store import Journal
from ..calls.provider import Tokens
from ..results import Disclosure, SeatRecord
from ..rounds.seat_runner import SeatRunner
from ..setup import Setup
from .bills import Bill, bills as bills, usage as usage
from .budget import Spend


def charged(journal: Journal, setup: Setup) -> Spend:
    """What counts against the caps. A call whose outcome is unknown stays charged at its worst case."""
    total = Spend()
    for request, outcome in (bill for calls in bills(journal).values() for bill in calls):
        reserved = request["reserved"]
        if outcome.get("tokens"):
            used, usd = Tokens(**outcome["tokens"]), outcome["usd"]
        else:
            used, usd = Tokens(input=reserved["input"], output=reserved["output"]), reserved["usd"]
        if usd is None and request["model"] in setup.models:  # a resume may have brought the price
            usd = setup.models[request["model"]].cost(used)
        total += Spend(usd or 0, used.input + used.output)
    return total


def seat_record(round: str, runner: SeatRunner[Any], calls: Sequence[Bill], *, frozen: bool) -> SeatRecord:
    seat = runner.seat
    moved = runner.model != seat.model
    return SeatRecord(
        seat=seat.id,
        round=round,
        role=seat.role,
        lens=seat.lens,
        model=runner.model,
        outcome=("substituted" if moved else "answered") if runner.answer else "lost" if frozen else "unfinished",
        planned_model=seat.model,
        usage=usage(calls),
    )


def causes(runner: SeatRunner[Any]) -> str:
    return " ".join(dict.fromkeys(failure.message for _, failure in runner.failures))


def seat_disclosure(record: SeatRecord, runner: SeatRunner[Any]) -> Iterator[Disclosure]:
    who = f"{record.seat} ({record.round})"
    if record.outcome == "substituted":
        message = f"{who} went from {record.planned_model} to {record.model}. {causes(runner)}"
        yield Disclosure(code="substituted", message=message, degrades=True)
    elif record.outcome == "lost":
        yield Disclosure(code="lost_seat", message=f"{who} was lost. {causes(runner)}", degrades=True)


def shared_dependencies(records: Iterable[SeatRecord], setup: Setup) -> Iterator[Disclosure]:
    seated = [setup.models[r.model] for r in records if r.outcome in ("answered", "substituted")]
    families = {model.family for model in seated}
    if len(families) == 1 and len(seated) > 1:
        message = (
            f"The seats are independent perspectives of one model family ({families.pop()}), "
            "and may share its blind spots."
        )
        yield Disclosure(code="single_family", message=message)
    if small := sorted({model.name for model in seated if model.small}):
        message = f"With a model as small as {', '.join(small)}, this report shows the process and is no advice."
        yield Disclosure(code="small_model", message=message)


def lowered_caps(calls: Iterable[Bill]) -> Iterator[Disclosure]:
    caps = defaultdict(list)
    for request, _ in calls:
        if cause := request.get("cap_lowered"):
            caps[request["model"], cause == "budget"].append(request["reserved"]["output"])
    for (model, for_budget), each in sorted(caps.items()):
        if for_budget:
            message = f"To keep within the cap, {model} was allowed as few as {min(each):,} output tokens."
        else:
            message = f"The server of {model} refused the output cap, so it was lowered to {min(each):,} tokens."
        yield Disclosure(code="output_cap_lowered", message=message)
