"""Intervals and tests. Whole decisions are resampled, since the samples of one are not independent."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .result import Difference, Interval

Floats = NDArray[np.float64]

DRAWS = 2000
_AT_A_TIME = 200
_Z = 1.959964
_POWER = 0.841621  # The normal quantile of 80%.


def interval(scores: Floats, random: np.random.Generator) -> Interval:
    """Wilson's 95% interval, at the sample size that the bootstrap's spread implies. It holds near 0 and 1 too."""
    values, counts = np.unique(scores, return_counts=True)
    means = random.multinomial(len(scores), counts / len(scores), DRAWS) @ values / len(scores)
    share, spread = float(scores.mean()), float(means.var())
    # A few decisions understate the spread, so the size that it implies is limited to twice theirs.
    size = min(share * (1 - share) / spread, 2 * len(scores)) if spread > 1e-12 else len(scores)
    half = _Z * np.sqrt(share * (1 - share) / size + _Z**2 / (4 * size**2))
    low, high = ((share + _Z**2 / (2 * size) + side * half) / (1 + _Z**2 / size) for side in (-1, 1))
    return max(0.0, min(float(low), share)), min(1.0, max(float(high), share))


def differences(
    scores: dict[str, Floats], pairs: Sequence[tuple[str, str]], random: np.random.Generator
) -> list[Difference]:
    """Paired sign-flip tests, each held against the largest statistic of all pairs (Westfall and Young's max-T)."""
    shared = [(a, b) for a, b in pairs if not np.isnan(scores[a] - scores[b]).all()]
    if not shared:
        return []
    gaps = np.stack([scores[a] - scores[b] for a, b in shared], axis=1)
    counts, gaps = (~np.isnan(gaps)).sum(axis=0), np.nan_to_num(gaps)
    scale = np.maximum(np.sqrt((gaps**2).sum(axis=0)), 1e-12)
    flips = (random.choice([-1.0, 1.0], (_AT_A_TIME, len(gaps))) for _ in range(DRAWS // _AT_A_TIME))
    largest = np.concatenate([np.abs(signs @ gaps / scale).max(axis=1) for signs in flips])
    critical = max(float(np.quantile(largest, 0.95)), _Z)
    found = []
    for (a, b), total, count, size in zip(shared, gaps.sum(axis=0), counts, scale, strict=True):
        mean, half = total / count, critical * max(size, 1) / count
        p = (1 + (largest >= abs(total) / size - 1e-9).sum()) / (1 + DRAWS)
        bounds = (max(-1, mean - half), min(1, mean + half))
        spread = max(size**2 / count - mean**2, 1 / count)
        needed = math.ceil((_Z + _POWER) ** 2 * spread / mean**2) if abs(mean) > 1e-9 else None
        found.append(Difference(a=a, b=b, decisions=int(count), difference=mean, interval=bounds, p=p, needed=needed))
    return found
