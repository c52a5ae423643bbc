"""Certified bounds on the norms of Keras's affine layers, without their activations."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from lipschitz import keras_adapter
from lipschitz.evaluation.bracket import convolutions

# Each of these scales values one by one, or averages them with weights that are not negative.
_OF_ONE_SIGN = (
    *(layers.Rescaling, layers.Normalization, layers.BatchNormalization),
    *(layers.AveragePooling1D, layers.AveragePooling2D),
    *(layers.GlobalAveragePooling1D, layers.GlobalAveragePooling2D),
)
KINDS = (*keras_adapter.CONVOLUTIONS, *_OF_ONE_SIGN, layers.EinsumDense, layers.UpSampling2D)

_FEW_INPUTS = 256  # up to which the whole matrix is cheap
_MOST_INPUTS = 4096  # and up to which it is taken, if there is no other way
_LEAST_BATCH = 2  # oneDNN convolves a batch of one hundreds of times more slowly
_TRANSPOSED = (layers.Conv1DTranspose, layers.Conv2DTranspose, layers.Conv3DTranspose)


def norm_bound(layer: Any, shape: tuple[int, ...]) -> float | None:
    """Returns a bound for inputs of a shape, which is exact if they are few. None if none is known.

    For a convolution this is not the norm of the reshaped kernel, which can be several times less.
    """
    if not all(np.isfinite(weight).all() for weight in layer.get_weights()):
        return math.inf
    size = math.prod(shape)
    if size > _FEW_INPUTS:
        if isinstance(layer, keras_adapter.CONVOLUTIONS):
            return _of_convolution(layer, shape)
        if _is_of_one_sign(layer):
            # A' A has no negative entry, so its largest row sum bounds its eigenvalues.
            return math.sqrt(_times_gram(layer, shape, np.ones((1, size))).max())
    if size > _MOST_INPUTS:
        return None
    return math.sqrt(np.linalg.norm(_times_gram(layer, shape, np.eye(size)), 2))


def _is_of_one_sign(layer: keras.Layer) -> bool:
    if isinstance(layer, layers.UpSampling2D):
        return layer.interpolation in ("nearest", "bilinear")
    return isinstance(layer, _OF_ONE_SIGN)


def _of_convolution(layer: Any, shape: tuple[int, ...]) -> float:
    if not isinstance(layer, _TRANSPOSED):  # whose inputs are the outputs of its transpose
        shape = layer.compute_output_shape((None, *shape))[1:]
    positions = shape[1:] if layer.data_format == "channels_first" else shape[:-1]
    kernels = [convolutions.dilated(x, layer.dilation_rate) for x in _kernel_of_each_group(layer)]
    return max(convolutions.norm_bound(x, layer.strides, positions) for x in kernels)


def _kernel_of_each_group(layer: Any) -> list[np.ndarray]:
    """Returns a kernel, [*taps, inputs, outputs], for each group of channels that stands alone."""
    kernel, *others = layer.get_weights()
    if isinstance(layer, layers.SeparableConv1D | layers.SeparableConv2D):
        pointwise = others[0].reshape(*kernel.shape[-2:], -1)
        return [np.einsum("...im,imo->...io", kernel, pointwise)]
    if isinstance(layer, layers.DepthwiseConv1D | layers.DepthwiseConv2D):
        return np.split(kernel, kernel.shape[-2], axis=-2)
    return np.split(np.asarray(layer.kernel), getattr(layer, "groups", 1), axis=-1)


def _times_gram(layer: keras.Layer, shape: tuple[int, ...], rows: np.ndarray) -> np.ndarray:
    """Multiplies rows by A' A, where the layer computes A x + b."""
    config = layer.get_config() | {"dtype": "float32"}
    if "activation" in config:
        config["activation"] = None
    twin = type(layer).from_config(config)
    twin.build((None, *shape))
    twin.set_weights(layer.get_weights())

    x = tf.constant(np.resize(rows, (max(len(rows), _LEAST_BATCH), *shape)), tf.float32)
    at_zero = twin(tf.zeros([_LEAST_BATCH, *shape]))[:1]
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(x)
        y = twin(x)
    products = tape.gradient(y, x, y - at_zero).numpy()[: len(rows)]
    return products.reshape(rows.shape).astype(np.float64)
