"""A run's journal: entries that are appended, hashed, and never changed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from pydantic_core import to_json
from sqlalchemy import Connection

from ..errors import ReplayError, StoreError
from ..values import canon, sha256
from . import shared_texts
from .writer import Lease, Writer

Kind = Literal[
    "text",  # a part of a prompt, stored once a run; `round` holds its hash
    "request",  # a call about to leave, with its worst-case cost
    "outcome",  # its reply or its failure, with what it cost
    "move",  # a seat going to another model
    "freeze",  # a round closed
    "note",  # a choice that a replay must not make again; `round` holds its name
    "stop",  # the run stopped, resumably
]


class Key(NamedTuple):
    kind: Kind
    round: str = ""
    seat: str = ""
    turn: int = 0
    attempt: int = 0

    def __str__(self) -> str:
        return f"{self.kind}/{self.round}/{self.seat}/{self.turn}/{self.attempt}"


class Entry(NamedTuple):
    key: Key
    body: Mapping[str, Any]
    digest: str

    @property
    def is_intact(self) -> bool:
        return self.digest == sha256(str(self.key), canon(self.body))


class Journal:
    """Reads come from memory. With no lease it is read-only, for a replay."""

    def __init__(
        self, entries: Iterable[Entry] = (), *, lease: Lease | None = None, writer: Writer | None = None
    ) -> None:
        self.lease = lease
        self._writer = writer
        self._entries: dict[Key, Entry] = {}
        self._by_round: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._add(entry)
        self._staged: list[tuple[Any, ...]] = []
        self._shared: dict[str, str] = {}
        self._failure: StoreError | None = None

    def __iter__(self) -> Iterator[Entry]:
        return iter(self._entries.values())

    def __contains__(self, key: Key) -> bool:
        return key in self._entries

    def get(self, key: Key) -> Mapping[str, Any] | None:
        entry = self._entries.get(key)
        return entry.body if entry else None

    def of_kind(self, kind: Kind) -> list[Entry]:
        return sorted((entry for entry in self if entry.key.kind == kind), key=lambda entry: entry.key)

    def of_round(self, round: str) -> list[Entry]:
        """The requests, outcomes and moves of a round's seats."""
        return self._by_round[round]

    def digest_of(self, key: Key) -> str:
        return self._entries[key].digest

    def stage(self, bodies: Mapping[Key, Mapping[str, Any]]) -> None:
        """Add entries that the next `write` stores. A write precedes every effect outside the run."""
        if self.lease is None:
            raise ReplayError(f"The journal lacks {next(iter(bodies), 'an entry')}.")
        for key, body in bodies.items():
            # For a text entry, `to_json` gives the same bytes as `canon` and is several times faster.
            text = to_json(body).decode() if key.kind == "text" else canon(body)
            self._add(entry := Entry(key, body, sha256(str(key), text)))
            if isinstance(body, shared_texts.SharedText):
                text = canon(shared_texts.parted(body, self._shared))
            self._staged.append((self.lease.run_id, *key, text, entry.digest))

    async def write(
        self,
        bodies: Mapping[Key, Mapping[str, Any]],
        change: Callable[[Connection], object] | None = None,
        *,
        closing: bool = False,
    ) -> None:
        """Store the entries and make the change together, and return once they are durable."""
        if self._failure and not closing:
            raise self._failure  # a later entry may depend on one that was not stored
        self.stage(bodies)
        rows, self._staged = [] if self._failure else self._staged, []
        shared, self._shared = self._shared, {}
        try:
            if self._writer and (rows or change):
                await self._writer.commit(self.lease, rows, change, shared)
        except StoreError as error:
            self._failure = error
            raise

    def _add(self, entry: Entry) -> None:
        self._entries[entry.key] = entry
        if entry.key.seat:
            self._by_round[entry.key.round].append(entry)
