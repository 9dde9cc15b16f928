"""What a server remembers of the runs that it began."""

from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from .tables import runs, served


def find(connection: Connection, run_id: str) -> Any:
    """The run's row in `served`, with its `status`, which is None if the run was never created."""
    query = select(served, runs.c.status).outerjoin(runs, runs.c.id == served.c.run_id)
    return connection.execute(query.where(served.c.run_id == run_id)).one_or_none()


def note(connection: Connection, run_id: str, front: str, request: str, parent: str | None) -> None:
    forget(connection, run_id)
    connection.execute(insert(served).values(run_id=run_id, front=front, request=request, parent=parent, wanted=1))


def forget(connection: Connection, run_id: str) -> None:
    connection.execute(delete(served).filter_by(run_id=run_id))


def want(connection: Connection, run_id: str, wanted: bool) -> None:
    connection.execute(update(served).filter_by(run_id=run_id).values(wanted=int(wanted)))


def unfinished(connection: Connection, front: str) -> list[str]:
    query = (
        select(runs.c.id)
        .join(served, served.c.run_id == runs.c.id)
        .where(served.c.front == front, served.c.wanted == 1)
    )
    return list(connection.scalars(query.where(runs.c.status.in_(["running", "interrupted"]))))


def undelivered(connection: Connection, request: str, prefix: str, since: float) -> str | None:
    """The newest run for this request that is still wanted."""
    query = select(runs.c.id).join(served, served.c.run_id == runs.c.id).order_by(runs.c.created_at.desc())
    is_fit = runs.c.id.startswith(prefix), runs.c.created_at > since, served.c.request == request, served.c.wanted == 1
    found: str | None = connection.scalar(query.where(*is_fit))
    return found


def of_runs(connection: Connection, ids: list[str]) -> dict[str, Any]:
    return {row.run_id: row for row in connection.execute(select(served).where(served.c.run_id.in_(ids)))}


def follow_ups(connection: Connection, run_id: str) -> list[tuple[str, str]]:
    query = select(runs.c.id, runs.c.title).join(served, served.c.run_id == runs.c.id).where(served.c.parent == run_id)
    return [(row.id, row.title) for row in connection.execute(query.order_by(runs.c.created_at))]
