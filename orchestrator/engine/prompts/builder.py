"""What each seat is given to read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from ...decisions import Packet
from ...errors import InputError
from ..lookups.toolbox import Toolbox
from ..replies.citations import Citations
from ..replies.schemas import Schema, parsed, schema_text, shape, without_later_fields, without_null
from ..rounds.seats import Seat
from ..setup import Setup
from .blinding import Blinder
from .grammar import Grammar

_TREE_ONLY = Toolbox().offer | {"tree": True}


@dataclass(frozen=True, slots=True)
class Prompt:
    system: str
    shared: str
    task: str
    schema: Schema
    """The schema sent to the provider. A small model gets a tighter one than `expected`."""
    expected: Schema
    packet_digest: str | None
    skipped: frozenset[str]
    """Fields that a small model is not asked to fill."""
    reused: bool = False
    """Whether other runs have the same `shared`."""


class PromptBuilder:
    def __init__(self, setup: Setup, protocol: str, seed: str) -> None:
        self.setup = setup
        self.seed = seed
        stored = setup.prompts.protocols.get(protocol, {})
        self._replies = stored.get("replies", {})
        self._is_first_engine = stored.get("engine", 1) < 2
        self.citations = Citations(as_typed=self._is_first_engine)
        self._shown: list[tuple[Packet, str, str]] = []

    def as_asked(self, role: str, reply: type[BaseModel], data: Any) -> Any:
        """A reply's data for another prompt, with only the fields that this run asked for."""
        return without_later_fields(data, parsed(self._schema(role, reply)), parsed(schema_text(reply)))

    def _schema(self, role: str, reply: type[BaseModel]) -> str:
        """The role's reply schema as it was stored when the run began."""
        today = schema_text(reply)
        stored: str = self._replies.get(role, today)
        for name, field in reply.model_fields.items() if stored != today else ():
            if field.is_required() and name not in parsed(stored)["properties"]:
                raise InputError(f"The run began before {reply.__name__} had {name}. Give it a default, or start anew.")
        return stored

    def blinder(self, packet: Packet, authors: Mapping[str, str], lenses: Iterable[str]) -> Blinder:
        """Make a blinder for text that another seat will read. `authors` maps each author's seat to its model."""
        # Spare models are left out, since one that a resume adds must not change what an earlier round read.
        seated = {*self.setup.config.pool, *authors.values(), *filter(None, [self.setup.config.chair])}
        bare = {name for model in seated for name in (model.partition("/")[2], model.rpartition("/")[2])}
        ids = [*authors, *seated, *(name for name in bare if len(name) > 2)]
        return Blinder(ids=ids, lenses=lenses, known=packet.words, every_mention=self._is_first_engine)

    def render(self, name: str, /, **variables: Any) -> str:
        return self.setup.prompts.render(f"{name}.md", seed=self.seed, **variables)

    def prompt(self, seat: Seat[Any], model: str) -> Prompt:
        small = self.setup.models[model].small
        shared, packet_digest = self.show(seat.packet) if seat.packet else ("", None)
        stored = self._schema(seat.role, seat.reply)
        reply = without_null(stored, seat.required, seat.omitted)
        schema, skipped = parsed(reply), frozenset[str]()
        offer = seat.tools.offer if seat.tools else _TREE_ONLY
        task = self.render(seat.role, small=small, packet=seat.packet, **{"offer": offer, **seat.view})
        if small:
            grammar = Grammar(self.setup.prompts.grammar.get(seat.role, {}), seat.choices)
            schema, skipped = grammar.tighten(schema, seat.grammar(grammar) if seat.grammar else {}), grammar.skipped
        form = self.setup.prompts.fixed("reply.md", small=small, shape=shape(reply), fields=tuple(schema["properties"]))
        system = self.setup.prompts.fixed("system.md", small=small)
        task = f"{task}\n\n{form}".strip()
        if common := tuple(item for item in seat.packet.evidence if item.shared) if seat.packet else ():
            shared, task = self.setup.prompts.shared_by_rows(common), f"{shared}\n\n{task}"
        return Prompt(system, shared, task, schema, parsed(stored), packet_digest, skipped, bool(common))

    def show(self, packet: Packet) -> tuple[str, str]:
        """The packet's rendered text, without what a batch's rows share, and its digest."""
        for known, text, digest in self._shown:
            if known is packet:
                return text, digest
        own = tuple(item for item in packet.evidence if not item.shared)
        shown = packet if len(own) == len(packet.evidence) else packet.model_copy(update={"evidence": own})
        self._shown.append((packet, self.render("packet", packet=shown), packet.digest))
        return self._shown[-1][1:]
