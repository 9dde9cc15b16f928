"""A conditional logit: each option scores a weighted sum of its features, and their softmax is its chance."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from .resampling import Floats

_MOST_STEPS = 50


@dataclass(frozen=True)
class Choices:
    features: Floats
    """By case, option and feature."""
    absent: Floats
    """By case and option: minus infinity where a case has fewer options, and else 0."""
    chosen: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.chosen)

    def cases(self, which: NDArray[np.bool_]) -> "Choices":
        return Choices(self.features[which], self.absent[which], self.chosen[which])

    def through(self, basis: Floats) -> "Choices":
        """The same cases with new features: each column of `basis` combines the old ones into one."""
        return Choices(self.features @ basis, self.absent, self.chosen)

    def log_chances(self, weights: Floats) -> Floats:
        chances: Floats = log_softmax(self.features @ weights + self.absent, axis=1)
        return chances

    def losses(self, weights: Floats) -> Floats:
        return -self.log_chances(weights)[np.arange(len(self)), self.chosen]

    def fit(self, ridge: float) -> Floats:
        """By Newton's method, with a penalty of `ridge` times half the squared weights."""
        size = self.features.shape[2]
        weights, picked = np.zeros(size), self.features[np.arange(len(self)), self.chosen].sum(axis=0)
        flat = self.features.reshape(-1, size)
        for _ in range(_MOST_STEPS):
            chances = np.exp(self.log_chances(weights))
            means = np.einsum("co,cof->cf", chances, self.features)
            curvature = (flat * chances.reshape(-1, 1)).T @ flat - means.T @ means + ridge * np.eye(size)
            step = np.linalg.solve(curvature, picked - means.sum(axis=0) - ridge * weights)
            weights = weights + step / max(1, np.abs(self.features @ step).max(initial=0) / 4)
            if np.abs(step).max() < 1e-5:
                break
        return weights
