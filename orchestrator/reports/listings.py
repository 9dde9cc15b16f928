"""Reports of things other than results: a dry run, the list of runs, and a verification."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..decisions import Packet
from ..document import Block, Bullets, Grid, Heading, Paragraph, Span, brief, counted
from ..engine.audit.verification import Verification
from ..engine.money.estimates import Estimate
from ..engine.results import Disclosure
from ..protocols import reporting as common
from ..store import RunInfo


def dry_run(packet: Packet | None, estimate: Estimate, notices: Sequence[Disclosure], *, fits: bool) -> Iterator[Block]:
    yield Heading("Dry run: no model was called", 1)
    if packet:
        yield Heading("Packet")
        yield from contents(packet)
    yield from common.disclosures(notices)
    yield Heading("Seats")
    seats: dict[tuple[str, str, str], list[Any]] = {}
    for call in estimate.seats:
        seats.setdefault((call.seat, call.lens or "", call.model), []).append(call)
    rows = []
    for seat, calls in list(seats.items())[:40]:
        costs = [call.cost_usd for call in calls]
        size, cost = sum(call.input_tokens for call in calls), None if None in costs else sum(costs)
        rows.append((*seat, str(len(calls)), f"{size:,}", common.money(cost)))
    if rows:
        yield Grid(("Seat", "Lens", "Model", "Calls", "Tokens in", "Likely cost"), rows)
    if more := estimate.calls - sum(int(row[3]) for row in rows):
        yield Paragraph(f"And {more:,} more calls, which --json lists.")
    yield Paragraph(common.estimated(estimate))
    if not fits:
        warning = "The cap does not fit this run, which is likely to stop part-way, resumably."
        yield Paragraph(Span(f"{warning} {common.enough(estimate)} would fit.", "warn"))


def contents(packet: Packet) -> Iterator[Block]:
    yield Paragraph(packet.question)
    options = {option.id for option in packet.options}
    items = [
        (
            item.id,
            "option" if item.id in options else item.label,
            f"{len(item.text):,}",
            item.file
            or brief(
                item.text if item.id in packet.citable else _in_a_line(item.text),
                60 if item.id in packet.citable else 2000,
            ),
        )
        for item in packet.parts.values()
        if item is not packet.named["question"]
    ]
    if items:
        yield Grid(("Id", "Kind", "Characters", "Content"), items)
    yield Paragraph(Span(f"Digest {packet.digest}", "faint"))


def _in_a_line(listed: str) -> str:
    return " ".join(listed.removeprefix("- ").replace("\n- ", " · ").split())


def runs(listed: Sequence[RunInfo]) -> Iterator[Block]:
    if not listed:
        yield Paragraph("There are no runs in this store yet. Try: council init")
        return
    for run in listed:
        when = f"{run.created_at.astimezone():%Y-%m-%d %H:%M}"
        fine = run.status in ("complete", "running")
        spent = f"  {common.money(run.cost_usd)}" if run.cost_usd is not None else ""
        answer = f"\n  → {brief(run.answer)}" if run.answer else ""
        yield Paragraph(
            (
                Span(run.run_id),
                Span(f"  {when}  {run.protocol}  ", "faint"),
                Span(run.status, "good" if fine else "warn"),
                f"{spent}\n  {brief(run.title)}{answer}",
            )
        )


def verification(checked: Verification) -> Iterator[Block]:
    if checked.ok:
        scope = f"{counted(checked.rounds, 'frozen round')} and {counted(checked.calls, 'call')}"
        more = " Each prompt is what its rule allows, and what was concluded follows from the replies."
        yield Paragraph(
            (Span("Verified:", "good"), f" run {checked.run_id}. The hashes of {scope} hold.{more * checked.replayed}")
        )
    else:
        yield Paragraph((Span("NOT VERIFIED:", "bad"), f" run {checked.run_id}."))
        yield Bullets(checked.problems)
    yield from map(Paragraph, checked.notes)
