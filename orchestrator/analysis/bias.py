"""Measures of bias in councils' ballots and chairs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from statistics import fmean

import numpy as np

from .logit import Choices
from .result import Bias, ByLens, Overruling, SelfPreference
from .study import PanelRun, Study


def measure(study: Study) -> Bias:
    runs = [run for held in study.panels.values() for run in held.values()]
    right = defaultdict(list)
    for run in runs:
        for _, model, lens, option in run.opinions:
            right[model, lens].append(option in study.tasks[run.decision].right)
    overrulings = (_overruling(study, panel, held.values()) for panel, held in study.panels.items())
    return Bias(
        self_preference=tuple(_self_preference(runs)),
        model_by_lens=tuple(
            ByLens(model=model, lens=lens, opinions=len(each), accuracy=fmean(each))
            for (model, lens), each in sorted(right.items())
        ),
        chair=tuple(each for each in overrulings if each.ranked),
        bradley_terry=_strengths(runs),
    )


def _self_preference(runs: Iterable[PanelRun]) -> Iterator[SelfPreference]:
    """How much higher a model ranks its own opinion than other reviewers rank that same opinion."""
    lifts = defaultdict(list)
    for run in runs:
        for label, author, *_ in run.opinions:
            own, others = (
                [ranking.index(label) for model, ranking in run.ballots if (model == author) == is_own]
                for is_own in (True, False)
            )
            if own and others:
                lifts[author].append(fmean(others) - fmean(own))
    return (SelfPreference(model=model, ballots=len(each), places=fmean(each)) for model, each in sorted(lifts.items()))


def _overruling(study: Study, panel: str, runs: Iterable[PanelRun]) -> Overruling:
    cases = [
        (
            run.leading[0],
            {option for label, *_, option in run.opinions if label in run.top_ranked},
            study.tasks[run.decision].right,
        )
        for run in runs
        if run.top_ranked and run.leading
    ]
    overruled = [(chair, top, right) for chair, top, right in cases if chair not in top]
    return Overruling(
        panel=panel,
        ranked=len(cases),
        overruled=len(overruled),
        chair_right=sum(chair in right for chair, _, right in overruled),
        ranking_right=sum(not right.isdisjoint(top) for _, top, right in overruled),
    )


def _strengths(runs: Sequence[PanelRun]) -> dict[str, float]:
    """Bradley-Terry, from each pair that a ballot orders. A light ridge keeps an unbeaten model finite."""
    wins: list[tuple[str, str]] = []
    for run in runs:
        authors = {label: model for label, model, *_ in run.opinions}
        ordered = (
            pair for _, ranking in run.ballots for pair in combinations((authors[label] for label in ranking), 2)
        )
        wins += [(winner, loser) for winner, loser in ordered if winner != loser]
    models = sorted({model for pair in wins for model in pair})
    if not models:
        return {}
    features = np.eye(len(models))[np.array([[models.index(model) for model in pair] for pair in wins])]
    strengths = Choices(features, np.zeros((len(wins), 2)), np.zeros(len(wins), np.intp)).fit(0.5)
    return dict(sorted(zip(models, strengths.tolist(), strict=True), key=lambda pair: -pair[1]))
