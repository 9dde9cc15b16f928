"""The sandbox: bubblewrap with no network, no keys and no home folder, over a copy that lives in memory."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil
from pydantic import PositiveFloat, PositiveInt

from ..errors import InputError
from ..values import Value

MEGABYTE = 1_000_000
NO_ROOT = Path("/work")

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
_SETTINGS = ("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "localtime", "mime.types", "hosts")
_CURE = (
    "It needs Linux, bubblewrap 0.7 or newer (apt install bubblewrap, or conda-forge's), and permission to make user "
    "namespaces, which some containers lack. Nothing is run without it."
)
# The copy is read-only at /.source. The ulimit is a backstop for a fork bomb that outruns `excess`.
_START = (
    'cp -a /.source/. . 2>/dev/null; ulimit -c 0; { ulimit -p "$1" || ulimit -u "$1"; } 2>/dev/null; exec sh -c "$0"'
)


class Sandbox(Value):
    seconds: PositiveFloat = 60
    memory_mb: PositiveInt = 2000
    """For all of a command's processes together. It may write as much again to each of its folders."""
    processes: PositiveInt = 128
    output_mb: PositiveFloat = 10
    read_only: tuple[Path, ...] = ()
    """Folders that commands may read, such as a virtual environment. The `bin` of each is put on the PATH."""

    def ready(self, more: Sequence[Path] = ()) -> "Sandbox":
        """With more folders, and every folder checked. It raises unless a command really runs inside."""
        folders = [each.expanduser().resolve() for each in (*self.read_only, *more)]
        folders += [base for folder in folders for base in _base_python(folder)]
        for folder in folders:
            if not folder.is_dir():
                raise InputError(f"The sandbox cannot be given {folder}: no such folder.")
            if Path.home().resolve().is_relative_to(folder):
                raise InputError(f"The sandbox may not read {folder}, which holds your home folder. Name less.")
        sandbox = self.model_copy(update={"read_only": tuple(dict.fromkeys(folders))})
        try:
            tried = subprocess.run(
                sandbox.wrapped("true", None, NO_ROOT), env={}, capture_output=True, timeout=30, check=False
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise InputError(f"The sandbox does not work here ({error}). {_CURE}") from None
        if tried.returncode:
            raise InputError(
                f"The sandbox does not work here ({tried.stderr.decode(errors='replace').strip()}). {_CURE}"
            )
        return sandbox

    def wrapped(self, command: str, copy: Path | None, root: Path, size: int = 0) -> list[str]:
        """The command line that runs `command` at `root`, where an editable install looks for the tree."""
        if not (program := shutil.which("bwrap")):
            raise InputError(f"There is no sandbox, since bubblewrap is not installed. {_CURE}")
        room = self.memory_mb * MEGABYTE
        mounts = {Path(name): ["--ro-bind-try", name, name] for name in (*_SYSTEM, *(f"/etc/{n}" for n in _SETTINGS))}
        mounts |= {Path("/proc"): ["--proc", "/proc", "--remount-ro", "/proc"], Path("/dev"): ["--dev", "/dev"]}
        mounts |= {folder: ["--ro-bind", str(folder), str(folder)] for folder in self.read_only}
        for folder, more in ((Path("/tmp"), 0), (Path("/dev/shm"), 0), (root, size)):
            mounts[folder] = ["--size", str(room + more), "--tmpfs", str(folder)]
        path = [*(str(folder / "bin") for folder in self.read_only), "/usr/local/bin", "/usr/bin", "/bin"]
        return [
            *(program, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--clearenv"),
            *(word for folder in sorted(mounts) for word in mounts[folder]),
            *(["--ro-bind", str(copy), "/.source"] if copy else []),
            *("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", str(root), "--hostname", "sandbox"),
            *("--setenv", "PATH", ":".join(path), "--setenv", "HOME", "/tmp", "--setenv", "LANG", "C.UTF-8"),
            *("sh", "-c", _START, command, str(max(4096, 32 * self.processes))),
        ]

    def excess(self, pid: int, written: int) -> str | None:
        """The limit that a running command has passed, if any."""
        if written > self.output_mb * MEGABYTE:
            return f"for printing over {self.output_mb:g} MB"
        with suppress(psutil.Error):
            # The first is bubblewrap's own init.
            if len(family := psutil.Process(pid).children(recursive=True)) - 1 > self.processes:
                return f"for starting over {self.processes} processes"
            if sum(map(_resident, family)) > self.memory_mb * MEGABYTE:
                return f"for using over {self.memory_mb} MB of memory"
        return None


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0


def _base_python(folder: Path) -> list[Path]:
    """The installation that a virtual environment's interpreter links to, unless it is the system's."""
    real = Path(os.path.realpath(folder / "bin/python"))
    is_elsewhere = (folder / "pyvenv.cfg").is_file() and not any(map(real.is_relative_to, (str(folder), *_SYSTEM)))
    return [real.parent.parent] if is_elsewhere else []
