"""For a known mixture of Gaussians: how many of its modes the samples hit, and how often."""

import numpy as np
from scipy.spatial.distance import cdist

from lipschitz.evaluation.scorer import SampleScorer
from lipschitz.measures import Measure, share


class ModeCounts(SampleScorer):
    """A sample within three sigma of a centre is of high quality, and covers that mode."""

    measures = (
        Measure(
            "modes_covered",
            "modes covered",
            lower_is_better=False,
            least=0,
            headline=True,
            meaning="The mixture's modes that have a sample within three deviations.",
        ),
        share(
            "high_quality_share",
            "high-quality share",
            lower_is_better=False,
            meaning="The share of samples within three deviations of one of the mixture's modes.",
        ),
    )
    shows_failure = True

    def applies(self) -> bool:
        return super().applies() and self.dataset.modes is not None

    def compare(self, samples: np.ndarray) -> dict[str, float]:
        modes = self.dataset.modes
        assert modes is not None
        close = cdist(self.dataset.space.to_data(samples), modes.centres) <= 3 * modes.sigma
        return {
            "modes_covered": close.any(axis=0).sum(),
            "high_quality_share": close.any(axis=1).mean(),
        }
