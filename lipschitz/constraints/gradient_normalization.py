"""Gradient normalisation (Wu, Shuai, Tam and Chiu 2021)."""

import tensorflow as tf

from lipschitz.constraints.base import Constraint, Score
from lipschitz.constraints.gradients import norm
from lipschitz.constraints.normalization import Normalization


class GradientNormalization(Normalization, Constraint):
    """Replaces f by scale * f / (|grad f| + |f|), no steeper than `scale` wherever f is linear.

    Args:
        scale: The Lipschitz constant that it aims at. The scores lie within that distance of 0.

    Example:
        >>> import keras, lipschitz
        >>> layer = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(2))
        >>> steep = keras.Sequential([keras.Input([1]), layer])  # f(x) = 2 x
        >>> critic = lipschitz.constrain(steep, GradientNormalization())
        >>> round(float(critic(tf.ones([1, 1]))[0]), 3)
        0.5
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
