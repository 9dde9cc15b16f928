"""The data that a comparison is made from, read from recorded votes or from a batch's rows."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from ..decisions import NONE, UNKNOWN, build_packet
from ..decisions.answers import plain
from ..decisions.fields import plain_key
from ..decisions.many import read_decisions
from ..engine.results import Usage
from ..errors import InputError
from ..formats.tables import read_table
from ..values import digest

_COLUMNS = {"decision": "decision", "decisionid": "decision", "model": "model", "sample": "sample", "choice": "choice"}
_COLUMNS |= {"costusd": "cost"}
_NEEDED = ("decision", "model", "choice")

CONTESTED = (
    "Some labels are rulings on rows that were picked for review. Contested rows are no random sample, so these "
    "figures do not hold for the whole sheet. For one that is, use batch --audit N and compare --audited."
)


class Task(NamedTuple):
    options: tuple[str, ...]
    expected: str
    right: set[str]
    """The answers that count as the expected one."""
    tags: tuple[str, ...] = ()


class Vote(NamedTuple):
    choice: str | None
    cost_usd: float | None = None


class PanelRun(NamedTuple):
    """One run of a panel, without its texts."""

    decision: str
    status: str
    leading: tuple[str, ...]
    """Its answer, or the options that tie."""
    confidence: str | None
    calls: int
    cost_usd: float | None
    seconds: float | None
    substituted: bool
    opinions: tuple[tuple[str, str, str, str | None], ...]
    """The label, model, lens and option of each."""
    ballots: tuple[tuple[str, tuple[str, ...]], ...]
    top_ranked: tuple[str, ...]
    changes: tuple[tuple[str, str, str], ...] = ()
    """In a debate: the model, and its answer before and after."""


Votes = dict[str, dict[tuple[str, int], Vote]]
"""By model, and by decision and sample."""


@dataclass
class Study:
    tasks: dict[str, Task] = field(default_factory=dict)
    polled: Votes = field(default_factory=lambda: defaultdict(dict))
    member_votes: Votes = field(default_factory=lambda: defaultdict(dict))
    """Members' opinions, which stand in for votes where there was no poll."""
    panels: dict[str, dict[str, PanelRun]] = field(default_factory=lambda: defaultdict(dict))
    notes: dict[str, None] = field(default_factory=dict)
    unscored: set[str] = field(default_factory=set)
    only_audited: bool = False
    _names: dict[object, str] = field(default_factory=dict)
    _sources: dict[str, set[object]] = field(default_factory=lambda: defaultdict(set))
    _status_quo: dict[str, str] = field(default_factory=dict)

    @property
    def votes(self) -> Votes:
        return self.polled or self.member_votes

    def read_decisions(self, path: Path) -> None:
        for where, decision in read_decisions(path):
            if decision.id is None or decision.id in self.tasks or decision.id in self.unscored:
                raise InputError(f"{where}: each decision needs an id of its own, for votes to name it by.")
            self._status_quo[decision.id] = next((option.id for option in decision.options if option.status_quo), NONE)
            with suppress(InputError):  # Without its evidence files, a decision matches votes and no batch.
                content = digest(build_packet(decision).model_dump(mode="json", exclude_defaults=True))
                self._name(path, decision.id, [content])
            self._sources[decision.id].add(path)
            self._add_task(decision.id, [option.id for option in decision.options], decision.expected, decision.tags)

    def read_votes(self, path: Path) -> None:
        def is_header(cells: Iterable[str]) -> bool:
            return {_COLUMNS.get(plain_key(cell)) for cell in cells} >= set(_NEEDED)

        places: dict[tuple[str, str, int], str] = {}
        for where, cells in read_table(path, is_header, "the columns decision, model, sample and choice"):
            row = {_COLUMNS[plain_key(name)]: cell.strip() for name, cell in cells if plain_key(name) in _COLUMNS}
            if row.get("decision") in self.unscored:
                continue
            try:
                key, vote = self._vote(row)
            except ValueError as error:
                raise InputError(f"{where}: {error}.") from None
            if (earlier := places.setdefault(key, where)) != where:
                raise InputError(f"{where}: this model, decision and sample are also those of {earlier}. Keep one.")
            self.polled[key[0]][key[1:]] = vote
        self.notes["The samples are taken to show the options as a poll does: 0 as listed, 1 with the first last."] = (
            None
        )

    def add(self, row: Mapping[str, Any], panel: str, ruling: str | None = None, source: object = None) -> None:
        """Add one row of a batch's results. A person's ruling is its label if it has no other."""
        if row["status"] in ("declined", "awaiting_consent"):
            self.notes["Runs that were declined, or that await consent, are left out."] = None
            return
        if self.only_audited and not row.get("audit"):
            return
        if ruling and row["expected"] is None:
            self.notes["People's rulings serve as labels." if row["audit"] else CONTESTED] = None
        if "option" not in row:
            raise InputError(f"A {row['protocol']} chooses no `option`, so its results cannot be compared.")
        decision = self._name(source, row["decision_id"], [row.get("content"), row.get("packet_digest")])
        options = [option["id"] for option in row.get("options", ())]
        if not self._add_task(decision, options, row["expected"] or ruling, row.get("tags", ())):
            return
        task = self.tasks[decision]
        task.right.update(row.get("right_answers", ()))
        if (leading := _leading(row, task)) is None:
            self.notes["Some open answers have no short form or no grade, and are left out."] = None
            return
        if "scripted" in (disclosure["code"] for disclosure in row["disclosures"]):
            self.notes["Some replies were scripted, so no model earned their figures."] = None
        if "judge" in row.get("scored_by", ""):
            self.notes["A model judged whether open answers were right, so those scores are model-labelled."] = None
        self._add_votes(row, decision)
        standings = (row.get("aggregate") or {}).get("ranking", ())
        self.panels[panel][row["run_id"]] = PanelRun(
            decision=decision,
            status=row["status"],
            leading=leading,
            confidence=row.get("confidence") or (f"{row['probability']:.0%}" if row.get("probability") else None),
            calls=(usage := Usage(**row["usage"])).calls,
            cost_usd=usage.cost_usd,
            seconds=row.get("seconds"),
            substituted=any(seat["outcome"] == "substituted" for seat in row["seats"]),
            opinions=tuple((o["label"], o["model"], o["lens"] or "none", _said(o)) for o in row.get("opinions", ())),
            ballots=tuple((review["model"], tuple(review["ranking"])) for review in row.get("reviews", ())),
            top_ranked=tuple(standing["label"] for standing in standings if standing["place"] == 1),
            changes=tuple((each["model"], each["before"], each["after"]) for each in row.get("changes", ())),
        )

    def keep_common(self) -> None:
        """Leave out the decisions that some panel or polled model lacks, unless that would leave none."""
        held = [{run.decision for run in runs.values()} for runs in self.panels.values()]
        held += [{decision for decision, _ in own} for own in self.polled.values()]
        common, every = set.intersection(*held or [set()]), set().union(*held)
        if common and common != every:
            self.notes[f"All entries are scored on the {len(common):,} of {len(every):,} decisions that all have."] = (
                None
            )
            for name, runs in self.panels.items():
                self.panels[name] = {key: run for key, run in runs.items() if run.decision in common}
            for votes in (self.polled, self.member_votes):
                kept = {
                    model: {cell: v for cell, v in own.items() if cell[0] in common} for model, own in votes.items()
                }
                votes.clear()
                votes.update({model: own for model, own in kept.items() if own})

    def _name(self, source: object, given: str, digests: Sequence[str | None]) -> str:
        """A decision's name here. Two sources mean the same decision only if its content is the same."""
        if (source, given) not in self._names:
            marks = [each for each in digests if each] or [given]
            # A source may hold the same content under several ids, and those stay apart.
            for copy in count():
                name = next((self._names[mark, copy] for mark in marks if (mark, copy) in self._names), None)
                if name is None or source not in self._sources[name]:
                    break
            name = name or next(n for n in (given + "'" * k for k in count()) if not self._sources[n])
            self._names.update(dict.fromkeys([(source, given), *((mark, copy) for mark in marks)], name))
            self._sources[name].add(source)
        return self._names[source, given]

    def _add_votes(self, row: Mapping[str, Any], decision: str) -> None:
        poll = row.get("poll") or (row if row["protocol"] == "poll" else {})
        seats = [*row["seats"], *poll.get("seats", ())]
        costs = {(seat["model"], seat["role"]): Usage(**seat["usage"]).cost_usd for seat in seats}
        if poll.get("not_asked") is not None:
            self.notes["A poll that stopped early gives no figures for its models, since it chose whom to ask."] = None
        for vote in poll.get("votes", ()) if poll.get("not_asked") is None else ():
            cast = Vote(vote["choice"], costs.get((vote["model"], "voter"), costs.get((vote["model"], "solver"))))
            self.polled[vote["model"]].setdefault((decision, vote["sample"]), cast)
        for opinion in sorted(row.get("opinions", ()), key=lambda opinion: opinion["seat"]):
            if row.get("options") or "answer" in opinion:
                cast = Vote(_said(opinion), costs.get((opinion["model"], "member")))
                self.member_votes[opinion["model"]].setdefault((decision, row["sample"]), cast)

    def _add_task(self, decision: str, options: list[str], expected: str | None, tags: Sequence[str]) -> bool:
        if expected is not None:
            right = {expected if options else plain(expected)}
            if self.tasks.setdefault(decision, Task(tuple(options), expected, right, tuple(tags))).expected != expected:
                self.notes["The sources differ on some expected answers, and the first source's count."] = None
        elif decision not in self.tasks:
            self.unscored.add(decision)
        return decision in self.tasks

    def _vote(self, row: Mapping[str, str]) -> tuple[tuple[str, str, int], Vote]:
        decision, sample, choice = row.get("decision", ""), row.get("sample", "0").removesuffix(".0"), row.get("choice")
        if decision not in self.tasks:
            raise ValueError(f"the decision {decision[:80]!r} is not among those of --decisions")
        if "model" not in row:
            raise ValueError("it names no model")
        if not (sample.isdecimal() and len(sample) < 7):
            raise ValueError(f"the sample {sample[:20]!r} is no whole number from 0")
        allowed = {NONE: self._status_quo.get(decision, NONE), UNKNOWN: UNKNOWN}
        allowed |= {option.casefold(): option for option in self.tasks[decision].options}
        if choice and not self.tasks[decision].options:
            allowed = {choice.casefold(): plain(choice)}
        if choice and choice.casefold() not in allowed:
            raise ValueError(f"the choice {choice[:80]!r} is no option of {decision}. Use one of: {', '.join(allowed)}")
        try:
            cost = float(re.sub("^0,", "0.", row["cost"].removeprefix("$"))) if "cost" in row else None
        except ValueError:
            cost = math.nan
        if cost is not None and not 0 <= cost < math.inf:
            raise ValueError(f"the cost {row['cost'][:20]!r} is no amount. Write it like 0.0012")
        return (row["model"], decision, int(sample)), Vote(choice and allowed[choice.casefold()], cost)


def _said(reply: Mapping[str, Any]) -> str | None:
    return plain(reply["answer"]) if reply.get("answer") else reply.get("option")


def _leading(row: Mapping[str, Any], task: Task) -> tuple[str, ...] | None:
    """A result's answer, or those that tie. None where an open answer cannot be scored."""
    if task.options or row["status"] == "failed" or row.get("tied"):
        return (row["option"],) if row.get("option") else tuple(row.get("tied", ()))
    if "judge" in row.get("scored_by", "") and row["correct"] is None:
        return None
    whole = plain(row.get("recommendation") or "")
    said = _said(row) or (whole if whole in task.right else None)
    # A result from before there were short answers is not wrong for lacking one.
    return (said,) if said else () if "answer" in row else None
