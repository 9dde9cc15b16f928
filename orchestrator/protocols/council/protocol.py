"""The council's options and its `Protocol` description."""

from typing import Any, Literal, Self

from pydantic import model_validator

from ...engine.protocol import Case, Protocol
from ...settings import Config
from ..inquiry import options as inquiry
from ..inquiry.result import InvestigatorReply
from ..options import option
from . import flow, replies, report
from .ablations import MEANING
from .result import CouncilBrief, CouncilResult

TIER = "How many skeptics: XS, S, Standard, gated-review, or a tier in the config."


def _ablation(name: str) -> Any:
    return option(False, f"An ablation. {MEANING[name]}")


class CouncilOptions(inquiry.InquiryOptions):
    mode: Literal["standard", "lightweight"] = option("standard", "Three members and two reviewers, or two and one.")
    if_warranted: bool = option(False, "Decline unless the decision matters, is open, and has enough evidence.")
    refute: bool = option(False, "Have skeptics test the chair's claims.")
    tier: str = option("Standard", TIER)
    no_review: bool = _ablation("no_review")
    no_blinding: bool = _ablation("no_blinding")
    no_lenses: bool = _ablation("no_lenses")
    fixed_order: bool = _ablation("fixed_order")
    no_chair: bool = _ablation("no_chair")

    @model_validator(mode="after")
    def _has_an_answer(self) -> Self:
        if self.no_chair and (self.no_review or self.refute):
            raise ValueError("--no-chair needs the reviews' ranking, and leaves no claims for --refute")
        return self


def _resolved_options(config: Config, options: CouncilOptions) -> dict[str, Any]:
    skeptics = len(config.tier(options.tier)) if options.refute else 0
    ablated = {"ablations": names} if (names := [name for name in MEANING if getattr(options, name)]) else {}
    return {"mode": options.mode, "if_warranted": options.if_warranted, "skeptics": skeptics, **ablated}


def _brief(case: Case, options: CouncilOptions) -> dict[str, Any]:
    activation = case.activation if options.if_warranted else None
    earlier = case.earlier if "conditions" in (case.earlier or ()) else None
    return {
        "activation": activation,
        "earlier": earlier,
        **_resolved_options(case.config, options),
        **options.inquiry(case),
    }


COUNCIL = Protocol(
    name="council",
    description="Convene a council on a consequential, contested decision: isolated members, blind reviewers, a chair.",
    rules=2,
    options=CouncilOptions,
    served=("mode", "if_warranted", "refute", "tier", *inquiry.SERVED, *MEANING),
    brief=CouncilBrief,
    make_brief=_brief,
    batch_key=lambda config, options: _resolved_options(config, options) | options.inquiry_key,
    notices=inquiry.notices,
    replies={
        "investigator": InvestigatorReply,
        "triage": replies.TriageReply,
        "member": replies.MemberReply,
        "reviewer": replies.ReviewerReply,
        "chair": replies.ChairReply,
        "assessor": replies.AssessorReply,
        "claim_skeptic": replies.ClaimSkepticReply,
    },
    flow=flow.convene,
    plan=flow.plan,
    result=CouncilResult,
    columns=("answer", "confidence", "recommendation", "mode", ("dissent", "{point}"), "decision_changers"),
    report=report.report,
    record=report.record,
)
