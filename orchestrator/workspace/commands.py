"""Running a command on a throwaway copy of a tree: in the sandbox, or bare for the user's own check."""

import os
import re
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, NamedTuple

import anyio
from anyio.abc import Process

from .sandbox import NO_ROOT, Sandbox
from .secrets import mask
from .tree import Tree

KEPT_BYTES = 6000
POLL_SECONDS = 0.05

_KEYS = re.compile(r"(ANTHROPIC|OPENAI|COUNCIL)_.*|.*_API_KEY|HF_TOKEN|PGPASSWORD|GIT_(DIR|WORK_TREE|INDEX_FILE)")


class Ran(NamedTuple):
    exit_code: int | None
    stopped: str | None
    """Why it was stopped, such as "after 60 s"."""
    output: str
    """Masked. Of a long one, the start and the end."""

    @property
    def ending(self) -> str:
        return f"was stopped {self.stopped}" if self.stopped else f"exited with {self.exit_code}"


async def run_command(
    command: str, tree: Tree | None, seconds: float, sandbox: Sandbox | None, *, most: int = KEPT_BYTES
) -> Ran:
    hidden = tree.snapshot.key_variables if tree else ()
    with TemporaryDirectory(prefix="council-", ignore_cleanup_errors=True) as folder, TemporaryFile() as output:
        size = await anyio.to_thread.run_sync(_copy, tree, Path(folder)) if tree else 0
        line: str | list[str] = command
        environment: Mapping[str, str] = {}
        if sandbox:
            # A resume may be on another machine, where bubblewrap's failure would pass for the command's.
            await anyio.to_thread.run_sync(sandbox.ready)
            root = Path(tree.snapshot.root) if tree else NO_ROOT
            line = sandbox.wrapped(command, Path(folder), root, size)
        else:
            root = Path(folder)
            kept = {name: value for name, value in os.environ.items() if not (name in hidden or _KEYS.fullmatch(name))}
            environment = kept | {"PWD": folder}
        async with await anyio.open_process(
            line,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as process:
            try:
                stopped = await _watch(process, output, seconds, sandbox)
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)  # also kills the processes that it started
        # More is read than is kept, so that a secret at a cut is still whole when it is masked.
        said = mask(_ends(output, 4 * most).replace(f"{root}/", "./").replace(folder, "."), hidden)
    if len(said) > most:
        said = f"{said[: most // 4]}\n[cut here]\n{said[-(most - most // 4) :]}"
    return Ran(None if stopped else process.returncode, stopped, said)


async def _watch(process: Process, output: IO[bytes], seconds: float, sandbox: Sandbox | None) -> str | None:
    """Wait for the process to end. Returns the limit that it passed first, if any."""
    with anyio.move_on_after(seconds):
        while True:
            with anyio.move_on_after(POLL_SECONDS if sandbox else None):
                await process.wait()
                return None
            if sandbox and (excess := sandbox.excess(process.pid, os.fstat(output.fileno()).st_size)):
                return excess
    return f"after {seconds:g} s"


def _ends(output: IO[bytes], size: int) -> str:
    total = output.seek(0, os.SEEK_END)
    output.seek(0)
    start = output.read(size)
    output.seek(max(len(start), total - size))
    return (start + output.read(size)).decode(errors="replace").replace("\0", "")


def lacks_a_program(failure: str) -> bool:
    return "exited with 127." in failure and bool(re.search(r": [\w.-]+: (command )?not found", failure))


def _copy(tree: Tree, folder: Path) -> int:
    """Write the tree into the folder. Returns the bytes that it takes, counting a page for each file."""
    size = 0
    for name in {*tree.manifest, *tree.written}:
        entry, path = tree.manifest.get(name, {}), folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if "link" in entry:
            with suppress(FileExistsError):
                path.symlink_to(os.path.relpath(folder / entry["link"], path.parent))
        elif (data := tree.data(name)) is not None:
            size += path.write_bytes(data) + 4096
            path.chmod(tree.mode(name))
    return size
