"""Creating, finding, claiming, closing and deleting runs."""

import json
import time
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any, Self

import anyio
from sqlalchemy import Connection, bindparam, delete, exists, insert, or_, select, text, update

from ..errors import ConflictError, CouncilError, InputError, NotFoundError, ReplayError, RunBusyError, StoreError
from ..values import canon, sha256
from . import ledger, owners, shared_texts
from .database import Database
from .journal import Entry, Journal, Key
from .records import Activity, RunInfo, RunSpec, StoredRun, damaged, seal
from .tables import batch_items, former_items, journal, rotations, runs, served, setups
from .writer import Lease, Writer

QUEUED = "queued"
"""The status of a batch's run that has not begun."""
RECENT_RUNS = 200
RECENT_SECONDS = 30 * 24 * 3600

_NEXT_ROTATION = text(
    "INSERT INTO rotations VALUES (:pool, 1) "
    "ON CONFLICT (pool) DO UPDATE SET runs = rotations.runs + 1 RETURNING runs - 1"
)
KEEP_SETUP = text(
    "INSERT INTO setups VALUES (:digest, :body) "
    "ON CONFLICT (digest) DO UPDATE SET body = excluded.body WHERE setups.body <> excluded.body"
)
_UPDATE_RUN = update(runs).where(runs.c.id == bindparam("run_id"))
_LOCK_RUN = (
    select(runs.c.owner, runs.c.epoch, runs.c.setup, runs.c.status, runs.c.spec)
    .where(runs.c.id == bindparam("run_id"))
    .with_for_update()
)
_INFO = runs.c["id", "protocol", "decision_id", "title", "created_at", "status", "answer", "cost_usd", "owner"]


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.writer = Writer(database)
        self.heartbeat: owners.Heartbeat | None = None
        self._owner = owners.this_process()

    @property
    def owner(self) -> str:
        """This process's owner id. In a shared store, the first use starts its heartbeat."""
        if self.database.is_shared and self.heartbeat is None:
            self.heartbeat = owners.Heartbeat(self.database, self._owner)
        return self._owner

    @classmethod
    @asynccontextmanager
    async def open(cls, location: str | None = None) -> AsyncIterator[Self]:
        database = await anyio.to_thread.run_sync(Database, location)
        store = cls(database)
        try:
            yield store
        finally:
            if store.heartbeat:
                store.heartbeat.stop()
            database.close()

    async def create(self, spec: RunSpec, *, title: str, setup: str, pool: str | None) -> tuple[RunSpec, Journal]:
        """Store a new run, owned by this process. Given a pool, it takes that pool's next rotation."""

        owner = self.owner

        def change(connection: Connection) -> RunSpec | None:
            if connection.scalar(select(runs.c.id).filter_by(id=spec.run_id)):
                return None
            turn = connection.scalar(_NEXT_ROTATION, {"pool": pool}) if pool else spec.rotation
            allotted = spec.model_copy(update={"rotation": turn})
            connection.execute(KEEP_SETUP, {"digest": spec.setup, "body": setup})
            taken = {"status": "running", "owner": owner, "epoch": 1}
            connection.execute(insert(runs), queued_row(allotted, title) | taken)
            return allotted

        allotted: RunSpec | None = await self.writer.commit(None, change=change)
        if allotted is None:
            raise ConflictError(f"There is a run {spec.run_id} already. Resume it, or choose another id.")
        return allotted, Journal(lease=Lease(spec.run_id, 1), writer=self.writer)

    async def setup(self, digest: str) -> dict[str, Any]:
        query = select(setups.c.body).where(setups.c.digest == digest)
        return _parsed(await self.database.read(lambda connection: connection.scalar(query)), "a stored config")

    async def entries(self, run_id: str) -> Journal:
        """A run's requests and outcomes, for its cost."""
        return (await self.database.read(partial(_calls, run_ids=[run_id])))[run_id]

    async def next_rotation(self, pool: str) -> int:
        """The rotation that the pool's next run would get."""
        query = select(rotations.c.runs).where(rotations.c.pool == pool)
        return await self.database.read(lambda connection: connection.scalar(query) or 0)

    async def claim(self, run_id: str, *, unless: Collection[str] = ()) -> tuple[RunSpec, Journal] | None:
        """Take a run over, `unless` it has one of these statuses. Its last owner's writes are refused from now on."""

        owner = self.owner

        def change(connection: Connection) -> tuple[RunSpec, Journal] | CouncilError | None:
            # Errors are returned, since raising one would roll back the other writes of the same commit.
            try:
                row = self._lock_idle_run(connection, run_id)
                if row.status in unless:
                    return None
                spec, entries = _spec(connection, row.spec, run_id), _entries(connection, run_id) if row.epoch else ()
                if edited := next((entry for entry in entries if not entry.is_intact), None):
                    raise StoreError(f"entry {edited.key} of run {run_id} is damaged")
            except InputError as error:
                return error
            except StoreError as error:
                return ReplayError(f"In the store, {error}.")
            lease = Lease(run_id, row.epoch + 1)
            cleared = dict.fromkeys(["result", "seal", "answer"])
            taken = {"status": "running", "owner": owner, "epoch": lease.epoch}
            connection.execute(_UPDATE_RUN, {"run_id": run_id, **cleared, **taken})
            return spec, Journal(entries, lease=lease, writer=self.writer)

        claimed: tuple[RunSpec, Journal] | CouncilError | None = await self.writer.commit(None, change=change)
        if isinstance(claimed, CouncilError):
            raise claimed
        return claimed

    async def close(self, spec: RunSpec, entries: Journal, result: Mapping[str, Any] | None, answer: str = "") -> None:
        """Store the result, or none if the run was interrupted, and give up the lease."""
        values: dict[str, Any] = {"run_id": spec.run_id, "owner": None, "status": "interrupted"}
        if result is not None:
            values |= {
                "status": result["status"],
                "answer": one_line(answer) or None,
                "cost_usd": result["usage"]["cost_usd"],
                "result": json.dumps(result, ensure_ascii=False, separators=(",", ":")),
                "seal": seal(spec, entries, result),
                "seconds": _seconds(entries),
            }
        await entries.write({}, lambda connection: connection.execute(_UPDATE_RUN, values), closing=True)

    async def give_up(self, run_id: str, cause: str) -> None:
        """Fail a run that cannot be resumed. Its journal stays as it is."""

        def change(connection: Connection) -> None:
            row = connection.execute(select(runs.c.protocol, runs.c.decision_id).filter_by(id=run_id)).one()
            result = json.dumps(damaged(run_id, row.protocol, row.decision_id, cause))
            connection.execute(_UPDATE_RUN, {"run_id": run_id, "status": "failed", "result": result})

        await self.database.write(change)

    async def load(self, name: str) -> StoredRun:
        """A run by its id, by a start of its id that no other shares, or as `last`."""

        def query(connection: Connection) -> StoredRun:
            run_id = self._find(connection, name)
            row = connection.execute(select(runs).where(runs.c.id == run_id)).one()
            setup = connection.scalar(select(setups.c.body).where(setups.c.digest == row.setup))
            return StoredRun(
                info=_info(connection, row),
                spec=_spec(connection, row.spec, run_id),
                setup=_parsed(setup, f"the config of run {run_id}"),
                entries=_entries(connection, run_id),
                result=row.result and _parsed(row.result, f"the result of run {run_id}"),
                seal=row.seal,
            )

        return await self.database.read(query)

    async def activity(self, name: str) -> Activity:
        def query(connection: Connection) -> Activity:
            own = runs.c.id == (run_id := self._find(connection, name))
            info = _info(connection, connection.execute(select(*_INFO).where(own)).one())
            result = connection.scalar(select(runs.c.result).where(own)) if info.status == "failed" else None
            error = _parsed(result, f"the result of run {run_id}").get("error") if result else None
            return Activity(info, _entries(connection, run_id, journal.c.kind.in_(["request", "outcome"])), error)

        return await self.database.read(query)

    async def status(self, run_id: str) -> str:
        query = select(*_INFO).where(runs.c.id == run_id)
        return await self.database.read(lambda c: next((_info(c, row).status for row in c.execute(query).all()), ""))

    async def recent(self, limit: int | None = None, search: str = "", offset: int = 0) -> list[RunInfo]:
        query = (
            select(*_INFO).where(runs.c.status != QUEUED).order_by(runs.c.created_at.desc()).limit(limit).offset(offset)
        )
        columns = [runs.c[name] for name in ("title", "answer", "id", "decision_id", "protocol", "status")]
        for word in one_line(search).split():
            query = query.where(or_(*(column.icontains(word, autoescape=True) for column in columns)))
        return await self.database.read(
            lambda connection: [_info(connection, r) for r in connection.execute(query).all()]
        )

    async def notes(self, name: str, protocol: str) -> dict[str, Any]:
        """What the protocol's recent runs remembered under a name, by run id, newest first."""
        latest = (
            select(runs.c.id, runs.c.created_at)
            .where(runs.c.status != QUEUED)
            .where(runs.c.protocol == protocol, runs.c.created_at > time.time() - RECENT_SECONDS)
            .order_by(runs.c.created_at.desc())
            .limit(RECENT_RUNS)
            .subquery()
        )
        query = (
            select(latest.c.id, journal.c.body)
            .join(journal, journal.c.run_id == latest.c.id)
            .where(journal.c.kind == "note", journal.c.round == name)
            .order_by(latest.c.created_at.desc())
        )
        rows = await self.database.rows(query)
        return {run_id: _parsed(body, f"a note of run {run_id}").get("value") for run_id, body in rows}

    async def calls(
        self, *, protocol: str | None = None, latest: int | None = None
    ) -> AsyncIterator[tuple[RunInfo, Journal]]:
        """Each run, newest first, with only the requests and outcomes of its journal."""
        query = (
            select(*_INFO).where(runs.c.status != QUEUED).order_by(runs.c.created_at.desc(), runs.c.id).limit(latest)
        )
        listed = await self.database.rows(query.filter_by(protocol=protocol) if protocol else query)

        def page(rows: Sequence[Any], connection: Connection) -> list[tuple[RunInfo, Journal]]:
            entries = _calls(connection, [row.id for row in rows])
            return [(_info(connection, row), entries[row.id]) for row in rows]

        for start in range(0, len(listed), RECENT_RUNS):
            for pair in await self.database.read(partial(page, listed[start : start + RECENT_RUNS])):
                yield pair

    async def delete(self, name: str) -> str:
        def change(connection: Connection) -> str:
            run_id = self._find(connection, name)
            setup = self._lock_idle_run(connection, run_id).setup
            connection.execute(delete(journal).where(journal.c.run_id == run_id))
            connection.execute(delete(batch_items).where(batch_items.c.run_id == run_id))
            connection.execute(delete(former_items).where(former_items.c.run_id == run_id))
            connection.execute(delete(served).where(served.c.run_id == run_id))
            ledger.erase(connection, run_id)
            connection.execute(delete(runs).where(runs.c.id == run_id))
            connection.execute(delete(setups).where(setups.c.digest == setup, ~exists().where(runs.c.setup == setup)))
            shared_texts.erase_unused(connection)
            return run_id

        deleted = await self.database.write(change)
        await self.database.scrub()
        return deleted

    def _find(self, connection: Connection, name: str) -> str:
        if name.isprintable() and connection.scalar(select(runs.c.id).where(runs.c.id == name)):
            return name
        fits = runs.c.status != QUEUED if name == "last" else runs.c.id.startswith(one_line(name), autoescape=True)
        query = select(runs.c.id).where(fits).order_by(runs.c.created_at.desc()).limit(1 if name == "last" else 4)
        found = [run_id for run_id in connection.scalars(query) if name == "last" or run_id.startswith(name)]
        if not found or not name:
            raise NotFoundError(f"There is no run {name!r} in {self.database.name}. `council runs` lists them.")
        if len(found) > 1:
            raise InputError(f"Several runs begin with {name!r}: {', '.join(found)}. Give more of the id.")
        return str(found[0])

    def _lock_idle_run(self, connection: Connection, run_id: str) -> Any:
        row = connection.execute(_LOCK_RUN, {"run_id": run_id}).one_or_none()
        if row is None:
            raise InputError(f"Run {run_id} has been deleted.")
        if owners.is_alive(connection, row.owner):
            raise RunBusyError(f"Run {run_id} is still going, in {owners.describe(row.owner)}. Wait, or stop it.")
        return row


