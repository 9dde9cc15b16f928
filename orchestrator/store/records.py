"""A run as the store holds it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ..values import Value, canon, digest, sha256
from .journal import Entry

ANSWERED = ("complete", "degraded")
ENDED = (*ANSWERED, "declined")
"""A run with one of these statuses is never run again."""


class RunSpec(Value):
    """All that a run starts from. With the journal's replies, it decides the result."""

    run_id: str
    protocol: str
    rules: int
    decision_id: str | None
    brief: dict[str, Any]
    seed: str
    rotation: int
    setup: str
    """The digest of the config and the prompts."""
    notices: tuple[dict[str, Any], ...] = ()
    """Disclosures that were due before the run began."""

    @property
    def digest(self) -> str:
        # Defaults are left out, so that a field added later changes no stored hash.
        return digest(self.model_dump(exclude_defaults=True))


class RunInfo(Value):
    run_id: str
    protocol: str
    decision_id: str | None
    title: str
    created_at: datetime
    status: str
    """A result's status, `running` or `interrupted`."""
    answer: str | None
    cost_usd: float | None


@dataclass(frozen=True)
class StoredRun:
    info: RunInfo
    spec: RunSpec
    setup: Mapping[str, Any]
    entries: tuple[Entry, ...]
    result: Mapping[str, Any] | None
    seal: str | None


@dataclass(frozen=True)
class Activity:
    """A run without its packet and prompts, which may be large."""

    info: RunInfo
    entries: tuple[Entry, ...]
    """Its requests and outcomes."""
    error: str | None


def seal(spec: RunSpec, entries: Iterable[Entry], result: Mapping[str, Any]) -> str:
    """One hash over all of a run that has ended."""
    return sha256(spec.digest, *sorted(entry.digest for entry in entries), canon(result))


def damaged(run_id: str, protocol: str, decision_id: str | None, cause: str) -> dict[str, Any]:
    """The result that stands for a run of a batch that can be neither read nor resumed."""
    counts = ("calls", "input_tokens", "output_tokens", "cached_tokens", "known_cost_usd", "unsettled_calls")
    return {
        "format": 1,
        "run_id": run_id,
        "decision_id": decision_id,
        "protocol": protocol,
        "status": "failed",
        "option": None,
        "error": f"{cause} To have it run anew: council delete {run_id}",
        "disclosures": [],
        "seats": [],
        "usage": dict.fromkeys([*counts, "unsettled_usd"], 0) | {"cost_usd": None},
    }
