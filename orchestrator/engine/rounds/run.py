"""The `Run` that a flow is given. It runs rounds, and stores each choice so that a resume makes the same one."""

import inspect
import math
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import anyio
from sqlalchemy import Connection

from ...decisions import Packet
from ...errors import InputError, ReplayError
from ...settings.config import MAX_SEATS
from ...store import Journal, Key, RunSpec, Store
from ..audit.freezing import Freezer
from ..calls import faults
from ..calls.caller import Caller
from ..concurrency import at_once
from ..events import Events
from ..money import accounts, tokens
from ..replies.parsing import R
from ..results import CONSENT, Disclosure, Result
from .seat_runner import UNFINISHED, RoundContext, SeatRunner
from .seats import Answer, Round, Seat
from .table import Table

LARGE_PACKET = 100_000

T = TypeVar("T")
Res = TypeVar("Res", bound=Result)


class StoppedError(Exception):
    """The run cannot go on now. It ends as `failed`, and can be resumed."""


class ConsentNeededError(Exception):
    """The next round needs a consent that was not given. The run ends as `awaiting_consent`."""


def _journal_name(name: str, earlier: int) -> str:
    """The journal's name for a round that was already started `earlier` times."""
    return f"{name}~{earlier + 1}" if earlier else name


def has_consent(spec: RunSpec, journal: Journal) -> bool:
    # The first release put a consent that was given at the start into the brief.
    return Key("note", CONSENT) in journal or spec.brief.get(CONSENT) is True


