"""A refutation as the body of a pull-request review, for `gh api repos/OWNER/REPO/pulls/N/reviews --input -`."""

from collections.abc import Iterable
from typing import Any

from ..document import Block, Heading, Markdown, Paragraph, Span, section
from ..protocols.refutation import report
from ..protocols.refutation.result import RefutationResult, Tested
from .markdown import to_markdown

LONGEST_BODY = 65_000
MOST_COMMENTS = 50


def to_review(result: RefutationResult) -> dict[str, Any]:
    """GitHub refuses the whole review for one comment outside the diff, so those findings go into the summary."""
    # After a fix was applied, the lines are no longer those of the pull request.
    inline = [each for each in result.standing if each.in_diff and not result.applied][:MOST_COMMENTS]
    comments = [
        {"path": result.prefix + each.place.file, "line": each.place.line, "side": "RIGHT", "body": _comment(each)}
        for each in inline
        if each.place
    ]
    others = [each for each in result.standing if each not in inline]
    bodies = (_summary(result, others[:most], most) for most in (report.MOST_LISTED, 25, 10, 3, 0))
    return {"event": "COMMENT", "body": _fitting(bodies), "comments": comments}


def _summary(result: RefutationResult, others: list[Tested], most: int) -> list[Block]:
    blocks = list(report.summary(result, most))
    if result.status != "complete":
        blocks.insert(1, Paragraph((Span(f"{result.status.upper()}:"), f" {result.error or 'see the disclosures.'}")))
    for finding in others:
        blocks += [Heading(finding.id, 3), *report.details(finding)]
    blocks += section("Disclosures", (each.message for each in result.disclosures))
    return [*blocks, Paragraph(f"Written by models. Run {result.run_id}.")]


def _comment(finding: Tested) -> str:
    head = Paragraph((Span(f"{finding.severity}, {finding.outcome}"), f" ({finding.id})"))
    claim = Paragraph(Markdown(finding.claim))
    too_long = Paragraph("The claim is too long for a comment. The json format holds it.")
    return _fitting([[head, claim, *report.details(finding)], [head, claim], [head, too_long]])


def _fitting(drafts: Iterable[list[Block]]) -> str:
    """The first draft that GitHub would take."""
    text = ""
    for draft in drafts:
        if len(text := to_markdown(draft)) <= LONGEST_BODY:
            break
    return text[:LONGEST_BODY]
