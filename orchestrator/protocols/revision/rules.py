"""The ledger's rules, as pure functions of the turns taken: intake, neglect, moved goalposts and the route."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from ...engine.replies.parsing import InvalidReplyError
from ...store.ledger import Objection
from ...workspace.changes import LAST_LINE, Change, Lines, followed, new_lines, overlap
from .replies import Raised
from .result import CHECK, Dispatch, Outcome, Revision, Turn


class Ledger:
    """One implementation's rows and dispatches."""

    def __init__(self, implementation: str, turns: Iterable[Turn] = ()) -> None:
        self.implementation = implementation
        self.rows: dict[int, Objection] = {}
        self.dispatches: list[Dispatch] = []
        # For each node that has reviewed: by file, the lines written since.
        self._unseen: dict[str, dict[str, list[Lines]]] = {}
        for turn in turns:
            self.take(turn)

    def objections_for(self, node: str) -> list[Objection]:
        return [row for row in self.rows.values() if row.node == node]

    def open_objections(self, node: str) -> list[Objection]:
        return [row for row in self.objections_for(node) if row.is_open]

    def unseen(self, node: str) -> dict[str, list[Lines]]:
        return self._unseen.get(node, {})

    @property
    def spent(self) -> Counter[str]:
        return Counter(dispatch.node for dispatch in self.dispatches if dispatch.neglected)

    def next_id(self, node: str, role: str) -> str:
        number = 1 + sum((each.node, each.role) == (node, role) for each in self.dispatches)
        return f"{node}.{role}-{number}"

    def check(self, turn: Turn) -> None:
        """Raise `InvalidReplyError` for a turn that the ledger cannot take."""
        open_ids = [row.id for row in self.open_objections(turn.node)]
        if strays := sorted({*turn.corrected, *(note.objection for note in turn.notes)} - {*open_ids}):
            raise InvalidReplyError(f"{strays} are not among the open objections of node {turn.node}, {open_ids}")
        if turn.role == "writer":
            if turn.verdict or turn.objections or turn.corrected:
                raise InvalidReplyError("a writer only adds notes: it gives no verdict, and raises and closes nothing")
            return
        if turn.verdict is None or turn.notes or turn.changes:
            raise InvalidReplyError("a critic gives the verdict pass or fail, and no notes or changes")
        if turn.verdict == "pass" and (left := [number for number in open_ids if number not in turn.corrected]):
            raise InvalidReplyError(
                f"a pass may leave nothing open: list {left} in corrected, or give the verdict fail"
            )
        for raised in turn.objections:
            lines = _lines(raised)
            if (raised.start_line, raised.end_line) != (None, None) and not (
                lines and 1 <= lines[0] <= lines[1] <= LAST_LINE
            ):
                raise InvalidReplyError(
                    "an objection's lines need its file, must exist, and run forward from 1 or more"
                )

    def take(self, turn: Turn) -> Dispatch:
        self.check(turn)
        dispatch = Dispatch(**dict(turn) | {"id": turn.id or self.next_id(turn.node, turn.role)})
        found = self._write(dispatch) if turn.role == "writer" else self._review(dispatch)
        self.dispatches.append(dispatch.model_copy(update=found))
        return self.dispatches[-1]

    def route(
        self, nodes: Sequence[str], *, bound: int, max_rounds: int
    ) -> tuple[Literal["writer", "critic"], str] | Outcome:
        """Whose turn it is, or how the loop ends. Open rows decide this, and no verdict does."""
        if any(self.spent[node] >= bound for node in nodes):
            return "bound_exhausted"
        last = self.dispatches[-1] if self.dispatches else None
        if last and last.role == "writer" and self.open_objections(last.node):
            return "critic", last.node
        for node in nodes:
            if self.open_objections(node):
                rounds = sum((each.node, each.role) == (node, "writer") for each in self.dispatches)
                return "max_rounds" if rounds >= max_rounds else ("writer", node)
        waiting = (node for node in nodes if node not in self._unseen or self._unseen[node])
        return next((("critic", node) for node in waiting), "converged")

    def account(self, outcome: Outcome | None, bound: int) -> Revision:
        return Revision(
            implementation_id=self.implementation,
            outcome=outcome,
            bound=bound,
            bound_spent=max(self.spent.values(), default=0),
            bound_spent_by_node={each.node: self.spent[each.node] for each in self.dispatches},
            objections=tuple(self.rows.values()),
            dispatches=tuple(self.dispatches),
        )

    def _review(self, dispatch: Dispatch) -> dict[str, object]:
        for number in dispatch.corrected:
            self._update(number, corrected_by_dispatch_id=dispatch.id)
        raised, moved = [], []
        for new in dispatch.objections if dispatch.verdict == "fail" else ():
            still_open = self.open_objections(dispatch.node)
            if dispatch.by_code and dispatch.node == CHECK and still_open:  # one row, with the latest output
                self._update(still_open[0].id, objection=new.objection)
            elif not any(
                (row.objection, row.file, _lines(row)) == (new.objection, new.file, _lines(new)) for row in still_open
            ):
                number = len(self.rows) + 1
                owner = {"implementation_id": self.implementation, "node": dispatch.node}
                self.rows[number] = Objection(
                    **new.model_dump() | owner | {"end_line": new.end_line or new.start_line},
                    id=number,
                    raised_by_dispatch_id=dispatch.id,
                )
                raised.append(number)
                moved += [number] * (not dispatch.by_code and self._was_reviewed(dispatch.node, new))
        if not dispatch.by_code or dispatch.node == CHECK:
            self._unseen[dispatch.node] = {}
        return {"raised": tuple(raised), "moved": tuple(moved), "goalpost_moved": bool(moved)}

    def _was_reviewed(self, node: str, raised: Raised) -> bool:
        if node not in self._unseen:
            return False
        written, lines = self._unseen[node], _lines(raised)
        if raised.file is None:
            return not written
        return not any(lines is None or overlap(lines, new) for new in written.get(raised.file, ()))

    def _write(self, dispatch: Dispatch) -> dict[str, object]:
        notes: dict[int, str] = {}
        for note in dispatch.notes:
            notes[note.objection] = f"{notes.get(note.objection, '')}\n{note.note}".strip()
            self._update(note.objection, writer_note=notes[note.objection])
        owed = self.open_objections(dispatch.node)
        answered = [row.id for row in owed if row.id in notes or _touched(row, dispatch.changes)]
        for file, written in new_lines(dispatch.changes).items():
            changes = [change for change in dispatch.changes if change.file == file]
            for row in list(self.rows.values()):
                if row.file == file and (lines := _lines(row)):
                    self._update(row.id, **dict(zip(("start_line", "end_line"), followed(lines, changes), strict=True)))
            for unseen in self._unseen.values():
                unseen[file] = [*(followed(lines, changes) for lines in unseen.get(file, ())), *written]
        return {"answered": tuple(answered), "neglected": tuple(row.id for row in owed if row.id not in answered)}

    def _update(self, number: int, **fields: object) -> None:
        self.rows[number] = self.rows[number].model_copy(update=fields)


def _lines(row: Objection | Raised) -> Lines | None:
    return (row.start_line, row.end_line or row.start_line) if row.file and row.start_line is not None else None


def _touched(row: Objection, changes: Sequence[Change]) -> bool:
    lines = _lines(row)
    return any(row.file in (None, change.file) and (lines is None or change.touches(lines)) for change in changes)


def brief(rows: Iterable[Objection], role: str) -> str:
    """A numbered list. The writer gets the open rows; the critic gets the corrected ones too, a line each."""
    entries = []
    for row in rows:
        if row.is_open:
            parts = [row.objection, f"Expected: {row.expected_action}", row.place and f"Where: {row.place}"]
            parts.append(f"Writer's note: {row.writer_note}" if row.writer_note else "")
            # Indented, so that no text can pose as another row.
            entries.append(f"{row.id}. [open] " + "\n   ".join("\n".join(filter(None, parts)).splitlines()))
        elif role == "critic":
            line = " ".join(row.objection.split())
            entries.append(f"{row.id}. [corrected] {line[:160]}{'...' * (len(line) > 160)}")
    return "\n".join(entries)
