"""Who owns a run, and whether they are still alive."""

import socket

import psutil


def this_process() -> str:
    process = psutil.Process()
    return f"{socket.gethostname()} {process.pid} {_started(process)}"


def is_alive(owner: str) -> bool:
    """A SQLite store is used from one machine, so an owner of another host name is an earlier container."""
    host, pid, started = owner.rsplit(" ", 2)
    try:
        process = psutil.Process(int(pid))
        # The start time tells the owner from a later process with the same id.
        same = host == socket.gethostname() and abs(_started(process) - int(started)) <= 1
        return same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _started(process: psutil.Process) -> int:
    return round(process.create_time() - psutil.boot_time())
