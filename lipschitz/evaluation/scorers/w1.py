"""The Wasserstein-1 distance between generated and held-out examples."""

import numpy as np

from lipschitz.data.matching import match
from lipschitz.evaluation.scorer import SampleScorer
from lipschitz.measures import Measure


def w1(first: np.ndarray, second: np.ndarray) -> float:
    """Returns the exact Euclidean Wasserstein-1 distance between two sets of equal size."""
    return float(match(first, second)[1].mean())


class W1(SampleScorer):
    """The mean distance under the best one-to-one matching."""

    measures = (Measure("w1", "W1"),)

    def compare(self, samples: np.ndarray) -> dict[str, float]:
        return {"w1": w1(samples, self.real)}
