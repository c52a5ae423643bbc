"""A critic that is a chain of dense layers, as plain arrays."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
from keras import layers

from lipschitz import keras_adapter

# Layers that, outside training, leave the values and their order as they are.
_TRANSPARENT = (
    *(layers.Flatten, layers.Reshape, layers.Identity, layers.InputLayer),
    *(layers.Dropout, layers.GaussianNoise, layers.GaussianDropout),
)
_SMOOTH = ("tanh", "elu", "softplus", "softsign", "sigmoid")  # with slopes from 0 to 1


@dataclasses.dataclass(frozen=True)
class DenseNetwork:
    """Affine maps, with an activation whose slope lies in [0, 1] between each and the next.

    Attributes:
        kernels: Each [inputs, outputs], in float64. The last has one output.
        biases: Each [outputs].
        leaks: For each activation, its slope below zero if it is a ReLU, and else NaN.
    """

    kernels: list[np.ndarray]
    biases: list[np.ndarray]
    leaks: list[float]

    @property
    def units(self) -> int:
        """The number of hidden units."""
        return sum(kernel.shape[1] for kernel in self.kernels[:-1])

    @property
    def is_piecewise_linear(self) -> bool:
        """Whether all its activations are ReLUs. The methods below need that."""
        return not np.isnan(self.leaks).any()

    def gate_inputs(self, x: np.ndarray) -> list[np.ndarray]:
        """Returns what enters each activation, [points, units]."""
        entering = []
        for kernel, bias, leak in zip(self.kernels, self.biases, self.leaks, strict=False):
            entering.append(z := x @ kernel + bias)
            x = np.maximum(z, leak * z)
        return entering

    def gates(self, entering: list[np.ndarray]) -> list[np.ndarray]:
        """Returns the slope of each activation."""
        return [np.where(z > 0, 1.0, leak) for z, leak in zip(entering, self.leaks, strict=True)]

    def gradients(self, gates: list[np.ndarray]) -> list[np.ndarray]:
        """Returns the score's gradient by the input, and then by each activation's output."""
        found = [self.kernels[-1].T]
        for kernel, gate in zip(self.kernels[-2::-1], gates[::-1], strict=True):
            found.append((found[-1] * gate) @ kernel.T)
        return found[::-1]

    def slopes(self, gates: list[np.ndarray]) -> np.ndarray:
        """Returns the norm of the input gradient at each point."""
        return np.linalg.norm(self.gradients(gates)[0], axis=1)


class _NotDenseError(Exception):
    pass


def as_dense(model: keras.Model, labels: np.ndarray | None = None) -> DenseNetwork | None:
    """Returns a critic as a `DenseNetwork`, if it is one, has finite weights, and is not affine.

    A label that is joined to the critic's input is part of the first bias. So with `labels`, which
    are one-hot, that bias has a row for each of them.
    """
    affine: list[tuple[np.ndarray, np.ndarray]] = []
    leaks: list[float] = []
    try:
        for part in _parts(model):
            if isinstance(part, float):
                leaks.append(part)
            elif len(affine) > len(leaks):  # two affine maps in a row are one
                (kernel, bias), (after, shift) = affine.pop(), part
                affine.append((kernel @ after, bias @ after + shift))
            else:
                affine.append(part)
            if len(leaks) > len(affine):
                raise _NotDenseError
    except _NotDenseError:
        return None
    finite = all(np.isfinite(array).all() for pair in affine for array in pair)
    if not finite or not leaks or len(affine) == len(leaks):
        return None
    if len(model.inputs) > 1:
        first, of_labels = np.split(affine[0][0], [-model.inputs[1].shape[1]])
        affine[0] = first, affine[0][1] + (0 if labels is None else labels @ of_labels)
    return DenseNetwork([kernel for kernel, _ in affine], [bias for _, bias in affine], leaks)


def _parts(model: keras.Model) -> Iterator[Any]:
    """Yields a (kernel, bias) for each affine map, and a leak for each activation."""
    if (graph := keras_adapter.graph(model)) is None:
        raise _NotDenseError
    (last, *label), is_plain_input = graph.inputs, True
    for node in keras_adapter.nodes(graph):
        layer = node.operation.plain() if hasattr(node.operation, "plain") else node.operation
        joins = bool(label) and is_plain_input and type(layer) is layers.Concatenate
        if list(map(id, node.input_tensors)) != list(map(id, [last, *label] if joins else [last])):
            raise _NotDenseError
        last, is_plain_input = node.outputs[0], is_plain_input and type(layer) in _TRANSPARENT
        if joins:
            label = []
        elif isinstance(layer, keras.Model):
            yield from _parts(layer)
        elif (
            type(layer) not in _TRANSPARENT or getattr(layer, "data_format", "") == "channels_first"
        ):
            if label or len(node.input_tensors[0].shape) != 2:
                raise _NotDenseError
            yield from _of_layer(layer, node.input_tensors[0].shape[1])


def _of_layer(layer: Any, width: int) -> Iterator[Any]:
    def values(variable: Any, default: float) -> Any:
        return default if variable is None else np.asarray(variable, np.float64)

    kind = type(layer)
    if kind is layers.Dense:
        yield values(layer.kernel, 0), np.zeros(layer.units) + values(layer.bias, 0)
    if kind in (layers.Dense, layers.Activation):
        yield from _of_activation(layer.activation)
    elif kind is layers.BatchNormalization:
        scale = values(layer.gamma, 1) / np.sqrt(values(layer.moving_variance, 1) + layer.epsilon)
        yield np.diag(scale), values(layer.beta, 0) - scale * values(layer.moving_mean, 0)
    elif kind is layers.Rescaling:
        yield np.diag(np.ones(width) * layer.scale), np.zeros(width) + layer.offset
    elif kind is layers.LeakyReLU and layer.negative_slope <= 1:
        yield float(layer.negative_slope)
    elif kind is layers.ReLU and layer.negative_slope <= 1 and not layer.threshold:
        yield float(layer.negative_slope) if layer.max_value is None else np.nan
    else:
        raise _NotDenseError


def _of_activation(function: Any) -> Iterator[float]:
    if function is keras.activations.relu:
        yield 0.0
    elif function is keras.activations.leaky_relu:
        yield 0.2
    elif any(function is keras.activations.get(name) for name in _SMOOTH):
        yield np.nan
    elif function is not keras.activations.linear:
        raise _NotDenseError
