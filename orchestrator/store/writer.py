"""The single writer, which commits in one transaction all the writes that arrived during the last commit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import anyio
from sqlalchemy import Connection

from ..errors import LeaseLostError, StoreError
from . import shared_texts
from .database import Database


class Lease(NamedTuple):
    """The right to write to a run. It lapses when someone else claims the run."""

    run_id: str
    epoch: int


@dataclass
class _Job:
    lease: Lease | None
    rows: Sequence[tuple[Any, ...]]
    change: Callable[[Connection], Any] | None
    shared: Mapping[str, str] | None
    result: Any = None
    refused: bool = False


@dataclass
class _Group:
    jobs: list[_Job] = field(default_factory=list)
    done: anyio.Event = field(default_factory=anyio.Event)
    error: str | None = "The write was interrupted."


class Writer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._gathering: _Group | None = None
        self._turn = anyio.Lock(fast_acquire=True)
        self.commits = 0

    @property
    def is_busy(self) -> bool:
        return self._turn.locked()

    async def commit(
        self,
        lease: Lease | None,
        rows: Sequence[tuple[Any, ...]] = (),
        change: Callable[[Connection], Any] | None = None,
        shared: Mapping[str, str] | None = None,
    ) -> Any:
        """Append journal rows and make a change, both only under a valid lease. Returns once they are durable."""
        job = _Job(lease, rows, change, shared)
        # Shielded: a reply that has arrived is stored even while the run is being cancelled.
        with anyio.CancelScope(shield=True):
            group = self._gathering = self._gathering or _Group()
            group.jobs.append(job)
            await (self._commit_group(group) if len(group.jobs) == 1 else group.done.wait())
        if group.error:
            raise StoreError(group.error)
        if job.refused and lease:
            raise LeaseLostError(f"Run {lease.run_id} was taken over or deleted by another process.")
        return job.result

    async def _commit_group(self, group: _Group) -> None:
        try:
            async with self._turn:
                await anyio.lowlevel.checkpoint()  # lets the round's other seats add their writes
                self._gathering = None
                apply = partial(_apply, jobs=group.jobs)
                if not self._database.write_at_once(apply):
                    await self._database.write(apply)
            group.error = None
            self.commits += 1
        except StoreError as error:
            group.error = str(error)
        finally:
            if self._gathering is group:
                self._gathering = None
            group.done.set()


def _apply(connection: Connection, jobs: list[_Job]) -> None:
    # These two statements go straight to the driver: building and binding them would cost more than running them.
    mark, lock = ("?", "") if connection.dialect.name == "sqlite" else ("%s", " FOR UPDATE")
    ids = tuple({job.lease.run_id for job in jobs if job.lease})
    epochs = f"SELECT id, epoch FROM runs WHERE id IN ({', '.join([mark] * len(ids))}) ORDER BY id{lock}"
    valid = {tuple(row) for row in connection.exec_driver_sql(epochs, ids)} if ids else set()
    for job in jobs:
        job.refused = job.lease is not None and job.lease not in valid
    accepted = [job for job in jobs if not job.refused]
    if rows := [row for job in accepted for row in job.rows]:
        marks = ", ".join([mark] * len(rows[0]))
        connection.exec_driver_sql(f"INSERT INTO journal VALUES ({marks})", rows)
    shared_texts.keep(connection, {name: text for job in accepted for name, text in (job.shared or {}).items()})
    for job in accepted:
        if job.change:
            job.result = job.change(connection)
