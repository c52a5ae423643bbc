"""Whether the critic knows its training examples from others (Gulrajani et al. 2017, figure 5)."""

import math

import numpy as np

from lipschitz.data.tasks import Generation
from lipschitz.evaluation.networks import Networks
from lipschitz.evaluation.scorer import Scorer
from lipschitz.measures import Measure

_EXAMPLES = 256  # of each split


class Overfitting(Scorer):
    """The critic gap on training examples and on validation ones, with no augmentation."""

    measures = (
        Measure("train_gap", "critic gap on training examples", ranks=False),
        Measure("validation_gap", "critic gap on validation examples", ranks=False),
        Measure("gap_noise", "standard error of the two gaps' difference", ranks=False),
    )
    settings = ()
    task_kind = Generation

    def __call__(self, networks: Networks) -> dict[str, float]:
        probes = networks.probes()
        fake = networks.scores(probes.fake, probes.labels).mean()
        train = self._scores(networks, "train")
        validation = self._scores(networks, "validation")
        variance = sum(x.var(ddof=1) / len(x) for x in (train, validation))
        return {
            "train_gap": train.mean() - fake,
            "validation_gap": validation.mean() - fake,
            "gap_noise": math.sqrt(variance),
        }

    def _scores(self, networks: Networks, name: str) -> np.ndarray:
        split = self.dataset.splits[name]
        labels = self.dataset.space.one_hot(split.labels[:_EXAMPLES])
        return networks.scores(split[:_EXAMPLES], labels)
