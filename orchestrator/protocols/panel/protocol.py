"""The panel's options and its `Protocol` description."""

from typing import Any

from ...engine.protocol import Case, Protocol
from ...errors import InputError
from ..inquiry import options as inquiry
from ..inquiry.result import InvestigatorReply
from ..options import option
from . import flow, replies, report
from .result import Domain, PanelBrief, PanelResult, Stance

_OWN = ("decision_domain", "stance", "inline")


class PanelOptions(inquiry.InquiryOptions):
    decision_domain: Domain = option(..., "The kind of decision.")
    stance: Stance = option("evaluative", "Weigh the options, or attack the leading one.")
    inline: bool = option(False, "One call reasons through the axes. That is no panel.")


def _brief(case: Case, options: PanelOptions) -> dict[str, Any]:
    if len(case.packet.options) == 1:
        raise InputError("A panel compares options, and this decision lists one. Add its rival, such as doing nothing.")
    if options.inline and options.inquiry_key:
        raise InputError("--inline is one call, so it cannot go with --repo, --tool or --allow-run.")
    leading = case.leading if options.stance == "adversarial" else None
    return {"leading": leading, **options.model_dump(include=set(_OWN)), **options.inquiry(case)}


PANEL = Protocol(
    name="panel",
    description="Hold a deliberation panel on a choice among options, with an advocate for each axis that parts them.",
    rules=2,
    options=PanelOptions,
    brief=PanelBrief,
    make_brief=_brief,
    batch_key=lambda _, options: options.model_dump(include=set(_OWN)) | options.inquiry_key,
    served=(*_OWN, *inquiry.SERVED),
    notices=inquiry.notices,
    needs_consent=True,
    free_rounds=("axes", "inline"),
    replies={
        "investigator": InvestigatorReply,
        "axes": replies.AxesReply,
        "inline": replies.InlineReply,
        "advocate": replies.AdvocateReply,
        "examiner": replies.ExaminerReply,
        "arbiter": replies.ArbiterReply,
    },
    flow=flow.deliberate,
    plan=flow.plan,
    result=PanelResult,
    columns=(
        *("confidence", "converged", "tied"),
        *(("axes", "{name}: {option}"), ("unresolved_rebuttals", "{text}"), "decision_changer"),
    ),
    report=report.report,
    record=report.record,
)
