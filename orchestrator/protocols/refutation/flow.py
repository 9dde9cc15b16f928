"""Refutation: a hop and, with fixing on, a fix and another hop, until nothing above `low` survives."""

from collections.abc import Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from ...engine.money.estimates import Step
from ...engine.rounds.run import Run
from ...engine.rounds.table import Table
from ...workspace import Tree, changes
from ...workspace.changes import LAST_LINE, Lines
from ...workspace.diffs import Diff
from ..revision.loop import RevisionLoop
from ..revision.replies import Raised
from . import seats
from .evidence import EvidenceFolder, note_applied
from .findings import Finding
from .gate import adjudicate
from .hop import HopRunner
from .material import change_for, passed_over, tools_of, views_of
from .result import GateReport, Hop, RefutationBrief, RefutationResult, Tested

_ACTION = "Remove the cause of this defect, and change no other behaviour."


async def refute(run: Run, brief: RefutationBrief) -> RefutationResult:
    run.keep(task=brief.task, tier=brief.tier, skeptics=len(brief.verticals), threshold=brief.threshold)
    run.keep(diff=brief.diff, evidence_dir=brief.folder, prefix=brief.snapshot.prefix, first_file=brief.first_file)
    with Tree(brief.snapshot) as base:
        reviser = RevisionLoop(run, brief.fix, base) if brief.fix else None
        tested = await _hops(run, brief, base, reviser)
        clean = not any(finding.stands for finding in tested)
        if reviser:
            run.keep(**await reviser.deliver(finished=clean))
    if run.kept.get("applied"):
        await run.act(partial(note_applied, Path(brief.folder)))
    gate: dict[str, Any] = await run.observe("gate", lambda: adjudicate(Path(brief.folder), brief.task).model_dump())
    result = RefutationResult(**run.kept, gate=GateReport(**gate))
    is_short = run.rules >= 2 and bool(result.untested or result.unread)
    return result.model_copy(update={"outcome": "unresolved" if not clean else "incomplete" if is_short else "clean"})


def _diff_of(brief: RefutationBrief, tree: Tree) -> Diff | None:
    return None if brief.changed is None else Diff(tree.base, tree, list(brief.changed), brief.renames)


async def _hops(run: Run, brief: RefutationBrief, base: Tree, reviser: RevisionLoop | None) -> list[Tested]:
    hops: list[Hop] = []
    tested: list[Tested] = []
    findings: Sequence[Finding] | None = brief.findings
    diff = _diff_of(brief, base)
    unread: dict[str, str] = {}
    for number in count(1):
        tree = reviser.tree if reviser else base
        digest = await run.observe(f"snapshot-{number}", partial(getattr, tree, "digest"))
        carried = [finding for finding in tested if finding.outcome == "unverified"]
        fixed = [finding for finding in tested if finding.corrected]
        earlier = [finding for finding in tested if finding.outcome == "untested"]
        runner = HopRunner(
            run, brief, tree, EvidenceFolder(brief, run.id, number, digest, carried, fixed, earlier), diff
        )
        runner.degraded = bool(unread)
        hop, new = await runner.execute(findings)
        hops, tested, unread = [*hops, hop], [*tested, *new], unread | runner.unread
        run.keep(hops=hops, findings=tested, unread=unread)
        survivors = [finding for finding in new if finding.stands and finding.outcome == "survived"]
        if not (reviser and survivors) or number == brief.max_hops:
            break
        outcome = await reviser.fix([_objection(finding) for finding in survivors])
        run.keep(revision=reviser.account(outcome))
        changed = await run.observe(f"changed-{number}", partial(_changed_lines, base, tree, reviser.tree))
        if outcome != "converged" or not changed:
            break
        tested = [each.model_copy(update={"corrected": True}) if each in survivors else each for each in tested]
        findings, diff = None, Diff(base, reviser.tree, list(changed))
    return tested


def _objection(finding: Tested) -> Raised:
    place = next(iter(finding.citations), None)
    elsewhere = "".join(f"\nAlso at {other}." for other in finding.citations[1:])
    lines = sorted(line for line in (place.line, place.end_line) if line and line <= LAST_LINE) if place else []
    return Raised(
        objection=f"{finding.id} ({finding.severity}): {finding.claim}{elsewhere}",
        expected_action=_ACTION,
        file=place.file if place else None,
        start_line=min(lines, default=None),
        end_line=max(lines, default=None),
    )


def _changed_lines(base: Tree, before: Tree, after: Tree) -> dict[str, list[Lines]]:
    """The lines that all fixes so far have changed. It is empty if the last fix changed nothing."""
    return changes.new_lines(changes.of_edits(base, after)) if after.written != before.written else {}


def plan(table: Table, brief: RefutationBrief) -> Sequence[Step]:
    """The first hop as far as it is known, with no lookups."""
    later = ["lookups", *["fixes and further hops"] * bool(brief.fix)]
    assumes = "Nothing is taken as reused." * brief.reuse
    with Tree(brief.snapshot) as tree:
        tools = tools_of(brief, tree, diff := _diff_of(brief, tree))
        if brief.findings is None:
            finders = seats.finders(table, tools, views_of(table, tree, diff), 1, brief.commit_messages)
            return [Step("finders", finders, left_out=[*later, "the skeptics of what finders report"], assumes=assumes)]
        spared = passed_over(brief, tree, diff, brief.findings)
        skeptics = []
        for number, finding in enumerate((finding for finding in brief.findings if finding.id not in spared), 1):
            code = seats.cited_code(table, tree, finding)
            change = change_for(table, brief, diff, code, 1) if diff else None
            skeptics += seats.skeptics(table, tools, finding, code, brief.verticals, number, change)
        return [Step("findings", skeptics, left_out=later, assumes=assumes)]
