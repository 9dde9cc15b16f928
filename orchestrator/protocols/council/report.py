"""The council's report: the answer and its confidence first, then the claims and opinions behind it."""

from collections.abc import Iterator

from ...document import Block, Bullets, Details, Grid, Heading, Line, Markdown, Paragraph, Record, Span, pieces, section
from .. import reporting as common
from ..inquiry import report as inquiry
from . import revisit
from .result import CheckedCitation, Claim, CouncilResult, Dissent


def report(result: CouncilResult) -> Iterator[Block]:
    yield common.title(result.question)
    if result.status == "declined":
        unmet = ((Span(f"{each.condition} is false."), f" {each.message}") for each in result.unmet_conditions)
        yield from section("Declined: a council is not warranted", unmet)
        yield from section("What to collect", result.to_collect)
    if result.recommendation and result.confidence:
        yield Heading("Recommendation" if result.options else "Answer")
        if result.option:
            yield Paragraph(Span(common.option_text(result.option, result.options)))
        yield Paragraph(Markdown(result.recommendation))
        yield from section("What changed", revisit.changes(result))
        yield Heading("Confidence")
        yield Paragraph((common.confidence(result.confidence), ". This is a judgement, not a proof."))
        yield Bullets(confidence_reasons(result))
        yield from section("How the members compared", comparison(result))
        yield from section("Dissent", dissent(result) or ["None was recorded."])
        yield from section(
            "What would change it", [*map(Markdown, result.decision_changers)] or ["The chair named nothing."]
        )
    yield Details()
    yield from common.whole_question(result.question)
    yield from section("Claims that the chair checked", (_claim(result, claim) for claim in result.claims))
    refuting = (vote for claim in result.claims for vote in claim.votes if vote.verdict == "REFUTED")
    yield from section(
        "What skeptics held against them", ((Span(f"{v.seat}:"), " ", Markdown(v.reason)) for v in refuting)
    )
    yield from _opinions(result)
    yield from inquiry.report(result.inquiry)


def record(result: CouncilResult) -> Record:
    held = {option.id: [o for o in result.opinions if o.option == option.id] for option in result.options}
    return Record(
        question=result.question,
        options={option.id: option.description for option in result.options},
        option=result.option,
        because=result.recommendation or "",
        confidence=[f"Confidence: {result.confidence}.", *map(Markdown, result.confidence_reasons)],
        good=[
            (Markdown(claim.claim), f' ({source_of(result, claim)}: "{claim.quote}")')
            for claim in result.claims
            if claim.holds and claim.verified
        ],
        bad=dissent(result),
        revisit=result.decision_changers,
        supersedes=result.revisit.earlier.run_id if result.revisit else None,
        changed=list(revisit.changes(result)),
        pros={option: [each.recommendation for each in opinions] for option, opinions in held.items()},
        cons={
            option: [risk for each in opinions for risk in each.risks_and_dissent] for option, opinions in held.items()
        },
    )


def confidence_reasons(result: CouncilResult) -> list[Line]:
    return [*map(Markdown, result.confidence_reasons), *common.messages(result, "single_family", "self_review")]


def comparison(result: CouncilResult) -> list[Line]:
    """As the chair saw it."""
    kinds = {
        "Agreed:": result.agreements,
        "In conflict:": result.conflicts,
        "Only one saw:": result.seen_by_one,
        "None covered:": result.not_covered,
    }
    return [(Span(kind), " ", Markdown(point)) for kind, points in kinds.items() for point in points if point.strip()]


def dissent(result: CouncilResult) -> list[Line]:
    def line(dissent: Dissent) -> Line:
        if dissent.source == "chair":
            return Markdown(dissent.point)
        return Span(f"{dissent.source} chose {dissent.option or 'an answer of its own'}:"), " ", Markdown(dissent.point)

    unresolved = [
        (
            Span("Unresolved, and could change the answer:" if each.could_change_option else "Unresolved:"),
            " ",
            Markdown(each.point),
        )
        for each in result.unresolved_disagreements
    ]
    refuted = [
        (Span("Skeptics refuted a claim that the chair relied on:", "bad"), " ", Markdown(claim.claim))
        for claim in result.claims
        if claim.outcome == "demoted"
    ]
    return [*refuted, *common.messages(result, "chair_departs"), *map(line, result.dissent), *unresolved]


def verdict_on(claim: Claim) -> Span:
    # The first release and small models give no basis.
    basis = claim.basis or ("not_in_packet" if not claim.evidence_id else "supported" if claim.holds else None)
    verdict = {
        "supported": Span("Supported:", "good" if claim.verified else "warn"),
        "contradicted": Span("Contradicted:", "bad"),
        "not_in_packet": Span("Not in the packet:", "warn"),
        "general_knowledge": Span("General knowledge:") if claim.holds else Span("False, by general knowledge:", "bad"),
        None: Span("Does not hold:", "bad"),
    }[None if basis == "supported" and not claim.holds else basis]
    if claim.outcome:
        count = f"by {claim.upheld} to {claim.refuted}"
        verdict = {
            "survived": Span(f"Survived the skeptics, {count}:", "good" if claim.verified else "warn"),
            "demoted": Span(f"Refuted, by {claim.refuted} to {claim.upheld}:", "bad"),
            "unverified": Span("Holds by the chair's word, since too few skeptics voted:", "warn"),
        }[claim.outcome]
    return verdict


def stated(claim: Claim) -> Paragraph:
    return Paragraph((verdict_on(claim), " ", Markdown(claim.claim)))


def source_of(result: CouncilResult, cited: Claim | CheckedCitation) -> str:
    """The id that is cited, and for an exhibit the place that it leads to."""
    place = inquiry.place_of(result.inquiry, cited.evidence_id, cited.quote if cited.verified else None)
    return f"{cited.evidence_id}, {place}" if place else str(cited.evidence_id)


def _claim(result: CouncilResult, claim: Claim) -> Line:
    cited = f'({source_of(result, claim)}, {claim.evidence_label}: "{claim.quote}")'
    source = Span(cited, "faint") if claim.verified else Span(f"(unverified: {claim.problem})", "warn")
    return (*pieces(stated(claim).line), " ", source) if claim.evidence_id else stated(claim).line


def _opinions(result: CouncilResult) -> Iterator[Block]:
    if not result.opinions:
        return
    standings = {standing.label: standing for standing in (result.aggregate.ranking if result.aggregate else ())}
    order = {label: index for index, label in enumerate(standings)}
    rows = []
    for opinion in sorted(result.opinions, key=lambda opinion: order.get(opinion.label, 0)):
        standing = standings.get(opinion.label)
        verified = sum(citation.verified for citation in opinion.decisive_evidence)
        rows.append(
            (
                f"{standing.place}{' (tied)' if standing.tied_with else ''}" if standing else "-",
                opinion.label,
                f"{opinion.seat}: {opinion.lens}",
                opinion.option or "-",
                opinion.confidence,
                f"{verified} of {len(opinion.decisive_evidence)}",
            )
        )
    yield Heading("Opinions, as ranked blind" if standings and "no_blinding" not in result.ablations else "Opinions")
    yield Grid(("Place", "Label", "Seat and lens", "Option", "Confidence", "Quotes verified"), rows)
