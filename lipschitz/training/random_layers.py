"""Keras's random layers, fed from the trainer's streams."""

import contextlib
import contextvars
from collections.abc import Iterator

import keras
import tensorflow as tf
from keras import layers

from lipschitz.errors import InputError
from lipschitz.training.randomness import Draws

# Replicas are traced in threads of their own, and each sees its own value.
_DRAWS: contextvars.ContextVar[Draws | None] = contextvars.ContextVar("draws", default=None)
STREAMED = (
    layers.Dropout,
    layers.SpatialDropout1D,
    layers.SpatialDropout2D,
    layers.GaussianDropout,
    layers.GaussianNoise,
)


@contextlib.contextmanager
def drawing_from(draws: Draws | None) -> Iterator[None]:
    """Within the block, random layers use `draws`; with None they pass their input on."""
    token = _DRAWS.set(draws)
    try:
        yield
    finally:
        _DRAWS.reset(token)


class StreamedNoise(keras.Layer):
    """Does what a dropout or noise layer does, with draws that follow the example."""

    def __init__(self, original: keras.Layer, stream: str) -> None:
        super().__init__(name=original.name, dtype=original.dtype_policy)
        self._kind, self._stream = type(original), stream
        self._amount = original.stddev if self._kind is layers.GaussianNoise else original.rate
        self._noise_shape = getattr(original, "noise_shape", None)

    def plain(self) -> keras.Layer:
        """Returns what this layer amounts to outside training."""
        return layers.Identity(dtype=self.variable_dtype)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape

    def call(self, x: tf.Tensor) -> tf.Tensor:
        if (draws := _DRAWS.get()) is None:
            return x
        if x.shape[0] not in (None, draws.count):
            raise InputError(
                f"The random layer {self.name} got {x.shape[0]} examples where the batch has "
                f"{draws.count}. Call the network on one batch at a time."
            )
        wanted = self._noise_shape or x.shape
        shape = [size or full for size, full in zip(wanted[1:], x.shape[1:], strict=True)]
        if issubclass(self._kind, layers.Dropout):
            kept = draws.uniform(self._stream, shape) >= self._amount
            return x * tf.cast(kept, x.dtype) / (1 - self._amount)
        noise = tf.cast(draws.normal(self._stream, shape), x.dtype)
        if self._kind is layers.GaussianNoise:
            return x + self._amount * noise
        return x * (1 + (self._amount / (1 - self._amount)) ** 0.5 * noise)


def streamed(layer: keras.Layer, stream: str) -> keras.Layer:
    """Returns `layer`, or its streamed twin if it is a dropout or noise layer."""
    noise_shape = getattr(layer, "noise_shape", None)
    if type(layer) in STREAMED and (noise_shape is None or noise_shape[0] is None):
        return StreamedNoise(layer, stream)
    return layer
