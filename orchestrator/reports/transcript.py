"""Each call of a run: the exact prompt that the seat saw, and what came back."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..document import Block, Code, Heading, Paragraph
from ..engine.rounds.seat_runner import describe_place
from ..store import Journal, Key, StoredRun
from ..store.records import Activity


@dataclass(frozen=True)
class Exchange:
    key: Key
    request: Mapping[str, Any]
    prompt: tuple[tuple[str, str], ...]
    """Each part's role (`system`, `shared`, `user` or `assistant`) and text."""
    outcome: Mapping[str, Any] | None


def exchanges(stored: StoredRun | Activity) -> list[Exchange]:
    """A run's calls, in the order that they were sent."""
    journal = Journal(stored.entries)

    def text(digest: str) -> str:
        return str((journal.get(Key("text", digest)) or {}).get("text", ""))

    return [
        Exchange(
            key=entry.key,
            request=entry.body,
            prompt=tuple((role, text(digest)) for role, digest in entry.body["prompt"] if text(digest)),
            outcome=journal.get(entry.key._replace(kind="outcome")),
        )
        for entry in sorted(journal.of_kind("request"), key=lambda entry: entry.body["at"])
    ]


def transcript(exchange: Exchange) -> Iterator[Block]:
    yield Heading(f"{exchange.request['model']}: {describe_place(exchange.key)}", 1)
    for role, text in exchange.prompt:
        yield Heading(f"Prompt: {role}")
        yield Code(text)
    outcome = exchange.outcome or {"error": "The process ended before an outcome came."}
    yield Heading(f"Reply ({outcome['stop']})" if "stop" in outcome else "No reply")
    if "error" in outcome:
        yield Paragraph(outcome["error"])
    if "text" in outcome:
        yield Code(outcome["text"])
