"""A batch's runs as DBOS workflows, and how far they have got."""

import json
import logging
import secrets
from collections.abc import Collection
from functools import partial
from typing import Any

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from sqlalchemy import Connection, func, select, text, update

from ...engine.budget import Spend
from ...engine.runner import ENDED
from ...store import Store, owners, postgres
from ...store.batches import CHUNK
from ...store.tables import batch_items, batches, runs

QUEUE = "council"
WORKFLOW = "decide"
VERSION = "council-1"
"""Pinned, since DBOS would otherwise give a workflow only to workers of identical code."""


def url_of(store: Store) -> str:
    return str(store.database.engine.url.render_as_string(hide_password=False))


def client_for(store: Store) -> DBOSClient:
    """Workflows hold only ids, as JSON, so nothing from the database is ever unpickled."""
    logging.getLogger("dbos").setLevel(logging.ERROR)
    is_set_up = text("SELECT to_regclass('dbos.workflow_status') IS NOT NULL")
    if not store.database.read_now(lambda connection: connection.scalar(is_set_up)):
        DBOS.migrate(url_of(store))
    return DBOSClient(
        system_database_url=url_of(store),
        serializer=DBOSPortableJSONSerializer(),
        system_database_pool_size=2,
        sys_db_idle_transaction_timeout_sec=postgres.IDLE_SECONDS,
    )


def terms_of(connection: Connection, batch_id: str) -> dict[str, Any] | None:
    """None unless the batch is running on the cluster."""
    stored = connection.scalar(select(batches.c.terms).filter_by(id=batch_id, status="running"))
    terms: dict[str, Any] = json.loads(stored or "{}")
    return terms if terms.get("cluster") else None


def begin(connection: Connection, batch_id: str, spent: Spend) -> None:
    ended = select(runs.c.id).where(runs.c.id == batch_items.c.run_id, runs.c.status.in_(ENDED)).exists()
    connection.execute(update(batch_items).where(batch_items.c.batch_id == batch_id, ended).values(settled=1))
    connection.execute(update(batches).filter_by(id=batch_id).values(spent_usd=spent.usd, spent_tokens=spent.tokens))


def settle(connection: Connection, batch_id: str, run_id: str, submission: str) -> None:
    if (terms_of(connection, batch_id) or {}).get("cluster") == submission:
        connection.execute(update(batch_items).filter_by(batch_id=batch_id, run_id=run_id).values(settled=1))


def unsettled(connection: Connection, batch_id: str) -> int:
    return connection.scalar(select(func.count()).select_from(batch_items).filter_by(batch_id=batch_id, settled=0)) or 0


def is_under_way(connection: Connection, batch_id: str) -> bool:
    mine = select(batch_items.c.run_id).filter_by(batch_id=batch_id)
    held = connection.scalars(
        select(runs.c.owner).where(runs.c.id.in_(mine), runs.c.owner.is_not(None)).distinct()
    ).all()
    return any(owners.is_alive(connection, owner) for owner in held)


def slots(connection: Connection) -> Collection[int]:
    """The concurrency of each live worker."""
    return [
        count
        for owner, count in connection.execute(text(owners.ALIVE)).all()
        if count and owners.is_alive(connection, owner)
    ]


async def enqueue(store: Store, client: DBOSClient, batch_id: str, submission: str) -> None:
    """A workflow for each run that is not settled. One too many does no harm: a run that has ended is not run again."""
    query = select(batch_items.c.run_id, batch_items.c.panel).filter_by(batch_id=batch_id, settled=0)
    waiting = await store.database.read(
        lambda connection: connection.execute(query.order_by(batch_items.c.position)).all()
    )
    prefix = f"{batch_id}/{submission}/{secrets.token_hex(3)}"

    def put(start: int, connection: Connection) -> None:
        for run_id, panel in waiting[start : start + CHUNK]:
            options = EnqueueOptions(
                workflow_name=WORKFLOW, queue_name=QUEUE, app_version=VERSION, workflow_id=f"{prefix}/{run_id}"
            )
            client.enqueue_in_transaction(connection, options, batch_id, submission, run_id, panel)

    for start in range(0, len(waiting), CHUNK):
        await store.database.write(partial(put, start))
