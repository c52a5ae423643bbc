"""How much of the data a generator reaches at all, which shows lost regions on any data."""

import functools
import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from lipschitz.evaluation.scorer import SampleScorer
from lipschitz.evaluation.two_sample import as_rows
from lipschitz.measures import share

_MOST_REGIONS = 8
_FEWEST_A_REGION = 6
_DUE = 0.1


class Reach(SampleScorer):
    """The share of real examples whose region gets at least a tenth of its due in samples.

    The regions come from k-means on the real examples (Richardson and Weiss 2018).
    """

    measures = (
        share(
            "generator_reach",
            "reach",
            lower_is_better=False,
            ranks=False,
            meaning="The share of real examples whose region gets a tenth of its due in samples.",
        ),
    )
    shows_failure = True

    def compare(self, samples: np.ndarray) -> dict[str, float]:
        due = self._shares(self.real)
        return {"generator_reach": due[self._shares(samples) >= _DUE * due].sum()}

    @functools.cached_property
    def _regions(self) -> KMeans:
        count = max(min(_MOST_REGIONS, len(self.real) // _FEWEST_A_REGION), 1)
        # It warns when repeated examples leave it fewer regions than were asked for.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return KMeans(count, n_init=3, random_state=0).fit(as_rows(self.real))

    def _shares(self, examples: np.ndarray) -> np.ndarray:
        regions = self._regions.predict(as_rows(examples))
        return np.bincount(regions, minlength=self._regions.n_clusters) / len(regions)
