"""Runs that go on in the background of a server, and outlive it."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

import anyio
from anyio.abc import TaskGroup

from ..api.resuming import resume_run
from ..api.running import DryRun, Options, convene, estimate_run
from ..api.session import Session, session_for
from ..engine.calls.patience import PATIENCE, Patience
from ..engine.events import LOGGER, Event
from ..engine.rounds.run import has_consent
from ..engine.runner import new_run_id, stored_setup
from ..errors import ConflictError, CouncilError, InputError, RunBusyError
from ..reports import activity
from ..reports.activity import CallEvent, SeatState
from ..reports.transcript import exchanges
from ..store import Journal, StoredRun, served
from ..store.owners import LEASE_SECONDS
from ..store.records import ENDED, Activity
from ..values import Value, sha256
from .bounds import Bounds, Offer
from .requests import Request

Front = Literal["http", "mcp"]


class RunStatus(Value):
    run_id: str
    protocol: str
    status: str
    """`running`, `interrupted`, `cancelled`, or a result's status."""
    title: str
    answer: str | None
    cost_usd: float | None
    error: str | None
    follow_up_of: str | None
    declined: bool = False
    """Whether it awaits a consent that was refused. It can still be given."""
    finishing: bool = False
    """Whether it was cancelled, and still waits for calls in flight. A second cancel cuts them off."""
    controllable: bool
    """Whether a server began it, so that it takes consent, cancel and resume here."""
    seats: tuple[SeatState, ...]


@dataclass
class _Task:
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    begun: anyio.Event = field(default_factory=anyio.Event)
    ended: anyio.Event = field(default_factory=anyio.Event)
    patience: Patience = field(default_factory=Patience)
    refusal: Exception | None = None


@dataclass
class _Glance:
    turn: anyio.Lock = field(default_factory=anyio.Lock)
    at: float = 0
    seen: tuple[list[CallEvent], RunStatus] | None = None


def run_id_for(key: str) -> str:
    return f"k-{sha256(key)[:20]}"


