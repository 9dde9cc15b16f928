"""The revision's report: how it ended, then each round."""

from collections.abc import Iterator

from ...document import Block, Bullets, Code, Heading, Line, Paragraph, Span, brief, counted, section
from ...store.ledger import Objection
from .result import CHECK, Dispatch, PatchResult, Revision, RevisionResult

_ENDS = {
    "converged": (Span("Converged:", "good"), " no objection is open."),
    "bound_exhausted": (Span("Bound exhausted:", "bad"), " the writer kept ignoring an open objection."),
    "max_rounds": (Span("Out of rounds:", "bad"), " objections were still open at the limit."),
    None: (Span("Not finished.", "warn"),),
}


def report(result: RevisionResult) -> Iterator[Block]:
    yield Heading(f"Revision: {brief(result.goal, 200)}", 1)
    yield from rounds(result)
    yield from patch(result)


def ledger(revision: Revision) -> Iterator[Block]:
    yield Heading(f"Ledger of {revision.implementation_id}", 1)
    yield from rounds(revision)


def rounds(revision: Revision, *, level: int = 2) -> Iterator[Block]:
    rows = {row.id: row for row in revision.objections}
    still_open = [row for row in revision.objections if row.is_open]
    moved = sum(dispatch.goalpost_moved for dispatch in revision.dispatches)
    spent = ", ".join(f"{node} {times} of {revision.bound}" for node, times in revision.bound_spent_by_node.items())
    yield Paragraph(_ENDS[revision.outcome])
    yield Paragraph(
        f"{counted(len(rows), 'objection')} raised, and {len(rows) - len(still_open)} closed. "
        f"Bound spent: {spent or 'none'}. Goalposts moved in {counted(moved, 'review')}."
    )
    yield from section("Still open", map(_row, still_open), level=level)
    numbers: dict[str, int] = {}
    for dispatch in revision.dispatches:
        if dispatch.role == "critic" or dispatch.node not in numbers:
            numbers[dispatch.node] = numbers.get(dispatch.node, 0) + 1
            yield Heading(f"{dispatch.node}, round {numbers[dispatch.node]}", level)
        yield Bullets(list(_writer(dispatch) if dispatch.role == "writer" else _critic(dispatch, rows)))


def patch(result: PatchResult) -> Iterator[Block]:
    if result.status == "failed":
        return
    yield Heading("Patch")
    if not result.patch:
        yield Paragraph("Nothing was changed.")
        return
    if result.applied:
        yield Paragraph((Span("Applied", "good"), " to your files."))
    else:
        why = f" {result.not_applied}" if result.not_applied else ""
        yield Paragraph((Span("Not applied.", "warn"), f"{why} Your files are as they were. To apply it:"))
        yield Code(f"council show {result.run_id} --format patch | git apply", "sh")
    yield Code(result.shown().patch, "diff")


def _row(row: Objection, label: Span | None = None) -> Line:
    place = f" ({row.place})" if row.place else ""
    return label or Span(f"{row.id}."), f" {row.objection}{place} ", Span(f"Expected: {row.expected_action}", "faint")


def _ids(numbers: tuple[int, ...]) -> str:
    return ", ".join(map(str, numbers))


def _critic(dispatch: Dispatch, rows: dict[int, Objection]) -> Iterator[Line]:
    who = f"Critic ({dispatch.model})" if dispatch.model else "Critic"
    if dispatch.by_code:
        who = "The check" if dispatch.node == CHECK else "The skeptics"
    closed = f" Closed {_ids(dispatch.corrected)}." if dispatch.corrected else ""
    yield Span(f"{who}:"), f" {dispatch.verdict}.{closed}"
    for number in dispatch.raised:
        moved = number in dispatch.moved
        yield _row(rows[number], Span(f"Raised {number}{', goalpost moved' * moved}:", "warn" if moved else "strong"))
    for remark in dispatch.objections if dispatch.verdict == "pass" else ():
        yield Span("Remarked, in passing it:", "faint"), f" {remark.objection}"


def _writer(dispatch: Dispatch) -> Iterator[Line]:
    files = ", ".join(dict.fromkeys(change.file for change in dispatch.changes)) or "nothing"
    answered = f" Answered {_ids(dispatch.answered)}." if dispatch.answered else ""
    yield Span(f"Writer ({dispatch.model}):" if dispatch.model else "Writer:"), f" changed {files}.{answered}"
    for note in dispatch.notes:
        yield Span(f"Note on {note.objection}:"), f" {note.note}"
    if dispatch.neglected:
        yield Span(f"Ignored {_ids(dispatch.neglected)},", "bad"), " which spends one of the bound."
