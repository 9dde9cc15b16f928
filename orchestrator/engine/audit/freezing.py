"""The hash chain of frozen rounds."""

from collections.abc import Mapping
from typing import Any

from ...store import Journal, Key, RunSpec


def chain(journal: Journal) -> list[Key]:
    """The freezes in the order that they were made."""
    return [entry.key for entry in sorted(journal.of_kind("freeze"), key=lambda entry: entry.body["index"])]


class Freezer:
    def __init__(self, spec: RunSpec, journal: Journal) -> None:
        self._spec = spec
        self._journal = journal
        self._chain = chain(journal)

    def freeze(self, round: str, lost: Mapping[str, str]) -> None:
        """Close a round with an entry that hashes its entries and the previous freeze (or the run's spec)."""
        body: dict[str, Any] = {
            "index": len(self._chain),
            "previous": self._journal.digest_of(self._chain[-1]) if self._chain else self._spec.digest,
            "entries": {str(entry.key): entry.digest for entry in self._journal.of_round(round)},
            "lost": dict(lost),
        }
        self._chain.append(Key("freeze", round))
        self._journal.stage({self._chain[-1]: body})
