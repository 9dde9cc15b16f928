"""The loop in which the writer and the critics take turns on a private copy, as the ledger directs."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ...engine.results import Disclosure
from ...engine.rounds.run import Run
from ...errors import InputError
from ...store import ledger as table
from ...workspace import Tree, commands, patches
from ...workspace.secrets import MASK, mask
from . import seats
from .replies import Note, Raised
from .result import CHECK, REFUTATION, Loop, Outcome, Revision, Turn
from .rules import Ledger

_PASS_THE_CHECK = "Make the check pass, by mending the work and not by weakening the check."


class RevisionLoop:
    def __init__(self, run: Run, loop: Loop, tree: Tree) -> None:
        self.tree = tree
        self._run = run
        self._loop = loop
        self._ledger = Ledger(run.id)
        self._partly = False
        self._checked = ""
        """How the check last ended, with its output."""

    async def converge(self) -> Outcome:
        loop = self._loop
        # The check is free, so it goes before any critic is paid.
        nodes = [*([CHECK] if loop.check else []), *dict(loop.nodes)]
        while not isinstance(step := self._ledger.route(nodes, bound=loop.bound, max_rounds=loop.max_rounds), str):
            role, node = step
            await (self.write(node) if role == "writer" else self._check() if node == CHECK else self._review(node))
        return step

    async def fix(self, survivors: Sequence[Raised]) -> Outcome:
        await self._record_turn(
            Turn(node=REFUTATION, role="critic", verdict="fail", objections=tuple(survivors), by_code=True)
        )
        return await self.converge()

    async def write(self, node: str) -> None:
        seat = seats.writer(self._run.table, self.tree, self._loop, self._ledger, node, await self._shown(node))
        answer = await self._run.ask(seat.id, seat)
        self.tree = self.tree.edited(answer.reply.edits)
        notes = tuple(Note(objection=note.objection, note=mask(note.note)) for note in answer.reply.notes)
        await self._record_turn(Turn(node=node, role="writer", model=answer.model, notes=notes, changes=answer.facts))

    def account(self, outcome: Outcome | None) -> Revision:
        return self._ledger.account(outcome, self._loop.bound)

    async def deliver(self, *, finished: bool) -> dict[str, Any]:
        """The patch, applied if that was asked for and the work is finished."""
        run, dispatches = self._run, self._ledger.dispatches
        writers, critics = ({each.model for each in dispatches if each.role == role} for role in ("writer", "critic"))
        if both := sorted(filter(None, writers & critics)):
            run.disclose(Disclosure(code="self_review", message=f"{', '.join(both)} both wrote and reviewed the work."))
        if self._partly:
            message = "The work was too large to show whole, so seats saw the rest only through their lookups."
            run.disclose(Disclosure(code="partly_read", message=message))
        made: Any = await run.observe("patch", self._patches)
        made = {"patch": made} if isinstance(made, str) else made  # as the first release journalled it
        if not (self._loop.apply and made["patch"]):
            return dict(made)
        refusal = (
            await run.observe("apply", partial(patches.apply, self.tree)) if finished else "The work is not finished."
        )
        return {**made, "applied": refusal is None, "not_applied": refusal}

    def _patches(self) -> dict[str, str]:
        exact, masked = (patches.patch(self.tree, masked=each) for each in (False, True))
        return {"patch": exact, "masked_patch": masked if MASK in masked else ""}

    async def _review(self, node: str) -> None:
        seat = seats.critic(self._run.table, self.tree, self._loop, self._ledger, node, await self._shown(node))
        answer = await self._run.ask(seat.id, seat)
        reply = answer.reply
        raised = tuple(seats.placed(*pair) for pair in zip(reply.objections, answer.facts, strict=True))
        ruling = {"verdict": reply.verdict, "objections": raised, "corrected": reply.corrected}
        await self._record_turn(Turn.model_validate({"node": node, "role": "critic", "model": answer.model, **ruling}))

    async def _check(self) -> None:
        async def attempt() -> dict[str, Any]:
            ran = await commands.run_command(
                self._loop.check or "", self.tree, self._loop.check_timeout, self._loop.sandbox
            )
            said = f"The check {ran.ending}.\n{ran.output}".strip()
            if not self._ledger.dispatches and commands.lacks_a_program(said):
                raise InputError(f"--check names a program that is not installed, which no writer can mend. {said}")
            return {"passed": ran.exit_code == 0, "said": said}

        ran: Any = await self._run.remember(self._ledger.next_id(CHECK, "critic"), attempt)
        # The first release journalled only a failure's text.
        ran = ran if isinstance(ran, dict) else {"passed": not ran, "said": ran or ""}
        self._checked, failure = ran["said"], None if ran["passed"] else ran["said"]
        ruling: dict[str, Any] = {"verdict": "pass", "corrected": [r.id for r in self._ledger.open_objections(CHECK)]}
        if failure:
            ruling = {"verdict": "fail", "objections": [Raised(objection=failure, expected_action=_PASS_THE_CHECK)]}
        await self._record_turn(Turn(node=CHECK, role="critic", by_code=True, **ruling))

    async def _shown(self, node: str) -> dict[str, Any]:
        look = partial(seats.work, self._run.table, self.tree, self._loop, self._ledger, node)
        shown = await self._run.observe(f"work-{len(self._ledger.dispatches)}", look)
        self._partly |= bool(shown["partly"])
        return shown | {"checked": self._checked}

    async def _record_turn(self, turn: Turn) -> None:
        dispatch = self._ledger.take(turn)
        position, rows = len(self._ledger.dispatches), list(self._ledger.rows.values())
        body = turn.model_dump(mode="json") | {"id": dispatch.id}
        await self._run.record(lambda connection: table.append(connection, self._run.id, position, body, rows))
