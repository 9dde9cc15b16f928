"""Batches: which runs belong to one, in order. A run's id follows from its inputs, so batches share runs."""

import json
import time
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from sqlalchemy import Connection, delete, exists, func, insert, select, text, update

from ..errors import NotFoundError, RunBusyError
from ..values import Value, canon
from . import owners, shared_texts
from .records import ENDED, RunSpec, damaged
from .runs import KEEP_SETUP, QUEUED, Store, one_line, queued_row
from .tables import batch_items, batches, former_items, runs, setups

CHUNK = 200
ACTIVE = ("planning", "running")

_QUEUE = text(
    "INSERT INTO runs (id, protocol, decision_id, title, created_at, spec, setup, status, epoch) "
    "VALUES (:id, :protocol, :decision_id, :title, :created_at, :spec, :setup, :status, :epoch) "
    "ON CONFLICT (id) DO UPDATE SET spec = excluded.spec, setup = excluded.setup WHERE runs.epoch = 0"
)
_KEEP_FORMER = text(
    "INSERT INTO former_items SELECT DISTINCT batch_id, run_id FROM batch_items JOIN runs ON runs.id = run_id "
    "WHERE batch_id = :id AND epoch > 0 ON CONFLICT DO NOTHING"
)
_ITEMS = batch_items.join(runs, runs.c.id == batch_items.c.run_id)


class BatchInfo(Value):
    batch_id: str
    title: str
    protocol: str
    created_at: datetime
    status: str
    """`running`, `interrupted`, `stopped`, `cancelled`, `awaiting_consent` or `finished`."""
    cause: str | None
    terms: dict[str, Any]
    runs: dict[str, int]
    """The number of runs with each status."""
    known_cost_usd: float


@dataclass(frozen=True)
class Planned:
    spec: RunSpec
    title: str
    panel: str
    sample: int
    scoring: Mapping[str, Any]
    """What seats never see: `expected`, `tags`, and a digest of the decision as `content`."""


@dataclass(frozen=True)
class Item:
    position: int
    run_id: str
    decision_id: str
    title: str
    protocol: str
    panel: str
    sample: int
    scoring: Mapping[str, Any]
    status: str
    seconds: float | None
    result: dict[str, Any] | None


class Batch:
    def __init__(self, store: Store, batch_id: str) -> None:
        self.id = batch_id
        self.store = store
        self._own = batch_items.c.batch_id == batch_id
        self._row = batches.c.id == batch_id

    async def open(self, *, title: str, protocol: str, terms: Mapping[str, Any], bodies: Mapping[str, str]) -> None:
        """Make this process the batch's owner, and clear its list of runs."""
        owner = self.store.owner

        def change(connection: Connection) -> None:
            row = connection.execute(select(batches).where(self._row)).one_or_none()
            if row and row.owner != owner and owners.is_alive(connection, row.owner):
                raise RunBusyError(f"This batch is going already, in {owners.describe(row.owner)}. Wait, or stop it.")
            values = {"title": one_line(title), "protocol": protocol, "created_at": time.time(), "terms": canon(terms)}
            values |= {"status": "planning", "cause": None, "owner": owner}
            connection.execute(update(batches).where(self._row) if row else insert(batches).values(id=self.id), values)
            mine = select(batch_items.c.run_id).where(self._own)
            shared = exists().where(batch_items.c.run_id == runs.c.id, ~self._own)
            connection.execute(delete(runs).where(runs.c.status == QUEUED, runs.c.id.in_(mine), ~shared))
            connection.execute(_KEEP_FORMER, {"id": self.id})
            connection.execute(delete(batch_items).where(self._own))
            connection.execute(KEEP_SETUP, [{"digest": digest, "body": body} for digest, body in bodies.items()])

        await self.store.database.write(change, lock=self.id)

    async def add(self, planned: Sequence[Planned]) -> None:
        """Append runs to the batch. A run that has begun is not changed."""

        def change(connection: Connection) -> None:
            first = connection.scalar(select(func.max(batch_items.c.position)).where(self._own)) or 0
            texts: dict[str, str] = {}
            connection.execute(_QUEUE, [queued_row(each.spec, each.title, texts) for each in planned])
            shared_texts.keep(connection, texts)
            items = [
                {"batch_id": self.id, "position": position, "run_id": each.spec.run_id, "panel": each.panel}
                | {"sample": each.sample, "scoring": canon(each.scoring), "settled": 0}
                for position, each in enumerate(planned, first + 1)
            ]
            connection.execute(insert(batch_items), items)

        if planned:
            await self.store.database.write(change)

    async def mark(self, status: str, cause: str | None = None, *, only_from: Collection[str] = ACTIVE) -> None:
        change = update(batches).where(self._row, batches.c.status.in_(only_from)).values(status=status, cause=cause)
        await self.store.database.write(lambda connection: connection.execute(change))

    async def release(self) -> None:
        change = update(batches).where(self._row, batches.c.owner == self.store.owner).values(owner=None)
        await self.store.database.write(lambda connection: connection.execute(change))

    async def state(self) -> tuple[str, str | None]:
        query = select(batches.c.status, batches.c.cause).where(self._row)
        row = await self.store.database.read(lambda connection: connection.execute(query).one())
        return row.status, row.cause

    async def items(
        self, *, without: Collection[str] = (), results: bool = False, protocol: str | None = None
    ) -> AsyncIterator[Item]:
        """The batch's items in order, read a page at a time. Those with a status in `without` are skipped."""
        columns: list[Any] = [batch_items, *runs.c["decision_id", "title", "protocol", "status", "seconds"]]
        query = select(*columns, *([runs.c.result] if results else [])).select_from(_ITEMS)
        query = query.where(self._own, runs.c.status.not_in(without)).order_by(batch_items.c.position).limit(CHUNK)
        query = query.where(runs.c.protocol == protocol) if protocol else query

        position = 0
        while rows := await self.store.database.rows(query.where(batch_items.c.position > position)):
            position = rows[-1].position
            for row in rows:
                plain = {name: getattr(row, name) for name in Item.__annotations__.keys() - {"scoring", "result"}}
                yield Item(**plain, scoring=json.loads(row.scoring), result=_result(row) if results else None)

    async def replaced(self) -> AsyncIterator[str]:
        """The id of each run that an earlier command began, and that is listed no more."""
        run_id, last = former_items.c.run_id, ""
        listed = exists().where(self._own, batch_items.c.run_id == run_id)
        query = select(run_id).where(former_items.c.batch_id == self.id, ~listed).order_by(run_id).limit(CHUNK)
        while rows := await self.store.database.rows(query.where(run_id > last)):
            for (last,) in rows:
                yield last

    async def terms(self) -> dict[str, Any]:
        """What its latest command asked for. It is empty for a batch that is not stored yet."""
        rows = await self.store.database.rows(select(batches.c.terms).where(self._row))
        return dict(json.loads(rows[0].terms)) if rows else {}

    async def amend(self, **terms: Any) -> None:
        change = update(batches).where(self._row).values(terms=canon(await self.terms() | terms))
        await self.store.database.write(lambda connection: connection.execute(change))

    async def info(self) -> BatchInfo:
        return (await _described(self.store, self._row))[0]


