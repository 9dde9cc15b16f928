"""Running a command's async work: progress, signals, printing, and the exit code."""

import shlex
import signal
import sys
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, NoReturn, TypeVar

import anyio
import typer
from pydantic import BaseModel
from rich.console import Console

from ..api.running import DryRun, Options
from ..api.stored import load_run, store_of
from ..decisions import Packet
from ..engine.events import Event
from ..engine.results import Result
from ..errors import CouncilError, StoreError
from ..reports import formats, listings
from ..reports.document import Block, visible
from .options import Limits, Output, Watching, Where
from .progress import progress

T = TypeVar("T")

INTERRUPTED = 130
_EXIT_CODES = {"complete": 0, "degraded": 0, "failed": 3, "declined": 4, "awaiting_consent": 4}


def wait_for(work: Awaitable[T]) -> T:
    async def wait() -> T:
        return await work

    return anyio.run(wait)


def resume_command(run_id: str, where: Where) -> str:
    """The run holds its config, so only the store needs naming, and only if it is not the usual one."""
    store = store_of(where.settings())
    return shlex.join(["council", "resume", run_id, *(["--store", store] if store and store != store_of({}) else [])])


@dataclass
class _Outcome:
    run_id: str | None = None
    result: Any = None
    error: Exception | None = None


def drive(work: Callable[[Options], Awaitable[T]], limits: Limits, watching: Watching) -> T:
    """Do work that calls models. Ctrl-C and SIGTERM end it in good order."""
    outcome = _Outcome()

    async def watched(options: Options) -> None:
        async with anyio.create_task_group() as group:
            if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
                await group.start(_cancel_on_signal, group.cancel_scope)
            try:
                outcome.result = await work(options)
            except Exception as error:  # raised below, outside an exception group
                outcome.error = error
            group.cancel_scope.cancel()

    with progress(watching) as show:

        def hear(event: Event) -> None:
            outcome.run_id = event.run
            if show:
                show(event)

        try:
            anyio.run(watched, limits.options() | Options(on_event=hear))
        except KeyboardInterrupt:
            outcome.result = None

    go_on = f" Go on with: {resume_command(outcome.run_id, limits)}" if outcome.run_id else ""
    if isinstance(outcome.error, StoreError):
        raise CouncilError(f"{outcome.error}{go_on}")
    if outcome.error:
        raise outcome.error
    if outcome.result is None:
        print(f"Interrupted. Every reply received is kept.{go_on}" if go_on else "Interrupted.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED)
    result: T = outcome.result
    return result


async def _cancel_on_signal(scope: anyio.CancelScope, *, task_status: Any) -> None:
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        task_status.started()
        await anext(signals)
        scope.cancel()


def show(value: BaseModel, blocks: Iterable[Block], format: str) -> None:
    sys.stdout.write(formats.write(value, blocks, format, Console()))


def show_dry_run(plan: DryRun, output: Output) -> None:
    show(plan, listings.dry_run(plan.packet, plan.estimate, plan.disclosures, fits=plan.fits_caps), output.chosen)


def hold(
    verb: Callable[..., Awaitable[Any]], given: Mapping[str, Any], limits: Limits, output: Output, watching: Watching
) -> None:
    """Call a protocol's verb or its estimate, and print what comes of it."""
    made = drive(lambda options: verb(**given, **options), limits, watching)
    if isinstance(made, DryRun):
        show_dry_run(made, output)
    else:
        finish(made, limits, output, watching)


def show_result(result: Result, format: str, where: Where) -> None:
    packet, made = _context(result.run_id, where) if format == "adr" else (None, None)
    text = formats.render(result, format, packet=packet, made=made, console=Console())
    if format == "patch" and not sys.stdout.isatty():
        sys.stdout.buffer.write(text.encode())  # git needs the exact bytes, whatever the locale
    else:
        sys.stdout.write(visible(text) if format == "patch" else text)


def _context(run_id: str, where: Where) -> tuple[Packet | None, date]:
    stored = wait_for(load_run(run_id, where.settings()))
    packet = stored.spec.brief.get("packet")
    return packet and Packet.model_validate(packet), stored.info.created_at.date()


def finish(result: Result, where: Where, output: Output, watching: Watching) -> NoReturn:
    decided = result.status in ("complete", "degraded")
    show_result(result, "md" if output.chosen == "adr" and not decided else output.chosen, where)
    conclude(result, where, watching)


def conclude(result: Result, where: Where, watching: Watching) -> NoReturn:
    if result.status == "failed":
        print(
            f"Failed: {visible(result.error or '')}\nGo on with: {resume_command(result.run_id, where)}",
            file=sys.stderr,
        )
    if result.status == "awaiting_consent":
        print(f"To go on: {resume_command(result.run_id, where)} --consent-confirmed", file=sys.stderr)
    refused = not result.passed or (watching.strict and result.status == "degraded")
    raise typer.Exit(_EXIT_CODES[result.status] or int(refused))
