"""Whether a generator replays its training set, which no comparison of two samples can see."""

import numpy as np

from lipschitz.evaluation.neighbours import copy_share
from lipschitz.evaluation.scorer import SampleScorer
from lipschitz.measures import COPY_SHARE, share

_MOST_SEARCHED = 500


class Copying(SampleScorer):
    """It searches the whole training split, and so is costly."""

    measures = (
        share(
            COPY_SHARE,
            "copies",
            ranks=False,
            costly=True,
            headline=True,
            meaning="The share of samples that are three times as near to one training example as "
            "to any other. Real data, which is held out here, shows what chance gives.",
        ),
    )
    revision = 2
    vetoes_trials = True

    def compare(self, samples: np.ndarray) -> dict[str, float]:
        return {COPY_SHARE: copy_share(samples[:_MOST_SEARCHED], self.dataset.splits["train"])}

    def perfect_sample(self, draw: int) -> np.ndarray:
        """Training examples are all copies, so held-out ones stand in, resampled for more draws."""
        size = len(self.real)
        return self.real[np.random.RandomState(draw).choice(size, size)] if draw else self.real
