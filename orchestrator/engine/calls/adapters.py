"""Finding, building and closing adapters. This is the only place that reads a key."""

import os
import re
from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from urllib.parse import urlsplit

import anyio

from ...errors import InputError
from ...settings import Config, ProviderConfig, shipped
from ...settings.config import CLOUDS
from .machine import is_loopback
from .models import caches
from .provider import Endpoint, Provider, ProviderError

GROUP = "orchestrator.providers"
NO_LIVE_CALLS = "COUNCIL_NO_LIVE_CALLS"
KEY_FRAGMENT_LENGTH = 16
SHORTEST_SECRET = 8  # shorter values are placeholders such as "ollama"


@cache
def installed() -> dict[str, EntryPoint]:
    """A plug-in outranks an adapter of ours with the same name."""
    return {entry.name: entry for entry in sorted(entry_points(group=GROUP), key=_is_plug_in)}


def _is_plug_in(entry: EntryPoint) -> bool:
    return not entry.module.startswith(f"{GROUP}.")


def key_variables(config: Config) -> list[str]:
    """Every variable that may hold a provider's or a tool's key, whether or not the pool uses it."""
    names = [provider.get("api_key_env") for provider in shipped("providers").values()]
    names += [name for provider in config.providers.values() for name in provider.variables]
    names += [name for tool in config.tools.values() for name in tool.variables]
    return sorted({name for name in names if name})


def read_key(variable: str | None) -> str | None:
    return os.environ.get(variable or "", "").strip() or None


def _redact_key(key: str, text: str, mark: str) -> str:
    """Replace the key with `mark`. Long fragments go too, since a message may hold the key cut or escaped."""
    size = min(len(key), KEY_FRAGMENT_LENGTH)
    pieces = [key[start : start + size] for start in range(len(key) - size + 1)]
    hits = sorted(found.start() for piece in pieces if piece in text for found in re.finditer(re.escape(piece), text))
    kept, end = [], 0
    for hit in hits:
        if hit >= end:
            kept += [text[end:hit], mark]
        end = hit + size
    return "".join(kept) + text[end:]


class Adapters:
    """Loads one adapter for each provider on first use. The caller closes those that it passes as `given`."""

    def __init__(self, config: Config, given: Mapping[str, Provider] | None = None) -> None:
        self._config = config
        self._given = dict(given or {})
        self._built: dict[str, Provider] = {}
        keys = {variable: read_key(variable) or "" for variable in key_variables(config)}
        self.secrets = {variable: key for variable, key in keys.items() if len(key) >= SHORTEST_SECRET}

    def get(self, name: str) -> Provider:
        if name in self._given:
            return self._given[name]
        if name not in self._built:
            self._built[name] = self._entry_point(name).load()(self._endpoint(name))
        return self._built[name]

    def is_scripted(self, name: str) -> bool:
        """Answers without building an adapter, since the process that plans a cluster's batch may have no key."""
        adapter = self._given.get(name) or self._built.get(name)
        return bool(getattr(adapter, "scripted", False)) if adapter else self._entry_point(name).name == "scripted"

    def check_name(self, name: str) -> None:
        """Refuse a provider that is not known, without loading it."""
        if name not in self._given:
            self._entry_point(name)

    def redact(self, text: str) -> str:
        """Text from a server, made safe to store: no key, and nothing that UTF-8 cannot hold."""
        for variable, key in self.secrets.items():
            text = _redact_key(key, text, f"[${variable}]")
        return text.encode(errors="replace").decode()

    def refuse_keys(self, text: str, where: str = "The input or the config") -> None:
        if held := [variable for variable, key in self.secrets.items() if key in text]:
            raise InputError(
                f"{where} holds the key in ${held[0]}, which would be stored and sent to every model. Take it out."
            )

    async def aclose(self) -> None:
        with anyio.move_on_after(5, shield=True):
            for adapter in self._built.values():
                if close := getattr(adapter, "aclose", None):
                    await close()

    def _entry_point(self, name: str) -> EntryPoint:
        own = self._config.providers.get(name)
        # A plug-in needs no table in the config: its name is its api.
        is_plug_in = (
            name in installed() and _is_plug_in(installed()[name]) and not (own and "api" in own.model_fields_set)
        )
        provider = self._config.provider(name)
        api = name if is_plug_in else provider.api
        if not (own or is_plug_in or name in shipped("providers")):
            known = sorted({*shipped("providers"), *installed(), *self._config.providers, *self._given})
            raise InputError(
                f"There is no provider {name!r}. Use one of {', '.join(known)}, "
                f"or add [providers.{name}] with a base_url to the config."
            )
        if api not in installed():
            raise InputError(f"providers.{name}.api: no adapter {api!r}. Installed: {', '.join(sorted(installed()))}.")
        if api in ("openai", "anthropic") and not provider.base_url:
            raise InputError(f"providers.{name} needs a base_url, such as http://127.0.0.1:8000/v1.")
        if api == "command" and not provider.command:
            raise InputError(f'providers.{name} needs a command, such as ["my-model", "--name", "{{model}}"].')
        return installed()[api]

    def _endpoint(self, name: str) -> Endpoint:
        provider = self._config.provider(name)
        # A cloud signs in where it has no key.
        has_key = provider.api_key_env and (provider.api not in CLOUDS or read_key(provider.api_key_env))
        key = _secret(provider.api_key_env) if has_key else None
        base_url = read_key(provider.base_url_env) or provider.base_url
        if os.environ.get(NO_LIVE_CALLS) and (target := _live_target(provider, base_url)):
            raise InputError(f"${NO_LIVE_CALLS} is set, so {name} at {target} may not be called.")
        # An agent that saw a key would bill it, and not the subscription.
        others = {*key_variables(self._config)} - {*provider.variables}
        environment = {variable: value for variable, value in os.environ.items() if variable not in others}
        preset = shipped("providers").get(name, {})
        return Endpoint(
            name=name,
            base_url=base_url,
            api_key=key,
            official=name == provider.api and base_url == preset.get("base_url"),
            idle_timeout=self._config.retry.idle_timeout,
            stream=provider.stream,
            structured_output=provider.structured_output,
            output_cap_field=provider.output_cap_field,
            prompt_cache=caches(provider),
            extra_body=provider.extra_body,
            headers=provider.headers | {header: _secret(each) for header, each in provider.headers_env.items()},
            query=provider.query,
            stream_usage=provider.stream_usage,
            region=provider.region,
            project=provider.project,
            command=provider.command,
            environment=environment | provider.command_env if provider.command else {},
            output=provider.output,
        )


def _secret(variable: str | None) -> str:
    if not (value := read_key(variable)):
        raise ProviderError("auth", f"${variable} is not set")
    if not (value.isascii() and value.isprintable()):
        raise ProviderError("auth", f"${variable} holds a character that no key has")
    return value


def _live_target(provider: ProviderConfig, base_url: str | None) -> str | None:
    """What a call would reach, unless that is a server on loopback or a program named by its whole path."""
    if provider.api == "command":
        return None if Path(provider.command[0]).is_absolute() else provider.command[0]
    if base_url:
        return None if is_loopback(urlsplit(base_url).hostname) else base_url
    return "its cloud" if provider.api in CLOUDS else None
