"""Accumulates logged values on the device, so that a step never waits for the host."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from lipschitz.errors import InputError
from lipschitz.training import state
from lipschitz.training.runtimes.base import Runtime

# The variables must exist before the step is traced, and the names are known only afterwards.
_CAPACITY = 64
_NEVER = np.iinfo(np.int32).max


class Tally:
    """Running means and peaks of named scalars, and when each was first not finite."""

    def __init__(self, name: str, dtype: str) -> None:
        self._names: list[str] = []
        self._sums = tf.Variable(tf.zeros([_CAPACITY], dtype), trainable=False)
        self._count = tf.Variable(0, dtype=tf.int64, trainable=False)
        self._failures = tf.Variable(np.full(_CAPACITY, _NEVER, np.int64), trainable=False)
        self._peaks = tf.Variable(tf.zeros([_CAPACITY], dtype), trainable=False)
        self.variables = state.numbered(
            name, [self._sums, self._count, self._failures, self._peaks]
        )

    def add(self, values: Mapping[str, tf.Tensor], clock: tf.Tensor) -> None:
        """Adds one update's values, which come in the order in which they were computed."""
        if len(values) > _CAPACITY:
            raise InputError(f"An update logs {len(values)} values. Log at most {_CAPACITY}.")
        self._names = list(values)
        vector = tf.pad(tf.stack(list(values.values())), [[0, _CAPACITY - len(values)]])
        self._sums.assign_add(vector)
        self._count.assign_add(1)
        self._peaks.assign(tf.maximum(self._peaks, tf.abs(vector)))
        failed = tf.where(tf.math.is_finite(vector), tf.constant(_NEVER, tf.int64), clock)
        self._failures.assign(tf.minimum(self._failures, failed))

    def means(self, runtime: Runtime) -> dict[str, float]:
        """Returns the means since `clear`, or NaN if nothing has been added."""
        sums = runtime.read(self._sums)
        count = int(runtime.read(self._count)) or np.nan
        return {name: float(sums[index]) / count for index, name in enumerate(self._names)}

    def peak(self, runtime: Runtime, name: str) -> float:
        """Returns the largest magnitude of a value since `clear`."""
        return float(runtime.read(self._peaks)[self._names.index(name)])

    def clear(self, runtime: Runtime) -> None:
        """Starts new means and peaks."""
        for variable in (self._sums, self._peaks, self._count):
            runtime.write(variable, np.zeros(variable.shape, variable.dtype.name))

    def first_failure(self, runtime: Runtime) -> tuple[int, str] | None:
        """Returns the clock and the name of the first value that was not finite, if any was."""
        failures = runtime.read(self._failures)
        index = int(failures.argmin())
        return None if failures[index] == _NEVER else (int(failures[index]), self._names[index])
