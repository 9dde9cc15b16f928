"""The objections table and its queries, and the dispatches that its rows follow from."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select

from ..values import Value, canon
from .tables import dispatches, objections as rows, runs, setups


class Objection(Value):
    id: int
    """Counted from 1 within its implementation."""
    implementation_id: str
    node: str
    raised_by_dispatch_id: str
    corrected_by_dispatch_id: str | None = None
    objection: str
    expected_action: str
    writer_note: str | None = None
    file: str | None = None
    start_line: int | None = None
    end_line: int | None = None

    @property
    def is_open(self) -> bool:
        return self.corrected_by_dispatch_id is None

    @property
    def place(self) -> str:
        lines = "-".join(map(str, dict.fromkeys(filter(None, [self.start_line, self.end_line]))))
        return ":".join(filter(None, [self.file, lines]))


def objections(connection: Connection, implementation: str, **equal: str | None) -> list[Objection]:
    """An implementation's rows, in order, where each named column has the value given."""
    query = select(rows).filter_by(implementation_id=implementation, **equal).order_by(rows.c.id)
    return [Objection(**row) for row in connection.execute(query).mappings()]


def turns(connection: Connection, implementation: str) -> list[dict[str, Any]]:
    query = select(dispatches.c.body).filter_by(implementation_id=implementation).order_by(dispatches.c.position)
    return [json.loads(body) for body in connection.scalars(query)]


def append(
    connection: Connection, implementation: str, position: int, turn: Mapping[str, Any], after: Iterable[Objection]
) -> None:
    """Store a dispatch, and the rows as it leaves them. One that is stored already changes nothing."""
    place = {"implementation_id": implementation, "position": position}
    if connection.scalar(select(dispatches.c.position).filter_by(**place)):
        return
    connection.execute(insert(dispatches), place | {"body": canon(turn)})
    connection.execute(delete(rows).filter_by(implementation_id=implementation))
    # PostgreSQL's text cannot hold a NUL. The dispatch keeps it, as JSON.
    plain = [{k: v.replace("\0", "\ufffd") if isinstance(v, str) else v for k, v in row} for row in after]
    if plain:
        connection.execute(insert(rows), plain)


def implementations(connection: Connection) -> Sequence[tuple[str, int, int]]:
    """Each implementation's id, its number of objections, and how many of those are closed."""
    counts = select(rows.c.implementation_id, func.count(), func.count(rows.c.corrected_by_dispatch_id))
    query = counts.group_by(rows.c.implementation_id).order_by(rows.c.implementation_id.desc())
    return connection.execute(query).all()


def is_a_run(connection: Connection, implementation: str) -> bool:
    return connection.scalar(select(runs.c.id).filter_by(id=implementation)) is not None


def run_of(connection: Connection, implementation: str) -> dict[str, Any] | None:
    """The goal and the models of the run that kept a ledger, if a run did."""
    query = select(runs.c.title, setups.c.body).join(setups, setups.c.digest == runs.c.setup)
    row = connection.execute(query.where(runs.c.id == implementation)).one_or_none()
    return {"title": row.title, "models": json.loads(row.body)["config"]["pool"]} if row else None


def erase(connection: Connection, implementation: str) -> None:
    for table in (rows, dispatches):
        connection.execute(delete(table).filter_by(implementation_id=implementation))
