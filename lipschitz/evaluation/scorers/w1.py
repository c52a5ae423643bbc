"""The Wasserstein-1 distance between generated and held-out examples."""

import numpy as np

from lipschitz.evaluation.scorer import SampleScorer
from lipschitz.evaluation.two_sample import w1
from lipschitz.measures import Measure


class W1(SampleScorer):
    """The mean distance under the best one-to-one matching. In many dimensions it rewards blur."""

    measures = (
        Measure(
            "w1",
            "W1",
            least=0,
            meaning="The exact Wasserstein-1 distance between generated and held-out examples.",
        ),
    )

    def compare(self, samples: np.ndarray) -> dict[str, float]:
        return {"w1": w1(samples, self.real)}
