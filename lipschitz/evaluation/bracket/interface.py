"""Both ends of the bracket, each by the best method that suits a critic."""

import dataclasses
import math
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from lipschitz import keras_adapter
from lipschitz.errors import InputError
from lipschitz.evaluation.bracket import certificates, regions
from lipschitz.evaluation.bracket.dense import DenseNetwork, as_dense
from lipschitz.evaluation.bracket.operator_norms import NoBoundError, upper_bound
from lipschitz.evaluation.bracket.search import NO_ASCENT, SlopeSearch, steered_search

# The share by which rounding may put a slope above its bound, in full and in half precision.
_ROUNDING, _HALF_ROUNDING = 1e-4, 0.05
_DISPROVED = "a slope above the layers' bound was found, so a layer declares too low a constant"


@dataclasses.dataclass(frozen=True)
class Bracket:
    """The critic's Euclidean Lipschitz constant lies from `lower` to `upper`, up to rounding.

    Attributes:
        lower: The steepest slope that was found.
        upper: A certified bound; infinite if none is valid.
        note: Why no bound is valid or the search is weak, or "".
    """

    lower: float
    upper: float
    note: str = ""


def bound(
    critic: keras.Model, certify: Callable[[DenseNetwork], float] = certificates.quick_bound
) -> tuple[float, str]:
    """Returns the upper bound and "", or infinity and the reason."""
    try:
        product = upper_bound(critic)
    except NoBoundError as error:
        return math.inf, str(error)
    return min(product, certify(dense)) if (dense := as_dense(critic)) else product, ""


def ordered(critic: keras.Model, lower: float, upper: float, note: str = "") -> Bracket:
    """Returns a bracket whose lower end is not above its upper one.

    A slope that is above the bound by more than rounding disproves that bound.
    """
    every = keras_adapter.all_layers(critic)
    is_half = any(layer.compute_dtype in ("bfloat16", "float16") for layer in every)
    if lower > upper * (1 + (_HALF_ROUNDING if is_half else _ROUNDING)):
        return Bracket(lower, math.inf, _DISPROVED)
    return Bracket(min(lower, upper), upper, note)


def steepest(critic: keras.Model, starts: np.ndarray, labels: np.ndarray, steps: int) -> float:
    """Returns the slope that the stronger search finds in a dense ReLU critic, or else 0."""
    dense = as_dense(critic, labels)
    return steered_search(dense, starts, steps) if dense and dense.is_piecewise_linear else 0.0


def bracket(
    critic: keras.Model,
    points: np.ndarray | None = None,
    *,
    steps: int = 100,
    box: tuple[np.ndarray, np.ndarray] | None = None,
) -> Bracket:
    """Brackets the Lipschitz constant of any Keras critic, outside training.

    Args:
        critic: A model from [batch, ...] to one score an example.
        points: Where the search for steep places starts, such as some real and generated examples.
            By default it starts from 256 standard normal points.
        steps: The moves that the search makes from each point.
        box: Two opposite corners in the plane, for a dense ReLU critic with two inputs. Both ends
            are then its exact constant over that box.

    Returns:
        The steepest slope found, `lower`; a bound, `upper`; and a `note` if no bound is valid.

    Example:
        >>> critic = keras.Sequential([keras.Input([2]), keras.layers.Dense(1, use_bias=False)])
        >>> critic.set_weights([np.array([[3.0], [4.0]])])
        >>> bracket(critic)
        Bracket(lower=5.0, upper=5.0, note='')
    """
    if len(getattr(critic, "inputs", ())) > 1:
        raise InputError("The critic has several inputs. Wrap it in a model that has one.")
    if box is not None:
        return _exact(critic, *np.sort(np.array(box, np.float64), axis=0))
    if points is None:
        if (shape := keras_adapter.input_shape(critic)) is None:
            raise InputError("The critic does not know its input's shape. Give some points.")
        points = np.random.RandomState(0).normal(size=(256, *shape[1:]))
    starts = np.asarray(points, critic.inputs[0].dtype if hasattr(critic, "inputs") else "float32")
    if math.prod(critic(starts[:1]).shape) != 1:
        raise InputError("The critic must give one score for each example.")
    no_labels = np.zeros((len(starts), 0), starts.dtype)
    specs = (tf.TensorSpec(x.shape, x.dtype) for x in (starts, no_labels))
    search = SlopeSearch(lambda _: lambda x: critic(x, training=False), *specs)
    lower = max(search(starts, no_labels, steps), steepest(critic, starts, no_labels, 2 * steps))
    upper, note = bound(critic, certificates.lipsdp_bound)
    notes = [note] if search.can_climb else [note, NO_ASCENT]
    return ordered(critic, lower, upper, "; ".join(filter(None, notes)))


def _exact(critic: keras.Model, low: np.ndarray, high: np.ndarray) -> Bracket:
    dense = as_dense(critic)
    if not (found := dense and low.shape == (2,) and regions.linear_regions(dense, low, high)):
        raise InputError(
            "The exact constant needs a box with some area, and a dense ReLU critic with two "
            f"inputs and at most {regions.MOST_UNITS} hidden units. Leave `box` out."
        )
    return Bracket(exact := float(found.slopes.max()), exact)
