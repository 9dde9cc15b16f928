"""The installed protocols, ours among them, by the name that a run is stored with."""

from functools import cache
from importlib.metadata import entry_points
from typing import Any

from ..decisions import Packet
from ..engine.events import LOGGER
from ..engine.protocol import Protocol
from ..errors import InputError
from ..store import Key, StoredRun
from .inquiry.result import EXHIBITS, Exhibit, with_exhibits

GROUP = "orchestrator.protocols"

# The CLI and the servers use these option names, so a protocol that takes a decision may not.
RESERVED = {
    *("config", "preset", "models", "model", "chair", "store", "substitute", "no_substitute", "seed", "rotation"),
    *("max_cost", "max_tokens", "max_parallel", "providers", "on_event", "session", "run_id", "protocol", "decision"),
    *("question", "option", "evidence", "root", "format", "json", "strict", "quiet", "log_json", "dry_run", "file"),
    *("out", "samples", "concurrency", "provider_batch", "keep_going", "cluster", "detach", "fresh", "weights"),
    *("escalate_below", "panels", "on_progress", "follow_up_of", "idempotency_key", "consent_confirmed"),
}

AnyProtocol = Protocol[Any, Any]


@cache
def installed() -> dict[str, AnyProtocol]:
    """Load the protocols. A plug-in cannot replace a built-in one, and a broken one is skipped with a warning."""
    found: dict[str, AnyProtocol] = {}
    for entry in sorted(entry_points(group=GROUP), key=lambda e: (not e.module.startswith("orchestrator."), e.name)):
        try:
            protocol = entry.load()
            if not isinstance(protocol, Protocol) or protocol.name in found:
                raise TypeError("it is no Protocol, or its name is taken")
            if protocol.takes_decision and (taken := RESERVED & protocol.options.model_fields.keys()):
                raise TypeError(f"its option {min(taken)!r} needs another name")
            found[protocol.name] = protocol
        except Exception as error:
            LOGGER.warning("The protocol %s (%s) cannot be loaded: %s", entry.name, entry.value, error)
    return found


def protocol_named(name: str | AnyProtocol, own: AnyProtocol | None = None) -> AnyProtocol:
    if isinstance(name, Protocol):
        return name
    if own and own.name == name:
        return own
    if name not in installed():
        known = ", ".join(installed()) or "none, so install council anew"
        raise InputError(
            f"No protocol {name!r} is installed. There are: {known}. From Python, pass yours as protocol=."
        )
    return installed()[name]


def deciding() -> list[AnyProtocol]:
    """The installed protocols that take a decision."""
    return [protocol for protocol in installed().values() if protocol.takes_decision]


def packet_of(stored: StoredRun) -> Packet | None:
    """A stored run's packet with its exhibits, if it has one. It is the brief itself or the brief's `packet`."""
    protocol, brief = installed().get(stored.spec.protocol), stored.spec.brief
    data = brief if protocol and protocol.brief is Packet else brief.get("packet")
    notes = (entry.body["value"][EXHIBITS] for entry in stored.entries if entry.key == Key("note", EXHIBITS))
    exhibits = [Exhibit.model_validate(each) for note in notes for each in note]
    return with_exhibits(Packet.model_validate(data), exhibits) if data else None
