"""An upper bound on a Keras model's Lipschitz constant, from those of its layers."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from scipy.sparse.linalg import LinearOperator, eigsh

from lipschitz import keras_adapter

_TOLERANCE = 1e-3
_FEW_INPUTS = 256
_LEAST_BATCH = 2  # oneDNN convolves a batch of one hundreds of times more slowly
# The steepest slope of each activation.
_SLOPES = {
    **dict.fromkeys(["linear", "relu", "relu6", "leaky_relu", "elu", "tanh", "softplus"], 1.0),
    **{"softsign": 1.0, "sigmoid": 0.25, "silu": 1.1, "gelu": 1.13, "selu": 1.7581},
}
_AFFINE = (
    *(*keras_adapter.CONVOLUTIONS, layers.EinsumDense, layers.UpSampling2D),
    *(layers.AveragePooling1D, layers.AveragePooling2D, layers.Rescaling, layers.Normalization),
    *(layers.GlobalAveragePooling1D, layers.GlobalAveragePooling2D, layers.BatchNormalization),
)
_NEVER_STEEPER = (
    *(layers.Flatten, layers.Reshape, layers.Permute, layers.Identity, layers.InputLayer),
    *(layers.Cropping1D, layers.Cropping2D, layers.ZeroPadding1D, layers.ZeroPadding2D),
    *(layers.Dropout, layers.SpatialDropout1D, layers.SpatialDropout2D, layers.AlphaDropout),
    *(layers.GaussianNoise, layers.GaussianDropout, layers.GlobalMaxPooling2D),
)
# From the constants of several inputs to that of the result, by the name of a layer or operation.
_MERGES: dict[str, Callable[[list[float]], float]] = {
    "Add": sum,
    "Subtract": sum,
    "Average": lambda constants: sum(constants) / len(constants),
    "Concatenate": lambda constants: math.hypot(*constants),
}


class NoBoundError(Exception):
    """No valid bound is known. The message says why."""


def upper_bound(model: keras.Model) -> float:
    """Returns a bound for the model outside training, in the Euclidean norm."""
    if (graph := keras_adapter.graph(model)) is None:
        raise NoBoundError(f"the layers of {model.name} form no graph that can be followed")
    # A second input is the label, which stays as it is.
    constants = {id(tensor): float(place == 0) for place, tensor in enumerate(graph.inputs)}
    for node in keras_adapter.nodes(graph):
        incoming = [constants[id(tensor)] for tensor in node.input_tensors]
        operation, kind = node.operation, type(node.operation)
        if not any(incoming):
            constant = 0.0
        elif kind.__name__ in _MERGES and kind.__module__.startswith("keras."):
            constant = _MERGES[kind.__name__](incoming)
        elif len(incoming) == 1:
            constant = incoming[0] * _constant(operation, tuple(node.input_tensors[0].shape[1:]))
        else:
            raise _unknown(operation)
        constants |= {id(tensor): constant for tensor in node.outputs}
    return math.hypot(*(constants[id(tensor)] for tensor in graph.outputs))


def _constant(layer: Any, shape: tuple[int, ...]) -> float:
    kind = type(layer)
    if hasattr(layer, "lipschitz_constant"):
        return layer.lipschitz_constant
    if hasattr(layer, "plain") and isinstance(plain := layer.plain(), keras.Layer):
        return _constant(plain, shape)
    if isinstance(layer, keras.Model):
        return upper_bound(layer)
    if kind in _NEVER_STEEPER:
        return 1.0
    if kind is layers.Activation:
        return _slope(layer)
    if kind is layers.Dense:
        return float(np.linalg.norm(np.asarray(layer.kernel, np.float64), 2)) * _slope(layer)
    if kind in _AFFINE:
        return operator_norm(layer, shape) * _slope(layer)
    if kind is layers.LeakyReLU or (kind is layers.ReLU and not layer.threshold):
        return max(1.0, layer.negative_slope)
    if kind in (layers.ELU, layers.PReLU):
        return max(1.0, float(np.abs(layer.alpha).max()))
    if kind in (layers.MaxPooling1D, layers.MaxPooling2D):  # a value counts once for each window
        windows = (math.ceil(a / b) for a, b in zip(layer.pool_size, layer.strides, strict=True))
        return math.sqrt(math.prod(windows))
    raise _unknown(layer)


def _slope(layer: keras.Layer) -> float:
    function = getattr(layer, "activation", None) or keras.activations.linear
    name = getattr(function, "__name__", "")
    if name not in _SLOPES or function is not keras.activations.get(name):
        raise NoBoundError(f"the slope of the activation in {layer.name} is not known")
    return _SLOPES[name]


def _unknown(operation: keras.Operation) -> NoBoundError:
    return NoBoundError(f"no Lipschitz constant is known for {type(operation).__name__}")


def operator_norm(layer: keras.Layer, shape: tuple[int, ...]) -> float:
    """Returns the norm of an affine layer on inputs of a shape, with its strides and padding.

    For a convolution this is not the norm of the reshaped kernel, which can be several times less.
    Few inputs get the exact norm. More get Lanczos's estimate, raised by its tolerance.
    """
    config = layer.get_config() | {"dtype": "float32"}
    twin = type(layer).from_config(
        config | ({"activation": None} if "activation" in config else {})
    )
    twin.build((None, *shape))
    twin.set_weights(layer.get_weights())
    size = math.prod(shape)
    at_zero = twin(tf.zeros([_LEAST_BATCH, *shape]))[:1]

    def gram(vectors: np.ndarray) -> np.ndarray:
        """Multiplies rows by A^T A, where the layer computes A x + b."""
        rows = vectors.reshape(-1, *shape)
        x = tf.constant(np.resize(rows, (max(len(rows), _LEAST_BATCH), *shape)), tf.float32)
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(x)
            y = twin(x)
        products = tape.gradient(y, x, y - at_zero).numpy()[: len(rows)]
        return products.reshape(-1, size).astype(np.float64)

    start = np.random.RandomState(0).normal(size=size)
    if not np.isfinite(trial := gram(start)).all():
        return math.inf
    if not trial.any():
        return 0.0
    if size <= _FEW_INPUTS:
        return math.sqrt(np.linalg.norm(gram(np.eye(size)), 2))
    operator = LinearOperator((size, size), gram, dtype=np.float64)
    (largest,) = eigsh(operator, 1, v0=start, tol=_TOLERANCE, return_eigenvectors=False)
    return math.sqrt(largest * (1 + 2 * _TOLERANCE))
