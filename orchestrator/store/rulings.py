"""People's rulings on a batch's rows, and what was last written to each output file."""

import json
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, insert, select

from ..values import canon
from .runs import Store
from .tables import outputs, rulings


class Ruling(NamedTuple):
    ruling: str
    content: str
    """The start of the digest of the decision that was ruled on."""
    who: str = ""
    at: str = ""


async def latest(store: Store, scope: str) -> dict[str, Ruling]:
    """By row key, the ruling that holds. A withdrawn one is empty."""
    rows = await store.database.rows(select(rulings).filter_by(scope=scope).order_by(rulings.c.number))
    return {
        row.row_key: Ruling(row.ruling, row.content, row.who, f"{datetime.fromtimestamp(row.at, UTC):%FT%TZ}")
        for row in rows
    }


async def record(store: Store, scope: str, given: Mapping[str, Ruling], who: str) -> None:
    def change(connection: Connection) -> None:
        last = connection.scalar(select(func.max(rulings.c.number)).where(rulings.c.scope == scope)) or 0
        about = {"scope": scope, "number": last + 1, "who": who, "at": time.time()}
        rows = [about | {"row_key": key, "ruling": each.ruling, "content": each.content} for key, each in given.items()]
        connection.execute(insert(rulings), rows)

    if given:
        await store.database.write(change, lock=scope)


async def written_to(store: Store, path: str) -> dict[str, Any]:
    rows = await store.database.rows(select(outputs).filter_by(path=path))
    return {"batch_id": rows[0].batch_id, **json.loads(rows[0].body)} if rows else {}


def note_written(connection: Connection, path: str, batch_id: str, body: Mapping[str, Any]) -> None:
    connection.execute(delete(outputs).filter_by(path=path))
    connection.execute(insert(outputs).values(path=path, batch_id=batch_id, body=canon(body)))
