"""The council's rules, as pure functions: citations, ballots, the confidence ceiling, and dissent."""

from collections.abc import Iterator, Sequence
from typing import Any, get_args

from ...decisions import UNKNOWN, Activation, Packet
from ...engine.replies.citations import Citations
from ...engine.replies.parsing import InvalidReplyError
from ...engine.results import Disclosure
from ...engine.rounds.seats import Answer, Round
from ...errors import ReplayError
from . import ballots
from .ballots import Aggregate
from .replies import ChairReply, CheckedClaim, Citation, Confidence, MemberReply, ReviewerReply, TriageReply
from .result import CheckedCitation, Claim, Dissent, Mode, Opinion, Review, Unmet

QUORUM = 2
STRONG_LABELS = ("formal", "contract", "measured")
LEVELS: tuple[Confidence, ...] = get_args(Confidence)

_UNMET: dict[Any, str] = {
    "consequential": "A wrong choice would not hurt much. Decide it the ordinary way, or say what is at stake.",
    "unresolved": "Nothing material is open. Follow the evidence, or add what conflicts with it.",
    "evidence_sufficient": "The evidence cannot tell the options apart, and a council creates none. Collect the "
    "measurement, proof or contract that would.",
}


def unmet_conditions(facts: Activation | TriageReply) -> tuple[Unmet, ...]:
    return tuple(Unmet(condition=name, message=text) for name, text in _UNMET.items() if not getattr(facts, name))


def check_citation(citations: Citations, packet: Packet, citation: Citation) -> CheckedCitation:
    item, problem = citations.check(packet, citation.evidence_id, citation.quote)
    if item and not problem and not citations.has_label(item, citation.evidence_label):
        problem = f"the packet labels that item {item.label}"
    return CheckedCitation(**dict(citation), verified=problem is None, problem=problem)


def check_claim(citations: Citations, packet: Packet, claim: CheckedClaim) -> Claim:
    item, problem = citations.check(packet, claim.evidence_id, claim.quote)
    return Claim(**dict(claim), evidence_label=item.label if item else None, verified=not problem, problem=problem)


def opinion(citations: Citations, packet: Packet, answer: Answer[MemberReply]) -> Opinion:
    checked = {
        "option": packet.resolve(answer.reply.option),
        "decisive_evidence": tuple(check_citation(citations, packet, each) for each in answer.reply.decisive_evidence),
    }
    return Opinion(**dict(answer.reply) | checked, seat=answer.seat.id, lens=answer.seat.lens, model=answer.model)


def reviews(answers: Round[ReviewerReply]) -> tuple[Review, ...]:
    return tuple(
        Review(**dict(a.reply), seat=a.seat.id, model=a.model, reading_order=tuple(a.seat.view["responses"]))
        for a in answers
    )


def require_option(packet: Packet, reply: MemberReply | ChairReply) -> None:
    if packet.options and reply.option is None:
        raise InvalidReplyError(f"option is null, and must be one of: {', '.join(packet.answers)}")


def require_ballot(labels: Sequence[str], reply: ReviewerReply) -> None:
    if fault := ballots.ballot_fault(reply.ranking, labels):
        raise InvalidReplyError(f"the ranking must hold each label exactly once ({fault})")
    if fault := ballots.ballot_fault([evaluation.label for evaluation in reply.evaluations], labels):
        raise InvalidReplyError(f"there must be one evaluation for each label ({fault})")


def require_one_packet(digest: str, answers: Sequence[Answer[Any]]) -> None:
    if strays := [answer.seat.id for answer in answers if answer.packet_digest != digest]:
        raise ReplayError(f"{', '.join(strays)} did not read the packet {digest}, so no chair may weigh them.")


def tally(opinions: Sequence[Opinion], reviews: Sequence[Review]) -> Aggregate | None:
    members = {opinion.label: opinion.seat for opinion in opinions}
    return ballots.aggregate([review.ranking for review in reviews], members) if reviews else None


def ceilings(
    chair: ChairReply, claims: Sequence[Claim], *, mode: Mode, lost_members: int, ranked: bool
) -> Iterator[tuple[Confidence, str]]:
    if mode == "solo":
        yield "low", "the chair decided alone"
    if chair.option == UNKNOWN:
        yield "low", "decisive evidence is missing"
    if mode == "lightweight":
        yield "medium", "the council was a lightweight one"
    if lost_members:
        yield "medium", "a member was lost"
    if not ranked:
        yield "medium", "no reviewer ranked the opinions"
    if any(disagreement.could_change_option for disagreement in chair.unresolved_disagreements):
        yield "medium", "an unresolved disagreement could change the option"
    supported = (claim for claim in claims if claim.holds and claim.verified and claim.basis in (None, "supported"))
    if not any(claim.evidence_label in STRONG_LABELS for claim in supported):
        yield "medium", "no claim that holds rests on a verified quote of formal, contract or measured evidence"


def confidence(
    chair: ChairReply, limits: Sequence[tuple[Confidence, str]], who: str = "The chair"
) -> tuple[Confidence, tuple[str, ...]]:
    """The chair's confidence, lowered to the lowest ceiling, and the reasons. It is never raised or averaged."""
    level = min([chair.confidence, *(ceiling for ceiling, _ in limits)], key=LEVELS.index)
    own = f"{who} said {chair.confidence}. {chair.confidence_basis}".strip()
    reasons = [f"At most {ceiling}: {reason}." for ceiling, reason in limits]
    return level, (own, *(reasons or ["No rule lowers it."]))


def dissent(chair: ChairReply, option: str | None, opinions: Sequence[Opinion]) -> tuple[Dissent, ...]:
    """The dissent that the chair recorded, and every member who chose another option."""
    others = sorted((opinion for opinion in opinions if opinion.option != option), key=lambda opinion: opinion.seat)
    return (
        *(Dissent(source="chair", point=point) for point in chair.dissent if point.strip()),
        *(Dissent(source=other.seat, option=other.option, point=other.recommendation) for other in others),
    )


def departure(option: str | None, opinions: Sequence[Opinion], ranked: Aggregate | None) -> Disclosure | None:
    first = {standing.label for standing in ranked.ranking if standing.place == 1} if ranked else set()
    top = [opinion for opinion in opinions if opinion.label in first]
    if not top or any(opinion.option == option for opinion in top):
        return None
    chose = " and ".join(f"{opinion.label} chose {opinion.option or 'an answer of its own'}" for opinion in top)
    return Disclosure(code="chair_departs", message=f"The chair departs from the top-ranked opinion: {chose}.")


def self_review(opinions: Sequence[Opinion], reviews: Sequence[Review], chair: str | None = None) -> Disclosure | None:
    authors = {opinion.model for opinion in opinions}
    both = sorted(authors & {review.model for review in reviews})
    said = [f"{', '.join(both)} wrote opinions and also reviewed them, blind."] * bool(both)
    said += [f"The chair's model, {chair}, also wrote an opinion."] * (chair in authors)
    message = " ".join([*said, "A model may favour its own style."])
    return Disclosure(code="self_review", message=message) if said else None
