"""The budget and the rate limits that all workers share."""

from dataclasses import astuple
from functools import partial

import anyio
from sqlalchemy import Connection

from ...engine.calls.pacing import CATCH_UP, SharedSchedule
from ...engine.money.budget import Budget, BudgetSpentError, Spend
from ...settings import Config
from ...store import Store, cluster

WAIT_SECONDS = 0.1


def schedule(store: Store, provider: str) -> SharedSchedule:
    def book(gap: float) -> float:
        return store.database.write_now(partial(cluster.book, provider=provider, gap=gap, slack=CATCH_UP), once=False)

    return lambda gap: anyio.to_thread.run_sync(book, gap)


class SharedBudget(Budget):
    def __init__(self, caps: Config, store: Store, batch_id: str) -> None:
        super().__init__(caps)
        self._database = store.database
        self._owner = store.owner
        self._batch = batch_id
        self._queue = anyio.Lock()

    async def reserve(self, call: str, worst: Spend) -> None:
        if self.is_capped:
            async with self._queue:
                while not await self._database.write(partial(self._hold, call, worst)):  # noqa: ASYNC110
                    await anyio.sleep(WAIT_SECONDS)

    async def settle(self, call: str, charged: Spend) -> None:
        if self.is_capped:
            with anyio.CancelScope(shield=True):
                await self._database.write(
                    lambda c: cluster.release(c, self._batch, self._owner, call, astuple(charged))
                )

    def _hold(self, call: str, worst: Spend, connection: Connection) -> bool:
        self.spent = Spend(*cluster.spent(connection, self._batch, lock=True))
        held = cluster.held(connection, self._batch)
        if (self.spent + Spend(*held or ()) + worst).within(self.caps):
            cluster.hold(connection, self._batch, self._owner, call, astuple(worst))
            return True
        if held is None:
            raise BudgetSpentError(self.shortfall(worst))
        return False
