"""A seat, its answer, and a frozen round of answers."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic

from ...decisions import Packet
from ..lookups.toolbox import Looked, Toolbox
from ..prompts.grammar import Grammar
from ..replies.parsing import Choices, R
from ..replies.schemas import Schema


@dataclass(frozen=True, slots=True, kw_only=True)
class Seat(Generic[R]):
    """One role played by one model in a fresh context. It sees its packet and its view, and nothing else."""

    id: str
    role: str
    """The name of the prompt template."""
    model: str
    reply: type[R]
    packet: Packet | None = None
    view: Mapping[str, Any] = field(default_factory=dict)
    """The template's variables."""
    lens: str | None = None
    choices: Choices = field(default_factory=dict)
    required: tuple[str, ...] = ()
    """Fields in which the schema that is sent allows no null."""
    omitted: tuple[str, ...] = ()
    """Fields with defaults that this seat is not asked for."""
    check: Callable[[R], None] | None = None
    """Checks what the schema cannot. It raises `InvalidReplyError`."""
    tools: Toolbox | None = None
    """Answers the `lookups` that a reply holds in place of an answer. Each answer is journalled."""
    serve: Callable[[R], list[str]] | None = None
    """In place of `tools`, a function of your own that answers them."""
    inspect: Callable[[R], Any] | None = None
    """Like `check`, but it may read outside the run, such as files. Its error or JSON result is journalled."""
    grammar: Callable[[Grammar], Mapping[str, Schema]] | None = None
    """By field, a tighter schema for a small model, which cannot keep to `check` unaided."""
    substitutes: int = 1
    """How many other models may be given the seat."""
    avoid: frozenset[str] = frozenset()
    """Models to take as a substitute only where no other is left."""


@dataclass(frozen=True, slots=True)
class Answer(Generic[R]):
    seat: Seat[R]
    model: str
    """The model that answered, which may be a substitute."""
    reply: R
    packet_digest: str | None
    """The digest of the packet that the journalled request carried."""
    facts: Any = None
    """What the seat's `inspect` returned."""
    looked: tuple[Looked, ...] = ()
    """The lookups of the model that answered."""


@dataclass(frozen=True, slots=True)
class Round(Generic[R]):
    """The answers in seat order, and the seats that gave none."""

    answers: tuple[Answer[R], ...] = ()
    lost: tuple[Seat[R], ...] = ()
    looked: tuple[Looked, ...] = ()
    """Every lookup, also those of models that then failed."""

    def __iter__(self) -> Iterator[Answer[R]]:
        return iter(self.answers)

    def __len__(self) -> int:
        return len(self.answers)

    def __add__(self, other: "Round[R]") -> "Round[R]":
        return Round(self.answers + other.answers, self.lost + other.lost, self.looked + other.looked)

    @property
    def models(self) -> frozenset[str]:
        return frozenset(answer.model for answer in self.answers)
