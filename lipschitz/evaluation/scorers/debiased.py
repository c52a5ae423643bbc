"""The measure that selects and ranks by default."""

import functools

import numpy as np

from lipschitz.data.splitting import Splitting
from lipschitz.evaluation import two_sample
from lipschitz.evaluation.scorer import SampleScorer
from lipschitz.measures import Measure

_MOST_BLOCKS = 10


class Debiased(SampleScorer):
    """`two_sample.DebiasedW1`, averaged over several generated samples.

    Data without end gives each of those a fresh block of real examples too. One large sample would
    do as well, but exact W1 takes cubic time.
    """

    measures = (
        Measure(
            "w1_debiased",
            "debiased W1",
            headline=True,
            meaning="The Wasserstein-1 distance from generated to held-out examples, less that "
            "within each set, so that blur and collapse gain nothing. Real data scores about 0.",
        ),
    )

    def most_examples(self) -> int:
        return self._blocks * self.evaluation.samples

    def draws(self) -> int:
        return 1 if self._blocks > 1 else two_sample.draws_wanted(len(self.real))

    def compare(self, samples: np.ndarray) -> dict[str, float]:
        pairs = zip(self._distances, np.split(samples, self._blocks), strict=True)
        return {"w1_debiased": float(np.mean([distance(block) for distance, block in pairs]))}

    @functools.cached_property
    def _blocks(self) -> int:
        if self.dataset.splitting is not Splitting.FRESH:
            return 1
        available = len(self.dataset.splits[self.evaluation.split])
        return min(max(available // self.evaluation.samples, 1), _MOST_BLOCKS)

    @functools.cached_property
    def _distances(self) -> list[two_sample.DebiasedW1]:
        if self._blocks == 1:
            return [two_sample.DebiasedW1(self.real)]
        return [
            two_sample.DebiasedW1(x, fewest_splits=1) for x in np.split(self.real, self._blocks)
        ]
