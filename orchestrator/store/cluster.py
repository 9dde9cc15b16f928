"""The state that a cluster's processes share through the store: a batch's progress, budget and rate limits."""

import json
from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, text, update

from . import owners
from .postgres import NOW
from .tables import batch_items, batches, holds, runs

Amount = tuple[float, int]
"""USD and tokens."""

_BOOK = text(
    f"INSERT INTO pacing VALUES (:provider, {NOW} + :gap) ON CONFLICT (provider) DO UPDATE "
    f"SET next_start = GREATEST(pacing.next_start, {NOW} - :slack) + :gap RETURNING next_start - :gap - {NOW}"
)


def running(connection: Connection, batch_id: str | None = None) -> dict[str, dict[str, Any]]:
    """The terms of each batch that is running on the cluster, or of just that one."""
    query = select(batches.c.id, batches.c.terms).filter_by(status="running", **{"id": batch_id} if batch_id else {})
    listed = {row.id: json.loads(row.terms) for row in connection.execute(query)}
    return {name: terms for name, terms in listed.items() if terms.get("cluster")}


def due(connection: Connection, batch_id: str, submission: str, run_id: str) -> tuple[dict[str, Any], Any] | None:
    """The batch's terms and the run's protocol and status. None if that submission is no longer current."""
    terms = running(connection, batch_id).get(batch_id, {})
    run = connection.execute(select(runs.c.protocol, runs.c.status).filter_by(id=run_id)).one_or_none()
    return (terms, run) if run and terms.get("cluster") == submission else None


def settle(connection: Connection, batch_id: str, submission: str, run_id: str) -> None:
    if due(connection, batch_id, submission, run_id):
        connection.execute(update(batch_items).filter_by(batch_id=batch_id, run_id=run_id).values(settled=1))


def settle_all(connection: Connection, batch_id: str, statuses: Collection[str]) -> None:
    ended = select(runs.c.id).where(runs.c.id == batch_items.c.run_id, runs.c.status.in_(statuses)).exists()
    connection.execute(update(batch_items).where(batch_items.c.batch_id == batch_id, ended).values(settled=1))


def waiting(connection: Connection, batch_id: str) -> list[tuple[str, str]]:
    """The run and the panel of each item that is not settled."""
    query = select(batch_items.c.run_id, batch_items.c.panel).filter_by(batch_id=batch_id, settled=0)
    return [(row.run_id, row.panel) for row in connection.execute(query.order_by(batch_items.c.position))]


def unsettled(connection: Connection, batch_id: str) -> int:
    return connection.scalar(select(func.count()).select_from(batch_items).filter_by(batch_id=batch_id, settled=0)) or 0


def is_under_way(connection: Connection, batch_id: str) -> bool:
    mine = select(batch_items.c.run_id).filter_by(batch_id=batch_id)
    held = select(runs.c.owner).where(runs.c.id.in_(mine), runs.c.owner.is_not(None)).distinct()
    return any(owners.is_alive(connection, owner) for owner in connection.scalars(held).all())


def slots(connection: Connection) -> list[int]:
    """The concurrency of each live worker."""
    beating = connection.execute(text(owners.ALIVE)).all()
    return [count for owner, count in beating if count and owners.is_alive(connection, owner)]


def book(connection: Connection, provider: str, gap: float, slack: float) -> float:
    """Take the next `gap` seconds of a provider's schedule, and say how long it is until they begin."""
    return max(0.0, float(connection.scalar(_BOOK, {"provider": provider, "gap": gap, "slack": slack})))


def spent(connection: Connection, batch_id: str, *, lock: bool = False) -> Amount:
    query = select(batches.c.spent_usd, batches.c.spent_tokens).filter_by(id=batch_id)
    usd, tokens = connection.execute(query.with_for_update() if lock else query).one()
    return usd or 0, tokens or 0


def charge(connection: Connection, batch_id: str, amount: Amount) -> None:
    usd, tokens = spent(connection, batch_id, lock=True)
    total = {"spent_usd": usd + amount[0], "spent_tokens": tokens + amount[1]}
    connection.execute(update(batches).filter_by(id=batch_id).values(total))


def held(connection: Connection, batch_id: str) -> Amount | None:
    """The worst case of the calls in flight. None if there are none."""
    query = select(func.sum(holds.c.usd), func.sum(holds.c.tokens)).where(holds.c.batch_id == batch_id)
    usd, tokens = connection.execute(query).one()
    return None if usd is None else (usd, int(tokens))


def hold(connection: Connection, batch_id: str, owner: str, call: str, worst: Amount) -> None:
    row = {"id": f"{call} {owner}", "batch_id": batch_id, "owner": owner, "usd": worst[0], "tokens": worst[1]}
    connection.execute(insert(holds), row)


def release(connection: Connection, batch_id: str, owner: str, call: str, charged: Amount) -> None:
    spent(connection, batch_id, lock=True)
    # If the hold is gone, this worker was taken for dead and the call was already charged at its worst case.
    if connection.execute(delete(holds).filter_by(id=f"{call} {owner}")).rowcount:
        charge(connection, batch_id, charged)


def charge_dead_workers(connection: Connection) -> None:
    """Charge the calls of dead workers at their worst case, since they may have been billed."""
    for owner, batch_id in connection.execute(select(holds.c.owner, holds.c.batch_id).distinct()).all():
        if not owners.is_alive(connection, owner):
            spent(connection, batch_id, lock=True)
            gone = delete(holds).filter_by(owner=owner, batch_id=batch_id).returning(holds.c.usd, holds.c.tokens)
            for usd, tokens in connection.execute(gone).all():
                charge(connection, batch_id, (usd, tokens))
