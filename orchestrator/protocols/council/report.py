"""The council's report: the answer and its confidence first, then the claims and opinions behind it."""

from collections.abc import Iterator

from ...document import Block, Bullets, Details, Grid, Heading, Line, Paragraph, Record, Span, section
from .. import reporting as common
from .result import Claim, CouncilResult, Dissent


def report(result: CouncilResult) -> Iterator[Block]:
    yield Heading(result.question, 1)
    if result.status == "declined":
        unmet = ((Span(f"{each.condition} is false."), f" {each.message}") for each in result.unmet_conditions)
        yield from section("Declined: a council is not warranted", unmet)
        yield from section("What to collect", result.to_collect)
    if result.recommendation and result.confidence:
        yield Heading("Recommendation")
        if result.option:
            yield Paragraph(Span(common.option_text(result.option, result.options)))
        yield Paragraph(result.recommendation)
        yield Paragraph(
            (Span("Confidence:"), " ", common.confidence(result.confidence), ". This is a judgement, not a proof.")
        )
        yield Bullets([*result.confidence_reasons, *common.messages(result, "single_family", "self_review")])
        yield from section("Dissent", dissent(result) or ["None was recorded."])
        yield from section("What would change it", result.decision_changers or ["The chair named nothing."])
    yield Details()
    yield from section("Claims that the chair checked", map(_claim, result.claims))
    refuting = (vote for claim in result.claims for vote in claim.votes if vote.verdict == "REFUTED")
    yield from section("What skeptics held against them", ((Span(f"{v.seat}:"), f" {v.reason}") for v in refuting))
    yield from _opinions(result)


def record(result: CouncilResult) -> Record:
    held = {option.id: [o for o in result.opinions if o.option == option.id] for option in result.options}
    return Record(
        question=result.question,
        options={option.id: option.description for option in result.options},
        option=result.option,
        because=result.recommendation or "",
        confidence=[f"Confidence: {result.confidence}.", *result.confidence_reasons],
        good=[
            f'{claim.claim} ({claim.evidence_id}: "{claim.quote}")'
            for claim in result.claims
            if claim.holds and claim.verified
        ],
        bad=dissent(result),
        revisit=result.decision_changers,
        pros={option: [each.recommendation for each in opinions] for option, opinions in held.items()},
        cons={
            option: [risk for each in opinions for risk in each.risks_and_dissent] for option, opinions in held.items()
        },
    )


def dissent(result: CouncilResult) -> list[Line]:
    def line(dissent: Dissent) -> Line:
        if dissent.source == "chair":
            return dissent.point
        return Span(f"{dissent.source} chose {dissent.option or 'an answer of its own'}:"), f" {dissent.point}"

    unresolved = [
        (
            Span("Unresolved, and could change the answer:" if each.could_change_option else "Unresolved:"),
            f" {each.point}",
        )
        for each in result.unresolved_disagreements
    ]
    refuted = [
        (Span("Skeptics refuted a claim that the chair relied on:", "bad"), f" {claim.claim}")
        for claim in result.claims
        if claim.outcome == "demoted"
    ]
    return [*refuted, *common.messages(result, "chair_departs"), *map(line, result.dissent), *unresolved]


def verdict_on(claim: Claim) -> Span:
    verdict = Span("Holds:", "good" if claim.verified else "warn") if claim.holds else Span("Does not hold:", "bad")
    if claim.outcome:
        count = f"by {claim.upheld} to {claim.refuted}"
        verdict = {
            "survived": Span(f"Survived the skeptics, {count}:", "good" if claim.verified else "warn"),
            "demoted": Span(f"Refuted, by {claim.refuted} to {claim.upheld}:", "bad"),
            "unverified": Span("Holds by the chair's word, since too few skeptics voted:", "warn"),
        }[claim.outcome]
    return verdict


def _claim(claim: Claim) -> Line:
    if claim.verified:
        basis = f'{claim.evidence_id}, {claim.evidence_label}: "{claim.quote}"'
    else:
        basis = f"unverified: {claim.problem if claim.evidence_id else 'no item is cited'}"
    return verdict_on(claim), f" {claim.claim} ", Span(f"({basis})", "faint" if claim.verified else "warn")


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
    yield Heading("Opinions, as ranked blind" if standings else "Opinions")
    yield Grid(("Place", "Label", "Seat and lens", "Option", "Confidence", "Quotes verified"), rows)
