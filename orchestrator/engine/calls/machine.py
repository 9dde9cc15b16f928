"""This machine: its addresses, and the cores and free memory that a model on it could use."""

import ipaddress
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

CGROUP = Path("/sys/fs/cgroup")


@dataclass(frozen=True, slots=True)
class Machine:
    cores: int
    free_gb: float

    def __str__(self) -> str:
        return f"{self.cores} {'core' if self.cores == 1 else 'cores'} and {self.free_gb:.1f} GB of free memory"


def this_machine() -> Machine:
    # Physical cores, since two threads of one core share its arithmetic units.
    cores, free = psutil.cpu_count(logical=False) or 1, psutil.virtual_memory().available
    with suppress(AttributeError):  # macOS has no affinity.
        cores = min(cores, len(psutil.Process().cpu_affinity()))
    # In a container, psutil reports the host. A limit that is not set reads "max".
    with suppress(OSError, ValueError):
        quota, period = map(int, (CGROUP / "cpu.max").read_text().split())
        cores = min(cores, max(1, quota // period))
    with suppress(OSError, ValueError):
        free = min(free, int((CGROUP / "memory.max").read_text()))
    return Machine(cores, free / 1e9)


def is_loopback(host: str | None) -> bool:
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"
