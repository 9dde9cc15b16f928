"""How right each model is, how alike their errors are, and what their plurality is worth."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations
from statistics import StatisticsError, correlation, fmean, multimode

from .result import Diversity, ModelFigures, Pair
from .study import Study, Vote, Votes

Cell = tuple[str, int]


def leaders(choices: Iterable[str | None]) -> list[str]:
    """The choices with the most votes. An empty choice counts for none."""
    return multimode(filter(None, choices))


def credit(leading: Sequence[str], right: Collection[str]) -> float:
    """A tie of k that holds the right option counts 1/k, as a draw by lot would on average."""
    return sum(each in right for each in leading) / (len(leading) or 1)


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def by_cell(votes: Votes) -> dict[Cell, list[Vote]]:
    cells = defaultdict(list)
    for own in votes.values():
        for cell, vote in own.items():
            cells[cell].append(vote)
    return cells


def by_decision(cells: Iterable[tuple[Cell, Vote]]) -> dict[str, list[Vote]]:
    decisions = defaultdict(list)
    for (decision, _), vote in sorted(cells, key=lambda pair: pair[0]):
        decisions[decision].append(vote)
    return decisions


def measure(study: Study) -> Diversity:
    votes, tasks = study.votes, study.tasks
    cells = {cell: [vote.choice for vote in cast] for cell, cast in by_cell(votes).items()}
    pooled = by_decision(pair for own in votes.values() for pair in own.items())
    pairs = [_pair(study, a, b) for a, b in combinations(votes, 2)]
    rho = mean(pair.error_correlation for pair in pairs)
    shrink = None if rho is None else 1 + (len(votes) - 1) * rho
    return Diversity(
        cells=len(cells),
        votes=sum(map(len, cells.values())),
        models={model: _figures(study, own) for model, own in votes.items()},
        plurality_accuracy=mean(credit(leaders(cast), tasks[cell[0]].right) for cell, cast in cells.items()),
        plurality_tied_cells=sum(len(leaders(cast)) > 1 for cast in cells.values()),
        cells_without_votes=sum(not any(cast) for cast in cells.values()),
        pooled_plurality_accuracy=mean(
            credit(leaders(vote.choice for vote in cast), tasks[decision].right) for decision, cast in pooled.items()
        ),
        pairs=tuple(pairs),
        mean_kappa=mean(pair.kappa for pair in pairs),
        mean_error_correlation=rho,
        effective_panel_size=len(votes) / shrink if shrink and shrink > 1e-9 else None,
        any_model_right=mean(not tasks[cell[0]].right.isdisjoint(cast) for cell, cast in cells.items()),
    )


def _figures(study: Study, own: dict[Cell, Vote]) -> ModelFigures:
    correct = sum(vote.choice in study.tasks[decision].right for (decision, _), vote in own.items())
    # Only a poll changes the order of the options.
    repeated = [cast for cast in by_decision(own.items()).values() if len(cast) > 1 and study.polled]
    shown = [
        (vote.choice, task.expected, task.options[sample % len(task.options) if study.polled else 0])
        for (decision, sample), vote in own.items()
        if vote.choice and (task := study.tasks[decision]).options
    ]
    return ModelFigures(
        correct=correct,
        accuracy=correct / len(own),
        empty=sum(vote.choice is None for vote in own.values()),
        flip_rate=mean(len({vote.choice for vote in cast}) > 1 for cast in repeated),
        first_position_rate=mean(choice == first for choice, _, first in shown),
        right_first_rate=mean(expected == first for _, expected, first in shown),
    )


def _pair(study: Study, a: str, b: str) -> Pair:
    one, other = study.votes[a], study.votes[b]
    shared = [(one[cell].choice, other[cell].choice, study.tasks[cell[0]].right) for cell in one if cell in other]
    both = [(x, y) for x, y, _ in shared if x and y]
    first, second = Counter(x for x, _ in both), Counter(y for _, y in both)
    chance = sum(count * second[choice] for choice, count in first.items()) / len(both) ** 2 if both else 1
    kappa = (fmean(x == y for x, y in both) - chance) / (1 - chance) if chance < 1 else None
    try:
        errors = correlation([x not in right for x, _, right in shared], [y not in right for _, y, right in shared])
    except StatisticsError:  # one of them is always right, or always wrong
        errors = None
    return Pair(a=a, b=b, cells_both_voted=len(both), kappa=kappa, error_correlation=errors)
