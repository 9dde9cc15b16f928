"""Progress on standard error: live on a terminal, and plain lines elsewhere."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import timedelta

import structlog
from rich.console import Console
from rich.live import Live
from rich.progress import BarColumn, Progress as Bar, TextColumn
from rich.table import Table

from ..batch.result import Progress
from ..document import Span, Tone, brief, inert_in_logs, visible
from ..engine.events import LOGGER, Event, Listener
from ..protocols.reporting import money
from ..reports.terminal import styled
from .options import Watching

_STATES: dict[str, tuple[str, Tone]] = {
    "seat.waiting": ("waiting", "faint"),
    "call.sent": ("thinking", "strong"),
    "call.failed": ("call failed", "warn"),
    "seat.looking": ("looking", "strong"),
    "seat.correcting": ("correcting", "warn"),
    "seat.moved": ("moved", "warn"),
    "seat.answered": ("answered", "good"),
    "seat.lost": ("lost", "bad"),
    "seat.stopped": ("stopped", "bad"),
}
_ENDS = ("seat.answered", "seat.lost", "seat.stopped")
_MOST_ROWS = 16
_SECONDS_A_LINE = 10


@dataclass
class _Row:
    event: Event
    began: float = field(default_factory=time.monotonic)
    ended: float | None = None

    @property
    def seconds(self) -> str:
        return f"{(self.ended or time.monotonic()) - self.began:.0f} s"


class _Board:
    def __init__(self, *, lines: bool) -> None:
        self._lines = lines
        self._rows: dict[tuple[str | None, str | None], _Row] = {}

    def hear(self, event: Event) -> None:
        if event.name == "run.started" and self._lines:
            print(f"Run {event.run}", file=sys.stderr)
        if event.name == "run.warning":
            print(f"Warning: {inert_in_logs(visible(event.detail))}", file=sys.stderr)
        if event.name not in _STATES:
            return
        row = self._rows.setdefault((event.round, event.seat), _Row(event))
        row.event = event
        row.ended = time.monotonic() if event.name in _ENDS else None
        if self._lines and event.name != "seat.waiting":
            more = brief(event.detail, 300) if event.detail else row.seconds if row.ended else ""
            line = f"{event.round}  {event.seat}  {event.model}  {_STATES[event.name][0]}  {more}"
            print(inert_in_logs(visible(line)).rstrip(), file=sys.stderr)

    def __rich__(self) -> Table:
        table = Table.grid(padding=(0, 2))
        # Of more seats than fit, those still at work are shown.
        rows = list(self._rows.values())
        shown = {id(row) for row in sorted(rows, key=lambda row: row.ended is not None)[:_MOST_ROWS]}
        for row in (row for row in rows if id(row) in shown):
            event = row.event
            cells = (event.round, event.seat, event.model, Span(*_STATES[event.name]), row.seconds)
            table.add_row(*(styled(cell or "") for cell in cells), styled(Span(brief(event.detail, 40), "faint")))
        return table


@contextmanager
def progress(watching: Watching) -> Iterator[Listener | None]:
    console = Console(stderr=True)
    if watching.log_json:
        with _json_log():
            yield None
    elif watching.quiet:
        yield None
    elif console.is_terminal:
        board = _Board(lines=False)
        with Live(board, console=console, transient=True, redirect_stdout=False):
            yield board.hear
    else:
        yield _Board(lines=True).hear


@contextmanager
def batch_progress(watching: Watching) -> Iterator[Callable[[Progress], None] | None]:
    console = Console(stderr=True)
    if watching.log_json or watching.quiet:
        with progress(watching):
            yield None
        return
    began, first, printed = time.monotonic(), Progress("", 0, 0, 0), ("", 0.0)
    bar = Bar(BarColumn(), TextColumn("{task.description}", markup=False), console=console, transient=True)
    task = bar.add_task("Checking the input", total=None)

    def show(now: Progress) -> None:
        nonlocal began, first, printed
        if first.batch_id != now.batch_id:
            began, first = time.monotonic(), now
        rate = (now.done - first.done) / max(time.monotonic() - began, 1e-3)
        left = (
            f"{rate * 60:,.0f} a minute, {timedelta(seconds=round((now.total - now.done) / rate))} left" if rate else ""
        )
        words = ", ".join(
            filter(None, [f"{now.done:,} of {now.total:,}", f"{money(now.cost_usd)} charged", left, now.note])
        )
        if console.is_terminal:
            bar.update(task, completed=now.done, total=now.total, description=words)
        elif now.note != printed[0] or time.monotonic() - printed[1] > _SECONDS_A_LINE:
            printed = now.note, time.monotonic()
            print(f"{now.batch_id}: {words}", file=sys.stderr)

    with bar if console.is_terminal else nullcontext():
        yield show


@contextmanager
def _json_log() -> Iterator[None]:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[structlog.stdlib.ExtraAdder()], processor=structlog.processors.JSONRenderer()
        )
    )
    level = LOGGER.level
    LOGGER.addHandler(handler)
    LOGGER.setLevel(logging.INFO)
    try:
        yield
    finally:
        LOGGER.removeHandler(handler)
        LOGGER.setLevel(level)
