"""A cheap score of the generator as it trains, which an average of its weights would smooth."""

import numpy as np
import tensorflow as tf

from lipschitz.evaluation import two_sample
from lipschitz.evaluation.networks import Networks, NotFiniteError
from lipschitz.store.records import RAW_CURVE
from lipschitz.training.state import State

_EXAMPLES = 200
_DRAWS = 4


class RawCurve:
    """The debiased W1 from the raw generator to the first examples of the validation split.

    No setting of `Evaluation` bears on it, so a run's curve is of one piece however often those
    change. The latents stay the same too, so the curve moves only when the generator does.
    """

    def __init__(self, networks: Networks) -> None:
        validation = networks.task.dataset.splits["validation"]
        self._networks = networks
        self._labels = np.tile(validation.labels[:_EXAMPLES], _DRAWS)
        self._distance = two_sample.DebiasedW1(validation[:_EXAMPLES])

    def __call__(self, saved: State, seed: int) -> dict[str, float]:
        """Returns the point's cell of the log. It leaves the raw generator in the networks."""
        try:
            with tf.device("CPU:0"):
                self._networks.load(_without_average(saved), seed)
                samples = self._networks.samples(self._labels)
        except NotFiniteError:  # Only an evaluation ends a run, so that the curve changes none.
            return {}
        return {RAW_CURVE: self._distance(samples)}


def _without_average(saved: State) -> State:
    """Returns a state in which the averaged generator, if any, has the raw one's weights."""
    return {name: saved[name.replace("generator_average/", "generator/")] for name in saved}