class Run:
    def __init__(
        self,
        spec: RunSpec,
        table: Table,
        journal: Journal,
        events: Events,
        needs_consent: Callable[[str], bool],
        caller: Caller | None = None,
        store: Store | None = None,
    ) -> None:
        """With no caller and no store, it replays the journal offline."""
        self._store = store
        self.id = spec.run_id
        self.table = table
        self.seed = table.seed
        self.kept: dict[str, Any] = {}
        self.replayed: set[Key] = set()
        self._spec = spec
        self._needs_consent = needs_consent
        self._journal = journal
        self._caller = caller
        self._events = events
        self._freezer = Freezer(spec, journal)
        self._rounds: dict[str, tuple[str, list[SeatRunner[Any]]]] = {}
        self._restarts = Counter(name for stop in journal.of_kind("stop") for name in stop.body["retake"])
        self._rounds_without_reply: list[str] = []
        self._failed: set[str] = set()
        """The models that failed a seat of a frozen round, and have not answered since."""
        self._disclosed: list[Disclosure] = []

    @property
    def rules(self) -> int:
        """The version of its protocol's rules that this run began under. A flow keeps to it for the whole run."""
        return self.table.rules

    async def round(self, name: str, seats: Iterable[Seat[R]], *, need: int = 0, advice: str = "") -> Round[R]:
        """Run the seats at once, and freeze the round. With fewer than `need` answers the run stops, with `advice`."""
        if self._needs_consent(name) and not has_consent(self._spec, self._journal):
            raise ConsentNeededError
        stored = _journal_name(name, self._restarts[name])
        freeze = self._journal.get(Key("freeze", stored))
        context = RoundContext(
            stored, self.table, self._journal, self._events, self._caller, freeze, self._substitute, self.replayed
        )
        runners = [SeatRunner(context, seat) for seat in seats]
        self._open(name, stored, runners)
        if freeze is None and self._caller:
            for runner in runners:
                if runner.model in self._failed and (other := self._replacement(runner.seat)):
                    await runner.replan(other)
        is_direct = self._caller and not self._caller.limits.batch_queue
        leaders = self._cache_leaders(runners) if freeze is None and is_direct else {}
        await self.together(partial(runner.run, leaders.get(runner.seat.id)) for runner in runners)
        if any(runner.replied for runner in runners):
            self._rounds_without_reply.clear()

        unanswered = [runner for runner in runners if not runner.answer]
        lost = {runner.seat.id: runner.failures[-1][1].message for runner in unanswered}
        if freeze is None:
            await self._stop_if_short(runners, need, advice)
            self._freezer.freeze(stored, lost)
        elif lost.keys() != freeze["lost"].keys():
            raise ReplayError(f"round {stored}: the seats that answer are not those that it was frozen with.")
        self._failed |= {model for runner in runners for model, _ in runner.failures}
        self._failed -= {runner.model for runner in runners if runner.answer}
        self._events.emit("round.frozen", round=stored)
        looked = tuple(each for runner in runners for each in runner.looked)
        return Round(tuple(s.answer for s in runners if s.answer), tuple(s.seat for s in unanswered), looked)

    async def ask(self, name: str, seat: Seat[R]) -> Answer[R]:
        """A round of one seat that the run cannot do without."""
        return (await self.round(name, [seat], need=1)).answers[0]

    async def together(self, jobs: Iterable[Callable[[], Coroutine[Any, Any, T]]], *, most: int = MAX_SEATS) -> list[T]:
        """Run the jobs, `most` at a time. If one stops the run, the others still finish, as they are paid for."""
        results: dict[int, T] = {}
        stops: dict[int, StoppedError] = {}

        listed = list(jobs)
        waiting = enumerate(listed)

        async def work() -> None:
            for index, job in waiting:
                try:
                    results[index] = await job()
                except StoppedError as stop:
                    stops[index] = stop

        await at_once([work] * min(most, len(listed)))
        if stops:
            raise stops[min(stops)]
        return [results[index] for index in sorted(results)]

    async def remember(self, name: str, choose: Callable[[], Awaitable[T]] | Callable[[], T]) -> T:
        """Make a choice once, as plain JSON data. A replay reads it from the journal."""
        key = Key("note", name)
        if key not in self._journal:
            if self._caller is None:
                raise StoppedError(UNFINISHED.message)
            chosen = choose()
            if inspect.isawaitable(chosen):
                await self._journal.write({key: {"value": await chosen}})
            else:
                self._journal.stage({key: {"value": chosen}})
        value: T = self.recall(name)
        return value

    async def observe(self, name: str, look: Callable[[], T]) -> T:
        """Like `remember`, but runs blocking work, such as reading files, in a thread."""
        value: T = await self.remember(name, partial(anyio.to_thread.run_sync, look))
        return value

    async def checking(self, packet: Packet, check: Callable[[], T]) -> T:
        """Check quotes. On a large packet that takes seconds, so it is done in a thread."""
        is_large = sum(len(item.text) for item in packet.citable.values()) > LARGE_PACKET
        return await anyio.to_thread.run_sync(check) if is_large else check()

    async def act(self, effect: Callable[[], object]) -> None:
        """Change something outside the run, off the event loop. A resume does it again, and `verify` never does."""
        if self._caller:
            await self._journal.write({})
            await anyio.to_thread.run_sync(effect)

    async def record(self, change: Callable[[Connection], object]) -> None:
        """Like `act`, but for a change to the store's other tables. It is made only under the run's lease."""
        if self._store:
            await self._journal.write({}, change)

    def recall(self, name: str) -> Any:
        """A remembered choice, or what a resume granted. None if there is none."""
        return (self._journal.get(Key("note", name)) or {}).get("value")

    async def others(self, name: str) -> dict[str, Any]:
        """What recent runs of this protocol remembered, by run id. Ask only from inside `remember`."""
        await self._journal.write({})
        notes = await self._store.notes(name, self._spec.protocol) if self._store else {}
        return {run_id: value for run_id, value in notes.items() if run_id != self.id}

    def keep(self, **fields: Any) -> None:
        """Set fields that the result will hold even if the run stops."""
        self.kept |= fields

    def disclose(self, disclosure: Disclosure | None) -> None:
        if disclosure:
            self._disclosed.append(disclosure)

    @property
    def retaken(self) -> set[str]:
        """The journal's names of the rounds that a resume abandoned and ran again."""
        return {_journal_name(name, earlier) for name, times in self._restarts.items() for earlier in range(times)}

    async def record_stop(self, cause: str) -> None:
        # The rounds since the last reply hold nothing that was paid for, so a resume runs them again.
        key = Key("stop", attempt=len(self._journal.of_kind("stop")) + 1)
        await self._journal.write({key: {"cause": cause, "retake": self._rounds_without_reply}})

    def stamp(self, result: Res) -> Res:
        """Add the run's id, seats, usage and disclosures to the flow's result."""
        bills = accounts.bills(self._journal)
        records, disclosures = [], [Disclosure(**notice) for notice in self._spec.notices]
        freezes = {stored: self._journal.get(Key("freeze", stored)) for stored in self._rounds}
        for stored in sorted(freezes, key=lambda stored: (freezes[stored] or {}).get("index", math.inf)):
            name, runners = self._rounds[stored]
            for runner in runners:
                calls = bills.get((stored, runner.seat.id), [])
                records.append(accounts.seat_record(name, runner, calls, frozen=bool(freezes[stored])))
                disclosures += accounts.seat_disclosure(records[-1], runner)
        disclosures += [*self._disclosed, *result.disclosures, *accounts.shared_dependencies(records, self.table.setup)]
        all_calls = [bill for calls in bills.values() for bill in calls]
        disclosures += accounts.lowered_caps(all_calls)
        degraded = result.status == "complete" and any(disclosure.degrades for disclosure in disclosures)
        return result.model_copy(
            update={
                "run_id": self.id,
                "decision_id": self._spec.decision_id,
                "protocol": self._spec.protocol,
                "status": "degraded" if degraded else result.status,
                "disclosures": tuple(disclosures),
                "seats": tuple(records),
                "usage": accounts.usage(all_calls),
            }
        )

    def close(self) -> None:
        """Break the cycle between the run and its seats, so that a batch frees each journal at once."""
        self._rounds.clear()

    def _open(self, name: str, stored: str, runners: list[SeatRunner[Any]]) -> None:
        if stored in self._rounds or len({runner.seat.id for runner in runners}) < len(runners):
            raise ValueError(f"Round {name!r} or one of its seats has a name that is already taken.")
        if len(runners) > MAX_SEATS:
            raise InputError(f"Round {name} would have {len(runners)} seats, and the limit is {MAX_SEATS}.")
        self._rounds[stored] = name, runners
        self._rounds_without_reply.append(name)
        for runner in runners:
            seat = runner.seat
            self._events.emit("seat.waiting", round=stored, seat=seat.id, model=seat.model, detail=seat.lens or "")

    async def _stop_if_short(self, runners: Sequence[SeatRunner[Any]], need: int, advice: str) -> None:
        if self._caller is None:
            raise StoppedError(UNFINISHED.message)
        halts = [runner.halt.message for runner in runners if runner.halt]
        unanswered = [runner for runner in runners if not runner.answer]
        if not halts and len(runners) - len(unanswered) >= need:
            return
        fresh: dict[Key, Mapping[str, Any]] = {}
        for runner in unanswered:
            fresh |= runner.fresh_start()
        if fresh:
            await self._journal.write(fresh)
        causes = " ".join(dict.fromkeys(map(accounts.causes, unanswered)))
        who = "No model" if len(unanswered) == len(runners) else "Too few models"
        short = f"{who} could act as {unanswered[0].seat.role}. {causes} {advice}".rstrip()
        raise StoppedError(halts[0] if halts else short)

    def _cache_leaders(self, runners: Sequence[SeatRunner[Any]]) -> dict[str, anyio.Event]:
        """By seat, the event to wait for. A prompt cache is readable only once the first seat's reply has begun."""
        groups: dict[tuple[str, str, int], list[SeatRunner[Any]]] = {}
        for runner in runners:
            groups.setdefault((runner.model, runner.seat.role, id(runner.seat.packet)), []).append(runner)
        waits: dict[str, anyio.Event] = {}
        for first, *others in groups.values():
            if others and first.seat.packet:
                size = tokens.likely(self.table.show(first.seat.packet)[0])
                if self.table.setup.models[first.model].caching_pays(size, 1 + len(others)):
                    for runner in (first, *others):
                        runner.cache = True
                    waits |= {runner.seat.id: first.started for runner in others}
        return waits

    def _replacement(self, seat: Seat[Any]) -> str | None:
        """A model for a seat that was planned for one that has failed. A chair that the user named keeps its seat."""
        stays = seat.model == self.table.config.chair or not seat.substitutes
        return None if stays else self._substitute(seat, self._failed)

    def _substitute(self, seat: Seat[Any], tried: Collection[str]) -> str | None:
        """The best model left: not known to fail, at another provider, not to be avoided, and least used."""
        models = self.table.setup.models
        runners = [runner for _, seated in self._rounds.values() for runner in seated]
        failing = {model for runner in runners for model, _ in runner.failures}
        suspect = {models[model].provider for model in tried}
        used = Counter(runner.model for runner in runners)
        pool = [*self.table.models(len(self.table.config.pool)), *self.table.setup.spares]
        bans = [self._caller.ban_on(models[m]) for m in tried] if self._caller else []
        if any(ban and ban.fault in faults.UNUSABLE for ban in bans):
            pool += self.table.config.fallbacks
        left = [m for m in pool if m not in tried and not (self._caller and self._caller.ban_on(models[m]))]
        return min(
            left, key=lambda m: (m in failing, models[m].provider in suspect, m in seat.avoid, used[m]), default=None
        )
