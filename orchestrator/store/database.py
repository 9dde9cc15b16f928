"""Connections and transactions. Whatever may wait runs off the event loop."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import anyio
import platformdirs
from sqlalchemy import Connection, Executable
from sqlalchemy.exc import DBAPIError

from ..errors import StoreError
from . import postgres, sqlite
from .migrations import migrate, pending

T = TypeVar("T")

_ADVICE = {
    "full": "Free some space, then resume. What was stored stays.",
    "I/O error": "Check that the disk has space, then resume. What was stored stays.",
    "malformed": "The file is damaged, and was left as it is. Restore a copy, try `sqlite3 FILE .recover`, "
    "or name another with --store.",
    "not a database": "It is damaged or is no store, and was left as it is. Name another with --store.",
    "locked": "Another program holds a lock on it. Close that program, then resume.",
    "readonly": "Make it writable, or name another with --store.",
}


def default_location() -> Path:
    return platformdirs.user_data_path("council") / "council.db"


def own_files(location: str | None) -> list[Path]:
    """The folder for the snapshots of unfinished runs, and then the store's own files."""
    path = sqlite.path_of(location) if location and not postgres.is_url(location) else default_location()
    return [Path(f"{path}{ending}") for ending in ("-snapshots", "", "-wal", "-shm")]


class Database:
    def __init__(self, location: str | None) -> None:
        self.location = location = location or str(default_location())
        self.is_shared = postgres.is_url(location)
        self.name = postgres.shown(location) if self.is_shared else location
        self._inline_writer: sqlite.InlineWriter | None = None
        self._copy: TemporaryDirectory[str] | None = None
        with self._explain_errors():
            self._is_read_only = not self.is_shared and sqlite.is_read_only(location)
            local = sqlite.connect_to_read if self._is_read_only else sqlite.connect
            self.engine = postgres.connect(location) if self.is_shared else local(location)
        try:
            if self.read_now(pending):
                self._migrate()
        except StoreError:
            self.close()
            raise

    def _migrate(self) -> None:
        """A read-only store of an older format is read through a temporary copy in today's."""
        if not self._is_read_only:
            self.write_now(migrate, lock="migrations", once=False)
            return
        with self._explain_errors():
            self._copy = TemporaryDirectory(prefix="council-")
            sqlite.copy(self.engine, path := Path(self._copy.name, "council.db"))
            Database(str(path)).close()
            self.engine = sqlite.connect_to_read(str(path))

    async def read(self, query: Callable[[Connection], T]) -> T:
        return await anyio.to_thread.run_sync(self.read_now, query)

    async def rows(self, query: Executable) -> Sequence[Any]:
        return await self.read(lambda connection: connection.execute(query).all())

    async def write(self, change: Callable[[Connection], T], *, lock: str = "") -> T:
        """Run a write transaction. Those with the same `lock` run one at a time; in SQLite, all do."""
        return await anyio.to_thread.run_sync(partial(self.write_now, change, lock=lock))

    def read_now(self, query: Callable[[Connection], T]) -> T:
        with self._explain_errors():
            return postgres.read(self.engine, query) if self.is_shared else sqlite.transact(self.engine, query, "BEGIN")

    def write_now(self, change: Callable[[Connection], T], *, lock: str = "", once: bool = True) -> T:
        with self._explain_errors():
            if self.is_shared:
                return postgres.write(self.engine, change, lock, once=once)
            # Taking the lock at the start makes a second writer wait, where an upgrade would fail at once.
            return sqlite.transact(self.engine, change, "BEGIN IMMEDIATE")

    def write_at_once(self, change: Callable[[Connection], object]) -> bool:
        """Make a small change in the calling thread. Returns False, with nothing changed, if it would have to wait."""
        if self.is_shared or self._is_read_only:
            return False
        with self._explain_errors():
            self._inline_writer = self._inline_writer or sqlite.InlineWriter(self.engine)
            return self._inline_writer.write(change)

    async def scrub(self) -> None:
        """Clear deleted text out of SQLite's write-ahead log, which other processes may keep open."""
        if not self.is_shared:
            with self._explain_errors():
                await anyio.to_thread.run_sync(
                    sqlite.transact, self.engine, lambda _: None, "PRAGMA wal_checkpoint(TRUNCATE)"
                )

    def close(self) -> None:
        if self._inline_writer:
            self._inline_writer.close()
        self.engine.dispose()
        if self._copy:
            self._copy.cleanup()

    @contextmanager
    def _explain_errors(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            raise StoreError(f"The store {self.name} cannot be used: {error}.") from None
        except (DBAPIError, sqlite3.Error, OSError) as error:
            cause = str(getattr(error, "orig", error))
            advice = next((advice for sign, advice in _ADVICE.items() if sign in cause), "Check --store.")
            raise StoreError(f"The store {self.name} cannot be used: {cause}. {advice}") from None
