"""Handing a batch to the workers, and watching it."""

import secrets
from dataclasses import astuple
from functools import cached_property, partial
from typing import Any

import anyio

from ...engine.money.budget import Spend
from ...store import cluster
from ...store.batches import ACTIVE
from ...store.records import ENDED
from ..runner import BatchRunner
from . import dispatch

POLL_SECONDS = 0.5


class ClusterBatchRunner(BatchRunner):
    _is_queued = False

    @cached_property
    def submission(self) -> str:
        """An id for this command. Workers skip what earlier commands queued, whose settings may be out of date."""
        return secrets.token_hex(6)

    @property
    def stored(self) -> dict[str, Any]:
        caps = self.settings.caps.model_dump(include={"max_cost", "max_tokens", "max_parallel"})
        asked = {"caps": caps, "grants": self.grants, "keep_going": self.settings.keep_going, "input": self.plan.digest}
        return super().stored | asked | {"cluster": self.submission}

    async def open(self) -> None:
        """Store the runs without checking keys, which only workers need. If they are queued already, just watch."""
        going = await self.batch.store.database.read(partial(cluster.running, batch_id=self.batch.id))
        self._is_queued = going.get(self.batch.id, {}) | {"cluster": self.submission} == self.stored
        self._is_queued &= not self.settings.escalate
        await (self.count() if self._is_queued else self.store_runs())

    async def start(self) -> None:
        database, batch_id = self.batch.store.database, self.batch.id
        # Running decisions may be charged meanwhile, so the shared total is adjusted by a difference, not set.
        before = Spend(*await database.read(partial(cluster.spent, batch_id=batch_id)))
        self.limits.budget.spent = await self.spent_with_judge()
        await database.write(
            partial(cluster.charge, batch_id=batch_id, amount=astuple(self.limits.budget.spent - before))
        )
        await database.write(partial(cluster.settle_all, batch_id=batch_id, statuses=ENDED))
        if not self.awaits_consent:
            # A worker may have seen the polls end before their councils were added.
            await self.batch.mark("running", only_from=(*ACTIVE, "finished"))

    async def execute(self) -> None:
        store, batch_id = self.batch.store, self.batch.id
        if not self._is_queued:
            client = await anyio.to_thread.run_sync(dispatch.client_for, store)
            try:
                await dispatch.enqueue(store, client, batch_id, self.submission)
            finally:
                client.destroy()
        while not self.settings.detach:
            info = await self.batch.info()
            left = await store.database.read(partial(cluster.unsettled, batch_id=batch_id))
            workers = len(await store.database.read(cluster.slots))
            self.done, self.note = self.total - left, f"workers: {workers}" if workers else "waiting for a worker"
            self.report(info.known_cost_usd)
            self.stop_rule.cause = info.cause
            is_over = not left or info.status != "running"
            if is_over and not await store.database.read(partial(cluster.is_under_way, batch_id=batch_id)):
                return
            await anyio.sleep(POLL_SECONDS)

    async def conclusion(self) -> tuple[Any, str | None]:
        left = await self.batch.store.database.read(partial(cluster.unsettled, batch_id=self.batch.id))
        return await self.batch.state() if left else await super().conclusion()
