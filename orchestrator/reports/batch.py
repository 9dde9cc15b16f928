"""A batch's closing summary, and the list of batches."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from ..batch.result import BatchResult, Escalation
from ..document import Block, Bullets, Details, Heading, Paragraph, Span, counted, section
from ..protocols import reporting as common
from ..protocols.registry import installed
from ..store.batches import BatchInfo
from . import listings
from .results import own_part


def report(result: BatchResult) -> Iterator[Block]:
    size = f"{counted(result.decisions, 'decision')}, {counted(result.total, 'result')}"
    if result.status == "planned":
        yield Heading(f"Dry run: {size}. No model was called", 1)
    else:
        yield Heading(f"Batch {result.batch_id}: {result.status.replace('_', ' ')}", 1)
    if result.error:
        yield Paragraph((Span("Stopped early:", "bad"), f" {result.error}"))
    if result.first_packet:
        yield Heading("The first decision, as it was read")
        yield from listings.contents(result.first_packet)
        yield from common.disclosures(result.disclosures)
    for preview in result.previews:
        title, *body = takewhile(lambda block: block != Details(), own_part(preview, installed().get(preview.protocol)))
        yield from (replace(b, level=b.level + 1) if isinstance(b, Heading) else b for b in (title, *body))
    if result.estimate:
        yield Heading(
            f"Estimate, without the {result.reused:,} that have ended" if result.reused else f"Estimate for all {size}"
        )
        yield Paragraph(common.estimated(result.estimate))
    if result.status in ("planned", "awaiting_consent"):
        return
    counts = {name: getattr(result, name) for name in ("complete", "degraded", "declined", "failed", "pending")}
    lines = [f"{size}: {', '.join(f'{number:,} {name}' for name, number in counts.items() if number)}."]
    lines += [f"{counted(result.reused, 'stored run')} behind them had ended before, and cost nothing now."] * bool(
        result.reused
    )
    lines += [f"{result.correct:,} of {result.scored:,} gave the expected answer."] * bool(result.scored)
    if result.judge_usage:
        lines += [f"Scores of open answers are model-labelled. The judge took {common.totals(result.judge_usage)}"]
    lines += [f"Rows that need a person's review: {result.needs_review:,}."] * bool(result.needs_review)
    lines += [f"Rows with a ruling: {result.ruled:,}."] * bool(result.ruled)
    lines += [f"In all: {common.totals(result.usage)}", *_saved(result.escalation)]
    yield Bullets(lines + [f"The rows are in {result.out}."] * bool(result.out))
    yield from section("Failures", (f"{number:,} times: {cause}" for cause, number in result.failures.items()))
    yield from common.disclosures(result.disclosures)


def _saved(escalation: Escalation | None) -> Iterator[str]:
    if escalation:
        calls, usd = escalation.saved_calls, escalation.saved_usd
        money = f", and {'saved' if usd >= 0 else 'cost an extra'} {common.money(abs(usd))}" if usd else ""
        yield (
            f"{escalation.escalated:,} of {escalation.decisions:,} went to a council, with a vote under "
            f"{escalation.below:.0%}. Against a council for each, at its {escalation.basis} size, that took "
            f"{abs(calls):,} {'fewer' if calls >= 0 else 'more'} calls{money}."
        )


def listing(batches: Sequence[BatchInfo]) -> Iterator[Block]:
    if not batches:
        yield Paragraph("There are no batches in this store.")
    for batch in batches:
        runs = ", ".join(f"{number:,} {status}" for status, number in sorted(batch.runs.items()))
        yield Paragraph(
            (
                Span(batch.batch_id),
                Span(f"  {batch.created_at.astimezone():%Y-%m-%d %H:%M}  {batch.protocol}  ", "faint"),
                Span(batch.status, "good" if batch.status in ("finished", "running") else "warn"),
                f"  {common.money(batch.known_cost_usd)} known\n  {batch.title}: {runs}",
            )
        )
