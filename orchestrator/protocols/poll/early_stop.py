"""Which of a poll's seats to ask next, so that no vote is paid for that cannot matter."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...decisions import NONE, UNKNOWN

_ROUNDING = 1e-6


def in_order(weights: Sequence[float], prices: Sequence[float | None]) -> list[int]:
    """The seats' places, by weight for cost. Where a price is unknown, all count as equal."""
    costs = [1.0 if None in prices else (price or 0) + 1e-12 for price in prices]
    return sorted(range(len(weights)), key=lambda place: -abs(weights[place]) / costs[place])


@dataclass(frozen=True)
class Tally:
    options: Sequence[str]
    weights: Sequence[float]
    """Each seat's, in the order of asking."""
    is_weighted: bool
    threshold: float | None = None

    def to_ask(self, choices: Sequence[str | None]) -> int:
        """How many more seats must vote, at the least, before the poll can be settled. They can be asked at once."""
        scores = dict.fromkeys(self.options, 0.0)
        for choice, weight in zip(choices, self.weights, strict=False):
            if choice:
                scores[choice] = scores.get(choice, 0) + weight
        left = [abs(weight) for weight in self.weights[len(choices) :]]
        if self._is_settled(scores, sum(left), len(left)):
            return 0
        leads = (count for count in range(1, len(left)) if _margin(scores) + sum(left[:count]) > sum(left[count:]))
        return next(leads, len(left))

    def _is_settled(self, scores: Mapping[str, float], open_weight: float, seats: int) -> bool:
        if not seats or _margin(scores) <= open_weight + _ROUNDING:
            return not seats
        if self.threshold is None:
            return True
        best = max(scores.values())
        if self.is_weighted:
            rivals = sum(math.exp(score - best) for score in scores.values()) - 1
            unvoted = len({NONE, UNKNOWN} - scores.keys()) * math.exp(-best)
            low = 1 / (1 + (rivals + unvoted) * math.exp(open_weight))
            high = 1 / (1 + rivals * math.exp(-open_weight))
        else:
            low, high = best / len(self.weights), (best + seats) / len(self.weights)
        return low >= self.threshold or high < self.threshold


def _margin(scores: Mapping[str, float]) -> float:
    """The leader's lead. `none` and `unknown` are rivals too, since the next seat may choose them."""
    first, second, *_ = sorted(({NONE: 0.0, UNKNOWN: 0.0} | dict(scores)).values(), reverse=True)
    return first - second
