"""An upper bound on a Keras model's Lipschitz constant, from those of its layers."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import layers

from lipschitz import keras_adapter
from lipschitz.evaluation.bracket import affine

# The steepest slope of each activation.
_SLOPES = {
    **dict.fromkeys(["linear", "relu", "relu6", "leaky_relu", "elu", "tanh", "softplus"], 1.0),
    **{"softsign": 1.0, "sigmoid": 0.25, "silu": 1.1, "gelu": 1.13, "selu": 1.7581},
}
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
    if kind in affine.KINDS and (norm := affine.norm_bound(layer, shape)) is not None:
        return norm * _slope(layer)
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
