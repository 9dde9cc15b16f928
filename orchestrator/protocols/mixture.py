"""The mixture of agents of Wang et al. (2024): each layer of proposers reads the last, and an aggregator answers."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..decisions import Option, Packet
from ..document import Block, Details, Grid, Heading, Markdown, Paragraph, Span
from ..engine.money.estimates import Step
from ..engine.protocol import Protocol
from ..engine.replies.parsing import Text
from ..engine.results import Result
from ..engine.rounds.run import Run
from ..engine.rounds.seats import Answer, Seat
from ..engine.rounds.table import Table
from ..values import Value
from . import attempts, reporting as common
from .attempts import Attempt
from .options import option


class MixtureOptions(Value):
    layers: int = option(2, "The layers of proposers before the aggregator.", metavar="N", ge=1, le=10)


class MixtureBrief(MixtureOptions):
    packet: Packet


class Aggregated(Value):
    response: Text
    answer: Text


class Proposal(Value):
    layer: int
    model: str
    answer: str


class MixtureResult(Result):
    question: str = ""
    options: tuple[Option, ...] = ()
    packet_digest: str = ""
    option: str | None = None
    answer: str | None = None
    recommendation: str | None = None
    proposals: tuple[Proposal, ...] = ()

    @property
    def headline(self) -> str:
        return self.option or self.answer or ""


def _layer(table: Table, packet: Packet, layer: int, earlier: Sequence[Answer[Any]]) -> list[Seat[Any]]:
    named = {f"proposer-{n}": model for n, model in enumerate(table.models(table.config.members), 1)}
    if layer == 1:
        return [attempts.seat(name, "solver", model, Attempt, packet, 1) for name, model in named.items()]
    return [_aggregator(table, packet, name, model, earlier, 1) for name, model in named.items()]


def _aggregator(
    table: Table, packet: Packet, name: str, model: str, earlier: Sequence[Answer[Any]], substitutes: int
) -> Seat[Aggregated]:
    shown = attempts.blinded(table, packet, earlier, name)
    return attempts.seat(name, "aggregator", model, Aggregated, packet, substitutes, attempts=shown)


def _last(table: Table, packet: Packet, earlier: Sequence[Answer[Any]]) -> Seat[Aggregated]:
    model = table.chair(start=table.config.members)
    return _aggregator(table, packet, "aggregator-1", model, earlier, len(table.setup.models))


async def mix(run: Run, brief: MixtureBrief) -> MixtureResult:
    packet, table = brief.packet, run.table
    run.keep(question=packet.question, options=packet.options, packet_digest=packet.digest, proposals=())
    earlier: Sequence[Answer[Any]] = ()
    for layer in range(1, brief.layers + 1):
        answers = await run.round(f"layer-{layer}", _layer(table, packet, layer, earlier), need=int(not earlier))
        earlier = answers.answers or earlier
        proposed = (Proposal(layer=layer, model=each.model, answer=each.reply.answer) for each in answers)
        run.keep(proposals=(*run.kept["proposals"], *proposed))
    final = (await run.ask("aggregation", _last(table, packet, earlier))).reply
    chosen = {"option": packet.resolve(final.answer)} if packet.options else {"answer": final.answer}
    return MixtureResult.model_validate(run.kept | chosen | {"recommendation": final.response})


def plan(table: Table, brief: MixtureBrief) -> Sequence[Step]:
    size, layers = table.config.members, range(1, brief.layers + 1)
    steps = [Step(f"layer-{n}", _layer(table, brief.packet, n, ()), reads=size * (n > 1)) for n in layers]
    return [*steps, Step("aggregation", [_last(table, brief.packet, ())], reads=size)]


def report(result: MixtureResult) -> Iterator[Block]:
    yield common.title(result.question)
    if result.recommendation:
        yield Paragraph(Span(common.option_text(result.headline, result.options)))
        yield Paragraph(Markdown(result.recommendation))
    yield Details()
    if result.proposals:
        yield Heading("Proposals")
        yield Grid(
            ("Layer", "Model", "Answer"), [(str(each.layer), each.model, each.answer) for each in result.proposals]
        )


MIXTURE = Protocol(
    name="mixture",
    description="Have layers of models propose answers, each reading the last, and one model write the final one.",
    options=MixtureOptions,
    brief=MixtureBrief,
    replies={"solver": Attempt, "aggregator": Aggregated},
    flow=mix,
    plan=plan,
    result=MixtureResult,
    columns=("answer", "recommendation"),
    report=report,
)
