"""Each panel beside its baselines, and the sentence that sums it up."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np

from ..errors import InputError
from . import bias, diversity, resampling
from .diversity import by_cell, by_decision, credit, leaders, mean
from .frontier import with_frontier
from .learning import learn
from .result import Comparison, Difference, Entry, Kind, Level, Turns
from .study import PanelRun, Study, Vote

PANELS: tuple[Kind, ...] = ("panel", "plurality", "learned")


@dataclass(frozen=True)
class _Answers:
    name: str
    kind: Kind
    scores: Sequence[tuple[str, float]]
    """A decision, and the credit for one answer to it."""
    facts: Mapping[str, Any]


def compare(
    study: Study, *, with_learning: bool, seed: int, max_error: float | None = None, with_baselines: bool = True
) -> Comparison:
    study.keep_common()
    answered = {run.decision for held in study.panels.values() for run in held.values()}
    decisions = sorted(answered | {decision for own in study.votes.values() for decision, _ in own})
    if not decisions:
        raise InputError("There is nothing to score: no result or vote is for a decision with `expected`.")
    random = np.random.default_rng(seed)
    learned, held_out = learn(study, random, max_error) if with_learning else (None, {})
    candidates = [*_panels(study), *(_baselines(study) if with_baselines else ())]
    if learned:
        pooled = by_decision(pair for own in study.votes.values() for pair in own.items()).values()
        facts = _calls_and_cost(pooled) | {"by_confidence": learned.calibration}
        candidates.append(_Answers("learned vote", "learned", list(held_out.items()), facts))

    scores, entries = {}, []
    for each in candidates:
        name = f"{each.name} ({each.kind})" if each.name in scores else each.name
        grouped = defaultdict(list)
        for decision, score in each.scores:
            grouped[decision].append(score)
        scores[name] = np.array([fmean(grouped[d]) if d in grouped else np.nan for d in decisions])
        own = scores[name][~np.isnan(scores[name])]
        figures = {"decisions": len(own), "accuracy": own.mean(), "interval": resampling.interval(own, random)}
        figures["by_tag"] = tuple(_by_tag(study, grouped))
        entries.append(Entry.model_validate({"name": name, "kind": each.kind, **figures, **each.facts}))
    entries.sort(key=lambda entry: -entry.accuracy)
    pairs = [
        (a.name, b.name)
        for a, b in combinations(entries, 2)
        if {a.kind, b.kind} & {*PANELS} or a.kind == b.kind == "model"
    ]
    differences = resampling.differences(scores, pairs, random)
    made = Comparison(
        **dict(diversity.measure(study)),
        summary=_summary(entries, differences),
        decisions=len(decisions),
        entries=tuple(entries),
        differences=tuple(differences),
        bias=bias.measure(study),
        learned=learned,
        notes=(*study.notes, *_notes(study, entries, len(decisions), with_baselines=with_baselines)),
    )
    return with_frontier(made)


def _by_tag(study: Study, scores: Mapping[str, Sequence[float]]) -> Iterator[Level]:
    tagged = defaultdict(list)
    for decision, own in scores.items():
        for tag in study.tasks[decision].tags:
            tagged[tag].append(fmean(own))
    return (Level(level=tag, count=len(own), accuracy=fmean(own)) for tag, own in sorted(tagged.items()))


def _turns(study: Study, runs: Iterable[PanelRun]) -> Iterator[Turns]:
    moves = Counter(
        (model, before in study.tasks[run.decision].right, after in study.tasks[run.decision].right)
        for run in runs
        for model, before, after in run.changes
    )
    for model in sorted({model for model, *_ in moves}):
        yield Turns(model=model, right_to_wrong=moves[model, True, False], wrong_to_right=moves[model, False, True])


def _panels(study: Study) -> Iterator[_Answers]:
    for name, held in study.panels.items():
        runs = list(held.values())
        scores = [(run.decision, credit(run.leading, study.tasks[run.decision].right)) for run in runs]
        costs = [run.cost_usd for run in runs]
        facts = {
            "calls": fmean(run.calls for run in runs),
            "cost_usd": None if None in costs else mean(costs),
            "seconds": mean(run.seconds for run in runs),
            "degraded": fmean(run.status == "degraded" for run in runs),
            "failed": fmean(run.status == "failed" for run in runs),
            "substituted": fmean(run.substituted for run in runs),
            "by_confidence": tuple(_levels(runs, [score for _, score in scores])),
            "turns": tuple(_turns(study, runs)),
        }
        yield _Answers(name, "panel", scores, facts)


def _levels(runs: Sequence[PanelRun], scores: Sequence[float]) -> Iterator[Level]:
    words = {"low": 1, "medium": 2, "high": 3}
    levels = {run.confidence for run in runs if run.confidence}
    for level in sorted(levels, key=lambda level: words.get(level.lower()) or float(level[:-1])):
        within = [score for run, score in zip(runs, scores, strict=True) if run.confidence == level]
        stated = float(level[:-1]) / 100 if level.endswith("%") else None
        yield Level(level=level, count=len(within), accuracy=fmean(within), confidence=stated)


def _baselines(study: Study) -> Iterator[_Answers]:
    def voted(name: str, kind: Kind, groups: Sequence[tuple[str, Sequence[Vote]]]) -> _Answers:
        scores = [(d, credit(leaders(vote.choice for vote in cast), study.tasks[d].right)) for d, cast in groups]
        return _Answers(name, kind, scores, _calls_and_cost(cast for _, cast in groups))

    if len(study.votes) > 1:
        yield voted("plurality vote", "plurality", [(cell[0], cast) for cell, cast in by_cell(study.votes).items()])
    most_calls = _most_calls(study)
    for model, own in study.votes.items():
        yield voted(model, "model", [(cell[0], [vote]) for cell, vote in own.items()])
        casts = by_decision(own.items())
        sampled = max(map(len, casts.values()))
        for times in sorted({min(sampled, each) for each in (most_calls, _as_costly(study, own.values()))} - {0, 1}):
            yield voted(f"{model} × {times}", "repeated", [(name, cast[:times]) for name, cast in casts.items()])


def _as_costly(study: Study, votes: Iterable[Vote]) -> int:
    """How many of these votes cost as much as the costliest panel's answer. It is 0 where prices are unknown."""
    price = mean(vote.cost_usd for vote in votes)
    most = max((mean(run.cost_usd for run in held.values()) or 0 for held in study.panels.values()), default=0)
    return int(most / price + 1e-9) if price else 0


