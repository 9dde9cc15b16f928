"""From decisions to runs. The input is checked whole, and kept in a temporary file, before anything is stored."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Any

from pydantic import BaseModel

from ..decisions import Activation, Packet, build_packet
from ..decisions.doubts import CURE
from ..decisions.many import Entry
from ..document import brief as shortened
from ..engine.calls.adapters import Adapters
from ..engine.money.estimates import COSTS, Estimate, context_warnings
from ..engine.protocol import Case, Protocol
from ..engine.results import UNRECOGNISED, Disclosure, reading_notices
from ..engine.rounds.table import Table
from ..engine.runner import preview, scripted_notices
from ..engine.setup import Setup
from ..errors import InputError
from ..store import RunSpec
from ..store.batches import Planned
from ..store.shared_texts import joiner, parted
from ..values import canon, digest, sha256
from .scratch import Scratch

SKIPPED = "skipped_files"
IDENTICAL = "identical_rows"
ODD_ROWS = "odd_row"

_NO_CASE = re.compile(r"(?i)(grand |sub)?(totals?|sum|summe|gesamt)\W*|\W+")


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
    content: str
    """A digest of its packet."""
    about: str = ""
    """Its first cells, by which a person knows a row of their own table."""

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
    places: Scratch
    """By the number of each row of the user's table, its id. Those past the limit are here too."""
    shared: Packet | None = None
    """It holds the evidence and the sources that every row has."""
    decisions: int = 0
    digest: str = ""
    largest: Row | None = None
    notices: list[Disclosure] = field(default_factory=list)
    _texts: dict[str, str] = field(default_factory=dict)

    def read(
        self,
        source: Iterable[Entry],
        recipe: RunRecipe,
        panels: Sequence[PanelSetup],
        root: Path | None,
        limit: int | None = None,
    ) -> None:
        most = copies = unsure = 0
        first_unsure: list[str] = []
        with closing(Scratch()) as seen:
            for entry in source:
                is_past = self.decisions == limit
                if is_past and not entry.number:
                    break
                row = self._row(entry, root, seen)
                self.places.set(entry.number, row.id)
                if is_past:
                    continue
                row.brief(recipe, panels[0], 0)
                line = canon(parted(vars(row), self._texts))
                for panel in panels:
                    panel.adapters.refuse_keys(line, row.where)
                self.file.write(line + "\n")
                self.decisions, self.digest = self.decisions + 1, sha256(self.digest, line)
                if len(line) > most:
                    most, self.largest = len(line), row
                cells = [item.text for item in entry.decision.evidence] if entry.number else []
                if cells and _NO_CASE.fullmatch(cells[0]) and len(self.notices) < 3:
                    message = (
                        f"{row.where} holds {cells[0]!r}, and is decided like any other. Remove it if it is no case."
                    )
                    self.notices.append(Disclosure(code=ODD_ROWS, message=message))
                if any(notice["code"] == UNRECOGNISED for notice in row.notices):
                    unsure, first_unsure = unsure + 1, [*first_unsure, row.where][:10]
                if twin := seen.get(f"packet {row.content}"):
                    copies, example = copies + 1, f"{row.where} and {twin}"
                else:
                    seen.set(f"packet {row.content}", row.where)
        if unsure:
            message = f"Records whose question, options or outcome may be misread: {unsure:,}, such as "
            self.notices.append(Disclosure(code=UNRECOGNISED, message=f"{message}{', '.join(first_unsure)}. {CURE}"))
        if copies:
            message = f"Rows that seats cannot tell from an earlier one, and that are paid for again: {copies:,}."
            self.notices.append(Disclosure(code=IDENTICAL, message=f"{message} Such as {example}."))
        self.check_fit(recipe, panels)

    def _row(self, entry: Entry, root: Path | None, seen: Scratch) -> Row:
        where, decision = entry.where, entry.decision
        try:
            own = build_packet(decision, root=root)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        packet = own
        if self.shared:
            common = {"evidence": (*self.shared.evidence, *own.evidence), "sources": self.shared.sources}
            packet = own.model_copy(update=common)
        data = packet.model_dump(mode="json", exclude_defaults=True)
        content = digest(parted(data, {}))
        if (name := decision.id) is None:  # named by its content, so that moving it reruns nothing
            name = entry.name or f"d-{content[:10]}"
            seen.set(f"copies {name}", copy := 1 + (seen.get(f"copies {name}") or 0))
            name += f"-{copy}" * (copy > 1)
        if first := seen.get(f"id {name}"):
            raise InputError(f"{where}: the id {name!r} is also that of {first}. Give each its own.")
        seen.set(f"id {name}", where)
        unseen = decision.model_dump(mode="json", include={"expected", "tags", "leading", "activation"})
        notices = [each.model_dump() for each in reading_notices(decision, packet)]
        cells = [decision.id, *(item.text for item in own.evidence)] if entry.number and self.shared else []
        about = " · ".join(shortened(cell, 40) for cell in list(dict.fromkeys(filter(None, cells)))[:3])
        return Row(name, where, data, unseen, notices, content, about)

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
        hook = joiner(self._texts.__getitem__) if self._texts else None
        return (Row(**json.loads(line, object_hook=hook)) for line in self.file)

    def runs(
        self, recipe: RunRecipe, panels: Sequence[PanelSetup], only: Collection[tuple[str, str]] | None = None
    ) -> Iterator[Planned]:
        """The batch's runs, in order. `only` limits them to these pairs of decision id and panel name."""
        name = recipe.protocol.name
        fingerprints = [panel.setup.fingerprint(name) for panel in panels]
        for index, row in enumerate(self.rows()):
            scoring = {
                "expected": row.unseen.get("expected"),
                "tags": row.unseen.get("tags", []),
                "content": row.content,
                **({"about": row.about} if row.about else {}),
            }
            for panel, fingerprint in zip(panels, fingerprints, strict=True):
                for sample in range(recipe.samples) if only is None or (row.id, panel.name) in only else ():
                    brief = row.brief(recipe, panel, sample).model_dump(mode="json", exclude_defaults=True)
                    rules = panel.setup.prompts.protocols[name]["rules"]
                    small = parted(brief, {}) if self._texts else brief
                    key = digest([row.id, name, rules, small, fingerprint, sample, recipe.seed, recipe.rotation])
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
                    yield Planned(
                        spec, ": ".join(filter(None, [row.about, row.packet["question"]])), panel.name, sample, scoring
                    )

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
        for name in COSTS:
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
