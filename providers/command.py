"""A program as a model: the prompt goes to its standard input, and the reply comes from its standard output."""

import os
import re
import shutil
import signal
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import anyio

from orchestrator.engine.calls.provider import MAX_REPLY_BYTES, Endpoint, Reply, Request
from orchestrator.errors import InputError

from .agent_output import READERS
from .faults import words_error

DEFAULT_MODEL = "default"
MAX_OUTPUT_BYTES = 4 * MAX_REPLY_BYTES
POLL_SECONDS = 0.2
LAST_WORDS = 500


class CommandProvider:
    def __init__(self, endpoint: Endpoint) -> None:
        if not (program := shutil.which(Path(endpoint.command[0]).expanduser())):
            raise InputError(f"provider {endpoint.name}: the program {endpoint.command[0]} was not found.")
        self._program = str(Path(program).absolute())
        self._endpoint = endpoint

    async def complete(self, request: Request) -> Reply:
        code, out, err = await self._run(self._arguments(request.model), _transcript(request))
        if code is None:
            return Reply("", "invalid", detail=f"it printed over {MAX_OUTPUT_BYTES:,} bytes, and was stopped")
        reply = READERS[self._endpoint.output](out, err)
        if reply is None or code:
            raise words_error(f"it exited with {code} and no reply: {(err.strip() or out.strip())[-LAST_WORDS:]}")
        return reply

    def _arguments(self, model: str) -> list[str]:
        values = {"{model}": model, "{configs}": str(files("orchestrator.configs"))}
        kept = (each for each in self._endpoint.command[1:] if model != DEFAULT_MODEL or "={model}" not in each)
        return [self._program, *(re.sub(r"\{(model|configs)\}", lambda found: values[found[0]], each) for each in kept)]

    async def _run(self, arguments: list[str], prompt: str) -> tuple[int | None, str, str]:
        """Its exit code, or None if it printed too much. Files stand in for pipes, which a child could hold open."""
        with (
            TemporaryDirectory(prefix="council-", ignore_cleanup_errors=True) as folder,
            TemporaryFile() as given,
            TemporaryFile() as out,
            TemporaryFile() as err,
        ):
            given.write(prompt.encode(errors="replace"))
            given.seek(0)
            environment = {**self._endpoint.environment, "PWD": folder}
            async with await anyio.open_process(
                arguments, stdin=given, stdout=out, stderr=err, cwd=folder, env=environment, start_new_session=True
            ) as process:
                try:
                    while process.returncode is None:
                        with anyio.move_on_after(POLL_SECONDS):
                            await process.wait()
                        if sum(os.fstat(file.fileno()).st_size for file in (out, err)) > MAX_OUTPUT_BYTES:
                            return None, "", ""
                finally:
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(process.pid, signal.SIGKILL)
            out.seek(0)
            err.seek(0)
            return process.returncode, out.read().decode(errors="replace"), err.read().decode(errors="replace")


def _transcript(request: Request) -> str:
    first, *later = request.turns
    headings = {"assistant": "# Your earlier reply", "user": "# What came back"}
    return "\n\n".join([request.system, first.text, *(f"{headings[turn.role]}\n\n{turn.text}" for turn in later)])
