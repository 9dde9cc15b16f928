"""A result as a MADR decision record. Its status is `proposed`: people decide."""

from collections.abc import Iterator
from datetime import date

from ..decisions import Packet
from ..decisions.packet import CONTEXT
from ..document import Block, Heading, Line, Markdown, Paragraph, Record, brief, pieces, section
from ..engine.results import Result
from ..protocols import reporting as common
from .markdown import to_markdown


def to_adr(record: Record, result: Result, packet: Packet | None, made: date | None) -> str:
    known = {"status": "proposed", "date": made, "supersedes": record.supersedes}
    front = ["---", *(f"{key}: {value}" for key, value in known.items() if value), "---", "", ""]
    return "\n".join(front) + to_markdown(_blocks(record, result, packet))


def _blocks(record: Record, result: Result, packet: Packet | None) -> Iterator[Block]:
    titles = {option: brief(description, 160) or option for option, description in record.options.items()}
    yield Heading(brief(record.question, 160), 1)
    yield Heading("Context and Problem Statement")
    if packet and packet.context:
        yield Paragraph(Markdown(packet.context))
    yield Paragraph(Markdown(record.question))
    stated = [*packet.guardrails, *packet.constraints, *packet.priorities, *packet.success_criteria] if packet else []
    yield from section("Decision Drivers", [*stated, *record.drivers])
    yield from section("Considered Options", titles.values())

    yield Heading("Decision Outcome")
    yield from common.warnings(result)
    if record.option:
        chosen = titles.get(record.option) or common.option_text(record.option, ())
        yield Paragraph(f'Chosen option: "{chosen}", for this reason:')
    yield Paragraph(Markdown(record.because))
    yield Paragraph(tuple(piece for line in record.confidence for piece in (*pieces(line), " ")))
    if record.supersedes:
        yield Paragraph(f"This supersedes the record of run {record.supersedes}.")
    yield from section("What changed", record.changed, level=3)
    yield from section("Claims that hold", dict.fromkeys(record.good), level=3)
    yield from section("Objections that stand", dict.fromkeys(record.bad), level=3)
    yield from section("Confirmation", [("Revisit: ", Markdown(changer)) for changer in record.revisit], level=3)

    argued = [option for option in titles if record.pros.get(option) or record.cons.get(option)]
    if argued:
        yield Heading("Pros and Cons of the Options")
    for option in titles if argued else ():
        pros: list[Line] = [("Good, because: ", Markdown(text)) for text in record.pros.get(option, ())]
        cons: list[Line] = [("Bad, because: ", Markdown(text)) for text in record.cons.get(option, ())]
        yield from section(titles[option], dict.fromkeys([*pros, *cons] or ["No seat argued for it."]), level=3)

    models = ", ".join(sorted({seat.model for seat in result.seats}))
    yield Heading("More Information")
    yield Paragraph(f"Drafted by {result.protocol} run {result.run_id}, on {models}. It is a judgement, not a proof.")
    cited = [item for item in packet.citable.values() if item.id not in (*titles, CONTEXT)] if packet else []
    yield from section(
        "Evidence", (f"{item.id} ({item.label}): {item.file or brief(item.text, 200)}" for item in cited), level=3
    )
    yield from common.disclosures(result.disclosures, level=3)
