"""What a hop starts from, for the run and for its estimate: the findings to test, the scopes and the diff."""

import re
from collections.abc import Sequence
from typing import Any

from ...engine.lookups.toolbox import Toolbox
from ...engine.rounds.table import Table
from ...workspace import Tree
from ...workspace.diffs import Diff
from ...workspace.excerpts import Piece
from . import rules, scopes, seats
from .findings import Finding, at_least
from .result import Outcome, RefutationBrief


def passed_over(
    brief: RefutationBrief, tree: Tree, diff: Diff | None, findings: Sequence[Finding]
) -> dict[str, Outcome]:
    """By id, why a finding goes to no skeptic. `diff` is given where findings outside the change are to be skipped."""
    outcomes: dict[str, Outcome] = {f.id: "untested" for f in findings if not at_least(f.severity, brief.threshold)}
    if diff and brief.changed is not None:
        unplaced = {place.file for finding in findings for place in finding.citations} - tree.manifest.keys()
        outside = (f for f in findings if not rules.is_changed(f, brief.changed, unplaced))
        outcomes |= {f.id: "skipped" for f in outside if not _uses(f, tree, diff.redefined)}
    return outcomes | {f.id: "skipped" for f in findings if f.suppressed_in_sarif}


def _uses(finding: Finding, tree: Tree, names: set[str]) -> bool:
    """Whether the claim or a cited line holds one of the names, as when a change breaks its caller."""
    lines = [
        line
        for c in finding.citations
        if c.line and c.file in tree.files
        for line in tree.lines(c.file)[c.line - 1 : c.line]
    ]
    return not names.isdisjoint(re.findall(r"\w+", " ".join([finding.claim, *lines])))


def views_of(table: Table, tree: Tree, diff: Diff | None) -> list[dict[str, Any]]:
    return scopes.of_change(diff, table.room) if diff else scopes.of_tree(tree, table.room, table.config.finders)


def tools_of(brief: RefutationBrief, tree: Tree, diff: Diff | None) -> Toolbox:
    return Toolbox(tree=tree, base=diff.before if diff else None, sandbox=brief.sandbox)


def change_for(table: Table, brief: RefutationBrief, diff: Diff, code: Sequence[Piece], hop: int) -> dict[str, Any]:
    about = {
        "files": diff.summary,
        "messages": brief.commit_messages * (hop == 1),
        "of_finders": brief.findings is None or hop > 1,
    }
    return about | {"code": seats.change_to(table, diff, code)}
