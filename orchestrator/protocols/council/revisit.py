"""After a fresh council, which of an earlier answer's conditions the new evidence meets."""

from collections.abc import Iterator

from ...decisions import Packet
from ...document import Line, Markdown, Span, brief
from ...engine.rounds.run import Run
from ...engine.rounds.seats import Seat
from .replies import Assessment, AssessorReply
from .result import Condition, CouncilResult, Earlier, Revisit

_SAID = {
    "met": Span("Met:", "warn"),
    "not_met": Span("Not met:"),
    "unproven": Span("Said to be met, with no verified quote of the new evidence:", "warn"),
    "not_assessed": Span("Not assessed:", "warn"),
}


def assessor(packet: Packet, earlier: Earlier, model: str) -> Seat[AssessorReply]:
    view = {"conditions": earlier.conditions, "new_evidence": earlier.new_evidence}
    return Seat(id="assessor-1", role="assessor", model=model, reply=AssessorReply, packet=packet, view=view)


async def assess(run: Run, packet: Packet, earlier: Earlier, model: str) -> Revisit:
    answers = await run.round("conditions", [assessor(packet, earlier, model)]) if earlier.conditions else ()
    said = {each.condition: each for answer in answers for each in answer.reply.assessments}

    def checked(text: str, assessment: Assessment | None) -> Condition:
        if assessment is None:
            return Condition(text=text, outcome="not_assessed")
        item, problem = run.table.citations.check(packet, assessment.evidence_id, assessment.quote)
        if item and not problem and item.id in earlier.new_evidence:
            cited = {"evidence_id": item.id, "quote": assessment.quote}
            return Condition(
                text=text, outcome="met" if assessment.met else "not_met", reason=assessment.reason, **cited
            )
        return Condition(text=text, outcome="unproven" if assessment.met else "not_met", reason=assessment.reason)

    return Revisit(
        earlier=earlier, conditions=tuple(checked(text, said.get(n)) for n, text in enumerate(earlier.conditions, 1))
    )


def changes(result: CouncilResult) -> Iterator[Line]:
    if not result.revisit:
        return
    earlier = result.revisit.earlier
    if not result.options:
        yield Span("The earlier answer began:"), " ", brief(earlier.recommendation, 300)
    elif earlier.option == result.option:
        yield Span("The answer stands:", "good"), f" {result.option}."
    else:
        yield Span("The answer has changed,", "warn"), f" from {earlier.option or 'a tie'} to {result.option}."
    yield f"Confidence was {(earlier.confidence or 'not stated').lower()}, and is {result.confidence}."
    for each in result.revisit.conditions:
        cited = Span(f' ({each.evidence_id}: "{each.quote}")' if each.quote else "", "faint")
        yield _SAID[each.outcome], " ", Markdown(each.text), " ", Markdown(each.reason), cited
