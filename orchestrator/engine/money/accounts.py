"""A run's usage and its lost or substituted seats, read from its journal."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ...store import Journal
from ..calls.provider import Tokens
from ..results import Disclosure, SeatRecord, Usage
from ..rounds.seat_runner import SeatRunner
from ..setup import Setup
from .budget import Spend

Bill = tuple[Mapping[str, Any], Mapping[str, Any]]
"""A request, and its outcome: empty if the process died first."""


def bills(journal: Journal) -> dict[tuple[str, str], list[Bill]]:
    by_seat = defaultdict(list)
    for entry in journal.of_kind("request"):
        outcome = journal.get(entry.key._replace(kind="outcome")) or {}
        by_seat[entry.key.round, entry.key.seat].append((entry.body, outcome))
    return by_seat


def usage(calls: Sequence[Bill]) -> Usage:
    settled = [outcome for _, outcome in calls if outcome.get("tokens")]
    unsettled = [(request, outcome) for request, outcome in calls if not outcome.get("tokens")]
    unpriced = any(outcome["usd"] is None for outcome in settled)
    uncounted = any("text" in outcome and request["reserved"]["usd"] != 0 for request, outcome in unsettled)
    known = round(sum(outcome["usd"] or 0 for outcome in settled), 9)
    return Usage(
        calls=len(calls),
        input_tokens=sum(outcome["tokens"]["input"] for outcome in settled),
        output_tokens=sum(outcome["tokens"]["output"] for outcome in settled),
        cached_tokens=sum(outcome["tokens"]["cached"] for outcome in settled),
        cost_usd=None if unpriced or uncounted else known,
        known_cost_usd=known,
        unsettled_calls=len(unsettled),
        unsettled_usd=round(sum(request["reserved"]["usd"] or 0 for request, _ in unsettled), 9),
    )


def charged(journal: Journal, setup: Setup) -> Spend:
    """What counts against the caps. A call whose outcome is unknown stays charged at its worst case."""
    total = Spend()
    for request, outcome in (bill for calls in bills(journal).values() for bill in calls):
        reserved = request["reserved"]
        if outcome.get("tokens"):
            used, usd = Tokens(**outcome["tokens"]), outcome["usd"]
        else:
            used, usd = Tokens(input=reserved["input"], output=reserved["output"]), reserved["usd"]
        if usd is None:  # a resume may have brought the price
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
        if request.get("cap_lowered"):
            caps[request["model"]].append(request["reserved"]["output"])
    for model, each in sorted(caps.items()):
        message = f"The server of {model} refused the output cap, so it was lowered to {min(each):,} tokens."
        yield Disclosure(code="output_cap_lowered", message=message)
