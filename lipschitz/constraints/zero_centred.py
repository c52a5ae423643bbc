"""Penalties that pull the critic's slope to zero (Mescheder, Geiger and Nowozin 2018)."""

import tensorflow as tf

from lipschitz.constraints.base import Constraint, Step
from lipschitz.constraints.gradients import batch_size
from lipschitz.errors import require_at_least

_WEIGHTS = (0.003, 10, "log")


class R1(Constraint):
    """weight / 2 * |grad f|^2 at real examples.

    With `every` above 1 it is lazy (Karras et al. 2020): computed at every so many updates, with
    the weight multiplied to match. That paper gives the penalty an optimizer step of its own, and
    corrects the rate and the betas for those extra steps. Here it joins an ordinary update, so
    there is no extra step to correct for.

    Args:
        weight: The penalty's factor; gamma in the paper.
        every: The number of critic updates from one penalty to the next.

    Example:
        >>> import keras, lipschitz
        >>> layer = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(2))
        >>> steep = keras.Sequential([keras.Input([1]), layer])  # f(x) = 2 x
        >>> critic = lipschitz.constrain(steep, R1(weight=10))
        >>> round(float(critic.penalty([[1.0]], [[0.0]])[0]), 3)
        20.0
    """

    lipschitz_constant = None
    published_loss = "NonSaturating"

    def __init__(self, weight: float = 10.0, every: int = 1) -> None:
        self.weight = self.hyperparameter(weight, search=_WEIGHTS)
        self.every = every
        require_at_least(0, self, "weight")
        require_at_least(1, self, "every")

    def penalty(self, step: Step) -> tf.Tensor:
        def due() -> tf.Tensor:
            return self.weight * self.every / 2 * tf.square(step.gradient_norm(self._points(step)))

        if self.every == 1:
            return due()
        nothing = tf.zeros([batch_size(step.real)], step.real.dtype)
        return tf.cond(step.iteration % self.every == 0, due, lambda: nothing)

    def _points(self, step: Step) -> tf.Tensor:
        return step.real


class R2(R1):
    """weight / 2 * |grad f|^2 at generated examples. Its arguments are those of `R1`.

    Example:
        >>> import keras, lipschitz
        >>> layer = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(2))
        >>> steep = keras.Sequential([keras.Input([1]), layer])  # f(x) = 2 x
        >>> critic = lipschitz.constrain(steep, R2(weight=10, every=4))
        >>> round(float(critic.penalty([[1.0]], [[0.0]])[0]), 3)
        80.0
        >>> critic.after_update()
        >>> round(float(critic.penalty([[1.0]], [[0.0]])[0]), 3)
        0.0
    """

    def _points(self, step: Step) -> tf.Tensor:
        return step.fake


class R1R2(Constraint):
    """weight / 2 * (|grad f(real)|^2 + |grad f(fake)|^2), as in R3GAN (Huang et al. 2024).

    Args:
        weight: The penalty's factor; gamma in the paper.

    Example:
        >>> import keras, lipschitz
        >>> layer = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(2))
        >>> steep = keras.Sequential([keras.Input([1]), layer])  # f(x) = 2 x
        >>> critic = lipschitz.constrain(steep, R1R2(weight=10))
        >>> round(float(critic.penalty([[1.0]], [[0.0]])[0]), 3)
        40.0
    """

    lipschitz_constant = None
    published_loss = "Relativistic"

    def __init__(self, weight: float = 1.0) -> None:
        self.weight = self.hyperparameter(weight, search=_WEIGHTS)
        require_at_least(0, self, "weight")

    def penalty(self, step: Step) -> tf.Tensor:
        at_real, at_fake = step.gradient_norm(step.real), step.gradient_norm(step.fake)
        return self.weight / 2 * (tf.square(at_real) + tf.square(at_fake))
