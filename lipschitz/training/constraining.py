"""Puts a constraint on a critic. The trainer and `lipschitz.constrain` both do it this way."""

import copy
from collections.abc import Callable

import keras
import tensorflow as tf

from lipschitz import keras_adapter
from lipschitz.constraints import aims
from lipschitz.constraints.base import Constraint
from lipschitz.constraints.hyperparameters import held_by, move_into_variables
from lipschitz.constraints.normalization import with_scales
from lipschitz.errors import InputError, defined_at
from lipschitz.training import state
from lipschitz.training.adaptation import Wrap
from lipschitz.training.shortcuts import rectified


def built_copy(constraint: Constraint, dtype: str) -> tuple[Constraint, list[tf.Variable]]:
    """Returns a copy of a constraint that is ready for its hooks, and the variables that it has."""
    aims.constant_of(constraint)  # which refuses a bad one before anything trains
    constraint = copy.deepcopy(constraint)
    with state.recording_variables() as variables:
        move_into_variables(constraint, dtype)
        constraint.build()
    return constraint, variables


def wraps_critic(constraint: Constraint) -> bool:
    """Whether a constraint makes the scores other than the critic's outputs."""
    if not callable(wrapped := constraint.wrap_critic(abs)):
        raise _bad_return(constraint, "wrap_critic", wrapped, "a function")
    return wrapped is not abs


def overrides(constraint: Constraint, hook: str) -> bool:
    """Whether a constraint, or if it holds others then one of those, overrides a hook."""
    if links := held_by(constraint):
        return any(overrides(link, hook) for link in links)
    return getattr(type(constraint), hook) is not getattr(Constraint, hook)


def with_layers_of(constraint: Constraint, rebuild: Callable[[Wrap], keras.Model]) -> keras.Model:
    """Returns a critic of the constraint's layers. `rebuild` makes it, with each layer wrapped."""
    reached = []

    def wrap(layer: keras.Layer) -> keras.Layer:
        wrapped = constraint.wrap_layer(layer)
        if not callable(wrapped):
            raise _bad_return(constraint, "wrap_layer", wrapped, "a layer")
        reached.append(wrapped is not layer)
        return rectified(wrapped)

    critic = rebuild(wrap)
    if overrides(constraint, "wrap_layer") and not any(reached):
        raise InputError(
            f"{type(constraint).__name__}.wrap_layer replaced no layer of the critic, "
            "so the constraint would do nothing. Use a critic with layers that it knows.",
            "Training.critic",
        )
    return with_scales(critic, constraint)


def up_to_last_layer(critic: keras.Model) -> keras.Model:
    """Returns the model that gives what enters the critic's last layer with weights."""
    last = [layer for layer in critic.layers if layer.trainable_weights][-1]
    # `last.input` would be that of the first model that the layer was ever part of.
    use = next(node for node in keras_adapter.nodes(critic) if node.operation is last)
    return keras.Model(critic.input, use.input_tensors[0])


def _bad_return(constraint: Constraint, hook: str, value: object, wanted: str) -> InputError:
    return InputError(
        f"{defined_at(getattr(constraint, hook))}{type(constraint).__name__}.{hook} returned "
        f"{value!r}. Return {wanted}, if only the one that it was given.",
        "Training.constraint",
    )
