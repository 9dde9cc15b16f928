"""A provider that returns replies from a test's script. Results that use it are marked as scripted."""

import inspect
import json
import os
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from orchestrator.engine.calls.provider import Endpoint, ProviderError, Reply, Request, Tokens
from orchestrator.formats.documents import read_document

SCRIPT_VARIABLE = "COUNCIL_SCRIPT"


class ScriptedProvider:
    """The script is a function of the request, sync or async, or a mapping by role.

    A line of it is a dict (sent as JSON), a text, a `Reply`, a `ProviderError` to raise, or such a function.
    A role's list of lines is used in order, and its last line is repeated.
    """

    scripted = True

    def __init__(self, script: Callable[[Request], Any] | Mapping[str, Any]) -> None:
        self.requests: list[Request] = []
        self._script = script
        self._asked: Counter[str] = Counter()

    async def complete(self, request: Request) -> Reply:
        self.requests.append(request)
        line = self._script if callable(self._script) else self._next_line(self._script, request.role)
        if callable(line):
            line = line(request)
        if inspect.isawaitable(line):
            line = await line
        if isinstance(line, Exception):
            raise line
        if isinstance(line, Reply):
            return line
        text = line if isinstance(line, str) else json.dumps(line, ensure_ascii=False)
        return Reply(text, tokens=Tokens(input=len(request.text) // 4, output=len(text) // 4))

    def _next_line(self, script: Mapping[str, Any], role: str) -> Any:
        lines = script.get(role, [])
        lines = lines if isinstance(lines, list) else [lines]
        if not lines:
            raise ProviderError("rejected", f"the script has no line for the role {role}")
        self._asked[role] += 1
        return lines[min(self._asked[role], len(lines)) - 1]


def from_environment(_endpoint: Endpoint) -> ScriptedProvider:
    """For tests of the command line: the script is the JSON file that $COUNCIL_SCRIPT names."""
    path = os.environ.get(SCRIPT_VARIABLE)
    script = read_document(Path(path)) if path else None
    if not isinstance(script, dict):
        raise ProviderError("rejected", f"${SCRIPT_VARIABLE} must name a JSON file of replies by role")
    return ScriptedProvider(script)
