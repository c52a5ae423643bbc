"""A layer whose kernel is replaced by a function of it, on which several constraints build."""

import keras
import tensorflow as tf
from keras import layers

from lipschitz.constraints.base import Constraint
from lipschitz.errors import InputError

TINY = 1e-24  # under a square root, so that an all-zero kernel stays finite


class Reparametrized(keras.Layer):
    """A dense or convolutional layer that computes with `transform` of its kernel."""

    def __init__(self, layer: keras.Layer) -> None:
        # In the weights' own dtype, so that the transform is not made in bfloat16.
        super().__init__(
            name=f"{layer.name}_constrained", dtype=layer.variable_dtype, autocast=False
        )
        self.layer = layer
        self.built = True

    def transform(self, matrix: tf.Tensor) -> tf.Tensor:
        """Maps the kernel as a matrix, [inputs, outputs]."""
        raise NotImplementedError

    def matrix(self) -> tf.Tensor:
        """Returns the stored kernel as a matrix."""
        return tf.reshape(self.layer.kernel, [-1, self.layer.kernel.shape[-1]])

    def compute_output_spec(self, x: keras.KerasTensor) -> keras.KerasTensor:
        return self.layer.compute_output_spec(x)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        layer, dtype = self.layer, self.layer.compute_dtype
        x, kernel = tf.cast(x, dtype), tf.cast(self._kernel(), dtype)
        y = (
            keras.ops.matmul(x, kernel)
            if isinstance(layer, layers.Dense)
            else layer.convolution_op(x, kernel)
        )
        return y + tf.cast(layer.bias, dtype) if layer.use_bias else y

    def plain(self) -> keras.Layer:
        """Returns the ordinary layer that this one amounts to, for exports and Lipschitz bounds."""
        twin = type(self.layer).from_config(
            self.layer.get_config() | {"dtype": self.variable_dtype}
        )
        twin.build_from_config(self.layer.get_build_config())
        twin.set_weights([self._kernel().numpy(), *self.layer.get_weights()[1:]])
        return twin

    def _kernel(self) -> tf.Tensor:
        return tf.reshape(self.transform(self.matrix()), self.layer.kernel.shape)


def has_kernel(constraint: Constraint, layer: keras.Layer, known: tuple[type, ...]) -> bool:
    """Whether a layer has a kernel to transform. Refuses one whose kernel is out of reach."""
    if type(layer) in known and getattr(layer, "data_format", None) != "channels_first":
        return True
    if any(len(weight.shape) > 1 for weight in layer.weights):
        raise InputError(
            f"{type(constraint).__name__} cannot constrain the layer {layer.name} "
            f"({type(layer).__name__}). Build the critic's kernels from "
            f"{', '.join(kind.__name__ for kind in known)}.",
            "Training.critic",
        )
    return False
