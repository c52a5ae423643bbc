"""Puts an augmentation between the examples and the critic."""

import copy

import tensorflow as tf

from lipschitz.augmentation.base import Augmentation
from lipschitz.errors import InputError, defined_at
from lipschitz.training import state
from lipschitz.training.randomness import Draws, ExampleDraws

SETTING = "Training.augment"


def built_copy(
    augmentation: Augmentation | None, dtype: str
) -> tuple[Augmentation | None, list[tf.Variable]]:
    """Returns a copy that is ready to be called, and the variables that it has."""
    if augmentation is None:
        return None, []
    augmentation = copy.deepcopy(augmentation)
    vars(augmentation).setdefault("dtype", dtype)
    with state.recording_variables() as variables:
        augmentation.build()
    return augmentation, variables


def adapts(augmentation: Augmentation | None) -> bool:
    """Whether there is an augmentation that wants each update's scores."""
    if augmentation is None:
        return False
    return type(augmentation).after_update is not Augmentation.after_update


def augmented(augmentation: Augmentation, x: tf.Tensor, draws: Draws) -> tf.Tensor:
    """Returns `x`, changed. It may be several batches, joined.

    A place in the batch has the same draws in every pass of an update. A penalty that compares the
    scores of two points would otherwise measure the augmentation, and not the critic.
    """
    x = tf.convert_to_tensor(x)
    if x.shape[0] % draws.count:
        raise InputError(
            f"The critic got {x.shape[0]} examples, where the batch has {draws.count}. With an "
            "augmentation, score whole batches.",
            "Training.constraint",
        )
    own = ExampleDraws(draws.shared("augmentation"), rank=len(x.shape) - 1)
    batches = tf.split(x, x.shape[0] // draws.count)
    return tf.concat([_checked(augmentation, batch, own) for batch in batches], 0)


def _checked(augmentation: Augmentation, x: tf.Tensor, draws: ExampleDraws) -> tf.Tensor:
    changed = augmentation(x, draws)
    if not tf.is_tensor(changed) or not tf.TensorSpec.from_tensor(x).is_compatible_with(changed):
        got = repr(changed)
        if tf.is_tensor(changed):
            got = f"{changed.dtype.name} of shape {changed.shape}"
        raise InputError(
            f"{defined_at(augmentation.__call__)}{type(augmentation).__name__} returned {got}. "
            f"Return what it was given, changed: {x.dtype.name} of shape {x.shape}.",
            SETTING,
        )
    return tf.ensure_shape(changed, x.shape)
