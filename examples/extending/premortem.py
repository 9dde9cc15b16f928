"""A protocol of your own: each model imagines that the plan has failed, and the chair says what to do about it.

python examples/extending/premortem.py DECISION PROVIDER/MODEL...
"""

import asyncio
import sys
from pathlib import Path

from pydantic import BaseModel

from orchestrator import Packet, Protocol, Result, Run, Seat, build_packet, lettered, read_decision, run_protocol


class Failure(BaseModel):
    cause: str


class Guard(BaseModel):
    precaution: str


class Premortem(Result):
    causes: tuple[str, ...] = ()
    precaution: str | None = None


async def flow(run: Run, packet: Packet) -> Premortem:
    models = run.table.models(3)
    seats = [Seat(id=f"seer-{n}", role="seer", model=m, reply=Failure, packet=packet) for n, m in enumerate(models, 1)]
    foreseen = await run.round("failures", seats, need=2)
    run.keep(causes=tuple(answer.reply.cause for answer in foreseen))

    blind = run.table.blinder(packet, {answer.seat.id: answer.model for answer in foreseen}, lenses=[])
    view = {"causes": blind(lettered(run.kept["causes"], "Cause", run.seed))}
    chair = Seat(id="guard-1", role="guard", model=run.table.chair(), reply=Guard, packet=packet, view=view)
    return Premortem(**run.kept, precaution=(await run.ask("precaution", chair)).reply.precaution)


PREMORTEM = Protocol(
    name="premortem",
    brief=Packet,
    result=Premortem,
    flow=flow,
    prompts={
        "seer": "A year has passed, and this decision has turned out badly. Give the likeliest cause.",
        "guard": "These causes of failure were foreseen:\n{{ causes | quoted }}\nName the one best precaution.",
    },
)

if __name__ == "__main__":
    packet = build_packet(read_decision(Path(sys.argv[1])))
    result = asyncio.run(run_protocol(PREMORTEM, packet, title=packet.question, models=sys.argv[2:]))
    print(result.model_dump_json(indent=2, include={"status", "error", "causes", "precaution", "disclosures"}))
