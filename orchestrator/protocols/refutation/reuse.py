"""`--reuse`: answers of earlier runs that still hold, since all that their seats read is unchanged."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import anyio
from pydantic_core import to_jsonable_python

from ...engine.lookups.toolbox import Looked
from ...engine.rounds.run import Run
from ...values import digest
from ...workspace import RefusedError, Tree
from ...workspace.lookups import under
from .result import RefutationBrief

REUSABLE = "reusable"

Stored = dict[str, Any]
"""An answer's `value`, the `run` that paid for it, and by path a hash of what its seats `read` there."""


@dataclass
class Reuse:
    """It serves the first hop only. Every run stores its answers, and one with `--reuse` looks for them."""

    run: Run
    brief: RefutationBrief
    tree: Tree
    _found: dict[str, Stored] = field(default_factory=dict)
    _kept: dict[str, Stored] = field(default_factory=dict)

    def key(self, *given: object) -> str:
        """Of a task, under this run's models and prompts. A rotation of the same pool changes nothing."""
        table, brief = self.run.table, self.brief
        models = [
            (name, table.setup.models[name].small, table.config.models.get(name)) for name in sorted(table.config.pool)
        ]
        setting = [models, table.setup.prompts.sources, brief.verticals, brief.sandbox, brief.diff is None]
        return digest(to_jsonable_python([setting, given]))

    async def find(self, name: str, keys: Iterable[str]) -> dict[str, Stored]:
        """The answers to these tasks that still hold."""
        if not self.brief.reuse:
            return {}
        wanted = set(keys)

        async def look() -> dict[str, Stored]:
            stored = [
                pair
                for each in (await self.run.others(REUSABLE)).values()
                for pair in each.items()
                if pair[0] in wanted
            ]
            return await anyio.to_thread.run_sync(self._still_true, stored)

        found: dict[str, Stored] = await self.run.remember(f"reused {name}", look)
        self._found |= found
        return found

    def keep(self, key: str, value: object, files: Iterable[str], looked: Iterable[Looked]) -> None:
        # A command may read any file, and so may a search with no path.
        paths = {*files, *("" if each.lookup.kind == "run" else each.lookup.path or "" for each in looked)}
        self._kept[key] = {"run": self.run.id, "value": to_jsonable_python(value), "read": sorted(paths)}

    async def store(self) -> None:
        def stamped() -> dict[str, Stored]:
            state = cache(partial(_state, self.tree))
            new = {
                key: each | {"read": {path: state(path) for path in each["read"]}} for key, each in self._kept.items()
            }
            return self._found | new

        await self.run.observe(REUSABLE, stamped)

    def _still_true(self, stored: list[tuple[str, Stored]]) -> dict[str, Stored]:
        state = cache(partial(_state, self.tree))
        return {
            key: each for key, each in reversed(stored) if all(state(path) == was for path, was in each["read"].items())
        }


def _state(tree: Tree, path: str) -> str:
    """A hash of all that lies at or under a path, now and on the base."""

    def entries(side: Tree) -> object:
        try:
            return [(name, side.manifest[name]) for name in sorted(under(side.manifest, side.locate(path)))]
        except RefusedError as error:
            return str(error)

    return digest([entries(side) for side in (tree, tree.base) if side])
