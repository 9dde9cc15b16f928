"""What each of the council's seats must reply. The prompts say what the fields mean."""

from typing import Literal, Self

from pydantic import model_validator

from ...engine.replies.parsing import Text
from ...values import Value

Confidence = Literal["low", "medium", "high"]
Basis = Literal["supported", "contradicted", "not_in_packet", "general_knowledge"]


class TriageReply(Value):
    reason: str = ""
    consequential: bool
    unresolved: bool
    evidence_sufficient: bool
    to_collect: tuple[str, ...] = ()


class Citation(Value):
    claim: Text
    evidence_id: str | None
    evidence_label: str | None
    quote: str | None


class MemberReply(Value):
    option: str | None
    recommendation: Text
    answer: str | None = None
    decisive_evidence: tuple[Citation, ...]
    conflicts_and_gaps: tuple[str, ...]
    assumptions: tuple[str, ...]
    risks_and_dissent: tuple[str, ...]
    decision_changers: tuple[str, ...]
    confidence: Confidence
    confidence_basis: str


class Evaluation(Value):
    label: str
    strengths: tuple[str, ...]
    weaknesses: tuple[str, ...]
    unsupported_claims: tuple[str, ...]


class ReviewerReply(Value):
    evaluations: tuple[Evaluation, ...]
    material_disagreements: tuple[str, ...]
    ranking: tuple[str, ...]
    confidence: Confidence


class CheckedClaim(Value):
    claim: Text
    evidence_id: str | None
    quote: str | None
    basis: Basis | None = None
    holds: bool

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.basis == "contradicted" and self.holds:
            raise ValueError("a claim that the packet contradicts does not hold")
        return self


class Disagreement(Value):
    point: Text
    could_change_option: bool


class ChairReply(Value):
    checked_claims: tuple[CheckedClaim, ...]
    agreements: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    seen_by_one: tuple[str, ...] = ()
    not_covered: tuple[str, ...] = ()
    option: str | None
    recommendation: Text
    answer: str | None = None
    dissent: tuple[str, ...]
    unresolved_disagreements: tuple[Disagreement, ...]
    decision_changers: tuple[str, ...]
    confidence: Confidence
    confidence_basis: str = ""


class Assessment(Value):
    condition: int
    reason: str
    evidence_id: str | None
    quote: str | None
    met: bool


class AssessorReply(Value):
    assessments: tuple[Assessment, ...]


class Passage(Value):
    evidence_id: str
    quote: str


class ClaimSkepticReply(Value):
    reason: Text
    citations: tuple[Passage, ...]
    verdict: Literal["UPHELD", "REFUTED"] | None
