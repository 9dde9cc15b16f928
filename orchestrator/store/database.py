"""Connections and transactions. Whatever may wait runs off the event loop."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import anyio
import platformdirs
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from ..errors import InputError, StoreError
from . import sqlite
from .migrations import migrate, pending

T = TypeVar("T")

_CURES = {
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
    plain = (location or "").removeprefix("sqlite:///")
    path = Path(plain).expanduser() if plain and "://" not in plain else default_location()
    return [Path(f"{path}{ending}") for ending in ("-snapshots", "", "-wal", "-shm")]


class Database:
    def __init__(self, location: str | None) -> None:
        self.name = location or str(default_location())
        self._lane: sqlite.FastLane | None = None
        if "://" in self.name and not self.name.startswith("sqlite:///"):
            raise InputError(f"--store takes the path of a file, not a {self.name.partition('://')[0]}:// URL.")
        with self._explained():
            self._engine = sqlite.connect(self.name)
        try:
            if self._read(pending):
                self.write_now(migrate)
        except StoreError:
            self.close()
            raise

    async def read(self, query: Callable[[Connection], T]) -> T:
        return await anyio.to_thread.run_sync(self._read, query)

    async def write(self, change: Callable[[Connection], T], *, lock: str = "") -> T:
        return await anyio.to_thread.run_sync(self.write_now, change)

    def write_at_once(self, change: Callable[[Connection], object]) -> bool:
        """Make a small change in the caller's thread, if that needs no waiting."""
        with self._explained():
            self._lane = self._lane or sqlite.FastLane(self._engine)
            return self._lane.write(change)

    def write_now(self, change: Callable[[Connection], T]) -> T:
        # Taking the lock at the start makes a second writer wait, where an upgrade would fail at once.
        return self._transact(change, "BEGIN IMMEDIATE")

    async def scrub(self) -> None:
        """Clear deleted text out of the write-ahead log, which other processes may keep open."""
        await anyio.to_thread.run_sync(self._transact, lambda _: None, "PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        if self._lane:
            self._lane.close()
        self._engine.dispose()

    def _read(self, query: Callable[[Connection], T]) -> T:
        return self._transact(query, "BEGIN")

    def _transact(self, work: Callable[[Connection], T], begin: str) -> T:
        with self._explained(), self._engine.begin() as connection:
            connection.exec_driver_sql(begin)
            return work(connection)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            raise StoreError(f"The store {self.name} cannot be used: {error}.") from None
        except (DBAPIError, sqlite3.Error, OSError) as error:
            cause = str(getattr(error, "orig", error))
            cure = next((cure for sign, cure in _CURES.items() if sign in cause), "Check --store.")
            raise StoreError(f"The store {self.name} cannot be used: {cause}. {cure}") from None
