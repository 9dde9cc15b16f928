"""The revision flow, which runs the writer and critic loop on one piece of work."""

from collections.abc import Sequence

from ...engine.money.estimates import Step
from ...engine.rounds.run import Run
from ...engine.rounds.table import Table
from ...workspace import Tree
from . import seats
from .loop import RevisionLoop
from .result import RevisionBrief, RevisionResult
from .rules import Ledger


async def revise(run: Run, brief: RevisionBrief) -> RevisionResult:
    with Tree(brief.snapshot) as tree:
        reviser, outcome = RevisionLoop(run, brief.loop, tree), None
        try:
            if not brief.exists:
                await reviser.write(brief.loop.nodes[0][0])
            outcome = await reviser.converge()
        finally:
            run.keep(goal=brief.loop.goal, **dict(reviser.account(outcome)))
        delivered = await reviser.deliver(finished=outcome == "converged")
    return RevisionResult(**run.kept, **delivered)


def plan(table: Table, brief: RevisionBrief) -> Sequence[Step]:
    """One round for each node, with no lookups: a review, a revision, and a second review."""
    steps, ledger = [], Ledger("")
    with Tree(brief.snapshot) as tree:
        for node in dict(brief.loop.nodes):
            given = (table, tree, brief.loop, ledger, node, seats.work(table, tree, brief.loop, ledger, node))
            critic, writer = seats.critic(*given), seats.writer(*given)
            steps += [
                Step(node, [critic], left_out=("lookups", "further rounds")),
                Step(node, [writer], reads=1),
                Step(node, [critic], reads=1),
            ]
    return steps