def _most_calls(study: Study) -> int:
    return max(
        [len(study.votes), *(round(fmean(run.calls for run in held.values())) for held in study.panels.values())]
    )


def _calls_and_cost(groups: Iterable[Sequence[Vote]]) -> dict[str, Any]:
    costs = [[vote.cost_usd for vote in cast] for cast in groups]
    is_known = all(None not in each for each in costs)
    return {
        "calls": fmean(map(len, costs)),
        "cost_usd": fmean(sum(filter(None, each)) for each in costs) if is_known else None,
    }


def _notes(study: Study, entries: Sequence[Entry], decisions: int, *, with_baselines: bool) -> Iterator[str]:
    if unscored := study.unscored - study.tasks.keys():
        yield f"Decisions with no `expected` are left out: {len(unscored):,}."
    if any(entry.decisions < decisions for entry in entries):
        yield "Not every entry has every decision. Each difference uses those that both of its entries have."
    if not with_baselines:
        return
    if not study.polled:
        yield (
            "There was no poll, so single models are "
            + ("scored by their opinions as members, under a lens." if study.member_votes else "not scored.")
            + " Add a batch with --protocol poll."
        )
    samples = max((entry.calls for entry in entries if entry.kind in ("model", "repeated")), default=0)
    if study.votes and samples < (most := _most_calls(study)):
        yield f"No model was sampled as often as the largest panel calls. For that, poll with --samples {most}."
    if (costly := max((_as_costly(study, own.values()) for own in study.votes.values()), default=0)) > samples:
        yield f"To match the costliest panel by cost, poll with --samples {costly}."


def _summary(entries: Sequence[Entry], differences: Sequence[Difference]) -> str:
    gaps = {frozenset((each.a, each.b)): each for each in differences}

    def sentence(one: Entry, other: Entry, role: str = "") -> str:
        first = f"{one.name} is right {one.accuracy:.1%} of the time"
        second = f"{other.name}{role} at {other.accuracy:.1%}"
        if (gap := gaps.get(frozenset((one.name, other.name)))) is None:
            return f"{first}, and shares no decision with {second}."
        if not gap.is_clear:
            return f"{first}, against {second}: these {gap.decisions:,} decisions cannot tell them apart."
        return (
            f"{first}, which is {'better' if (gap.difference > 0) == (gap.a == one.name) else 'worse'} than {second}."
        )

    def of(*kinds: Kind) -> list[Entry]:
        return [entry for entry in entries if entry.kind in kinds]

    panels, models = of("panel"), of("model")
    sentences = [sentence(panels[0], panels[1])] if len(panels) > 1 else []
    leading = [*(panels or of("plurality"))[:1], *of("learned")]
    sentences += [sentence(each, models[0], ", the best single model,") for each in leading if models]
    gap = gaps.get(frozenset((entries[0].name, leading[0].name))) if leading else None
    if gap and gap.is_clear and entries[0].kind == "repeated" and entries[0].accuracy > models[0].accuracy:
        sentences.append(sentence(entries[0], leading[0]))
    alone = f"{entries[0].name} is right {entries[0].accuracy:.1%} of the time, with nothing to set it against."
    plain = (f"The {each}" if each.startswith(("plurality vote", "learned vote")) else each for each in sentences)
    return " ".join(plain) or alone
