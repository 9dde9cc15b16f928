"""A seat's `Toolbox`. It answers lookups as quoted data: masked, bounded, and ready to be journalled."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import anyio

from ...settings.config import ToolConfig
from ...values import Value, digest
from ...workspace import Tree, commands
from ...workspace.lookups import MOST_CHARACTERS, MOST_LOOKUPS, Found, Lookup, look_up, refusal
from ...workspace.sandbox import Sandbox
from ...workspace.secrets import mask
from . import servers
from .servers import Tool

TURNS = 4
LONGEST_REQUEST = 8000

_PIECE = re.compile(r".{1,500}(?:\s|$)|.{1,500}|")


class Looked(Value):
    seat: str
    lookup: Lookup
    found: Found


@dataclass(frozen=True, kw_only=True)
class Toolbox:
    """Give it to a seat whose reply has `lookups: tuple[Lookup, ...]`, and whose template includes `_lookups`."""

    tree: Tree | None = None
    base: Tree | None = None
    """The tree before a change. Lookups can ask for it, and every command is run on it too."""
    outline: str = ""
    tools: Sequence[Tool] = ()
    servers: Mapping[str, ToolConfig] = field(default_factory=dict)
    sandbox: Sandbox | None = None
    key_variables: Sequence[str] = ()
    turns: int = TURNS
    turn_characters: int = MOST_LOOKUPS * MOST_CHARACTERS
    names_results: bool = False
    """Whether a search or a list gets a path too, so that it can be an exhibit."""

    @property
    def offer(self) -> dict[str, object]:
        """What a template may know of it."""
        return {
            "tree": self.tree is not None,
            "documents": self.tree is not None and self.tree.snapshot.documents,
            "base": self.base is not None,
            "outline": self.outline,
            "tools": [tool.model_dump() for tool in self.tools],
            "run_seconds": self.sandbox and f"{self.sandbox.seconds:g}",
            "turns": self.turns,
            "characters": self.share(1),
            "turn_characters": self.turn_characters,
        }

    def share(self, lookups: int) -> int:
        """The characters that each of a turn's lookups may return."""
        return min(MOST_CHARACTERS, self.turn_characters // lookups)

    async def answer(self, lookup: Lookup, most: int) -> Found:
        if len(lookup.command or "") + len(lookup.arguments or "") > LONGEST_REQUEST:
            return refusal(f"a command or a tool's arguments have at most {LONGEST_REQUEST} characters")
        if lookup.kind == "tool":
            return await self._call(lookup, most)
        if lookup.kind == "run" and self.sandbox:
            found = await self._run(lookup, self.tree, self.sandbox, most // 2 if self.base else most)
            if not (self.base and found.path):
                return found
            on_base = await self._run(lookup, self.base, self.sandbox, most // 2)
            before = on_base.text.partition("\n")[2]
            return found.model_copy(
                update={"text": f"{found.text}\n\nOn the base, before the change:\n{before}", "on_base": on_base}
            )
        if (tree := self.base if lookup.base and self.base else self.tree) is None:
            return refusal("that kind of lookup is not offered")
        found = await anyio.to_thread.run_sync(look_up, tree, lookup, most)
        if self.names_results and lookup.kind in ("search", "list") and not found.text.startswith("Refused: "):
            path = _path(lookup, found.text)
            named = {"path": path, "output": tuple(found.text.split("\n")), "text": f"Path: {path}\n{found.text}"}
            return found.model_copy(update=named)
        return found

    async def _run(self, lookup: Lookup, tree: Tree | None, sandbox: Sandbox, most: int) -> Found:
        if not (command := lookup.command or "").strip() or "\0" in command:
            return refusal("give the command to run, as text")
        ran = await commands.run_command(command, tree, sandbox.seconds, sandbox, most=most)
        found = _result(lookup, ran.output, most + 2000, f"The command {ran.ending}.")
        fault = ran.stopped and f"A command {ran.ending}."
        return found.model_copy(update={"exit_code": ran.exit_code, "fault": fault})

    async def _call(self, lookup: Lookup, most: int) -> Found:
        if lookup.tool not in (offered := [tool.name for tool in self.tools]):
            return refusal(f"that tool is not offered. There are: {', '.join(offered) or 'none'}")
        try:
            arguments = dict(json.loads(lookup.arguments or "{}"))
        except (ValueError, TypeError, RecursionError):
            return refusal("arguments must be a JSON object")
        server, _, tool = str(lookup.tool).partition(".")
        if server not in self.servers:
            return refusal("that tool is no longer configured")
        try:
            text, is_error = await servers.call_tool(self.servers[server], tool, arguments)
        except servers.ToolError as error:
            fault = mask(f"The tool {lookup.tool} gave no result: {error}.", self.key_variables)
            return Found(text=fault, fault=fault)
        # More is masked than is kept, so that a secret at the cut is still whole.
        shown = (
            mask(_laid_out(text[: 4 * most]), self.key_variables).encode(errors="replace").decode().replace("\0", "")
        )
        if is_error:
            return Found(text=f"The tool reported an error: {shown[:most]}")
        found = _result(lookup, shown, most)
        fault = f"A result of {lookup.tool} had {len(text):,} characters, and only its start was shown."
        return found.model_copy(update={"fault": fault}) if found.text.endswith("[cut here]") else found


def _laid_out(text: str) -> str:
    """JSON on one line is given a line for each value, so that a part of it can be named and read."""
    try:
        return text if "\n" in text.strip() else json.dumps(json.loads(text), indent=1, ensure_ascii=False)
    except (ValueError, RecursionError):
        return text


def _result(lookup: Lookup, text: str, most: int, *heading: str) -> Found:
    """A result under a path of its own, in numbered lines. A long line is broken, and not cut."""
    pieces = [piece for line in text.splitlines() for piece in _PIECE.findall(line)[:-1] or [""]] or ["[no output]"]
    kept: list[str] = []
    for piece in pieces:
        if (most := most - len(piece) - len(str(len(kept))) - 3) < 0 and kept:
            kept.append("[cut here]")
            break
        kept.append(piece)
    path = _path(lookup, *heading, *kept)
    rows = (f"{number}| {line}" for number, line in enumerate(kept, 1))
    return Found(text="\n".join([f"Path: {path}", *heading, *rows]), path=path, output=tuple(kept))


def _path(lookup: Lookup, *texts: str) -> str:
    """The same lookup with the same result gets the same path, whoever asked."""
    return f"result:{digest([lookup.model_dump(exclude_defaults=True), texts])[:10]}"
