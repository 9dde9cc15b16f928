"""A poll's report."""

from collections.abc import Iterator

from ...document import Block, Grid, Markdown, Paragraph, Span, counted
from .. import reporting as common
from .result import PollResult


def report(result: PollResult) -> Iterator[Block]:
    yield common.title(result.question)
    if result.probability is not None:
        winner = result.option or result.answer
        leading = common.option_text(winner, result.options) if winner else f"A tie: {', '.join(result.tied)}"
        yield Paragraph((Span(leading), f" ({result.probability:.0%} of the seats)"))
        yield Grid(
            ("Model", "Choice", "Reason"), [(v.model, v.choice or "no vote", Markdown(v.reason)) for v in result.votes]
        )
    if result.not_asked:
        yield Paragraph(f"{counted(result.not_asked, 'seat')} could not have changed that, and went unasked.")