def _result(row: Any) -> dict[str, Any] | None:
    """A result that cannot be read stands as a failure of its own row, whose cost is unknown."""
    if row.result is None and row.status not in ENDED:
        return None
    with suppress(ValueError, TypeError):
        if isinstance(result := json.loads(row.result), dict) and result.keys() >= {"status", "usage", "disclosures"}:
            return result
    return damaged(row.run_id, row.protocol, row.decision_id, f"The result of run {row.run_id} is damaged.")


async def begun(store: Store, planned: Iterator[Planned]) -> AsyncIterator[tuple[Planned, str]]:
    """Those of these runs that have begun, whichever batch began them, with their status."""
    while chunk := {each.spec.run_id: each for each in islice(planned, CHUNK)}:
        query = select(runs.c.id, runs.c.status).where(runs.c.id.in_(chunk), runs.c.status != QUEUED)
        for run_id, status in await store.database.rows(query):
            yield chunk[run_id], status


async def setups_of(store: Store, protocol: str) -> list[tuple[str, dict[str, str]]]:
    """Each batch of a protocol, newest first, with the digests of its panels' setups that are still stored."""
    query = select(batches.c.id, batches.c.terms).filter_by(protocol=protocol).order_by(batches.c.created_at.desc())
    kept = {row.digest for row in await store.database.rows(select(setups.c.digest))}
    rows = ((row.id, json.loads(row.terms)["panels"]) for row in await store.database.rows(query))
    return [(name, {panel: each for panel, each in panels.items() if each in kept}) for name, panels in rows]


async def holding(store: Store, run_id: str) -> str | None:
    rows = await store.database.rows(select(batch_items.c.batch_id).filter_by(run_id=run_id).limit(1))
    return rows[0].batch_id if rows else None


async def first_of_each_run(store: Store) -> dict[str, str]:
    """By run, the id and title of a batch that lists it: the one whose last command is the oldest."""
    listed = batch_items.join(batches, batches.c.id == batch_items.c.batch_id)
    query = select(batch_items.c.run_id, batches.c.id, batches.c.title).select_from(listed)
    rows = await store.database.rows(query.order_by(batches.c.created_at.desc()))
    return {row.run_id: f"{row.id} {row.title}" for row in rows}


async def recent(store: Store) -> list[BatchInfo]:
    return await _described(store, True)


async def find(store: Store, name: str) -> Batch:
    """Find a batch by its id, a prefix of its id, its file's name or `last`. A file's name gives its newest."""
    query = select(batches.c.id, batches.c.title).order_by(batches.c.created_at.desc())
    known = await store.database.rows(query)
    named = [row.id for row in known if name in ("last", row.title)][:1]
    found = named or [row.id for row in known if name and row.id.startswith(name)]
    if len(found) != 1:
        problem = f"Several batches begin with {name!r}" if found else f"There is no batch {name!r}"
        raise NotFoundError(f"{problem} in {store.database.name}. `council batches` lists them.")
    return Batch(store, found[0])


async def _described(store: Store, which: Any) -> list[BatchInfo]:
    def query(connection: Connection) -> Iterable[BatchInfo]:
        for row in connection.execute(select(batches).where(which).order_by(batches.c.created_at.desc())).all():
            tally = select(runs.c.status, func.count(), func.sum(runs.c.cost_usd)).select_from(_ITEMS)
            counts = connection.execute(tally.where(batch_items.c.batch_id == row.id).group_by(runs.c.status)).all()
            terms = json.loads(row.terms)
            is_driven = (row.status == "running" and terms.get("cluster")) or owners.is_alive(connection, row.owner)
            yield BatchInfo(
                batch_id=row.id,
                title=row.title,
                protocol=row.protocol,
                created_at=datetime.fromtimestamp(row.created_at, UTC),
                status=("running" if is_driven else "interrupted") if row.status in ACTIVE else row.status,
                cause=row.cause,
                terms=terms,
                runs={status: number for status, number, _ in counts},
                known_cost_usd=round(sum(cost or 0 for *_, cost in counts), 9),
            )

    return await store.database.read(lambda connection: list(query(connection)))
