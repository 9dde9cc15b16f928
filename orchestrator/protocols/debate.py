"""The debate of Du et al. (2023): members read the others' answers, blind, and answer again. Then code counts."""

from collections.abc import Iterator, Sequence

from ..decisions import Packet
from ..document import Block, Heading, Paragraph, counted, section
from ..engine.money.estimates import Step
from ..engine.protocol import Protocol
from ..engine.rounds.run import Run
from ..engine.rounds.seats import Answer, Seat
from ..engine.rounds.table import Table
from ..values import Value
from . import attempts
from .attempts import Attempt
from .options import option
from .poll import rules
from .poll.report import report as votes_report
from .poll.result import PollResult, PollVote


class DebateOptions(Value):
    rounds: int = option(2, "The most rounds after the first answers.", metavar="N", ge=1, le=10)


class DebateBrief(DebateOptions):
    packet: Packet


class Change(Value):
    round: int
    seat: str
    model: str
    before: str
    after: str


class DebateResult(PollResult):
    rounds: int = 0
    """How many were held after the first answers."""
    stable: bool = False
    changes: tuple[Change, ...] = ()


def _members(table: Table, packet: Packet) -> list[Seat[Attempt]]:
    models = table.models(table.config.members)
    return [attempts.seat(f"member-{n}", "solver", model, Attempt, packet, 1) for n, model in enumerate(models, 1)]


def _again(table: Table, packet: Packet, own: Answer[Attempt], last: Sequence[Answer[Attempt]]) -> Seat[Attempt]:
    others = attempts.blinded(table, packet, (each for each in last if each is not own), own.seat.id)
    said = table.as_asked(own.seat.role, Attempt, own.reply.model_dump())
    return attempts.seat(own.seat.id, "debater", own.model, Attempt, packet, own=said, attempts=others)


async def debate(run: Run, brief: DebateBrief) -> DebateResult:
    packet, table, members = brief.packet, run.table, _members(run.table, brief.packet)
    run.keep(question=packet.question, options=packet.options, packet_digest=packet.digest)

    def choice(answer: Answer[Attempt]) -> str:
        return attempts.choice_of(packet, answer.reply.answer)

    last = {each.seat.id: each for each in await run.round("answers", members, need=min(2, len(members)))}
    changes: list[Change] = []
    held, stable = 0, len({*map(choice, last.values())}) == 1
    while held < brief.rounds and not stable:
        held += 1
        answers = await run.round(
            f"debate-{held}", [_again(table, packet, each, [*last.values()]) for each in last.values()]
        )
        moved = [
            Change(round=held, seat=each.seat.id, model=each.model, before=before, after=choice(each))
            for each in answers
            if (before := choice(last[each.seat.id])) != choice(each)
        ]
        # A member that fails a round keeps its last answer.
        changes, last = changes + moved, last | {each.seat.id: each for each in answers}
        stable = len({*map(choice, last.values())}) == 1 or not (moved or answers.lost)
    votes = [
        PollVote(model=each.model, sample=0, choice=choice(each), reason=each.reply.reasoning) for each in last.values()
    ]
    count = rules.as_answer(rules.counted(votes, len(members)), has_options=bool(packet.options))
    return DebateResult(**run.kept, **count, votes=tuple(votes), rounds=held, stable=stable, changes=tuple(changes))


def plan(table: Table, brief: DebateBrief) -> Sequence[Step]:
    first = _members(table, brief.packet)
    again = [
        attempts.seat(each.id, "debater", each.model, Attempt, brief.packet, own="", attempts={}) for each in first
    ]
    assumes = "It counts every round, though a debate ends once it is stable."
    later = (Step(f"debate-{n + 1}", again, reads=len(first), assumes=assumes) for n in range(brief.rounds))
    return [Step("answers", first), *later]


def report(result: DebateResult) -> Iterator[Block]:
    yield from votes_report(result)
    if result.votes:
        yield Heading("The debate")
        ending = "It ended stable" if result.stable else "Answers were still changing"
        yield Paragraph(f"{ending} after {counted(result.rounds, 'round')} of debate.")
    moves = (f"Round {c.round}: {c.seat} ({c.model}), from {c.before} to {c.after}." for c in result.changes)
    yield from section("Who changed", moves)


DEBATE = Protocol(
    name="debate",
    description="Have members answer, read each other's answers blind, answer again, and then vote.",
    options=DebateOptions,
    brief=DebateBrief,
    replies={"solver": Attempt, "debater": Attempt},
    flow=debate,
    plan=plan,
    result=DebateResult,
    columns=(
        "answer",
        "probability",
        "tied",
        ("votes", "{model}: {choice}"),
        "rounds",
        ("changes", "{seat}: {before} to {after}"),
    ),
    report=report,
)
