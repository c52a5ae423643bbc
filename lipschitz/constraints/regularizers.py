"""Terms against overfitting. They aim at no slope, so chain them with a constraint that does."""

import tensorflow as tf

from lipschitz.augmentation import transforms
from lipschitz.constraints.base import Constraint, Step, Update
from lipschitz.errors import require_at_least, require_fraction


class BalancedConsistency(Constraint):
    """weight * (f(x) - f(Tx))^2 at real and at generated images (Zhao et al. 2021).

    T flips an image at random, and shifts it by up to an eighth.

    Args:
        weight: The factor of each of the two terms.
        flip: Whether T flips. Turn it off where a mirror image is another thing, as with writing.

    Example:
        >>> import keras, lipschitz
        >>> total = keras.layers.Dense(1, kernel_initializer="ones")
        >>> summing = keras.Sequential([keras.Input([2, 2, 1]), keras.layers.Flatten(), total])
        >>> critic = lipschitz.constrain(summing, BalancedConsistency())
        >>> images = tf.ones([1, 2, 2, 1])  # too small to be shifted, and a flip keeps the sum
        >>> float(critic.penalty(images, images)[0])
        0.0
    """

    lipschitz_constant = None
    published_loss = "Hinge"

    def __init__(self, weight: float = 10.0, flip: bool = True) -> None:
        self.weight = self.hyperparameter(weight, search=(0.1, 100, "log"))
        self.flip = flip
        require_at_least(0, self, "weight")

    def penalty(self, step: Step) -> tf.Tensor:
        transforms.require_images(step.real, self, "Training.constraint")

        def change(x: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
            if self.flip:
                x = transforms.flip(x, step)
            return tf.square(step.critic(transforms.translation(x, step)) - scores)

        real, fake = step.scores()
        return self.weight * (change(step.real, real) + change(step.fake, fake))


class LeCam(Constraint):
    """Keeps each side's scores from leaving the other side's running mean (Tseng et al. 2021).

    The term is weight * (max(0, f(real) - mean fake)^2 + max(0, mean real - f(fake))^2). It is
    one-sided, as in the authors' code.

    Args:
        weight: The term's factor.
        decay: That of the two running means, which start at 0.

    Example:
        >>> import keras, lipschitz
        >>> layer = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(2))
        >>> steep = keras.Sequential([keras.Input([1]), layer])  # f(x) = 2 x
        >>> critic = lipschitz.constrain(steep, LeCam(weight=0.5))
        >>> float(critic.penalty([[1.0]], [[-2.0]])[0])  # (2^2 + 4^2) / 2
        10.0
    """

    lipschitz_constant = None
    published_loss = "Hinge"

    def __init__(self, weight: float = 0.3, decay: float = 0.99) -> None:
        self.weight = self.hyperparameter(weight, search=(0.003, 3, "log"))
        self.decay = self.hyperparameter(decay, search=False)
        require_at_least(0, self, "weight")
        require_fraction(self, "decay")

    def build(self) -> None:
        self.mean_real = tf.Variable(0.0, dtype=self.dtype, trainable=False)
        self.mean_fake = tf.Variable(0.0, dtype=self.dtype, trainable=False)

    def penalty(self, step: Step) -> tf.Tensor:
        real, fake = step.scores()
        step.log("real_score", real)
        step.log("fake_score", fake)
        above = tf.nn.relu(real - self.mean_fake)
        below = tf.nn.relu(self.mean_real - fake)
        return self.weight * (tf.square(above) + tf.square(below))

    def after_update(self, update: Update) -> None:
        for mean, name in ((self.mean_real, "real_score"), (self.mean_fake, "fake_score")):
            mean.assign(self.decay * mean + (1 - self.decay) * update.logs[name])
