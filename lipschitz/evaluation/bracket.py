"""How Lipschitz a critic really is: between a slope that was found and a bound that was derived."""

import dataclasses
import math

import keras
import numpy as np
import tensorflow as tf

from lipschitz import keras_adapter
from lipschitz.constraints.base import Score
from lipschitz.constraints.gradients import input_gradient, norm
from lipschitz.errors import InputError
from lipschitz.evaluation.operator_norms import NoBoundError, upper_bound


@dataclasses.dataclass(frozen=True)
class Bracket:
    """The critic's Euclidean Lipschitz constant lies from `lower` to `upper`, up to rounding.

    Attributes:
        lower: The steepest slope that was found.
        upper: From the layers' operator norms; infinite if no bound is valid.
        note: Why no bound is valid, or "".
    """

    lower: float
    upper: float
    note: str = ""


class SlopeSearch:
    """Gradient ascent on the norm of the input gradient.

    A ReLU network's slope is constant in patches, where ascent has nothing to follow. So each move
    is also jittered, and is kept unless it leads somewhere flatter.
    """

    def __init__(self, critic: Score) -> None:
        def probe(x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            with tf.GradientTape() as tape:
                tape.watch(x)
                gradient = input_gradient(critic, x)
                height = norm(gradient)
            return gradient, tape.gradient(height, x, unconnected_gradients="zero")

        self._probe = tf.function(probe, autograph=False)

    def __call__(self, starts: np.ndarray, steps: int) -> float:
        """Returns the steepest slope found in `steps` moves from each of `starts`."""
        random, x = np.random.RandomState(0), starts.reshape(len(starts), -1)

        def look(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            outputs = self._probe(x.reshape(starts.shape).astype(starts.dtype))
            gradient, uphill = (y.numpy().reshape(x.shape).astype(np.float64) for y in outputs)
            return np.linalg.norm(gradient, axis=1, keepdims=True), _unit(uphill)

        slopes, uphill = look(x)
        reach = np.linalg.norm(x.std(axis=0)) or 1.0
        for stride in reach * np.geomspace(1, 0.005, steps):
            moved = x + stride * (uphill + 0.5 * _unit(random.normal(size=x.shape)))
            found, direction = look(moved)
            x, uphill = (
                np.where(found >= slopes, *pair) for pair in ((moved, x), (direction, uphill))
            )
            slopes = np.fmax(slopes, found)
        return float(slopes.max())


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)


def bound(critic: keras.Model) -> tuple[float, str]:
    """Returns the upper bound and "", or infinity and the reason."""
    try:
        return upper_bound(critic), ""
    except NoBoundError as error:
        return math.inf, str(error)


def bracket(critic: keras.Model, points: np.ndarray | None = None, *, steps: int = 100) -> Bracket:
    """Brackets the Lipschitz constant of any Keras critic, outside training.

    Args:
        critic: A model from [batch, ...] to one score an example.
        points: Where the search for steep places starts, such as some real and generated examples.
            By default it starts from 256 standard normal points.
        steps: The moves that the search makes from each point.

    Returns:
        The steepest slope found, `lower`; a bound, `upper`; and a `note` if no bound is valid.

    Example:
        >>> critic = keras.Sequential([keras.Input([2]), keras.layers.Dense(1, use_bias=False)])
        >>> critic.set_weights([np.array([[3.0], [4.0]])])
        >>> bracket(critic)
        Bracket(lower=5.0, upper=5.0, note='')
    """
    if points is None:
        if (shape := keras_adapter.input_shape(critic)) is None:
            raise InputError("The critic does not know its input's shape. Give some points.")
        points = np.random.RandomState(0).normal(size=(256, *shape[1:]))
    starts = np.asarray(points, critic.inputs[0].dtype if hasattr(critic, "inputs") else "float32")
    if math.prod(critic(starts[:1]).shape) != 1:
        raise InputError("The critic must give one score for each example.")
    search = SlopeSearch(lambda x: critic(x, training=False))
    return Bracket(search(starts, steps), *bound(critic))
