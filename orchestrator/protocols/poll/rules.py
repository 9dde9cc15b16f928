"""Counting votes, plainly or by learned weights."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from pydantic import FiniteFloat

from ...values import Value

if TYPE_CHECKING:
    from .result import PollVote


class Weights(Value):
    """An option scores the weights of the votes for it, and the scores' softmax is each option's chance."""

    format: Literal[1] = 1
    weights: dict[str, FiniteFloat]
    decisions: int = 0
    """How many decisions the weights were learned from."""
    samples: int = 1
    """How many votes each model cast on each of those decisions."""
    threshold: float | None = None
    """From this probability on, answers were wrong at most `max_error` of the time. Above 1, none is accepted."""
    max_error: float | None = None

    def of(self, model: str) -> float | None:
        """A model's weight, looked up with and then without its provider, which imported votes may omit."""
        return self.weights.get(model, self.weights.get(model.partition("/")[2]))


def counted(votes: Sequence["PollVote"], seats: int = 0) -> dict[str, Any]:
    """`seats` counts those that were not asked too."""
    counts = Counter(vote.choice for vote in votes if vote.choice)
    return _leading({option: count / (seats or len(votes)) for option, count in counts.items()})


def as_answer(count: Mapping[str, Any], *, has_options: bool) -> dict[str, Any]:
    """On an open question the winner is an `answer`, and no option."""
    return dict(count) if has_options else {**count, "option": None, "answer": count["option"]}


def weight_of(model: str, weights: Weights | None, samples: int) -> float:
    # A model's samples are far from independent, so more than were learned from add no weight.
    return min(1, weights.samples / samples) * (weights.of(model) or 0) if weights else 1


def weighed(votes: Sequence["PollVote"], options: Iterable[str], weights: Weights, samples: int = 0) -> dict[str, Any]:
    scores, samples = dict.fromkeys(options, 0.0), samples or len({vote.sample for vote in votes})
    for vote in votes:
        if vote.choice:  # `none` and `unknown` enter once someone votes for them
            scores[vote.choice] = scores.get(vote.choice, 0) + weight_of(vote.model, weights, samples)
    odds = {option: math.exp(score - max(scores.values())) for option, score in scores.items()}
    return _leading({option: each / sum(odds.values()) for option, each in odds.items()}) | {"weighted": True}


def _leading(chances: Mapping[str, float]) -> dict[str, Any]:
    best = max(chances.values(), default=None)
    top = tuple(sorted(option for option, chance in chances.items() if math.isclose(chance, best or 0)))
    return {"option": top[0] if len(top) == 1 else None, "tied": top if len(top) > 1 else (), "probability": best}
