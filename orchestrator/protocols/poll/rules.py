"""Counting votes, plainly or by learned weights."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from pydantic import FiniteFloat

from ...values import Value
from .result import PollVote


class Weights(Value):
    """An option scores the weights of the votes for it, and the scores' softmax is each option's chance."""

    format: Literal[1] = 1
    weights: dict[str, FiniteFloat]
    decisions: int = 0
    """How many decisions the weights were learned from."""
    samples: int = 1
    """How many votes each model cast on each of those decisions."""

    def of(self, model: str) -> float | None:
        """A model's weight, looked up with and then without its provider, which imported votes may omit."""
        return self.weights.get(model, self.weights.get(model.partition("/")[2]))


def counted(votes: Sequence[PollVote]) -> dict[str, Any]:
    counts = Counter(vote.choice for vote in votes if vote.choice)
    return _leading({option: count / len(votes) for option, count in counts.items()})


def weighed(votes: Sequence[PollVote], options: Iterable[str], weights: Weights) -> dict[str, Any]:
    scores = dict.fromkeys(options, 0.0)
    # A model's samples are far from independent, so more than were learned from add no weight.
    share = min(1, weights.samples / len({vote.sample for vote in votes}))
    for vote in votes:
        if vote.choice:  # `none` and `unknown` enter once someone votes for them
            scores[vote.choice] = scores.get(vote.choice, 0) + share * (weights.of(vote.model) or 0)
    odds = {option: math.exp(score - max(scores.values())) for option, score in scores.items()}
    return _leading({option: each / sum(odds.values()) for option, each in odds.items()}) | {"weighted": True}


def _leading(chances: Mapping[str, float]) -> dict[str, Any]:
    best = max(chances.values(), default=None)
    top = tuple(sorted(option for option, chance in chances.items() if math.isclose(chance, best or 0)))
    return {"option": top[0] if len(top) == 1 else None, "tied": top if len(top) > 1 else (), "probability": best}
