"""The built-in protocols, by the name that a run is stored with."""

from typing import Any

from ..engine.protocol import Protocol
from ..errors import InputError
from .council.flow import COUNCIL
from .panel.flow import PANEL
from .poll.flow import POLL
from .refutation.flow import REFUTATION
from .revision.flow import REVISION

PROTOCOLS: dict[str, Protocol[Any, Any]] = {
    protocol.name: protocol for protocol in (COUNCIL, PANEL, POLL, REFUTATION, REVISION)
}


def protocol_named(name: str, own: Protocol[Any, Any] | None = None) -> Protocol[Any, Any]:
    if own and own.name == name:
        return own
    if name not in PROTOCOLS:
        raise InputError(f"This run's protocol, {name!r}, is not built in. From Python, pass it as protocol=.")
    return PROTOCOLS[name]
