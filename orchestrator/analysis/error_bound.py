"""The probability from which a weighted vote is wrong at most so often, by fixed-sequence testing.

The method is that of Jung, Brahman and Choi, "Trust or Escalate" (2024). The thresholds and their order come from the
rows that gave the weights, and each is tested on the others. Stopping at the first that fails keeps the confidence.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from .resampling import Floats

CONFIDENCE = 0.9
NONE_ACCEPTED = 2.0
_STEPS = 40

Flags = NDArray[np.bool_]


def fewest_labels(max_error: float) -> int:
    """So many right answers in a row are the least that can show the bound."""
    return math.ceil(math.log(1 - CONFIDENCE) / math.log(1 - max_error))


def threshold(sure: Floats, wrong: Flags, is_training: Flags, max_error: float) -> float:
    def surprise(rows: Flags, at: float) -> float:
        """The chance of so few errors, if their true rate were the bound."""
        accepted = rows & (sure >= at)
        return float(binom.cdf(wrong[accepted].sum(), accepted.sum(), max_error))

    steps = np.unique(np.quantile(sure[is_training], np.linspace(0, 1, _STEPS), method="lower"))
    steps = steps[steps > 0][::-1] - 1e-9
    # The highest thresholds accept too few rows to pass, so the sequence begins where the training rows pass best.
    first = int(np.argmin([surprise(is_training, at) for at in steps])) if len(steps) else 0
    found = NONE_ACCEPTED
    for at in steps[first:]:
        if surprise(~is_training, at) > 1 - CONFIDENCE:
            break
        found = float(at)
    return found
