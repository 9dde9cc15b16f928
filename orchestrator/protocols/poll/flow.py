"""The poll: one round, with no lens and no substitute."""

from collections.abc import Sequence

from ...engine.money.estimates import Step
from ...engine.prompts.blinding import turned
from ...engine.protocol import Protocol
from ...engine.rounds.run import Run
from ...engine.rounds.seats import Seat
from ...engine.rounds.table import Table
from . import rules
from .report import report
from .result import PollBrief, PollResult, PollVote, VoterReply


async def poll(run: Run, brief: PollBrief) -> PollResult:
    packet, seats = brief.packet, voters(run.table, brief)
    run.keep(question=packet.question, options=packet.options, packet_digest=packet.digest)
    replies = {answer.seat.id: answer.reply for answer in await run.round("votes", seats, need=1)}
    places = {option.id: place for place, option in enumerate(turned(packet.options, brief.sample))}
    votes = []
    for seat in seats:
        reply = replies.get(seat.id)
        choice = packet.resolve(reply.option) if reply else None
        said = {"choice": choice, "position": places.get(choice or ""), "reason": reply.reason if reply else ""}
        votes.append(PollVote.model_validate({"model": seat.model, "sample": brief.sample, **said}))
    return PollResult(**run.kept, votes=tuple(votes), **rules.counted(votes))


def voters(table: Table, brief: PollBrief) -> list[Seat[VoterReply]]:
    shown = brief.packet.model_copy(update={"options": tuple(turned(brief.packet.options, brief.sample))})
    return [
        Seat(
            id=f"voter-{number}",
            role="voter",
            model=model,
            reply=VoterReply,
            packet=shown,
            choices={"option": brief.packet.answers},
            grammar=lambda grammar: {"option": grammar.one_of(option.id for option in shown.options)},
            substitutes=0,
        )
        for number, model in enumerate(table.config.pool, 1)
    ]


def plan(table: Table, brief: PollBrief) -> Sequence[Step]:
    return [Step("votes", voters(table, brief))]


POLL = Protocol(
    name="poll",
    description="Have each model answer alone, and count the votes.",
    brief=PollBrief,
    make_brief=lambda case, _: {"packet": case.packet, "sample": case.sample},
    replies={"voter": VoterReply},
    flow=poll,
    plan=plan,
    result=PollResult,
    columns=("probability", "tied", ("votes", "{model}: {choice}")),
    report=report,
)
