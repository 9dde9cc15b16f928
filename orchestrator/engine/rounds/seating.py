"""Which model takes which seat. Nothing here calls a model or touches the store."""

from collections.abc import Collection, Iterable
from itertools import cycle, islice

from ..setup import Setup

_MOST_CODE = 60_000


class Seating:
    def __init__(self, setup: Setup, rotation: int) -> None:
        self.setup = setup
        self.config = setup.config
        self.rotation = rotation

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
