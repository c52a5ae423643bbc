"""Carries what a penalty logs to the constraint's `after_update`.

The two may be called from different traces, and the first on each replica. So the values pass
through a variable, which each replica adds to, and which reads as their sum outside the replicas.
"""

from collections.abc import Mapping

import tensorflow as tf

from lipschitz.errors import InputError

_CAPACITY = 64


class Logs(dict[str, tf.Tensor]):
    """The `logs` of an update, which say what to do about a name that only the trainer has."""

    def __missing__(self, name: str) -> tf.Tensor:
        raise InputError(
            f"The constraint reads the log {name!r}, which its penalty has not logged. Call "
            f"penalty before after_update, or give the global mean, as after_update({name}=...)."
        )


class PendingLogs:
    """The sum of each logged value, and the number of examples in it, since the last update."""

    def __init__(self, dtype: str) -> None:
        self._names: list[str] = []
        self._totals = tf.Variable(
            tf.zeros([_CAPACITY, 2], dtype),
            trainable=False,
            synchronization=tf.VariableSynchronization.ON_READ,
            aggregation=tf.VariableAggregation.SUM,
        )

    @property
    def examples(self) -> tf.Tensor:
        """How many the calling replica has logged a value for."""
        return tf.cast(self._totals[0, 1], tf.int64)

    def add(self, logged: Mapping[str, tf.Tensor]) -> None:
        """Adds one replica's values, each [batch]."""
        self._names += [name for name in logged if name not in self._names]
        if len(self._names) > _CAPACITY:
            raise InputError(f"Log at most {_CAPACITY} values.")
        rows = [[self._names.index(name)] for name in logged]
        totals = [[tf.reduce_sum(x), tf.cast(tf.size(x), x.dtype)] for x in logged.values()]
        self._totals.assign(tf.tensor_scatter_nd_add(self._totals, rows, tf.stop_gradient(totals)))

    def take(self) -> Logs:
        """Returns the global means, and starts new ones. Call it once for all replicas."""
        if not self._names:
            return Logs()
        sums, counts = tf.unstack(tf.identity(self._totals), axis=1)
        self._totals.assign(tf.zeros(self._totals.shape, self._totals.dtype))
        means = tf.math.divide_no_nan(sums, counts)
        return Logs({name: means[row] for row, name in enumerate(self._names)})
