"""Moves values between variables on devices and arrays on the host."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

State = dict[str, np.ndarray]
Variables = Mapping[str, Any]  # of Keras or of TensorFlow, by a name that is the same on any device


def numbered(group: str, variables: Iterable[Any]) -> dict[str, Any]:
    """Names variables by their place, since Keras's names depend on what was built before."""
    return {f"{group}/{index}": variable for index, variable in enumerate(variables)}


@contextlib.contextmanager
def recording_variables() -> Iterator[list[tf.Variable]]:
    """Collects the variables that the block creates, wherever it keeps them."""
    created: list[tf.Variable] = []

    def record(create: Callable[..., tf.Variable], **arguments: Any) -> tf.Variable:
        created.append(create(**arguments))
        return created[-1]

    with tf.variable_creator_scope(record):
        yield created


def read(variables: Variables) -> State:
    """Copies the variables' values to the host."""
    return {name: np.array(variable.numpy()) for name, variable in variables.items()}


def write(variables: Variables, state: State) -> None:
    """Gives each variable its value in `state`, which may hold more."""
    for name, variable in variables.items():
        variable.assign(state[name])


def reader(variables: Variables) -> Callable[[], State]:
    """Returns `read` for these variables, traced into one call, which is many times faster."""
    values = tf.function(lambda: list(map(tf.identity, variables.values())), autograph=False)
    return lambda: {name: np.array(x) for name, x in zip(variables, values(), strict=True)}


def writer(variables: Variables) -> Callable[[State], None]:
    """Returns `write` for these variables, likewise. They must be on the current device."""
    specs = [tf.TensorSpec(variable.shape, variable.dtype) for variable in variables.values()]

    @tf.function(input_signature=specs, autograph=False)
    def assign(*values: tf.Tensor) -> None:
        write(variables, dict(zip(variables, values, strict=True)))

    traced = assign.get_concrete_function()  # which skips the slow matching of many arguments
    return lambda state: traced(*(tf.constant(state[name]) for name in variables))
