"""A refutation as a SARIF 2.1.0 log: all of it, with demoted findings as suppressed, or the part for code scanning."""

import re
from typing import Any
from urllib.parse import quote

from .findings import Place
from .result import RefutationResult, Tested

_LEVELS = {"critical": "error", "high": "error", "med": "warning", "low": "note", "info": "note"}


def to_sarif(result: RefutationResult) -> dict[str, Any]:
    return _log(result, [_result(finding, applied=result.applied) for finding in result.findings])


def to_code_scanning(result: RefutationResult) -> dict[str, Any]:
    """Only what stands. GitHub ignores suppressions, refuses a result with no location, and wants whole paths."""

    def alert(finding: Tested) -> dict[str, Any]:
        place = finding.place or Place(file=result.first_file or "README.md")
        cited = ", ".join(map(str, finding.citations)) or "none"
        note = "" if finding.place else f"\nIt has no place in the tree, so it is shown here. Cited: {cited}."
        location = _location(Place(file=result.prefix + place.file, line=place.line or 1))
        whole = _result(finding, applied=False) | {"message": _message(finding.claim + note), "locations": [location]}
        return {key: value for key, value in whole.items() if key != "suppressions"}

    return _log(result, list(map(alert, result.standing)))


def _log(result: RefutationResult, results: list[dict[str, Any]]) -> dict[str, Any]:
    notices = [("warning" if each.degrades else "note", each.message) for each in result.disclosures]
    if result.status != "complete":
        notices.insert(
            0, ("warning", f"{result.status.upper()}: {result.error or 'less was given than was asked for.'}")
        )
    if result.untested:
        notices.append(("warning", f"Untested, though of med or above: {len(result.untested)}."))
    invocation = {
        "executionSuccessful": result.status != "failed",
        "toolExecutionNotifications": [{"level": level, "message": _message(text)} for level, text in notices],
    }
    rules = [{"id": name} for name in dict.fromkeys(each["ruleId"] for each in results)]
    run = {
        "tool": {"driver": {"name": "council refute", "rules": rules}},
        "invocations": [invocation],
        "results": results,
        "properties": {"task": result.task, "run_id": result.run_id, "status": result.status},
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _result(finding: Tested, *, applied: bool) -> dict[str, Any]:
    result = {
        "ruleId": finding.kind or "finding",
        "level": _LEVELS[finding.severity],
        "message": _message(finding.claim),
        "locations": [_location(place) for place in finding.citations],
        "fingerprints": {"councilFinding/v1": finding.id},
        "properties": finding.model_dump(
            include={"outcome", "severity", "reported_severity", "upheld", "refuted", "hop"}
        ),
        "suppressions": [],
    }
    reasons = " ".join(dict.fromkeys(vote.reason for vote in finding.votes if vote.verdict == "REFUTED"))
    if finding.outcome == "demoted" or (finding.corrected and applied):
        count = f"Refuted by {finding.refuted} of {finding.upheld + finding.refuted} skeptics. {reasons}"
        why = "Fixed by the applied patch." if finding.corrected else count
        result["suppressions"] = [{"kind": "external", "status": "accepted", "justification": why}]
    if finding.suppressed_in_sarif:
        result["suppressions"] = [{"kind": "external", "justification": "The tool's own log had it suppressed."}]
    return result


def _message(text: str) -> dict[str, str]:
    """A SARIF message, with square brackets escaped so that a model's words cannot become a link."""
    return {"text": re.sub(r"\[([^\[\]]*)\](?=\()", r"\\[\1\\]", text)}


def _location(place: Place) -> dict[str, Any]:
    location: dict[str, Any] = {"artifactLocation": {"uri": quote(place.file)}}
    if place.line:
        location["region"] = {"startLine": place.line, "endLine": max(place.end_line or 0, place.line)}
    return {"physicalLocation": location}
