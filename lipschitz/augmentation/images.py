"""The augmentations that were published for small sets of images."""

from collections.abc import Sequence

import tensorflow as tf

from lipschitz.augmentation.base import Augmentation, Draws
from lipschitz.augmentation.transforms import TRANSFORMS, require_images
from lipschitz.errors import InputError, require_fraction, require_positive, suggestion

_SETTING = "Training.augment"
_HIGHEST_PROBABILITY = 0.8  # above which Karras et al. saw the generator learn the augmentations


class DiffAugment(Augmentation):
    """Changes the colours of every image, shifts it and cuts a piece out (Zhao et al. 2020).

    Args:
        policy: Any of "color", "translation", "cutout" and "flip", in the order in which they act.

    Example:
        >>> class Middle:  # stands in for the trainer's draws
        ...     uniform = lambda self, name, shape=(): tf.fill([1, *shape], 0.5)
        >>> DiffAugment(["cutout"])(tf.ones([1, 4, 4, 1]), Middle())[0, :, 1, 0].numpy().tolist()
        [1.0, 0.0, 0.0, 1.0]
    """

    def __init__(self, policy: Sequence[str] = ("color", "translation", "cutout")) -> None:
        self.policy = list(policy)
        _require_known(self)

    def __call__(self, x: tf.Tensor, draws: Draws) -> tf.Tensor:
        require_images(x, self, _SETTING)
        for name in self.policy:
            x = TRANSFORMS[name](x, draws)
        return x


class Ada(Augmentation):
    """Applies each change with a probability that follows overfitting (Karras et al. 2020).

    The probability starts at 0. It rises while the mean sign of the real scores is above `target`,
    and falls otherwise. A Wasserstein critic's offset is arbitrary, so the sign is taken about the
    point midway between the mean real and the mean generated score.

    Args:
        target: The mean sign to aim at.
        rate: By how much the probability moves in a critic update.
        policy: As for `DiffAugment`.

    Example:
        >>> ada = Ada(rate=0.25)
        >>> ada.build()
        >>> ada.after_update(real=tf.constant([3.0, 4.0]), fake=tf.constant([1.0, 2.0]))
        >>> float(ada.probability)
        0.25
    """

    def __init__(
        self,
        target: float = 0.6,
        rate: float = 0.001,
        policy: Sequence[str] = ("flip", "color", "translation", "cutout"),
    ) -> None:
        self.target = target
        self.rate = rate
        self.policy = list(policy)
        require_fraction(self, "target")
        require_positive(self, "rate")
        _require_known(self)

    def build(self) -> None:
        self.probability = tf.Variable(0.0, dtype=self.dtype, trainable=False)

    def __call__(self, x: tf.Tensor, draws: Draws) -> tf.Tensor:
        require_images(x, self, _SETTING)
        for name in self.policy:
            is_applied = draws.uniform(f"applies {name}") < self.probability
            x = tf.where(is_applied, TRANSFORMS[name](x, draws), x)
        return x

    def after_update(self, real: tf.Tensor, fake: tf.Tensor) -> None:
        middle = (tf.reduce_mean(real) + tf.reduce_mean(fake)) / 2
        mean_sign = tf.reduce_mean(tf.sign(real - middle))
        moved = self.probability + self.rate * tf.sign(mean_sign - self.target)
        self.probability.assign(tf.clip_by_value(moved, 0, _HIGHEST_PROBABILITY))

    def logs(self) -> dict[str, tf.Tensor]:
        return {"probability": tf.identity(self.probability)}


def _require_known(augmentation: DiffAugment | Ada) -> None:
    setting = f"{type(augmentation).__name__}.policy"
    if not augmentation.policy:
        raise InputError(
            f"{setting} is empty. For no augmentation, bind {_SETTING} = None.", setting
        )
    for name in augmentation.policy:
        if name not in TRANSFORMS:
            raise InputError(
                f"{setting} cannot have {name!r}. {suggestion(name, TRANSFORMS)}", setting
            )
