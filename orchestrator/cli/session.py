"""Running a command's async work: progress, signals, printing, and the exit code."""

import shlex
import signal
import sys
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from datetime import date
from importlib.util import find_spec
from typing import Any, NoReturn, TypeVar

import anyio
import typer
from rich.console import Console

from ..api.resuming import caps_to_finish, resume_run
from ..api.running import DryRun, Options, convene, estimate_run
from ..api.session import store_of
from ..api.stored import load_run
from ..decisions import Decision, Packet
from ..document import Block, counted, visible
from ..engine.calls.patience import PATIENCE, Patience
from ..engine.events import Event
from ..engine.results import Result
from ..errors import CouncilError, InputError, InterruptedRunError, StoreError
from ..protocols.registry import packet_of, protocol_named
from ..reports import formats, listings
from ..reports.pages import run_page
from ..store.postgres import shown
from ..store.records import ANSWERED
from .options import Limits, Output, Watching, Where
from .progress import progress

T = TypeVar("T")

_EXIT_CODES = {"complete": 0, "degraded": 0, "failed": 3, "declined": 4, "awaiting_consent": 4}


def wait_for(work: Awaitable[T]) -> T:
    async def wait() -> T:
        return await work

    return anyio.run(wait)


def resume_command(run_id: str, where: Where) -> str:
    """The run holds its config, so only the store needs naming, and only if it is not the usual one."""
    store = store_of(where.settings())
    named = ["--store", shown(store)] if store and store != store_of({}) else []
    return shlex.join(["council", "resume", run_id, *named])


def drive(work: Callable[[Options], Awaitable[T]], limits: Limits, watching: Watching) -> T:
    """Do one run's work, with each seat's progress shown."""
    runs: set[str] = set()

    def go_on() -> str:
        return "".join(f"Go on with: {resume_command(run_id, limits)}" for run_id in runs)

    with progress(watching) as show:

        def hear(event: Event) -> None:
            runs.add(event.run)
            if show:
                show(event)

        return interruptibly(lambda: work(limits.options() | Options(on_event=hear)), go_on)


def interruptibly(work: Callable[[], Awaitable[T]], go_on: Callable[[], str]) -> T:
    """Do work that calls models. Ctrl-C and SIGTERM end it in good order, and `go_on` says how to resume."""
    return until_signalled(lambda _: work(), go_on, drains=False)


def until_signalled(work: Callable[[anyio.Event], Awaitable[T]], go_on: Callable[[], str], *, drains: bool) -> T:
    """With `drains`, the first signal only sets the event that the work is given."""
    results: list[T] = []
    errors: list[Exception] = []

    async def watched() -> None:
        drain, working, patience = anyio.Event(), anyio.CancelScope(), Patience()
        async with anyio.create_task_group() as group:
            if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
                await group.start(_cancel_on_signal, working, drain if drains else None, patience)
                PATIENCE.set(None if drains else patience)
            try:
                with working:
                    results.append(await work(drain))
            except Exception as error:  # raised below, outside an exception group
                errors.append(error)
            group.cancel_scope.cancel()

    with suppress(KeyboardInterrupt):
        anyio.run(watched, backend_options={"use_uvloop": find_spec("uvloop") is not None})
    if errors:
        raise CouncilError(f"{errors[0]} {go_on()}".strip()) if isinstance(errors[0], StoreError) else errors[0]
    if not results:
        raise InterruptedRunError(
            f"Interrupted. Every reply received is kept. {go_on()}" if go_on() else "Interrupted."
        )
    return results[0]


async def _cancel_on_signal(
    scope: anyio.CancelScope, drain: anyio.Event | None, patience: Patience, *, task_status: Any
) -> None:
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        task_status.started()
        if drain:
            await anext(signals)
            drain.set()
        first = await anext(signals)
        scope.cancel()
        if first == signal.SIGINT and patience.in_flight:
            waiting = counted(patience.in_flight, "call")
            print(
                f"Waiting for {waiting} in flight, which you pay for either way. Ctrl-C again cuts off.",
                file=sys.stderr,
            )
            await anext(signals)
        patience.run_out()


