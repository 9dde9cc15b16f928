"""A batch's runs as DBOS workflows."""

import logging
import secrets
from functools import partial

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from sqlalchemy import Connection

from ...store import Store, cluster, postgres
from ...store.batches import CHUNK

QUEUE = "council"
WORKFLOW = "decide"
VERSION = "council-1"
"""Pinned, since DBOS would otherwise give a workflow only to workers of identical code."""


def url_of(store: Store) -> str:
    return str(store.database.engine.url.render_as_string(hide_password=False))


def client_for(store: Store) -> DBOSClient:
    """Connect to DBOS. Workflows hold only ids, as JSON, so nothing from the database is ever unpickled."""
    logging.getLogger("dbos").setLevel(logging.ERROR)
    # DBOS's tables appear one step at a time. This waits for whoever is making them, and is quick once they are made.
    DBOS.migrate(url_of(store))
    return DBOSClient(
        system_database_url=url_of(store),
        serializer=DBOSPortableJSONSerializer(),
        system_database_pool_size=2,
        sys_db_idle_transaction_timeout_sec=postgres.IDLE_SECONDS,
    )


async def enqueue(store: Store, client: DBOSClient, batch_id: str, submission: str) -> None:
    """Queue a workflow for each unsettled run. A duplicate is harmless, as an ended run is not run again."""
    waiting = await store.database.read(partial(cluster.waiting, batch_id=batch_id))
    prefix = f"{batch_id}/{submission}/{secrets.token_hex(3)}"

    def put(start: int, connection: Connection) -> None:
        for run_id, panel in waiting[start : start + CHUNK]:
            options = EnqueueOptions(
                workflow_name=WORKFLOW, queue_name=QUEUE, app_version=VERSION, workflow_id=f"{prefix}/{run_id}"
            )
            client.enqueue_in_transaction(connection, options, batch_id, submission, run_id, panel)

    for start in range(0, len(waiting), CHUNK):
        await store.database.write(partial(put, start))
