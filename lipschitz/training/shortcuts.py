"""Less work for the same result, where a critic allows it."""

import keras
import tensorflow as tf
from keras import layers

from lipschitz import keras_adapter
from lipschitz.training.random_layers import StreamedNoise

_KNOWN_MODULES = ("keras.src.layers.", "lipschitz.")
_BATCHWISE = (layers.BatchNormalization, layers.Lambda, StreamedNoise)


class Rectifier(keras.Layer):
    """A ReLU or a leaky one, written as x times a slope that does not depend on x.

    TensorFlow's own has a second derivative that is a tensor of zeros, and a gradient penalty
    carries those zeros back through every layer: two of a critic update's thirteen passes.
    """

    def __init__(self, original: keras.Layer) -> None:
        super().__init__(name=original.name, dtype=original.dtype_policy)
        self._leak = float(getattr(original, "negative_slope", 0))

    def plain(self) -> keras.Layer:
        """Returns the ordinary layer that this one amounts to."""
        if self._leak:
            return layers.LeakyReLU(self._leak, dtype=self.variable_dtype)
        return layers.Activation("relu", dtype=self.variable_dtype)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape

    def call(self, x: tf.Tensor) -> tf.Tensor:
        signs = tf.stop_gradient(x)
        if self._leak:
            return tf.raw_ops.LeakyReluGrad(gradients=x, features=signs, alpha=self._leak)
        return tf.raw_ops.ReluGrad(gradients=x, features=signs)


def rectified(layer: keras.Layer) -> keras.Layer:
    """Returns `layer`, or its `Rectifier` if it is a ReLU."""
    kind = type(layer)
    relu = kind is layers.Activation and layer.activation is keras.activations.relu
    relu |= kind is layers.ReLU and layer.max_value is None and not layer.threshold
    return Rectifier(layer) if relu or kind is layers.LeakyReLU else layer


def takes_joined_batches(model: keras.Model) -> bool:
    """Whether a model is known to give two batches in one pass what it gives each alone."""
    return all(
        type(operation).__module__.startswith(_KNOWN_MODULES)
        and not isinstance(operation, _BATCHWISE)
        and 0 not in keras.tree.flatten(getattr(operation, "axis", None))
        for operation in [*model.operations, *keras_adapter.all_layers(model)[1:]]
    )
