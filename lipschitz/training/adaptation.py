"""Rebuilds a Keras model for the trainer: precision, batch norm, random layers, constraint."""

import itertools
from collections.abc import Callable
from typing import Any

import keras
from keras import layers

from lipschitz import keras_adapter
from lipschitz.errors import InputError
from lipschitz.training.random_layers import streamed
from lipschitz.training.settings import Training

Wrap = Callable[[keras.Layer], keras.Layer]

_WITH_ACTIVATION = (layers.Dense, *keras_adapter.PLAIN_CONVOLUTIONS)
_LONGEST_UNROLLED = 64


def contains(model: keras.Model, kinds: type | tuple[type, ...]) -> keras.Layer | None:
    """Returns a layer of one of `kinds` from anywhere in the model, also inside other layers."""
    return next((x for x in keras_adapter.all_layers(model) if isinstance(x, kinds)), None)


def has_local_batch_norm(*models: keras.Model) -> bool:
    """Whether a model has batch norm that does not look beyond its own replica."""
    every = (layer for model in models for layer in keras_adapter.all_layers(model))
    return any(isinstance(x, layers.BatchNormalization) and not x.synchronized for x in every)


def adapt(
    model: keras.Model,
    training: Training,
    wrap: Wrap = lambda layer: layer,
) -> keras.Model:
    """Returns a copy of `model` with the same weights, in which each layer has been wrapped."""
    streams = map(str, itertools.count())

    def replace(layer: keras.Layer) -> Callable:
        if layer.activity_regularizer or any(weight.regularizer for weight in layer.weights):
            raise InputError(
                f"The layer {layer.name} has a regulariser, which is no part of the trainer's "
                "losses. Remove it, or write it as a constraint's penalty."
            )
        inner = contains(layer, layers.BatchNormalization)
        if inner and inner is not layer:
            raise InputError(
                f"The batch norm {inner.name} is hidden in the layer {layer.name}, where it cannot "
                "be synchronised across replicas. Make it a layer of the model itself."
            )
        policy = training.policy if _multiplies_matrices(layer) else training.dtype
        twin = copy_layer(layer, policy, training.aggregation.synchronizes_batch_norm)
        if not _has_activation(twin):
            return wrap(streamed(twin, next(streams)))
        return _wrap_apart(twin, twin.activation, wrap)

    first, *labels = (keras.Input(x.shape[1:], dtype=training.dtype) for x in model.inputs)
    inputs = [first, *labels] if labels else first
    return keras.Model(inputs, rewire(model, inputs, replace), name=model.name)


def on_same_weights(model: keras.Model, wrap: Wrap) -> keras.Model:
    """Returns a model on the very variables of `model`, in which each layer has been wrapped."""

    def replace(layer: keras.Layer) -> Callable:
        if not _has_activation(layer):
            return wrap(layer)
        twin = type(layer).from_config(layer.get_config() | {"activation": None})
        weights = {weight.name: weight for weight in layer.weights}
        twin.add_weight = lambda name, **_: weights[name]
        twin.build_from_config(layer.get_build_config())
        del twin.add_weight
        return _wrap_apart(twin, layer.activation, wrap)

    first, *labels = (keras.Input(x.shape[1:], dtype=x.dtype) for x in model.inputs)
    inputs = [first, *labels] if labels else first
    return keras.Model(inputs, rewire(model, inputs, replace), name=model.name)


def _multiplies_matrices(layer: keras.Layer) -> bool:
    """Only that is faster in bfloat16. A layer with a single output gains nothing."""
    return any(len(weight.shape) > 1 and weight.shape[-1] > 1 for weight in layer.weights)


def _has_activation(layer: keras.Layer) -> bool:
    return type(layer) in _WITH_ACTIVATION and layer.activation is not keras.activations.linear


def _wrap_apart(twin: keras.Layer, activation: Callable, wrap: Wrap) -> Callable:
    """Takes the activation out of a layer's copy, so that a constraint meets it as a layer."""
    twin.activation = keras.activations.linear
    first = wrap(twin)
    second = wrap(layers.Activation(activation, dtype=twin.dtype_policy))
    return lambda x: second(first(x))


def copy_layer(layer: keras.Layer, policy: str, synchronized: bool) -> keras.Layer:
    """Returns a built copy with the same weights, and with the given dtype policy."""
    if isinstance(layer, layers.Lambda):
        return keras_adapter.copy_lambda(layer, policy)
    config = layer.get_config() | {"dtype": policy}
    if isinstance(layer, layers.BatchNormalization):
        config["synchronized"] = synchronized
    if isinstance(layer, layers.RNN) and 0 < _sequence_length(layer) <= _LONGEST_UNROLLED:
        config["unroll"] = True  # a loop's second derivative is slow, and XLA has none
    twin = type(layer).from_config(config)
    if build_config := layer.get_build_config():
        twin.build_from_config(build_config)
    twin.set_weights(layer.get_weights())
    return twin


def _sequence_length(layer: layers.RNN) -> int:
    shapes = (layer.get_build_config() or {}).get("shapes_dict", {})
    return shapes.get("sequences_shape", (0, 0))[1] or 0


def rewire(
    model: keras.Model, inputs: Any, replace: Callable[[keras.Layer], Callable]
) -> keras.KerasTensor:
    """Applies a model with each layer replaced. Nested models become part of the one graph."""
    replacements: dict[int, Callable] = {}  # so that a layer used twice keeps one set of weights

    def apply(model: keras.Model, x: Any) -> Any:
        if not isinstance(model, keras.Sequential):
            return keras_adapter.run_graph(model, x, stand_in)
        for layer in model.layers:
            x = stand_in(layer)(x)
        return x

    def stand_in(operation: keras.Operation) -> Callable:
        if isinstance(operation, keras.Sequential | keras.Function):
            return lambda x, **_: apply(operation, x)
        if not isinstance(operation, keras.Layer):  # a bare operation, such as x + y
            return operation
        if id(operation) not in replacements:
            replacements[id(operation)] = replace(operation)
        # Whether the networks are training is for the trainer to say.
        return lambda *x, training=None, **rest: replacements[id(operation)](*x, **rest)

    (outputs,) = keras.tree.flatten(apply(model, inputs))
    return outputs
