"""A weighted vote, fitted to the recorded votes and judged on decisions that it was not fitted to."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..protocols.poll.early_stop import Tally, in_order
from ..protocols.poll.result import PollVote
from ..protocols.poll.rules import Weights, weighed, weight_of
from . import error_bound
from .diversity import mean
from .error_bound import Flags
from .logit import Choices
from .resampling import Floats
from .result import Bound, Cheapest, Learned, Level
from .study import Study

FEWEST_DECISIONS = 20
FOLDS = 10
RIDGES = (1.0, 8.0)
COVERAGES = ("0.5", "0.7", "0.9")
ABOUT_AS_GOOD = 0.01
MOST_TO_TRY_WHOLE = 6

Fit = Callable[[Choices], Floats]


def learn(
    study: Study, random: np.random.Generator, max_error: float | None = None
) -> tuple[Learned, dict[str, float]]:
    """The figures, and each decision's cross-validated score."""
    models = list(study.votes)
    voted = {decision for own in study.votes.values() for decision, _ in own}
    decisions = sorted(name for name in voted if study.tasks[name].expected in study.tasks[name].options)
    if len(decisions) < FEWEST_DECISIONS:
        raise InputError(
            f"--learn needs votes on {FEWEST_DECISIONS} scored decisions or more, and has {len(decisions)}."
        )
    data = _choices(study, decisions)
    folds = random.permutation(len(data)) % FOLDS
    scores, sure = _cross_validated(data, folds, _fit)
    # Decisions with equal confidence share their mean score, so that row order cannot affect a coverage figure.
    _, group, sizes = np.unique(-sure.round(12), return_inverse=True, return_counts=True)
    ranked = np.repeat(np.bincount(group, scores) / sizes, sizes)
    kept = {share: max(1, round(float(share) * len(data))) for share in COVERAGES}
    samples = len({sample for own in study.votes.values() for _, sample in own})
    # A bound holds only for weights that never saw the rows on which it is tested.
    training = len(data) if max_error is None else max(FEWEST_DECISIONS, len(data) // 3)
    is_training = np.full(len(data), True) if max_error is None else random.permutation(len(data)) < training
    fitted = dict(zip(models, _fit(data.cases(is_training)).round(6).tolist(), strict=True))
    weights, bound = Weights(weights=fitted, decisions=training, samples=samples), None
    if max_error is not None:
        bound = _bound(study, decisions, weights, is_training, max_error)
        weights = weights.model_copy(update={"threshold": bound.threshold, "max_error": max_error})
    learned = Learned(
        accuracy=scores.mean(),
        accuracy_at_coverage={share: ranked[:count].mean() for share, count in kept.items()},
        threshold_at_coverage={share: -np.sort(-sure)[count - 1] for share, count in kept.items()},
        calibration=tuple(calibration(scores, sure)),
        cheapest=_cheapest(study, data, folds, float(scores.mean()), samples),
        weights=weights,
        mean_calls=_mean_calls(study, decisions, weights),
        bound=bound,
    )
    return learned, dict(zip(decisions, scores.tolist(), strict=True))


def _seats(study: Study) -> list[tuple[str, int]]:
    """Each model and sample, in a poll's order."""
    samples = sorted({sample for own in study.votes.values() for _, sample in own})
    return [(model, sample) for sample in samples for model in study.votes]


def _choice(study: Study, decision: str, model: str, sample: int) -> str | None:
    vote = study.votes[model].get((decision, sample))
    return vote.choice if vote else None


def _bound(study: Study, decisions: Sequence[str], weights: Weights, is_training: Flags, max_error: float) -> Bound:
    seats, counts = _seats(study), []
    for name in decisions:
        votes = [PollVote(model=m, sample=s, choice=_choice(study, name, m, s)) for m, s in seats]
        counts.append(weighed(votes, study.tasks[name].options, weights))
    sure = np.array([count["probability"] if count["option"] else 0 for count in counts])
    wrong = np.array([count["option"] != study.tasks[n].expected for n, count in zip(decisions, counts, strict=True)])
    found = error_bound.threshold(sure, wrong, is_training, max_error)
    accepted, held_out = ~is_training & (sure >= found), int((~is_training).sum())
    return Bound(
        max_error=max_error,
        threshold=found,
        held_out=held_out,
        accepted=accepted.sum() / (held_out or 1),
        error=wrong[accepted].mean() if accepted.any() else None,
        too_few=held_out < error_bound.fewest_labels(max_error),
    )


def _mean_calls(study: Study, decisions: Sequence[str], weights: Weights) -> float:
    seats = _seats(study)
    prices = {model: mean(vote.cost_usd for vote in own.values()) for model, own in study.votes.items()}
    sizes = [weight_of(model, weights, weights.samples) for model, _ in seats]
    order = in_order(sizes, [prices[model] for model, _ in seats])
    calls = 0
    for name in decisions:
        tally = Tally(study.tasks[name].options, [sizes[place] for place in order], True, weights.threshold)
        choices, asked = [_choice(study, name, *seats[place]) for place in order], 0
        while more := tally.to_ask(choices[:asked]):
            asked += more
        calls += asked
    return calls / len(decisions)


def calibration(scores: Floats, sure: Floats) -> Iterator[Level]:
    tenths = np.minimum((sure * 10 + 1e-9).astype(int), 9)
    for tenth in np.unique(tenths):
        within = tenths == tenth
        name = f"{tenth * 10}-{tenth * 10 + 10}%"
        yield Level(level=name, count=int(within.sum()), accuracy=scores[within].mean(), confidence=sure[within].mean())


def _choices(study: Study, decisions: Sequence[str]) -> Choices:
    """An option's features are the votes that each model gave it."""
    tasks, rows = [study.tasks[name] for name in decisions], {name: row for row, name in enumerate(decisions)}
    sizes = np.array([len(task.options) for task in tasks])
    features = np.zeros((len(tasks), sizes.max(), len(study.votes)))
    for column, own in enumerate(study.votes.values()):
        for (decision, _), vote in own.items():
            if decision in rows and vote.choice in (options := study.tasks[decision].options):
                features[rows[decision], options.index(vote.choice), column] += 1
    absent = np.where(np.arange(sizes.max()) < sizes[:, None], 0, -np.inf)
    return Choices(features, absent, np.array([task.options.index(task.expected) for task in tasks]))


def _fit_on(basis: Floats, ridge: float) -> Fit:
    return lambda data: basis @ data.through(basis).fit(ridge)


def _best_alone(data: Choices) -> Floats:
    alone = (_fit_on(column[:, None], 1)(data) for column in np.eye(data.features.shape[2]))
    return min(alone, key=lambda weights: data.losses(weights).sum())


def _fit(data: Choices) -> Floats:
    """Free weights, equal weights or the best model alone: whichever predicts held-out decisions best.

    Free weights for useless models cost accuracy, so unless the best model alone is clearly beaten it keeps half.
    """
    size = data.features.shape[2]
    rivals = [_fit_on(np.ones((size, 1)), 1), *(_fit_on(np.eye(size), ridge) for ridge in RIDGES)]
    folds = np.arange(len(data)) % 5

    def losses(fit: Fit) -> Floats:
        return np.concatenate([data.cases(folds == k).losses(fit(data.cases(folds != k))) for k in range(5)])

    base = losses(_best_alone)
    gains = [base - losses(rival) for rival in rivals]
    best = int(np.argmax([gain.mean() for gain in gains]))
    is_clear = gains[best].mean() > gains[best].std() / np.sqrt(len(data))
    return rivals[best](data) if is_clear else (rivals[best](data) + _best_alone(data)) / 2


def _cross_validated(data: Choices, folds: NDArray[np.intp], fit: Fit) -> tuple[Floats, Floats]:
    """For each decision, its score and the chance given to the leading option."""
    chances = np.zeros_like(data.absent)
    for fold in range(FOLDS):
        chances[folds == fold] = np.exp(data.cases(folds == fold).log_chances(fit(data.cases(folds != fold))))
    leading = np.isclose(chances, chances.max(axis=1, keepdims=True), rtol=0, atol=1e-12)
    return leading[np.arange(len(data)), data.chosen] / leading.sum(axis=1), chances.max(axis=1)


def _cheapest(study: Study, data: Choices, folds: NDArray[np.intp], full: float, samples: int) -> Cheapest:
    models = list(study.votes)
    prices = [mean(vote.cost_usd for vote in own.values()) for own in study.votes.values()]
    everyone = tuple(range(len(models)))
    tried: dict[tuple[int, ...], float] = {everyone: full}

    def accuracy(panel: tuple[int, ...]) -> float:
        if panel not in tried:
            own = data.through(np.eye(len(models))[:, panel])
            tried[panel] = float(_cross_validated(own, folds, lambda part: part.fit(1))[0].mean())
        return tried[panel]

    def cost(panel: tuple[int, ...]) -> float | None:
        return None if None in prices else samples * sum(prices[index] or 0 for index in panel)

    panel: tuple[int, ...] = ()
    for size in range(1, len(models)):
        grown = [tuple(sorted({*panel, index})) for index in everyone if index not in panel]
        panel = max(combinations(everyone, size) if len(models) <= MOST_TO_TRY_WHOLE else grown, key=accuracy)
        if accuracy(panel) >= full - ABOUT_AS_GOOD and (None in prices or len(models) > MOST_TO_TRY_WHOLE):
            break
    good = (panel for panel, score in tried.items() if score >= full - ABOUT_AS_GOOD)
    best = min(good, key=lambda panel: (cost(panel) or 0, len(panel), -tried[panel]))
    names = tuple(models[index] for index in best)
    return Cheapest(models=names, accuracy=tried[best], calls=samples * len(best), cost_usd=cost(best))
