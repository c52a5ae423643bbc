"""Moves a constraint's declared hyperparameters into variables, so that traces can be shared."""

from collections.abc import Hashable

import tensorflow as tf

from lipschitz.constraints.base import Constraint, Hyperparameter


def held_by(constraint: Constraint) -> list[Constraint]:
    """Returns the constraints that one holds in its attributes, alone or in lists."""
    values = (value for _, value in sorted(vars(constraint).items()))
    items = (x for value in values for x in (value if isinstance(value, list | tuple) else [value]))
    return [item for item in items if isinstance(item, Constraint)]


def move_into_variables(constraint: Constraint, dtype: str) -> None:
    """Gives a constraint, and those that it holds, their dtype and a variable a hyperparameter."""
    if type(constraint).dtype is Constraint.dtype:
        vars(constraint).setdefault("dtype", dtype)
    for name, value in sorted(vars(constraint).items()):
        if isinstance(value, Hyperparameter):
            setattr(constraint, name, tf.Variable(float(value), dtype=dtype, trainable=False))
    for link in held_by(constraint):
        move_into_variables(link, dtype)


def trace_key(constraint: Constraint) -> Hashable | None:
    """Returns a key that two constraints share only if they differ in hyperparameters alone.

    Returns None if the constraint holds more than plain data, since a closure or an array may have
    been derived from a hyperparameter, and a shared trace would keep the old value.
    """

    def key(value: object) -> Hashable:
        if isinstance(value, Constraint):
            attributes = sorted(vars(value).items())
            return id(type(value)), *(
                name if isinstance(item, Hyperparameter) else (name, key(item))
                for name, item in attributes
            )
        if isinstance(value, list | tuple):
            return tuple(map(key, value))
        if isinstance(value, int | float | str | None):
            return repr(value)
        raise TypeError

    try:
        return key(constraint)
    except TypeError:
        return None
