"""Who owns a run, and whether they are still alive."""

import secrets
import socket
import threading
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
from sqlalchemy import Connection, text

from ..errors import StoreError
from ..values import sha256
from .database import Database
from .postgres import NOW

HEARTBEAT_SECONDS = 2
LEASE_SECONDS = 10

# This uses the database's clock. After a database restart, every owner gets a full lease to report again.
ALIVE = (
    "SELECT id, slots FROM owners WHERE "
    f"GREATEST(seen_at, extract(epoch FROM pg_postmaster_start_time())) > {NOW} - {LEASE_SECONDS}"
)
_BEAT = text(
    f"INSERT INTO owners VALUES (:id, {NOW}, :slots) "
    "ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at, slots = excluded.slots"
)


def this_process() -> str:
    process = psutil.Process()
    return f"{secrets.token_hex(4)}.{_machine()} {socket.gethostname()} {process.pid} {_started(process)}"


def describe(owner: str) -> str:
    _, host, pid, _ = owner.split(" ")
    return f"process {pid} on {host}"


def is_alive(connection: Connection, owner: str | None) -> bool:
    if owner is None:
        return False
    host, pid, started = owner.split(" ")[-3:]
    is_here = host == socket.gethostname()
    if connection.dialect.name == "sqlite":  # SQLite is used on one machine, so another host is an old container
        return is_here and _is_running(int(pid), int(started))
    if is_here and f".{_machine()} " in owner and not _is_running(int(pid), int(started)):
        return False
    return connection.scalar(text(f"{ALIVE} AND id = :id"), {"id": owner}) is not None


class Heartbeat:
    """Keeps an owner alive in a shared store. A thread does it, so that a busy event loop is not taken for dead."""

    def __init__(self, database: Database, owner: str) -> None:
        self.slots = 0
        """How many decisions this process runs at once, if it is a worker."""
        self._database = database
        self._owner = owner
        self._stopped = threading.Event()
        self.beat()
        self._thread = threading.Thread(target=self._keep_beating, name="heartbeat", daemon=True)
        self._thread.start()

    def beat(self) -> None:
        row = {"id": self._owner, "slots": self.slots}
        self._database.write_now(lambda connection: connection.execute(_BEAT, row), once=False)

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join(HEARTBEAT_SECONDS)

    def _keep_beating(self) -> None:
        while not self._stopped.wait(HEARTBEAT_SECONDS):
            with suppress(StoreError):
                self.beat()
        with suppress(StoreError):
            self._database.write_now(self._leave, once=False)

    def _leave(self, connection: Connection) -> None:
        connection.execute(text(f"DELETE FROM owners WHERE id = :id OR seen_at < {NOW} - 86400"), {"id": self._owner})
        forget_commits(connection)


def forget_commits(connection: Connection) -> None:
    connection.execute(text(f"DELETE FROM commits WHERE at < {NOW} - 3600"))


@cache
def _machine() -> str:
    """Tells apart machines and containers that share a host name, whose process ids mean nothing to each other."""
    try:
        return sha256(Path("/proc/sys/kernel/random/boot_id").read_text(), str(Path("/proc/self/ns/pid").readlink()))[
            :12
        ]
    except OSError:
        return str(uuid.getnode())


def _is_running(pid: int, started: int) -> bool:
    try:
        process = psutil.Process(pid)
        # The start time tells the owner from a later process with the same id.
        return abs(_started(process) - started) <= 1 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _started(process: psutil.Process) -> int:
    return round(process.create_time() - psutil.boot_time())
