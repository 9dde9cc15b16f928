"""Who sits where, and what each is given to read. Nothing here calls a model or touches the store."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

from pydantic import BaseModel

from ...decisions import Packet
from ..prompts.blinding import Blinder
from ..prompts.grammar import Grammar
from ..replies.schemas import Schema, shape, wire_schema
from ..setup import Setup
from .seats import Seat

_MOST_CODE = 60_000


@dataclass(frozen=True, slots=True)
class Prompt:
    system: str
    shared: str
    task: str
    schema: Schema
    packet_digest: str | None
    skipped: frozenset[str]
    """Fields that a small model is spared."""


class Table:
    def __init__(self, setup: Setup, *, seed: str, rotation: int) -> None:
        self.setup = setup
        self.config = setup.config
        self.seed = seed
        self.rotation = rotation
        self._shown: list[tuple[Packet, str, str]] = []

    def models(self, count: int, *, start: int = 0, avoid: Collection[str] = ()) -> list[str]:
        """The models for `count` seats from seat `start` on: seat i gets `pool[(i + rotation) % len(pool)]`.

        Those in `avoid` are passed over, unless the pool has no others.
        """
        pool = self.config.pool
        first = (start + self.rotation) % len(pool)
        turned = pool[first:] + pool[:first]
        return list(islice(cycle([model for model in turned if model not in avoid] or turned), count))

    def chair(self, *, start: int = 0, avoid: Collection[str] = ()) -> str:
        return self.config.chair or self.models(1, start=start, avoid=avoid)[0]

    def families(self, models: Iterable[str]) -> set[str]:
        return {self.setup.models[model].family for model in models}

    def across_families(self, count: int, *, start: int = 0, unlike: Collection[str] = ()) -> list[str]:
        """Models of as many families as the pool has, leaving out the families in `unlike` if any other is there."""
        families: dict[str, list[str]] = {}
        for model in self.models(len(self.config.pool), start=start):
            families.setdefault(self.setup.models[model].family, []).append(model)
        lines = [models for family, models in families.items() if family not in unlike] or list(families.values())
        return [next(line) for line in islice(cycle([cycle(models) for models in lines]), count)]

    def kin(self, families: Collection[str]) -> frozenset[str]:
        return frozenset(name for name, model in self.setup.models.items() if model.family in families)

    @property
    def room(self) -> int:
        """The characters of code that any model of the pool can be shown, with space left for lookups."""
        models = [self.setup.models[name] for name in self.config.pool]
        return min(3000 if model.small else min(model.context_window or _MOST_CODE, _MOST_CODE) for model in models)

    def blinder(self, packet: Packet, authors: Mapping[str, str], lenses: Iterable[str]) -> Blinder:
        """For text that another seat will read. `authors` gives the model of each seat that wrote it."""
        # Not every known model: one that a resume adds must not change what an earlier round read.
        seated = {*self.config.pool, *authors.values(), *filter(None, [self.config.chair])}
        bare = {name for model in seated for name in (model.partition("/")[2], model.rpartition("/")[2])}
        ids = [*authors, *seated, *(name for name in bare if len(name) > 2)]
        return Blinder(ids=ids, lenses=lenses, known=packet.words)

    def render(self, name: str, /, **variables: Any) -> str:
        return self.setup.prompts.render(f"{name}.md", seed=self.seed, **variables)

    def prompt(self, seat: Seat[Any], model: str) -> Prompt:
        small = self.setup.models[model].small
        shared, packet_digest = self.show(seat.packet) if seat.packet else ("", None)
        reply: type[BaseModel] = seat.reply
        schema, skipped = wire_schema(reply), frozenset[str]()
        task = self.render(seat.role, small=small, packet=seat.packet, **seat.view)
        if small:
            grammar = Grammar(self.setup.prompts.grammar.get(seat.role, {}), seat.choices)
            schema, skipped = grammar.tighten(schema, seat.grammar(grammar) if seat.grammar else {}), grammar.skipped
        form = self.setup.prompts.fixed("reply.md", small=small, shape=shape(reply), fields=tuple(schema["properties"]))
        return Prompt(
            self.setup.prompts.fixed("system.md", small=small),
            shared,
            f"{task}\n\n{form}".strip(),
            schema,
            packet_digest,
            skipped,
        )

    def show(self, packet: Packet) -> tuple[str, str]:
        """The bytes that every seat gets of a packet, and its digest."""
        for known, text, digest in self._shown:
            if known is packet:
                return text, digest
        self._shown.append((packet, self.render("packet", packet=packet), packet.digest))
        return self._shown[-1][1:]
