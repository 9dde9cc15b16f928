"""What a council starts from, and what it gives back."""

from typing import Literal

from ...decisions import Activation, Label, Option
from ...engine.results import Prose, Result
from ...values import Value
from ..inquiry.result import Inquiry, InquiryBrief
from .ballots import Aggregate
from .replies import CheckedClaim, Citation, ClaimSkepticReply, Confidence, Disagreement, MemberReply, ReviewerReply

Mode = Literal["standard", "lightweight", "solo"]


class Earlier(Value):
    """The answer that a council revisits. Members, reviewers and the chair never see it."""

    run_id: str
    option: str | None
    recommendation: str
    confidence: str | None
    conditions: tuple[str, ...]
    new_evidence: tuple[str, ...]
    """The ids of the items that are new."""


class Condition(Value):
    text: str
    outcome: Literal["met", "not_met", "unproven", "not_assessed"]
    """`met` needs a verified quote of the new evidence. Said without one, it is `unproven`."""
    reason: str = ""
    evidence_id: str | None = None
    quote: str | None = None


class Revisit(Value):
    earlier: Earlier
    conditions: tuple[Condition, ...]


class CouncilBrief(InquiryBrief):
    mode: Literal["standard", "lightweight"] = "standard"
    if_warranted: bool = False
    activation: Activation | None = None
    skeptics: int = 0
    """How many skeptics test each of the chair's claims."""
    ablations: tuple[str, ...] = ()
    earlier: Earlier | None = None


class CheckedCitation(Citation):
    verified: bool
    problem: Prose | None = None


class Opinion(MemberReply):
    decisive_evidence: tuple[CheckedCitation, ...]
    label: str = ""
    seat: str
    lens: str | None
    model: str


class Review(ReviewerReply):
    seat: str
    model: str
    reading_order: tuple[str, ...]


class ClaimVote(ClaimSkepticReply):
    seat: str
    model: str


class Claim(CheckedClaim):
    """`holds` is the chair's word, unless skeptics refute it. Code adds the label, and whether the quote is real."""

    evidence_label: Label | None
    verified: bool
    problem: Prose | None = None
    outcome: Literal["survived", "demoted", "unverified"] | None = None
    """Null where no skeptic was asked."""
    upheld: int = 0
    refuted: int = 0
    votes: tuple[ClaimVote, ...] = ()


class Dissent(Value):
    source: str
    """`chair`, or the seat of a member who chose otherwise."""
    option: str | None = None
    point: str


class Unmet(Value):
    condition: Literal["consequential", "unresolved", "evidence_sufficient"]
    message: Prose


class CouncilResult(Result):
    question: str = ""
    options: tuple[Option, ...] = ()
    mode: Mode | None = None
    packet_digest: str = ""
    inquiry: Inquiry | None = None
    option: str | None = None
    answer: str | None = None
    """The short answer to an open question, where it has one."""
    ablations: tuple[str, ...] = ()
    recommendation: str | None = None
    confidence: Confidence | None = None
    confidence_reasons: tuple[Prose, ...] = ()
    agreements: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    seen_by_one: tuple[str, ...] = ()
    not_covered: tuple[str, ...] = ()
    opinions: tuple[Opinion, ...] = ()
    reviews: tuple[Review, ...] = ()
    aggregate: Aggregate | None = None
    departs_from_ranking: bool = False
    claims: tuple[Claim, ...] = ()
    dissent: tuple[Dissent, ...] = ()
    unresolved_disagreements: tuple[Disagreement, ...] = ()
    decision_changers: tuple[str, ...] = ()
    unmet_conditions: tuple[Unmet, ...] = ()
    to_collect: tuple[str, ...] = ()
    revisit: Revisit | None = None

    @property
    def headline(self) -> str:
        return f"{self.option or self.recommendation} ({self.confidence})" if self.recommendation else ""
