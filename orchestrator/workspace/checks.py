"""Running the user's own check on a throwaway copy of a tree. This is no sandbox."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import anyio

from .tree import Tree

KEPT_BYTES = 6000

_KEYS = re.compile(r"(ANTHROPIC|OPENAI|COUNCIL)_.*|.*_API_KEY|HF_TOKEN|PGPASSWORD|GIT_(DIR|WORK_TREE|INDEX_FILE)")


async def failure_of(command: str, tree: Tree, seconds: float) -> str | None:
    """How the command failed, with the end of its output. None if it passed."""
    hidden = tree.snapshot.key_variables
    environment = {
        name: value for name, value in os.environ.items() if name not in hidden and not _KEYS.fullmatch(name)
    }
    with TemporaryDirectory(prefix="council-", ignore_cleanup_errors=True) as folder, TemporaryFile() as output:
        await anyio.to_thread.run_sync(_copy, tree, Path(folder))
        async with await anyio.open_process(
            command,
            cwd=folder,
            env=environment | {"PWD": folder},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as process:
            try:
                with anyio.move_on_after(seconds) as limit:
                    await process.wait()
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)  # also kills the processes that it started
        if process.returncode == 0:
            return None
        # More is read than is kept, so that a secret at the cut is still whole when it is masked.
        output.seek(max(0, output.seek(0, os.SEEK_END) - 4 * KEPT_BYTES))
        said = tree.masked(output.read().decode(errors="replace").replace(folder, ".").replace("\0", ""))
    ending = f"was stopped after {seconds:g} s" if limit.cancelled_caught else f"exited with {process.returncode}"
    return f"The check {ending}.\n{'[...]' * (len(said) > KEPT_BYTES)}{said[-KEPT_BYTES:]}".strip()


def lacks_a_program(failure: str) -> bool:
    return "exited with 127." in failure and bool(re.search(r": [\w.-]+: (command )?not found", failure))


def _copy(tree: Tree, folder: Path) -> None:
    for name in {*tree.manifest, *tree.written}:
        entry, path = tree.manifest.get(name, {}), folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if "link" in entry:
            with suppress(FileExistsError):
                path.symlink_to(folder / entry["link"])
        elif (data := tree.data(name)) is not None:
            path.write_bytes(data)
            path.chmod(entry.get("mode", 0o644))
