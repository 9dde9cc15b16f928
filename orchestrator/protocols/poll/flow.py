"""The poll: each seat votes alone, with no lens and no substitute."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ...decisions import Packet
from ...engine.calls.provider import Tokens
from ...engine.money.estimates import Step
from ...engine.prompts.blinding import turned
from ...engine.protocol import Protocol
from ...engine.rounds.run import Run
from ...engine.rounds.seats import Seat
from ...engine.rounds.table import Table
from .. import attempts
from . import rules
from .early_stop import Tally, in_order
from .report import report
from .result import PollBrief, PollOptions, PollResult, PollVote, VoterReply

_TYPICAL_CALL = Tokens(input=1000, output=200)

Voter = tuple[int, Seat[Any]]
"""A seat, and the sample that it belongs to."""


async def poll(run: Run, brief: PollBrief) -> PollResult:
    packet, seats = brief.packet, voters(run.table, brief)
    run.keep(question=packet.question, options=packet.options, packet_digest=packet.digest)
    winner = partial(rules.as_answer, has_options=bool(packet.options))
    if not brief.stop_early:
        votes = await _votes(run, "votes", seats, brief, need=1)
        return PollResult(**run.kept, votes=tuple(votes), **winner(rules.counted(votes)))

    weights = [rules.weight_of(seat.model, brief.weights, brief.samples) for _, seat in seats]
    prices = [run.table.setup.models[seat.model].cost(_TYPICAL_CALL) for _, seat in seats]
    order = await run.remember("order", lambda: in_order(weights, prices))
    ids = [option.id for option in packet.options]
    tally, votes = Tally(ids, [weights[place] for place in order], bool(brief.weights), brief.threshold), []
    while more := tally.to_ask([vote.choice for vote in votes]):
        asked = [seats[place] for place in order[len(votes) : len(votes) + more]]
        is_last_hope = len(votes) + more == len(seats) and not any(vote.choice for vote in votes)
        votes += await _votes(run, f"votes-{len(votes) + 1}", asked, brief, need=int(is_last_hope))
    count = (
        rules.weighed(votes, ids, brief.weights, brief.samples) if brief.weights else rules.counted(votes, len(seats))
    )
    return PollResult(**run.kept, votes=tuple(votes), not_asked=len(seats) - len(votes), **winner(count))


async def _votes(run: Run, name: str, seats: Sequence[Voter], brief: PollBrief, *, need: int) -> list[PollVote]:
    answers = await run.round(name, [seat for _, seat in seats], need=need)
    replies, votes = {answer.seat.id: answer.reply for answer in answers}, []
    for sample, seat in seats:
        reply = replies.get(seat.id)
        reason, answer = dict(reply).values() if reply else ("", None)
        choice = answer and attempts.choice_of(brief.packet, answer)
        places = {option.id: place for place, option in enumerate(seat.packet.options if seat.packet else ())}
        said = {"choice": choice, "position": places.get(choice or ""), "reason": reason}
        votes.append(PollVote.model_validate({"model": seat.model, "sample": sample, **said}))
    return votes


def voters(table: Table, brief: PollBrief) -> list[Voter]:
    seats: list[Voter] = []
    options = brief.packet.options
    for sample in range(brief.sample, brief.sample + brief.samples):
        shown = brief.packet.model_copy(update={"options": tuple(turned(options, sample)) if options else ()})
        seats += [(sample, _voter(n, model, shown, brief)) for n, model in enumerate(table.config.pool, len(seats) + 1)]
    return seats


def _voter(number: int, model: str, shown: Packet, brief: PollBrief) -> Seat[Any]:
    if not shown.options:
        return attempts.seat(f"voter-{number}", "solver", model, attempts.Attempt, shown)
    return Seat(
        id=f"voter-{number}",
        role="voter",
        model=model,
        reply=VoterReply,
        packet=shown,
        choices={"option": brief.packet.answers},
        grammar=lambda grammar: {"option": grammar.one_of(option.id for option in shown.options)},
        substitutes=0,
    )


def plan(table: Table, brief: PollBrief) -> Sequence[Step]:
    assumes = "It counts every seat, though --stop-early will spare some." * brief.stop_early
    return [Step("votes", [seat for _, seat in voters(table, brief)], assumes=assumes)]


POLL = Protocol(
    name="poll",
    description="Have each model answer alone, and count the votes.",
    brief=PollBrief,
    make_brief=lambda case, options: {"packet": case.packet, "sample": case.sample, **dict(options)},
    options=PollOptions,
    replies={"voter": VoterReply, "solver": attempts.Attempt},
    flow=poll,
    plan=plan,
    result=PollResult,
    columns=("answer", "probability", "tied", ("votes", "{model}: {choice}")),
    report=report,
)
