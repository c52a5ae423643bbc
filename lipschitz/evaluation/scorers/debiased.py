"""The measure that selects and ranks by default."""

import functools

import numpy as np

from lipschitz.evaluation import two_sample
from lipschitz.evaluation.scorer import SampleScorer
from lipschitz.measures import Measure


class Debiased(SampleScorer):
    """`two_sample.DebiasedW1`, averaged over several generated samples."""

    measures = (
        Measure(
            "w1_debiased",
            "debiased W1",
            headline=True,
            meaning="The Wasserstein-1 distance from generated to held-out examples, less that "
            "within each set, so that blur and collapse gain nothing. Real data scores about 0.",
        ),
    )

    def draws(self) -> int:
        return two_sample.draws_wanted(len(self.real))

    def compare(self, samples: np.ndarray) -> dict[str, float]:
        return {"w1_debiased": self._distance(samples)}

    @functools.cached_property
    def _distance(self) -> two_sample.DebiasedW1:
        return two_sample.DebiasedW1(self.real)
