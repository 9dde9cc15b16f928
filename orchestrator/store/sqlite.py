"""A store in a SQLite file."""

import os
import sqlite3
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event
from sqlalchemy.exc import DBAPIError, OperationalError
from tenacity import retry, retry_if_exception_message, stop_after_delay, wait_random

from ..errors import InputError

T = TypeVar("T")

LOCK_WAIT = 60
FLUSH_SECONDS = 0.2


def path_of(location: str) -> Path:
    return Path(location.removeprefix("sqlite:///")).expanduser()


def is_read_only(location: str) -> bool:
    """SQLite writes side files next to a store, so the folder counts too."""
    path = path_of(location).resolve()
    return path.is_file() and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))


def connect_to_read(location: str) -> Engine:
    """With no log beside it, nobody is writing to the file, and SQLite need not make one."""
    path = path_of(location).resolve()
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    opened = partial(sqlite3.connect, f"{path.as_uri()}?{mode}", LOCK_WAIT, uri=True, check_same_thread=False)
    return create_engine("sqlite://", creator=partial(opened, isolation_level=None), poolclass=NullPool)


def copy(engine: Engine, target: Path) -> None:
    with engine.connect() as connection, closing(sqlite3.connect(target)) as copied:
        cast(sqlite3.Connection, connection.connection.driver_connection).backup(copied)


def connect(location: str) -> Engine:
    path = path_of(location)
    if path.is_dir():
        raise InputError(f"--store takes the path of a file, and {path} is a folder. Try {path / 'council.db'}.")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        # SQLite gives its side files the mode of this one.
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    engine = create_engine(
        URL.create("sqlite", database=str(path.absolute())),
        connect_args={"timeout": LOCK_WAIT, "isolation_level": None},
    )
    event.listen(engine, "connect", _configure)
    return engine


def transact(engine: Engine, work: Callable[[Connection], T], begin: str) -> T:
    with engine.begin() as connection:
        connection.exec_driver_sql(begin)
        return work(connection)


# The switch to WAL does not wait for a lock as other statements do.
@retry(
    retry=retry_if_exception_message(match=".*locked"),
    stop=stop_after_delay(LOCK_WAIT),
    wait=wait_random(0.01, 0.1),
    reraise=True,
)
def _configure(connection: sqlite3.Connection, _record: Any) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA secure_delete = ON")


class InlineWriter:
    """Commits for the event loop's own thread, which wait for neither a lock nor the disk.

    Under load, a second thread would wait for the interpreter at every statement, and each round for that thread.
    Such a commit outlives a kill at once. A thread then syncs it to the disk, against a power cut.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._connection = engine.connect()
        self._connection.detach()
        with self._connection.begin():
            for setting in ("synchronous = NORMAL", "busy_timeout = 0", "wal_autocheckpoint = 8000"):
                self._connection.exec_driver_sql(f"PRAGMA {setting}")
        self._written, self._closed = threading.Event(), threading.Event()
        self._flusher = threading.Thread(target=self._flush, name="store-flush", daemon=True)
        self._flusher.start()

    def write(self, change: Callable[[Connection], object]) -> bool:
        """Commit the change. Returns False, with nothing changed, if someone else holds the lock."""
        with self._connection.begin():
            try:
                self._connection.exec_driver_sql("BEGIN IMMEDIATE")
            except OperationalError as error:
                if "locked" in str(error.orig):
                    return False
                raise
            change(self._connection)
        self._written.set()
        return True

    def close(self) -> None:
        self._closed.set()
        self._written.set()
        self._flusher.join()
        self._connection.close()

    def _flush(self) -> None:
        is_last = False
        while not is_last:
            self._written.wait()
            is_last = self._closed.is_set()
            if not is_last:
                self._written.clear()
            # A disk error is ignored here, since the next commit will fail too and report it.
            with suppress(DBAPIError), self._engine.begin() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")
            if self._closed.wait(FLUSH_SECONDS):
                self._written.set()
