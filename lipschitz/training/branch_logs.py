"""Values that a constraint logs inside a branch of `tf.cond`.

A tensor cannot leave its branch, so the value is passed out through a variable of each replica's
own. Beside it goes a mark that the branch was taken, and the mean is over the updates that have it.
"""

import math
from collections.abc import Mapping

import tensorflow as tf

from lipschitz.errors import InputError

_CAPACITY = 16
_TAKEN = "\0taken"  # ends the name under which a value's mark is logged


def new_variable(dtype: str) -> tf.Variable:
    """Returns room for the values and their marks. It is all zeros between updates."""
    return tf.Variable(
        tf.zeros([_CAPACITY, 2], dtype),
        trainable=False,
        synchronization=tf.VariableSynchronization.ON_READ,
        aggregation=tf.VariableAggregation.SUM,
    )


class BranchLogs:
    """The values of one replica in one update."""

    def __init__(self, variable: tf.Variable) -> None:
        self._variable, self._names = variable, list[str]()

    def write(self, name: str, values: tf.Tensor) -> None:
        """Call it inside the branch."""
        if name not in self._names:
            self._names.append(name)
        if len(self._names) > _CAPACITY:
            raise InputError(f"Log at most {_CAPACITY} values inside tf.cond.")
        row, mean = [[self._names.index(name)]], tf.reduce_mean(values)
        update = tf.stack([mean, tf.ones_like(mean)])[tf.newaxis]
        self._variable.assign(tf.tensor_scatter_nd_update(self._variable, row, update))

    def collect(self) -> dict[str, tf.Tensor]:
        """Returns the scalars to log, which are 0 if their branch was not taken."""
        if not self._names:
            return {}
        table = tf.identity(self._variable)
        self._variable.assign(tf.zeros_like(table))
        return {
            name + suffix: table[row, column]
            for row, name in enumerate(self._names)
            for column, suffix in enumerate(["", _TAKEN])
        }


def where_logged(means: Mapping[str, float]) -> dict[str, float]:
    """Turns means over all updates into means over those that logged a value; NaN if none did."""
    return {
        name: mean / (means.get(name + _TAKEN, 1) or math.nan)
        for name, mean in means.items()
        if not name.endswith(_TAKEN)
    }
