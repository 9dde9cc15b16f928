"""The reports of a refutation and of the gate: what may be acted on comes first."""

from collections.abc import Iterator

from ...document import Block, Bullets, Code, Grid, Heading, Line, Markdown, Paragraph, Span, counted, section
from ..revision import report as revision
from .findings import SEVERITIES
from .result import GateReport, RefutationResult, Tested, Vote

# A pull request's comment has a size limit. JSON and SARIF hold every finding in full.
MOST_IN_FULL = 25
MOST_LISTED = 60


def report(result: RefutationResult, *, whole: bool = False) -> Iterator[Block]:
    yield from summary(result, len(result.findings) if whole else MOST_LISTED)
    for outcome, title in (
        ("survived", "Survived"),
        ("unverified", "Unverified: too few votes"),
        ("demoted", "Demoted to info"),
    ):
        found = [finding for finding in _in_order(result) if finding.outcome == outcome]
        yield from [Heading(title)] * bool(found)
        for finding in found if whole else found[:MOST_IN_FULL]:
            yield Heading(f"{finding.id}: {finding.severity}, {_places(finding)}", 3)
            yield from details(finding, hops=len(result.hops))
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


def summary(result: RefutationResult, most: int) -> Iterator[Block]:
    """The verdict, a table of the gravest findings, and what was not read."""
    yield Heading(f"Refutation for {result.task}", 1)
    if result.outcome:
        yield Paragraph(_verdict(result))
    if rows := [(_standing(each), _places(each), Markdown(each.claim)) for each in _in_order(result)[:most]]:
        yield Grid(("Finding", "Place", "Claim"), rows)
    if len(result.findings) > most:
        yield Paragraph(f"And {len(result.findings) - most:,} more, which the json, sarif and html formats list.")
    if result.outcome:
        tier = f"{counted(result.skeptics, 'skeptic')} for each finding of {result.threshold} or above"
        yield Paragraph(f"{result.headline.capitalize()}. Tier {result.tier}: {tier}.")
    unread: list[Line] = [(Span(name, "code"), f": {why}") for name, why in result.unread.items()]
    most = max(most, MOST_LISTED)
    yield from section(
        "Not read", unread[:most] + [f"And {len(unread) - most:,} more, in --json."] * (len(unread) > most)
    )


def details(finding: Tested, *, hops: int = 1) -> Iterator[Block]:
    facts = [f"Upheld by {finding.upheld}, refuted by {finding.refuted}."]
    facts.append(f"Reported as {finding.reported_severity}{f' by {finding.author}' if finding.author else ''}.")
    facts += [f"Hop {finding.hop}."] * (hops > 1) + ["The patch fixes it."] * finding.corrected
    facts += [f"These votes are reused from run {finding.reused_from}."] * bool(finding.reused_from)
    yield Paragraph(Span(" ".join(facts), "faint"))
    votes = [*finding.votes, *filter(None, [finding.self_probe])]
    if lines := [*(Span(problem, "warn") for problem in finding.problems), *map(_vote, votes)]:
        yield Bullets(lines)
    # Each skeptic's last command is the one that it stopped at. JSON holds them all.
    for run, vote in {vote.runs[-1]: vote for vote in votes if vote.runs}.items():
        yield Paragraph(f"Run in the sandbox for {vote.seat}:")
        yield Code(run.command, "sh")
        for where, printed in (
            ("On the change" if run.on_base else "On the code", run.on_change),
            ("On the base", run.on_base),
        ):
            if printed:
                ending = "was stopped at a limit" if printed.exit_code is None else f"exited with {printed.exit_code}"
                yield Paragraph(f"{where}, it {ending}:")
                yield Code(printed.output)


def gate(checked: GateReport, *, advisory: bool = False) -> Iterator[Block]:
    if checked.degraded:
        yield Paragraph(
            (Span("DEGRADED:", "warn"), " a seat was lost, a quorum could not be had, or code was not read.")
        )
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
    if result.outcome == "incomplete":
        gaps = [f"{counted(len(result.untested), 'finding')} of med or above went untested (see --threshold)"] * bool(
            result.untested
        )
        gaps += [f"{counted(len(result.unread), 'file')} went unread"] * bool(result.unread)
        return Span("Incomplete:", "warn"), f" no tested finding stands, but {' and '.join(gaps)}."
    fixed = " once the patch is applied" if result.patch and not result.applied else ""
    return Span("Clean:", "good"), f" no tested finding of med or above stands{fixed}."


def _in_order(result: RefutationResult) -> list[Tested]:
    return sorted(result.findings, key=lambda f: (not f.stands, f.outcome == "skipped", SEVERITIES.index(f.severity)))


def _standing(finding: Tested) -> Line:
    why = "suppressed by its tool" if finding.suppressed_in_sarif else "outside the change"
    outcome = (
        f"skipped, {why}"
        if finding.outcome == "skipped"
        else "fixed by the patch"
        if finding.corrected
        else finding.outcome
    )
    return Span(f"{finding.severity}, {outcome}", "bad" if finding.stands else "faint"), f"\n{finding.id}"


def _places(finding: Tested) -> str:
    return str(finding.place or next(iter(finding.citations), "no place cited"))


def _vote(vote: Vote) -> Line:
    verdict = f"Self-probe, no vote ({vote.verdict})" if vote.role == "self-probe" else vote.verdict or "Undecided"
    cited = [f"{each.file}:{each.line}{' (does not check)' if each.problem else ''}" for each in vote.citations]
    about = "; ".join(filter(None, [vote.model, vote.vertical, ", ".join(cited)]))
    return Span(f"{verdict}:"), " ", Markdown(vote.reason), " ", Span(f"({about})", "faint")
