"""The budget and the rate limits that all workers share, each as rows in PostgreSQL."""

from functools import partial

import anyio
from sqlalchemy import Connection, delete, func, insert, select, text, update

from ...engine.budget import Budget, BudgetSpentError, Spend
from ...engine.pacing import CATCH_UP, Tickets
from ...settings import Config
from ...store import Store, owners
from ...store.postgres import NOW
from ...store.tables import batches, holds

WAIT_SECONDS = 0.1

_TICKET = text(
    f"INSERT INTO pacing VALUES (:provider, {NOW} + :gap) ON CONFLICT (provider) DO UPDATE "
    f"SET next_start = GREATEST(pacing.next_start, {NOW} - {CATCH_UP}) + :gap RETURNING next_start - :gap - {NOW}"
)


def tickets(store: Store, provider: str) -> Tickets:
    def book(gap: float) -> float:
        row = {"provider": provider, "gap": gap}
        return max(0.0, float(store.database.write_now(lambda connection: connection.scalar(_TICKET, row), once=False)))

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
        def change(connection: Connection) -> None:
            self._lock(connection)
            # A hold that is gone was charged at its worst, while this worker seemed dead.
            if connection.execute(delete(holds).filter_by(id=f"{call} {self._owner}")).rowcount:
                _charge(connection, self._batch, charged)

        if self.is_capped:
            with anyio.CancelScope(shield=True):
                await self._database.write(change)

    def _lock(self, connection: Connection) -> Spend:
        query = select(batches.c.spent_usd, batches.c.spent_tokens).filter_by(id=self._batch).with_for_update()
        usd, tokens = connection.execute(query).one()
        return Spend(usd or 0, tokens or 0)

    def _hold(self, call: str, worst: Spend, connection: Connection) -> bool:
        self.spent = self._lock(connection)
        totals = select(func.sum(holds.c.usd), func.sum(holds.c.tokens)).where(holds.c.batch_id == self._batch)
        usd, tokens = connection.execute(totals).one()
        if (self.spent + Spend(usd or 0, int(tokens or 0)) + worst).within(self.caps):
            row = {"id": f"{call} {self._owner}", "batch_id": self._batch, "owner": self._owner}
            connection.execute(insert(holds), row | {"usd": worst.usd, "tokens": worst.tokens})
            return True
        if usd is None:
            raise BudgetSpentError(self.shortfall(worst))
        return False


def charge_the_dead(connection: Connection) -> None:
    """A dead worker's calls may have been billed, so they count at their worst."""
    for owner, batch_id in connection.execute(select(holds.c.owner, holds.c.batch_id).distinct()).all():
        if not owners.is_alive(connection, owner):
            connection.execute(select(batches.c.id).filter_by(id=batch_id).with_for_update())
            gone = delete(holds).filter_by(owner=owner, batch_id=batch_id).returning(holds.c.usd, holds.c.tokens)
            _charge(connection, batch_id, sum((Spend(*row) for row in connection.execute(gone)), Spend()))


def _charge(connection: Connection, batch_id: str, spend: Spend) -> None:
    added = {"spent_usd": batches.c.spent_usd + spend.usd, "spent_tokens": batches.c.spent_tokens + spend.tokens}
    connection.execute(update(batches).filter_by(id=batch_id).values(added))
