"""The reports of a refutation and of the gate: what may be acted on comes first."""

from collections.abc import Iterator, Sequence

from ...document import Block, Bullets, Grid, Heading, Line, Paragraph, Span, brief, counted
from ..revision import report as revision
from .findings import SEVERITIES
from .result import GateReport, RefutationResult, Tested, Vote

# A pull request's comment has a size limit. JSON and SARIF hold every finding in full.
MOST_IN_FULL = 25
MOST_LISTED = 60


def report(result: RefutationResult, *, whole: bool = False) -> Iterator[Block]:
    yield Heading(f"Refutation for {result.task}", 1)
    if result.outcome:
        yield Paragraph(_verdict(result))
        tier = f"{counted(result.skeptics, 'skeptic')} for each finding of {result.threshold} or above"
        yield Paragraph(f"{result.headline.capitalize()}. Tier {result.tier}: {tier}.")
    by_gravity = sorted(result.findings, key=lambda finding: SEVERITIES.index(finding.severity))
    for outcome, title in (
        ("survived", "Survived"),
        ("unverified", "Unverified: too few votes"),
        ("demoted", "Demoted to info"),
        ("untested", f"Untested: below {result.threshold}"),
        ("skipped", f"Skipped: outside the changes since {result.diff}"),
    ):
        found = [finding for finding in by_gravity if finding.outcome == outcome]
        most = len(found) if whole else MOST_IN_FULL
        in_full = 0 if outcome in ("untested", "skipped") else most
        if found:
            yield Heading(title)
            for finding in found[:in_full]:
                yield from _in_full(finding, hops=len(result.hops))
            yield from _listed(found[in_full:], len(found) if whole else MOST_LISTED)
    if result.revision:
        yield Heading("The fixes, which each later hop attacked")
        yield Bullets(
            [f"Hop {h.hop}: {counted(len(h.findings), 'finding')}, {len(h.survived)} survived." for h in result.hops]
        )
        yield from revision.rounds(result.revision, level=3)
        yield from revision.patch(result)
    if result.gate:
        yield Heading("Gate")
        yield from gate(result.gate)


def gate(checked: GateReport, *, advisory: bool = False) -> Iterator[Block]:
    if checked.degraded:
        yield Paragraph((Span("DEGRADED:", "warn"), " a seat was lost, or a quorum could not be had."))
    if not checked.passed:
        yield Paragraph((Span("WARNING:", "warn") if advisory else Span("FAILED:", "bad"), f" task {checked.task}."))
    elif checked.declared:
        listed = f"lists {counted(len(checked.findings), 'finding')}"
        yield Paragraph((Span("Passed:", "good"), f" the record of task {checked.task} is sound, and {listed}."))
    else:
        yield Paragraph((Span("Passed,", "warn"), f" with no record for task {checked.task}."))
    if lines := [*checked.problems, *checked.notes]:
        yield Bullets(
            lines[:MOST_LISTED] + [f"And {len(lines) - MOST_LISTED} more, in --json."] * (len(lines) > MOST_LISTED)
        )


def _verdict(result: RefutationResult) -> Line:
    if standing := sum(finding.stands for finding in result.findings):
        verb = "stands" if standing == 1 else "stand"
        return Span("Unresolved:", "bad"), f" {counted(standing, 'finding')} of med or above {verb}."
    fixed = " once the patch is applied" if result.patch and not result.applied else ""
    return Span("Clean:", "good"), f" no tested finding of med or above stands{fixed}."


def _in_full(finding: Tested, *, hops: int) -> Iterator[Block]:
    places = ", ".join(map(str, finding.citations)) or "no place cited"
    yield Heading(f"{finding.id}: {finding.severity}, {brief(places)}", 3)
    facts = [f"Upheld by {finding.upheld}, refuted by {finding.refuted}."]
    facts.append(f"Reported as {finding.reported_severity}{f' by {finding.author}' if finding.author else ''}.")
    facts += [f"Hop {finding.hop}."] * (hops > 1) + ["The patch fixes it."] * finding.corrected
    yield Paragraph((finding.claim, "\n", Span(" ".join(facts), "faint")))
    votes = [*finding.votes, *filter(None, [finding.self_probe])]
    if lines := [*(Span(problem, "warn") for problem in finding.problems), *map(_vote, votes)]:
        yield Bullets(lines)


def _vote(vote: Vote) -> Line:
    verdict = f"Self-probe, no vote ({vote.verdict})" if vote.role == "self-probe" else vote.verdict or "Undecided"
    cited = [f"{each.file}:{each.line}{' (does not check)' if each.problem else ''}" for each in vote.citations]
    about = "; ".join(filter(None, [vote.model, vote.vertical, ", ".join(cited)]))
    return Span(f"{verdict}:"), f" {vote.reason} ", Span(f"({about})", "faint")


def _listed(findings: Sequence[Tested], most: int) -> Iterator[Block]:
    rows = [(f.id, f.severity, "".join(map(str, f.citations[:1])), brief(f.claim, 80)) for f in findings[:most]]
    if rows:
        yield Grid(("Id", "Severity", "Place", "Claim"), rows)
    if len(findings) > most:
        yield Paragraph(f"And {len(findings) - most:,} more, which the json, sarif and html formats list.")
