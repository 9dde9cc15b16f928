"""The rules of refutation, as pure functions: what is tested, what is one finding, and what a count means."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from ...engine.lookups.toolbox import Looked
from ...engine.replies.parsing import InvalidReplyError
from ...engine.rounds.seats import Answer
from ...values import Value
from ...workspace.changes import Lines, overlap
from ...workspace.excerpts import Piece
from ...workspace.secrets import mask
from .findings import Finding, Place, gravest
from .replies import Found, SkepticReply
from .result import CheckedPlace, Outcome, Printed, Reproduction, Tested, Vote

NEARBY_LINES = 3
SAME_WORDS = 0.5


class Report(Value):
    """What one finder found."""

    seat: str
    model: str
    findings: tuple[Found, ...]


def majority(upheld: int, refuted: int, declared: int) -> Literal["survived", "demoted", "unverified"]:
    if upheld + refuted < declared:
        return "unverified"
    return "survived" if upheld > refuted else "demoted"


def require_verdict(reply: SkepticReply) -> None:
    if reply.verdict and not reply.reason.strip():
        raise InvalidReplyError("a verdict needs its reason")
    if reply.verdict == "UPHELD" and not reply.severity:
        raise InvalidReplyError("UPHELD needs your own severity")


def require_proof(verdict: str | None, problems: Sequence[str | None], *, target_missing: bool) -> None:
    """Refuse a REFUTED verdict with no valid citation. `problems` holds what is wrong with each citation."""
    if verdict == "REFUTED" and None not in problems and not target_missing:
        found = "; ".join(dict.fromkeys(map(str, problems))) or "none was given"
        raise InvalidReplyError(f"REFUTED needs a citation that checks ({found})")


def vote(answer: Answer[SkepticReply], role: Literal["skeptic", "self-probe"]) -> Vote:
    reply = answer.reply
    cited = zip(reply.citations, answer.facts, strict=True)
    return Vote(
        seat=answer.seat.id,
        model=answer.model,
        role=role,
        vertical=answer.seat.lens,
        verdict=reply.verdict,
        severity=reply.severity,
        confidence=reply.confidence if reply.confidence is not None and 0 <= reply.confidence <= 1 else None,
        reason=mask(reply.reason),
        citations=tuple(CheckedPlace(file=mask(c.file), line=c.line, problem=problem) for c, problem in cited),
        runs=tuple(_reproduction(each) for each in answer.looked if each.lookup.kind == "run" and each.found.path),
    )


def _reproduction(looked: Looked) -> Reproduction:
    now, before = (
        each and Printed(exit_code=each.exit_code, output="\n".join(each.output))
        for each in (looked.found, looked.found.on_base)
    )
    return Reproduction.model_validate(
        {"command": mask(looked.lookup.command or ""), "on_change": now, "on_base": before}
    )


def listed(finding: Finding, outcome: Outcome, hop: int) -> Tested:
    return Tested(**dict(finding), reported_severity=finding.severity, outcome=outcome, hop=hop)


def counted(finding: Finding, votes: Sequence[Vote], declared: int, hop: int) -> Tested:
    upheld, refuted = (sum(each.verdict == verdict for each in votes) for verdict in ("UPHELD", "REFUTED"))
    outcome = majority(upheld, refuted, declared)
    graded = gravest(each.severity for each in votes if each.verdict)
    severity = {"survived": graded, "demoted": "info", "unverified": finding.severity}[outcome]
    count = {"severity": severity, "upheld": upheld, "refuted": refuted, "votes": tuple(votes)}
    return listed(finding, outcome, hop).model_copy(update=count)


def is_changed(finding: Finding, changed: Mapping[str, Sequence[Lines]], unplaced: Iterable[str]) -> bool:
    """Whether a finding cites changed lines. One that cannot be located counts, so a wrong path hides nothing."""

    def inside(place: Place) -> bool:
        if not (place.line and changed.get(place.file)):
            return place.file in changed or place.file in unplaced
        return any(overlap((place.line, max(place.end_line or 0, place.line)), lines) for lines in changed[place.file])

    return not finding.citations or any(map(inside, finding.citations))


def merged(reports: Iterable[Report], hop: int) -> list[Finding]:
    """Merge different finders' reports of one place in similar words. One finder's reports stay separate."""
    groups: list[list[tuple[str, Finding]]] = []
    for report in reports:
        for found in report.findings:
            new = _finding(found, report.model)
            twins = (group for group in groups if _belongs(new, report.seat, group))
            if (group := next(twins, None)) is None:
                groups.append(group := [])
            group.append((report.seat, new))
    return [_joined([finding for _, finding in group], hop) for group in groups]


def placed(code: Sequence[Piece], hunks: Mapping[str, Sequence[Lines]]) -> dict[str, Any]:
    """A tested finding's `place` and `in_diff`."""
    places = [Place(file=piece["file"], line=piece["line"]) for piece in code if piece["text"]]
    shown = [each for each in places if any(a <= (each.line or 0) <= b for a, b in hunks.get(each.file, ()))]
    return {"place": next(iter([*shown, *places]), None), "in_diff": bool(shown)}


def _finding(found: Found, author: str) -> Finding:
    places = (Place(file=mask(c.file), line=max(c.line or 0, 0) or None) for c in found.citations if c.file.strip())
    texts = {"kind": mask(found.kind), "claim": mask(found.claim)}
    return Finding(**texts, severity=found.severity, citations=tuple(places), author=author).with_id()


def _belongs(new: Finding, seat: str, group: Sequence[tuple[str, Finding]]) -> bool:
    if any(new.id == old.id for _, old in group):
        return True
    old = group[0][1]
    pairs = ((a, b) for a in old.citations for b in new.citations)
    near = any(a.file == b.file and abs((a.line or 0) - (b.line or 0)) <= NEARBY_LINES for a, b in pairs)
    first, second = (set(re.findall(r"\w+", finding.claim.casefold())) for finding in (old, new))
    return seat not in dict(group) and near and len(first & second) >= SAME_WORDS * len(first | second)


def _joined(reports: Sequence[Finding], hop: int) -> Finding:
    """Join reports into one finding that keeps all their claims and places."""
    whole = {
        "id": reports[0].id + f"-h{hop}" * (hop > 1),
        "severity": gravest(each.severity for each in reports),
        "claim": "\nAlso reported as: ".join(dict.fromkeys(each.claim for each in reports)),
        "citations": tuple(dict.fromkeys(place for each in reports for place in each.citations)),
    }
    return reports[0].model_copy(update=whole)