def show(value: object, blocks: Iterable[Block], format: str) -> None:
    sys.stdout.write(formats.write(value, blocks, format, Console()))


def hold(
    protocol: str,
    decision: Decision | None,
    given: Mapping[str, Any],
    limits: Limits,
    output: Output,
    watching: Watching,
    *,
    dry_run: bool,
) -> None:
    """Run a protocol or estimate it, and print what comes of it. At a terminal it asks for the consent that is due."""
    if dry_run:
        _show_plan(wait_for(estimate_run(protocol, decision, **given, **limits.options())), output)
        return
    if output.chosen == "adr" and not protocol_named(protocol).record:
        raise InputError(f"A {protocol} has no decision to record as an ADR. Choose another --format.")
    result: Result = drive(lambda options: convene(protocol, decision, **given, **options), limits, watching)
    if (
        result.status == "awaiting_consent"
        and output.chosen == "text"
        and all(each and each.isatty() for each in (sys.stdin, sys.stdout))
    ):
        show_result(result, "text", limits)
        if not _says_yes(f"\nType yes to hold the {protocol}: "):
            conclude(result, limits, watching)
        run_id = result.run_id
        result = drive(lambda options: resume_run(run_id, consent_confirmed=True, **options), limits, watching)
    finish(result, limits, output, watching)


def hold_sequel(
    work: Callable[..., Awaitable[Any]], limits: Limits, output: Output, watching: Watching, *, dry_run: bool
) -> None:
    if dry_run:
        _show_plan(wait_for(work(dry_run=True, **limits.options())), output)
    else:
        finish(drive(lambda options: work(**options), limits, watching), limits, output, watching)


def _show_plan(plan: DryRun, output: Output) -> None:
    show(plan, listings.dry_run(plan.packet, plan.estimate, plan.disclosures, fits=plan.fits_caps), output.chosen)


def _says_yes(question: str) -> bool:
    try:
        return input(question).strip().lower() in ("y", "yes")
    except (EOFError, KeyboardInterrupt):
        return False


def show_result(result: Result, format: str, where: Where) -> None:
    if format == "html":
        sys.stdout.buffer.write(run_page(wait_for(load_run(result.run_id, where.settings())), result).encode())
        return
    packet, made = _context(result.run_id, where) if format == "adr" else (None, None)
    text = formats.render(result, format, packet=packet, made=made, console=Console())
    if format == "patch" and not sys.stdout.isatty():
        sys.stdout.buffer.write(text.encode())  # git needs the exact bytes, whatever the locale
    else:
        sys.stdout.write(visible(text) if format == "patch" else text)


def _context(run_id: str, where: Where) -> tuple[Packet | None, date]:
    stored = wait_for(load_run(run_id, where.settings()))
    return packet_of(stored), stored.info.created_at.date()


def finish(result: Result, where: Where, output: Output, watching: Watching) -> NoReturn:
    decided = result.status in ANSWERED
    show_result(result, "md" if output.chosen == "adr" and not decided else output.chosen, where)
    conclude(result, where, watching)


def conclude(result: Result, where: Where, watching: Watching) -> NoReturn:
    if result.status == "failed":
        caps = wait_for(caps_to_finish(result.run_id, **where.settings()))
        more = "".join(f" --{name.replace('_', '-')} {cap}" for name, cap in caps.items())
        print(f"Failed: {visible(result.error or '')}", file=sys.stderr)
        print(f"Go on with: {resume_command(result.run_id, where)}{more}", file=sys.stderr)
    if result.status == "awaiting_consent":
        print(f"To go on: {resume_command(result.run_id, where)} --consent-confirmed", file=sys.stderr)
    refused = not (result.passed_strictly if watching.strict else result.passed)
    raise typer.Exit(_EXIT_CODES[result.status] or int(refused))
