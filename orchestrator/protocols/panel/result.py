"""What a panel starts from, and its scorecard."""

from typing import Literal

from pydantic import StrictBool

from ...decisions import Option
from ...engine.money.estimates import Estimate
from ...engine.results import Prose, Result
from ...values import Value
from ..inquiry.result import Inquiry, InquiryBrief
from .replies import Examined, Grade

Domain = Literal["design", "research-options", "viability-feasibility", "general-tradeoff"]
Stance = Literal["evaluative", "adversarial"]
Level = Literal["LOW", "MEDIUM", "HIGH"]


class PanelBrief(InquiryBrief):
    decision_domain: Domain
    stance: Stance = "evaluative"
    consent_confirmed: StrictBool = False
    inline: bool = False
    leading: str | None = None


class Axis(Value):
    """An axis, with its advocate's argument once there is one."""

    name: str
    definition: str
    option: str | None = None
    reason: str | None = None
    counterpoint: str | None = None
    decision_changer: str | None = None
    attack: str | None = None
    """In the adversarial stance, why the leading option fails on this axis."""
    label: str | None = None
    seat: str | None = None
    model: str | None = None


class Examination(Examined):
    id: str
    axis: str
    """The examiner's axis."""


class Rebuttal(Value):
    id: str
    option: str
    grade: Grade
    text: str
    raised_by: str
    """The axis whose advocate raised it."""
    against: str | None
    """The axis whose argument it weakens. None for an attack on the option itself."""
    source: str
    """The examination or argument that it comes from."""
    addressed_by: str | None = None
    quote: str | None = None
    problem: Prose | None = None
    """Why the arbiter's quote was not accepted."""


class PanelResult(Result):
    question: str = ""
    options: tuple[Option, ...] = ()
    packet_digest: str = ""
    inquiry: Inquiry | None = None
    decision_domain: Domain | None = None
    stance: Stance | None = None
    inline: bool = False
    leading: str | None = None
    axes: tuple[Axis, ...] = ()
    estimate: Estimate | None = None
    """The estimate for the calls after the first."""
    option: str | None = None
    tied: tuple[str, ...] = ()
    confidence: Level | None = None
    confidence_reasons: tuple[Prose, ...] = ()
    converged: int = 0
    """How many axes are on the most recommended option."""
    examinations: tuple[Examination, ...] = ()
    unresolved_rebuttals: tuple[Rebuttal, ...] = ()
    addressed_rebuttals: tuple[Rebuttal, ...] = ()
    decision_changer: str | None = None
    next_step: str | None = None

    @property
    def headline(self) -> str:
        answer = self.option or f"a tie of {' and '.join(self.tied)}"
        return f"{answer} ({self.confidence}, {self.converged} of {len(self.axes)} axes)" if self.confidence else ""
