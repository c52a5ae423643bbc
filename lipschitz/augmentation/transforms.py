"""Random changes of images, [batch, height, width, channels], through which gradients pass."""

from collections.abc import Callable

import tensorflow as tf

from lipschitz.augmentation.base import Draws
from lipschitz.errors import InputError

_LONGEST_SHIFT = 1 / 8  # of a side
_CUTOUT_SIDE = 1 / 2


def require_images(x: tf.Tensor, user: object, setting: str) -> None:
    """Refuses examples that are not images."""
    if len(x.shape) != 4:
        raise InputError(
            f"{type(user).__name__} is for images, and these examples have the shape "
            f"{tuple(x.shape[1:])}.",
            setting,
        )


def color(x: tf.Tensor, draws: Draws) -> tf.Tensor:
    """Adds U(-1/2, 1/2), and scales the saturation by U(0, 2) and the contrast by U(1/2, 3/2)."""
    x += draws.uniform("brightness") - 0.5
    grey = tf.reduce_mean(x, axis=3, keepdims=True)
    x = grey + (x - grey) * 2 * draws.uniform("saturation")
    mean = tf.reduce_mean(x, axis=[1, 2, 3], keepdims=True)
    return mean + (x - mean) * (draws.uniform("contrast") + 0.5)


def flip(x: tf.Tensor, draws: Draws) -> tf.Tensor:
    """Swaps left and right in half of the images."""
    return tf.where(draws.uniform("flip") < 0.5, tf.reverse(x, [2]), x)


def translation(x: tf.Tensor, draws: Draws) -> tf.Tensor:
    """Shifts by whole pixels, up to an eighth of each side, and fills the gap with zeros."""
    # A product has derivatives of any order and a fast kernel on every device, as a gather has not.
    down = _shift_matrices(x.shape[1], draws.uniform("shift down", [1]))
    right = _shift_matrices(x.shape[2], draws.uniform("shift right", [1]))
    x = tf.einsum("bih,bhwc->biwc", down, x)
    return tf.einsum("bjw,biwc->bijc", right, x)


def cutout(x: tf.Tensor, draws: Draws) -> tf.Tensor:
    """Sets a rectangle with half of each side to zero. Its centre is anywhere in the image."""
    rows = _is_covered(x.shape[1], draws.uniform("cutout row", [1]))
    columns = _is_covered(x.shape[2], draws.uniform("cutout column", [1]))
    is_cut = rows[:, :, tf.newaxis, tf.newaxis] & columns[:, tf.newaxis, :, tf.newaxis]
    return x * tf.cast(~is_cut, x.dtype)


TRANSFORMS: dict[str, Callable[[tf.Tensor, Draws], tf.Tensor]] = {
    "color": color,
    "cutout": cutout,
    "flip": flip,
    "translation": translation,
}


def _shift_matrices(side: int, uniform: tf.Tensor) -> tf.Tensor:
    """Returns [batch, side, side], with a one where a new place takes an old place's value."""
    longest = int(side * _LONGEST_SHIFT + 0.5)
    shift = _integer_below(2 * longest + 1, uniform) - longest
    return tf.one_hot(tf.range(side) - shift, side, dtype=uniform.dtype)


def _is_covered(side: int, uniform: tf.Tensor) -> tf.Tensor:
    """Returns [batch, side]. A stretch of an even length has its centre between two pixels."""
    length = int(side * _CUTOUT_SIDE + 0.5)
    first = _integer_below(side + 1 - length % 2, uniform) - length // 2
    places = tf.range(side)
    return (places >= first) & (places < first + length)


def _integer_below(count: int, uniform: tf.Tensor) -> tf.Tensor:
    return tf.minimum(tf.cast(uniform * count, tf.int32), count - 1)
