"""Gradient normalisation (Wu, Shuai, Tam and Chiu 2021)."""

import tensorflow as tf

from lipschitz.constraints.base import Constraint, Score
from lipschitz.constraints.gradients import norm
from lipschitz.constraints.normalization import Normalization


class GradientNormalization(Normalization, Constraint):
    """Replaces f by scale * f / (|grad f| + |f|), no steeper than `scale` wherever f is linear.

    Args:
        scale: The Lipschitz constant that it aims at. The scores lie within that distance of 0.
    """

    published_loss = "Hinge"

    def wrap_critic(self, critic: Score) -> Score:
        def normalized(x: tf.Tensor) -> tf.Tensor:
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                tape.watch(x)
                scores = critic(x)
            scores = scores / (norm(tape.gradient(scores, x)) + tf.abs(scores))
            return scores * self.scale if self.is_scaled else scores

        return normalized
