"""Penalties on the critic's slope between real and generated examples, or near real ones."""

import tensorflow as tf

from lipschitz.constraints.base import Constraint, Step, Update
from lipschitz.errors import require_at_least, require_positive

_WEIGHTS = (0.01, 30, "log")


def interpolates(step: Step) -> tf.Tensor:
    """Returns a uniformly drawn point on the line between each real example and its fake."""
    return step.fake + step.uniform("interpolation") * (step.real - step.fake)


class GradientPenalty(Constraint):
    """weight * (|grad f| - 1)^2 at interpolates (Gulrajani et al. 2017).

    Args:
        weight: The penalty's factor; lambda in the paper.

    Example:
        >>> class ThreeSlopes:  # stands in for the trainer's `Step`
        ...     real = fake = 0.0
        ...     uniform = lambda self, name: 0.5
        ...     gradient_norm = lambda self, x: tf.constant([0.5, 1.0, 2.0])
        >>> GradientPenalty(weight=10).penalty(ThreeSlopes()).numpy().tolist()
        [2.5, 0.0, 10.0]
    """

    def __init__(self, weight: float = 10.0) -> None:
        self.weight = self.hyperparameter(weight, search=_WEIGHTS)
        require_at_least(0, self, "weight")

    def penalty(self, step: Step) -> tf.Tensor:
        return self.weight * tf.square(step.gradient_norm(interpolates(step)) - 1)


class OneSidedGradientPenalty(Constraint):
    """weight * max(0, |grad f| - 1)^2 at interpolates (Petzka, Fischer and Lukovnikov 2018).

    Args:
        weight: The penalty's factor; lambda in the paper.

    Example:
        >>> class ThreeSlopes:  # stands in for the trainer's `Step`
        ...     real = fake = 0.0
        ...     uniform = lambda self, name: 0.5
        ...     gradient_norm = lambda self, x: tf.constant([0.5, 1.0, 2.0])
        >>> OneSidedGradientPenalty(weight=10).penalty(ThreeSlopes()).numpy().tolist()
        [0.0, 0.0, 10.0]
    """

    def __init__(self, weight: float = 10.0) -> None:
        self.weight = self.hyperparameter(weight, search=_WEIGHTS)
        require_at_least(0, self, "weight")

    def penalty(self, step: Step) -> tf.Tensor:
        return self.weight * tf.square(tf.nn.relu(step.gradient_norm(interpolates(step)) - 1))


class MaxGradientPenalty(Constraint):
    """weight * the largest |grad f|^2 at the global batch's interpolates (Zhou et al. 2019).

    It penalises the Lipschitz constant itself, and leaves flatter places alone.

    Args:
        weight: The penalty's factor; lambda in the paper.

    Example:
        >>> import keras, lipschitz
        >>> layer = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(2))
        >>> steep = keras.Sequential([keras.Input([1]), layer])  # f(x) = 2 x
        >>> critic = lipschitz.constrain(steep, MaxGradientPenalty(weight=10))
        >>> round(float(critic.penalty([[1.0]], [[0.0]])[0]), 3)
        40.0
    """

    lipschitz_constant = None

    def __init__(self, weight: float = 1.0) -> None:
        self.weight = self.hyperparameter(weight, search=(0.003, 10, "log"))
        require_at_least(0, self, "weight")

    def penalty(self, step: Step) -> tf.Tensor:
        return self.weight * step.global_max(tf.square(step.gradient_norm(interpolates(step))))


class Dragan(Constraint):
    """weight * (|grad f| - 1)^2 at real + std(real) U[-1/2, 1/2] (Kodali et al. 2017).

    The noise is as in compare_gan.

    Args:
        weight: The penalty's factor; lambda in the paper.

    Example:
        >>> import keras, lipschitz
        >>> layer = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(2))
        >>> steep = keras.Sequential([keras.Input([1]), layer])  # f(x) = 2 x
        >>> critic = lipschitz.constrain(steep, Dragan(weight=10))
        >>> round(float(critic.penalty([[1.0]], [[0.0]])[0]), 3)
        10.0
    """

    published_loss = "NonSaturating"

    def __init__(self, weight: float = 10.0) -> None:
        self.weight = self.hyperparameter(weight, search=(0.003, 10, "log"))
        require_at_least(0, self, "weight")

    def penalty(self, step: Step) -> tf.Tensor:
        noise = step.real_std * (step.uniform("noise", step.real.shape[1:]) - 0.5)
        return self.weight * tf.square(step.gradient_norm(step.real + noise) - 1)


class AdaptiveGradientPenalty(Constraint):
    """The two-sided penalty, with a weight that steers mean ||grad f| - 1| towards `target`.

    After each update the weight is multiplied by exp(rate * (violation / target - 1)), where the
    bracket is held within [-1, 1]. So it rises while the violation is above the target.

    Args:
        target: The mean violation to aim at.
        initial_weight: The weight before the first update.
        rate: The most by which the weight's logarithm changes in an update.

    Example:
        >>> import keras, lipschitz
        >>> layer = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(2))
        >>> steep = keras.Sequential([keras.Input([1]), layer])  # f(x) = 2 x
        >>> critic = lipschitz.constrain(steep, AdaptiveGradientPenalty(rate=0.1))
        >>> round(float(critic.penalty([[1.0]], [[0.0]])[0]), 3)
        10.0
        >>> critic.after_update()
        >>> round(float(critic.penalty([[1.0]], [[0.0]])[0]), 3)
        11.052
    """

    def __init__(
        self, target: float = 0.1, initial_weight: float = 10.0, rate: float = 0.01
    ) -> None:
        self.target = self.hyperparameter(target, search=(0.01, 1, "log"))
        self.initial_weight = self.hyperparameter(initial_weight, search=False)
        self.rate = self.hyperparameter(rate, search=False)
        require_positive(self, "target", "initial_weight", "rate")

    def build(self) -> None:
        self.log_factor = tf.Variable(0.0, dtype=self.dtype, trainable=False)

    def penalty(self, step: Step) -> tf.Tensor:
        weight = self.initial_weight * tf.exp(self.log_factor)
        violation = step.gradient_norm(interpolates(step)) - 1
        step.log("weight", weight)
        step.log("violation", tf.abs(violation))
        return weight * tf.square(violation)

    def after_update(self, update: Update) -> None:
        excess = tf.minimum(update.logs["violation"] / self.target - 1, 1)
        # A target that is out of reach must not drive the weight to infinity, or to zero.
        self.log_factor.assign(tf.clip_by_value(self.log_factor + self.rate * excess, -10, 10))