class RunManager:
    def __init__(
        self, front: Front, session: Session, group: TaskGroup, roots: Sequence[Path], options: Options, offer: Offer
    ) -> None:
        self.store = session.store
        self.options: Any = options | Options(session=session)
        self._front = front
        self.group = group
        self.bounds = Bounds(roots, self.options, offer)
        self._tasks: dict[str, _Task] = {}
        self._glances: dict[str, _Glance] = {}
        self._waiting: set[str] = set()
        self._errors: dict[str, str] = {}
        self._changes: defaultdict[str, anyio.Event] = defaultdict(anyio.Event)

    async def estimate(self, request: Request) -> DryRun:
        decision, given = await self.bounds.arguments(request)
        return await estimate_run(request.protocol, decision, **given)

    async def start(self, request: Request, key: str | None = None, run_id: str = "") -> RunStatus:
        """It returns once the run is stored. The same `key` again gives that run, and pays for nothing."""
        run_id = run_id or (run_id_for(key) if key else new_run_id())
        asked, database = request.digest, self.store.database
        decision, given = await self.bounds.arguments(request)
        if task := self._tasks.get(run_id):
            await task.begun.wait()
        earlier = await database.read(partial(served.find, run_id=run_id))
        if earlier and earlier.status and earlier.request != asked:
            raise ConflictError("That idempotency key was used for another request. Use a new key.")
        if not (earlier and earlier.status):
            if run_id in self._tasks:  # its twin got there first
                return await self.start(request, key, run_id)
            parent = getattr(request, "follow_up_of", None) or getattr(request, "revisit_of", None)

            async def work(**more: Any) -> None:
                whole = parent and (await self.store.load(parent)).spec.run_id
                await database.write(
                    partial(served.note, run_id=run_id, front=self._front, request=asked, parent=whole)
                )
                await convene(request.protocol, decision, **given | more | {"run_id": run_id})

            try:
                await self._launch(run_id, work)
            except InputError:
                await database.write(partial(served.forget, run_id=run_id))
                raise
        return await self.status(run_id)

    async def resume(self, name: str, *, consent_confirmed: bool = False, max_cost: float | None = None) -> RunStatus:
        stored = await self._own(name)
        run_id = stored.spec.run_id
        was_given = has_consent(stored.spec, Journal(stored.entries))
        if consent_confirmed and stored.info.status == "running" and not was_given:
            raise ConflictError(f"Run {run_id} does not await consent yet. Wait until it has paused.")
        if (task := self._tasks.get(run_id)) and task.scope.cancel_called and task.patience.in_flight:
            await self.store.database.write(partial(served.want, run_id=run_id, wanted=True))
            self.group.start_soon(partial(self._resume_after, task, run_id, max_cost))
            return await self.status(run_id)
        if task and (stored.info.status != "running" or task.scope.cancel_called):
            await task.ended.wait()
        if stored.info.status not in ENDED and run_id not in self._tasks:
            cap = self.bounds.cap(
                stored_setup(stored.setup, stored.entries).config.max_cost if max_cost is None else max_cost
            )
            shared = {name: self.options.get(name) for name in ("session", "providers")}

            async def work(**more: Any) -> None:
                await self.store.database.write(partial(served.want, run_id=run_id, wanted=True))
                await resume_run(run_id, consent_confirmed=consent_confirmed, max_cost=cap, **shared, **more)

            await self._launch(run_id, work)
        return await self.status(run_id)

    async def _resume_after(self, task: _Task, run_id: str, max_cost: float | None) -> None:
        """Go on with a cancelled run once its last calls are in, unless it has been cancelled again."""
        self._waiting.add(run_id)
        try:
            await task.ended.wait()
            if (await self.store.database.read(partial(served.find, run_id=run_id))).wanted:
                await self.resume(run_id, max_cost=max_cost)
        except CouncilError as error:
            self._errors[run_id] = str(error)
        finally:
            self._waiting.discard(run_id)

    async def cancel(self, name: str) -> RunStatus:
        """Calls in flight finish and are stored, unless it is cancelled again. A resume goes on from there."""
        stored = await self._own(name)
        run_id = stored.spec.run_id
        if stored.info.status == "running" and run_id not in self._tasks:
            raise RunBusyError(f"Run {run_id} is going in another process. Cancel it there.")
        await self.store.database.write(partial(served.want, run_id=run_id, wanted=False))
        if task := self._tasks.get(run_id):
            if task.scope.cancel_called:
                task.patience.run_out()
            task.scope.cancel()
            if task.patience.is_out or not task.patience.in_flight:
                await task.ended.wait()
        return await self.status(run_id)

    async def status(self, name: str) -> RunStatus:
        if name in self._tasks and not self._tasks[name].scope.cancel_called:  # Each change of it is heard of here.
            return (await self.glance(name))[1]
        return await self._describe(await self.store.activity(name))

    async def _describe(self, stored: Activity) -> RunStatus:
        info = stored.info
        row = await self.store.database.read(partial(served.find, run_id=info.run_id))
        status = info.status
        task = self._tasks.get(info.run_id)
        finishing = bool(task and task.scope.cancel_called and status == "running")
        if (status == "interrupted" or finishing) and row:
            status = "cancelled" if not row.wanted else "running" if task or info.run_id in self._waiting else status
        return RunStatus(
            **info.model_dump(include={"run_id", "protocol", "title", "answer", "cost_usd"}),
            status=status,
            error=stored.error or self._errors.get(info.run_id),
            follow_up_of=row and row.parent,
            controllable=bool(row),
            declined=bool(row and not row.wanted and status == "awaiting_consent"),
            finishing=finishing and status == "cancelled",
            seats=tuple(activity.seats(stored)),
        )

    async def watch(self, name: str) -> AsyncIterator[tuple[list[CallEvent], RunStatus]]:
        """The run's calls and status now, and again at each change or second, until it is no longer running."""
        while True:
            changed = self._changes[name] if name in self._tasks else anyio.Event()
            events, status = await self.glance(name)
            name = status.run_id
            yield events, status
            if status.status != "running":
                return
            await anyio.sleep(0.1)
            with anyio.move_on_after(1):
                await changed.wait()

    async def glance(self, name: str) -> tuple[list[CallEvent], RunStatus]:
        """All who watch a run share one reading of it, until it changes. One of another process is read each second."""
        glance = self._glances.setdefault(name, _Glance())
        async with glance.turn:
            if glance.seen is None or (name not in self._tasks and anyio.current_time() - glance.at > 1):
                glance.at, stored = anyio.current_time(), await self.store.activity(name)
                glance.seen = activity.call_events(exchanges(stored)), await self._describe(stored)
            if glance.seen[1].status != "running" or name != glance.seen[1].run_id:
                self._glances.pop(name, None)
            return glance.seen

    async def has_ended(self, run_id: str, within: float) -> bool:
        with anyio.move_on_after(within):
            if task := self._tasks.get(run_id):
                await task.ended.wait()
            while await self.store.status(run_id) == "running":  # noqa: ASYNC110  in another process
                await anyio.sleep(0.5)
            return True
        return False

    def cut_off(self) -> None:
        for task in self._tasks.values():
            task.patience.run_out()

    async def recover(self) -> None:
        """Go on with what an earlier server left unfinished."""
        for run_id in await self.store.database.read(partial(served.unfinished, front=self._front)):
            try:
                await self.resume(run_id)
            except RunBusyError:
                self.group.start_soon(self._recover_later, run_id)
            except CouncilError as error:
                self._errors[run_id] = str(error)

    async def _recover_later(self, run_id: str) -> None:
        """A server that died on another machine seems alive until its lease lapses."""
        await anyio.sleep(LEASE_SECONDS + 1)
        with suppress(CouncilError):
            if (await self.status(run_id)).status == "interrupted":
                await self.resume(run_id)

    async def _launch(self, run_id: str, work: Callable[..., Awaitable[None]]) -> None:
        """Return when the run has begun, or raise what kept it from beginning."""
        task = self._tasks[run_id] = _Task()
        self._errors.pop(run_id, None)

        def hear(_: Event | None = None) -> None:
            task.begun.set()
            self._glances.pop(run_id, None)
            if changed := self._changes.pop(run_id, None):
                changed.set()

        async def run() -> None:
            PATIENCE.set(task.patience)
            try:
                with task.scope:
                    await work(on_event=hear)
            except Exception as error:  # one run's fault must not end the others
                if not isinstance(error, CouncilError):
                    LOGGER.exception("Run %s broke.", run_id)
                if task.begun.is_set():
                    self._errors[run_id] = str(error)
                else:
                    task.refusal = error
            finally:
                del self._tasks[run_id]
                hear()
                task.ended.set()

        self.group.start_soon(run)
        await task.begun.wait()
        if task.refusal:
            raise task.refusal

    async def _own(self, name: str) -> StoredRun:
        stored = await self.store.load(name)
        if not await self.store.database.read(partial(served.find, run_id=stored.spec.run_id)):
            raise ConflictError(f"No server began run {stored.spec.run_id}. Go on with it by `council resume`.")
        return stored


@asynccontextmanager
async def open_manager(
    front: Front, roots: Sequence[Path], options: Options, offer: Offer | None = None
) -> AsyncIterator[RunManager]:
    async with session_for(options) as session:
        manager = RunManager(front, session, group := anyio.create_task_group(), roots, options, offer or Offer())
        refusal = None
        async with group:
            await manager.recover()
            try:
                yield manager
            except CouncilError as error:  # raised below, outside an exception group
                refusal = error
            finally:
                manager.cut_off()
            group.cancel_scope.cancel()  # they stay wanted, so the next server goes on with them
        if refusal:
            raise refusal
