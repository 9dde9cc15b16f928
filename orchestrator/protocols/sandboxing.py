"""The option of every protocol that can run commands in the sandbox."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator

from ..decisions.fields import as_list
from ..errors import InputError
from ..settings import Config
from ..values import Value
from ..workspace.sandbox import Sandbox
from .options import option


class SandboxOptions(Value):
    sandbox_read: Annotated[list[Path], BeforeValidator(as_list)] = option(
        [], "A folder that the sandbox may read, such as a virtual environment. Repeatable.", metavar="DIR"
    )

    def sandbox_if(self, wanted: bool, config: Config, flags: str) -> Sandbox | None:
        """A sandbox that works, where `flags` asked for one."""
        if self.sandbox_read and not wanted:
            raise InputError(f"--sandbox-read needs {flags}.")
        return config.sandbox.ready(self.sandbox_read) if wanted else None
