"""From decisions to runs. The input is checked whole, and kept in a temporary file, before anything is stored."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Any

from pydantic import BaseModel

from ..decisions import Activation, Decision, Packet, build_packet
from ..decisions.many import Placed
from ..engine.calls.adapters import Adapters
from ..engine.money.estimates import Estimate, context_warnings
from ..engine.protocol import Case, Protocol
from ..engine.results import Disclosure, reading_notices
from ..engine.rounds.table import Table
from ..engine.runner import preview, scripted_notices
from ..engine.setup import Setup
from ..errors import InputError
from ..store import RunSpec
from ..store.batches import Planned
from ..values import canon, digest, sha256


@dataclass(frozen=True)
class PanelSetup:
    """One config's models and prompts."""

    name: str
    setup: Setup
    adapters: Adapters

    @cached_property
    def notices(self) -> list[dict[str, Any]]:
        return [notice.model_dump() for notice in scripted_notices(self.setup, self.adapters)]


@dataclass(frozen=True)
class RunRecipe:
    """What is to be run for each decision."""

    protocol: Protocol[Any, Any]
    options: BaseModel
    samples: int = 1
    seed: str | None = None
    rotation: int | None = None


@dataclass(frozen=True)
class Row:
    id: str
    where: str
    packet: dict[str, Any]
    unseen: dict[str, Any]
    """What the decision holds beside its packet."""
    notices: list[dict[str, Any]]

    def brief(self, recipe: RunRecipe, panel: PanelSetup, sample: int) -> Any:
        config, activation = panel.setup.config, self.unseen["activation"]
        packet = Packet.model_validate({"rubric": config.rubric} | self.packet)
        case = Case(
            config, packet, self.unseen["leading"], activation and Activation(**activation), sample, in_batch=True
        )
        return recipe.protocol.brief_for(case, recipe.options, self.where)


@dataclass
class Plan:
    file: IO[str]
    decisions: int = 0
    digest: str = ""
    largest: Row | None = None

    def read(
        self, source: Iterable[Placed], recipe: RunRecipe, panels: Sequence[PanelSetup], root: Path | None
    ) -> None:
        taken: dict[int, int] = {}
        copies: Counter[str] = Counter()
        most = 0
        for where, decision in source:
            row = _row(where, decision, root)
            if decision.id is None:  # named by its content, so that moving it reruns nothing
                name = f"d-{digest(row.packet)[:10]}"
                copies[name] += 1
                row = replace(row, id=name + f"-{copies[name]}" * (copies[name] > 1))
            if (earlier := taken.setdefault(hash(row.id), self.decisions)) != self.decisions:
                first = next(each.where for index, each in enumerate(self.rows()) if index == earlier)
                raise InputError(f"{where}: the id {row.id!r} is also that of {first}. Give each its own.")
            row.brief(recipe, panels[0], 0)
            line = canon(vars(row))
            for panel in panels:
                panel.adapters.refuse_keys(line, where)
            self.file.write(line + "\n")
            self.decisions, self.digest = self.decisions + 1, sha256(self.digest, line)
            if len(line) > most:
                most, self.largest = len(line), row
        self.check_fit(recipe, panels)

    def check_fit(self, recipe: RunRecipe, panels: Sequence[PanelSetup]) -> None:
        """Check that the largest packet fits each seat's model in every rotation, and so that all packets do."""
        for panel in panels if self.largest else ():
            for rotation in range(len(panel.setup.config.pool)):
                self.preview(self.largest, recipe, panel, rotation)

    def context_warnings(self, recipe: RunRecipe, panels: Sequence[PanelSetup]) -> list[Disclosure]:
        found = (
            warning
            for panel in panels
            for turn in range(len(panel.setup.config.pool))
            for warning in context_warnings(panel.setup, self.preview(self.largest, recipe, panel, turn))
        )
        return list(islice(found, 1))

    def rows(self) -> Iterator[Row]:
        self.file.seek(0)
        return (Row(**json.loads(line)) for line in self.file)

    def runs(
        self, recipe: RunRecipe, panels: Sequence[PanelSetup], only: Collection[tuple[str, str]] | None = None
    ) -> Iterator[Planned]:
        """The batch's runs, in order. `only` limits them to these pairs of decision id and panel name."""
        name = recipe.protocol.name
        fingerprints = [panel.setup.fingerprint(name) for panel in panels]
        for index, row in enumerate(self.rows()):
            scoring = {"expected": row.unseen.get("expected"), "tags": row.unseen.get("tags", [])}
            for panel, fingerprint in zip(panels, fingerprints, strict=True):
                for sample in range(recipe.samples) if only is None or (row.id, panel.name) in only else ():
                    brief = row.brief(recipe, panel, sample).model_dump(mode="json", exclude_defaults=True)
                    rules = panel.setup.prompts.protocols[name]["rules"]
                    key = digest([row.id, name, rules, brief, fingerprint, sample, recipe.seed, recipe.rotation])
                    spec = RunSpec(
                        run_id=f"b-{key[:20]}",
                        protocol=name,
                        rules=rules,
                        decision_id=row.id,
                        brief=brief,
                        seed=sha256(recipe.seed or key, row.id, str(sample))[:32],
                        rotation=index + sample if recipe.rotation is None else recipe.rotation,
                        setup=panel.setup.digest,
                        notices=(*row.notices, *panel.notices),
                    )
                    yield Planned(spec, row.packet["question"], panel.name, sample, scoring)

    def estimate(
        self,
        recipe: RunRecipe,
        panels: Sequence[PanelSetup],
        ended: Mapping[tuple[str, str], int],
        *,
        at_once: int,
        price: float = 1,
    ) -> Estimate:
        totals: dict[str, Any] = dict.fromkeys(Estimate.model_fields.keys() - {"seats", "left_out", "assumes"}, 0)
        slowest, assumes = 0, ""
        for index, row in enumerate(self.rows()):
            for panel in panels:
                if not (left := recipe.samples - ended.get((row.id, panel.name), 0)):
                    continue
                one = self.preview(row, recipe, panel, index)
                slowest, assumes = max(slowest, one.seconds), one.assumes
                for name, total in totals.items():
                    amount = getattr(one, name)
                    totals[name] = None if None in (total, amount) else total + amount * left
        for name in ("cost_usd", "max_cost_usd"):
            totals[name] = totals[name] and round(totals[name] * price, 6)
        return Estimate(**totals | {"seconds": max(slowest, totals["seconds"] // at_once)}, seats=(), assumes=assumes)

    @staticmethod
    def preview(row: Any, recipe: RunRecipe, panel: PanelSetup, rotation: int) -> Estimate:
        turn = rotation if recipe.rotation is None else recipe.rotation
        table = Table(panel.setup, recipe.protocol.name, seed="", rotation=turn)
        brief = row.brief(recipe, panel, 0)
        try:
            return preview(recipe.protocol, brief, table)
        except InputError as error:
            raise InputError(f"{row.where}: {error}") from None


def _row(where: str, decision: Decision, root: Path | None) -> Row:
    try:
        packet: Packet = build_packet(decision, root=root)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    return Row(
        id=decision.id or "",
        where=where,
        packet=packet.model_dump(mode="json", exclude_defaults=True),
        unseen=decision.model_dump(mode="json", include={"expected", "tags", "leading", "activation"}),
        notices=[notice.model_dump() for notice in reading_notices(decision, packet)],
    )