def queued_row(spec: RunSpec, title: str, texts: dict[str, str] | None = None) -> dict[str, Any]:
    """Given `texts`, the shared ones are moved there."""
    return {
        "id": spec.run_id,
        "protocol": spec.protocol,
        "decision_id": spec.decision_id,
        "title": one_line(title),
        "created_at": time.time(),
        "spec": canon(dict(spec) if texts is None else shared_texts.parted(dict(spec), texts)),
        "setup": spec.setup,
        "status": QUEUED,
        "epoch": 0,
    }


def _spec(connection: Connection, body: str, run_id: str) -> RunSpec:
    try:
        return RunSpec.model_validate(_parsed(body, f"the spec of run {run_id}", connection))
    except ValueError:
        raise StoreError(f"the spec of run {run_id} is damaged") from None


def _seconds(entries: Journal) -> float:
    """The time during which some call of the run was under way. The wait for a resume is no part of it."""
    total = reached = 0.0
    outcomes = (entry for entry in entries if entry.key.kind == "outcome")
    requests = ((entries.get(entry.key._replace(kind="request")) or entry.body, entry.body) for entry in outcomes)
    for start, end in sorted((request.get("at", 0), outcome.get("at", 0)) for request, outcome in requests):
        total, reached = total + max(0, end - max(start, reached)), max(reached, end)
    return round(total, 3)


