"""A cluster's worker, from Python."""

from collections.abc import Callable
from typing import Unpack

import anyio

from ..errors import InputError, require_extra
from ..store import Store
from .running import Options, configure


async def run_worker(
    *,
    concurrency: int = 32,
    until: anyio.Event | None = None,
    on_notice: Callable[[str], object] = lambda notice: None,
    **options: Unpack[Options],
) -> None:
    """Run the decisions of cluster batches, with this process's own endpoints and keys. Setting `until` drains it."""
    config = configure(options)
    async with Store.open(config.store) as store:
        require_cluster(store)
        from ..batch.cluster.worker import Worker

        worker = Worker(store, config, concurrency, options.get("providers"), options.get("on_event"), on_notice)
        await worker.work(until or anyio.Event())


def require_cluster(store: Store) -> None:
    if not store.database.is_shared:
        raise InputError("A cluster shares a PostgreSQL store. Give --store postgresql://..., or set COUNCIL_STORE.")
    require_extra("cluster", "dbos")
