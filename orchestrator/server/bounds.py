"""From a client's request to the arguments of `convene`, within the operator's roots, models and cap."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..api.running import Options, configure
from ..api.sequels import config_of, following, revisiting
from ..api.stored import load_run
from ..decisions import Decision
from ..decisions.evidence_flags import LINES
from ..engine.calls.pools import keyed_pool
from ..engine.lookups.servers import require_servers
from ..errors import InputError
from ..protocols.options import fields_of
from ..protocols.registry import protocol_named
from ..protocols.sandboxing import SandboxOptions
from ..workspace.secrets import is_secret
from .requests import DecisionRequest, Request


@dataclass(frozen=True)
class Offer:
    """What the operator started the server with. A request may ask for these, and for nothing more."""

    tools: Sequence[str] = ()
    allow_run: bool = False


class Bounds:
    def __init__(self, roots: Sequence[Path], options: Options, offer: Offer) -> None:
        self.roots = roots
        self._options = options
        self.config = configure(options)
        self.offer = offer
        require_servers(self.config, offer.tools)
        if offer.allow_run:
            self.config.sandbox.ready()

    @property
    def withheld(self) -> set[str]:
        """The options that would only be refused."""
        offered = {
            "repo": self.roots,
            "repo_label": self.roots,
            "tools": self.offer.tools,
            "allow_run": self.offer.allow_run,
        }
        return {name for name, offer in offered.items() if not offer}

    @property
    def pool(self) -> tuple[str, ...]:
        return self.config.pool or keyed_pool(self.config)

    @property
    def models(self) -> list[str]:
        config = self.config
        named = (model for each in config.chat_models.values() for model in each.pool)
        return list(dict.fromkeys([*self.pool, *filter(None, [config.chair]), *named]))

    def cap(self, asked: float | None) -> float | None:
        return min((cap for cap in (asked, self.config.max_cost) if cap is not None), default=None)

    def options_for(self, request: Request) -> dict[str, Any]:
        offered = self.models
        if strays := [model for model in request.models if model not in offered]:
            raise InputError(
                f"This server does not offer {strays[0][:100]!r}. Its models: {', '.join(offered) or 'none'}."
            )
        protocol = protocol_named(request.protocol)
        if issubclass(protocol.options, SandboxOptions):
            self._check_offer(dict(request))

        def inside(path: Path | str) -> Path:
            return confined(str(path), self.roots)[1]

        given = {name: _paths(value, inside) for name, value in request if name in fields_of(protocol)}
        given = {**self._options, **(protocol.confine(given, inside) if protocol.confine else given)}
        given |= {"max_cost": self.cap(request.max_cost), "models": request.models or self._options.get("models")}
        given |= {"seed": request.seed} if request.seed is not None else {}
        return given

    async def arguments(self, request: Request) -> tuple[Decision | None, dict[str, Any]]:
        given = self.options_for(request)
        if not isinstance(request, DecisionRequest):
            return None, given
        decision = request.decision
        revisits = getattr(request, "revisit_of", None)
        if name := request.follow_up_of or revisits:
            earlier = await load_run(name, self._options)
            decision = (revisiting if revisits else following)(decision, earlier)
            before = config_of(earlier)
            given["max_cost"] = self.cap(before.max_cost if request.max_cost is None else request.max_cost)
            given["max_tokens"] = min(filter(None, [before.max_tokens, self.config.max_tokens]), default=None)
        return rooted(decision, self.roots), given

    def _check_offer(self, asked: Mapping[str, Any]) -> None:
        if strays := [name for name in asked.get("tools", ()) if name not in self.offer.tools]:
            offered = ", ".join(self.offer.tools) or "none"
            raise InputError(f"This server was not started with --tool {strays[0][:100]!r}. Its tools: {offered}.")
        if asked.get("allow_run") and not self.offer.allow_run:
            raise InputError("This server was not started with --allow-run, so it runs no command.")


def _paths(value: Any, inside: Callable[[Path], Path]) -> Any:
    """An option's value, with each path in it kept under the roots."""
    if isinstance(value, BaseModel | dict):
        return {name: _paths(each, inside) for name, each in dict(value).items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_paths(each, inside) for each in value]
    return inside(value) if isinstance(value, Path) else value


def resolved_roots(roots: Sequence[Path | str]) -> list[Path]:
    if missing := [root for root in roots if not Path(root).is_dir()]:
        raise InputError(f"--root {missing[0]}: no such folder.")
    return [Path(root).resolve() for root in roots]


def confined(path: str, roots: Sequence[Path]) -> tuple[Path, Path]:
    """The root that holds the path, and the path with its links followed. One that exists is preferred."""
    if not roots:
        raise InputError(f"{path[:200]!r}: this server reads no files. Send the text, or start it with --root.")
    found = [
        (root, Path(os.path.realpath(root / path.replace("\\", "/"))))
        for root in roots
        if path.isprintable() and max(len(part.encode()) for part in path.split("/")) < 256
    ]
    inside = [(root, real) for root, real in found if real.is_relative_to(root)]
    if not inside or any(is_secret(real.relative_to(root).as_posix()) for root, real in inside):
        raise InputError(f"{path[:200]!r} is outside the server's roots, or may hold credentials.")
    return next((pair for pair in inside if os.path.exists(pair[1])), inside[0])  # noqa: PTH110


def rooted(decision: Decision, roots: Sequence[Path]) -> Decision:
    if decision.folder:  # Its uploads. No request can set this.
        return decision
    files = [item.file for item in decision.evidence if item.file]
    paths = [*(re.sub(LINES, r"\1", file) for file in files), *(item.path for item in decision.sources)]
    folders = {confined(path, roots)[0] for path in paths}
    if len(folders) > 1:
        raise InputError("A decision's files must all lie under one of the server's roots.")
    return decision.with_origin(folder=next(iter(folders), None))
