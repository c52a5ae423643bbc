"""How exactly some hardware multiplies matrices, which decides what an audit can ask of it."""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from lipschitz.checks.diagnosis import relative_error
from lipschitz.training.aggregation import once
from lipschitz.training.placement import Placement
from lipschitz.training.settings import Training

_SIDE = 128


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    """What is compiled in the block multiplies in true float32, on a GPU and on a TPU."""
    before = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(before)


class Product:
    """One dense layer, which goes the way of a trainer's loop: the same placement and precision."""

    def __init__(self, placement: Placement, training: Training, *, xla: bool) -> None:
        self._placement = placement
        both = np.random.RandomState(0).normal(size=(2, _SIDE, _SIDE))
        self._inputs, self._kernel = both.astype(training.dtype)
        with placement.scope():
            self._layer = keras.layers.Dense(_SIDE, use_bias=False, dtype=training.policy)
            self._layer.build(self._inputs.shape)
            self._layer.set_weights([self._kernel])
            self._outputs = tf.Variable(np.zeros_like(self._inputs), trainable=False)
        # Each replica's share of the batch is all of the inputs.
        self._feed = {"inputs": np.tile(self._inputs, (1, placement.replicas, 1))}
        self.runtime = placement.runtime(self._loop, self._feed, xla=xla)

    def error(self) -> float:
        """Returns about 1e-7 in true float32, 3e-4 with TF32's ten bits, and 2e-3 with bfloat16."""
        self.runtime.call(self._feed, 1, 1)
        exact = self._inputs.astype(np.float64) @ self._kernel.astype(np.float64)
        return relative_error(self.runtime.read(self._outputs), exact)

    def _loop(self, feed: Any, steps: tf.Tensor, updates: tf.Tensor) -> None:
        shares = self._placement.shard(feed["inputs"][0])
        self._placement.strategy.run(self._multiply, (shares,))

    def _multiply(self, inputs: tf.Tensor) -> None:
        once(self._outputs.assign, tf.cast(self._layer(inputs), inputs.dtype))