def one_line(words: str) -> str:
    return " ".join(words[:1000].replace("\0", " ").split())[:200]


def _parsed(body: str | None, what: str, connection: Connection | None = None) -> dict[str, Any]:
    """With a connection, shared texts are put back."""
    has_shared = connection and shared_texts.KEPT_AS in (body or "")
    hook = shared_texts.joiner(partial(shared_texts.read, connection)) if connection and has_shared else None
    try:
        if isinstance(data := json.loads(body or "", object_hook=hook), dict):
            return data
    except ValueError:
        pass
    raise StoreError(f"{what} is damaged")


def _entries(connection: Connection, run_id: str, *only: Any) -> tuple[Entry, ...]:
    entries = []
    for _, *parts, body, stored in connection.execute(select(journal).where(journal.c.run_id == run_id, *only)):
        key = Key(*parts)
        what = f"entry {key} of run {run_id}"
        entries.append(Entry(key, _parsed(body, what, connection if key.kind == "text" else None), stored))
    return tuple(entries)


def _calls(connection: Connection, run_ids: Sequence[str]) -> dict[str, Journal]:
    """A damaged entry is left out, so that it stops no other run. A request with no outcome counts at its worst."""
    entries: dict[str, list[Entry]] = {run_id: [] for run_id in run_ids}
    wanted = select(journal).where(journal.c.run_id.in_(run_ids), journal.c.kind.in_(["request", "outcome"]))
    for run_id, *parts, body, stored in connection.execute(wanted):
        if stored == sha256(str(key := Key(*parts)), body):
            entries[run_id].append(Entry(key, json.loads(body), stored))
    return {run_id: Journal(each) for run_id, each in entries.items()}


def _info(connection: Connection, row: Any) -> RunInfo:
    abandoned = row.status == "running" and not owners.is_alive(connection, row.owner)
    return RunInfo(
        run_id=row.id,
        protocol=row.protocol,
        decision_id=row.decision_id,
        title=row.title,
        created_at=datetime.fromtimestamp(row.created_at, UTC),
        status="interrupted" if abandoned else row.status,
        answer=row.answer,
        cost_usd=row.cost_usd,
    )
