"""Whether a generator replays its training set under a little noise, which `copy_share` misses."""

import numpy as np

from lipschitz.evaluation import neighbours
from lipschitz.evaluation.scorer import SampleScorer
from lipschitz.measures import CLOSENESS, CLOSENESS_LIMIT, share

_SAMPLES_WANTED = 2000
_MOST_DRAWS = 16


class Closeness(SampleScorer):
    """Sets the training examples beside the whole held-out split. Trials are judged by it too."""

    measures = (
        share(
            CLOSENESS,
            "train closeness",
            ranks=False,
            costly=True,
            meaning="The share of samples that are nearer to a training example than to a held-out "
            "one, with sets of equal size. It is 0.5 without copying.",
        ),
        share(
            CLOSENESS_LIMIT,
            "limit of train closeness",
            ranks=False,
            costly=True,
            meaning="The value above which train closeness shows copying. It is 1 where chance "
            "moves that measure further than copying would.",
        ),
    )
    revision = 2
    vetoes_trials = True
    real_draws = 0

    def draws(self) -> int:
        return min(max(_SAMPLES_WANTED // len(self.real), 1), _MOST_DRAWS)

    def compare(self, samples: np.ndarray) -> dict[str, float]:
        splits = self.dataset.splits
        return neighbours.train_closeness(samples, splits["train"], splits[self.evaluation.split])

    def perfect_sample(self, draw: int) -> np.ndarray:
        """The other held-out split belongs to neither of the two sets."""
        other = self.dataset.splits["validation" if self.evaluation.split == "test" else "test"]
        size = len(self.real)
        return other[np.arange(draw * size, (draw + 1) * size) % len(other)]
