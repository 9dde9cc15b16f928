"""A protocol plug-in: each model imagines that the plan has failed, and the chair says what to do about it."""

from pydantic import BaseModel, Field

from orchestrator import Packet, Protocol, Result, Run, Seat, Step, lettered


class Options(BaseModel):
    seers: int = Field(3, ge=2, le=9, description="How many models imagine the failure.")


class Brief(Options):
    packet: Packet


class Failure(BaseModel):
    cause: str


class Guard(BaseModel):
    precaution: str


class Premortem(Result):
    question: str = ""
    causes: tuple[str, ...] = ()
    precaution: str | None = None


def seers(table, brief: Brief) -> list[Seat]:
    models = enumerate(table.models(brief.seers), 1)
    return [Seat(id=f"seer-{n}", role="seer", model=model, reply=Failure, packet=brief.packet) for n, model in models]


def guard(table, brief: Brief, causes: dict[str, str]) -> Seat:
    view = {"causes": causes}
    return Seat(id="guard-1", role="guard", model=table.chair(), reply=Guard, packet=brief.packet, view=view)


def plan(table, brief: Brief) -> list[Step]:
    return [Step("failures", seers(table, brief)), Step("precaution", [guard(table, brief, {})], reads=brief.seers)]


async def flow(run: Run, brief: Brief) -> Premortem:
    foreseen = await run.round("failures", seers(run.table, brief), need=2)
    run.keep(question=brief.packet.question, causes=tuple(answer.reply.cause for answer in foreseen))
    blind = run.table.blinder(brief.packet, {answer.seat.id: answer.model for answer in foreseen}, lenses=[])
    chair = guard(run.table, brief, blind(lettered(run.kept["causes"], "Cause", run.seed)))
    return Premortem(**run.kept, precaution=(await run.ask("precaution", chair)).reply.precaution)


PREMORTEM = Protocol(
    name="premortem",
    description="Imagine that the decision has failed, and name the best precaution.",
    options=Options,
    brief=Brief,
    plan=plan,
    flow=flow,
    result=Premortem,
    answer="precaution",
    replies={"seer": Failure, "guard": Guard},
    prompts={
        "seer": "A year has passed, and this decision has turned out badly. Give the likeliest cause.",
        "guard": "These causes of failure were foreseen:\n{{ causes | quoted }}\nName the one best precaution.",
    },
)
