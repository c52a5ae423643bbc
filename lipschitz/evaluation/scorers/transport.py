"""On a known pair: how near the critic comes to the true W1 and to the true gradient."""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from lipschitz.constraints.gradients import input_gradient
from lipschitz.data.tasks import Estimation
from lipschitz.evaluation.networks import Networks, NotFiniteError
from lipschitz.evaluation.scorer import Scorer
from lipschitz.measures import Measure


class TransportScores(Scorer):
    """The critic's gap relative to W1, and the mean cosine of the gradients at real points."""

    measures = (
        Measure(
            "gradient_cosine",
            "gradient cosine",
            lower_is_better=False,
            least=-1,
            most=1,
            meaning="The mean cosine between the critic's gradient and the true one, at real "
            "points. At 1, the critic would lead a generator exactly the right way.",
        ),
        Measure(
            "gap_error",
            "relative error of the gap",
            least=0,
            meaning="How far the critic's gap, mean f(real) less mean f(fake), is from the true "
            "Wasserstein-1 distance, as a share of that distance.",
        ),
        Measure(
            "gap_ratio",
            "gap / W1",
            ranks=False,
            meaning="The critic's gap over the true Wasserstein-1 distance.",
        ),
        Measure(
            "true_w1",
            "true W1",
            ranks=False,
            meaning="The known Wasserstein-1 distance between the two sides.",
        ),
    )
    task_kind = Estimation
    task: Estimation

    def __call__(self, networks: Networks) -> dict[str, float]:
        transport = self.task.transport(networks.seed, self.evaluation.split)
        critic, dtype = networks.gan.score(), networks.gan.training.dtype
        real, fake = tf.constant(transport.real, dtype), tf.constant(transport.fake, dtype)
        moves = np.linalg.norm(transport.real - transport.fake, axis=1)
        ratio = float(tf.reduce_mean(critic(real) - critic(fake))) / moves.mean()
        gradients = input_gradient(critic, real).numpy().astype(np.float64)
        lengths = np.maximum(np.linalg.norm(gradients, axis=1), 1e-300)
        cosine = ((gradients * transport.gradient).sum(axis=1) / lengths).mean()
        if not np.isfinite([ratio, cosine]).all():
            raise NotFiniteError
        return {
            "gradient_cosine": cosine,
            "gap_error": abs(ratio - 1),
            "gap_ratio": ratio,
            "true_w1": self._true_w1(networks.seed),
        }

    def examples(self) -> int:
        return len(self.task.transport(0, self.evaluation.split).real)

    @functools.cached_property
    def _true_w1(self) -> Callable[[int], float]:
        return functools.lru_cache(1)(self.task.pair.w1)
