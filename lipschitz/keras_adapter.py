"""All that this package knows of Keras beyond its public interface.

tests/test_keras_adapter.py tries each function alone, so a new Keras fails by the function's name.
"""

from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf
from keras import layers

PLAIN_CONVOLUTIONS = (layers.Conv1D, layers.Conv2D, layers.Conv3D)
CONVOLUTIONS = (
    *PLAIN_CONVOLUTIONS,
    *(layers.Conv1DTranspose, layers.Conv2DTranspose, layers.Conv3DTranspose),
    *(layers.DepthwiseConv1D, layers.DepthwiseConv2D),
    *(layers.SeparableConv1D, layers.SeparableConv2D),
)


def all_layers(layer: keras.Layer) -> list[keras.Layer]:
    """Returns a layer or a model, and then every layer inside it, at any depth."""
    return layer._flatten_layers()


def input_shape(model: keras.Model) -> tuple | None:
    """Returns the shape of a batch of the model's input, or None if the model does not know it."""
    if isinstance(model, keras.Sequential):
        return getattr(model._layers[0], "batch_shape", None)
    return model.inputs[0].shape if isinstance(model, keras.Function) else None


def graph(model: keras.Model) -> keras.Function | None:
    """Returns the model's graph of layers, or None if its `call` is code of its own."""
    found = model._functional if isinstance(model, keras.Sequential) else model
    return found if isinstance(found, keras.Function) else None


def nodes(graph: keras.Function) -> Iterator[Any]:
    """Yields each use of an operation, from the inputs to the outputs.

    A node has `operation`, `input_tensors` and `outputs`.
    """
    for _, level in sorted(graph._nodes_by_depth.items(), reverse=True):
        yield from (node for node in level if node.input_tensors)


def run_graph(graph: keras.Function, x: Any, replace: Callable[[keras.Operation], Callable]) -> Any:
    """Applies a graph to `x`, calling `replace(operation)` in place of each operation."""
    return graph._run_through_graph(keras.tree.flatten(x), operation_fn=replace)


def copy_lambda(layer: layers.Lambda, policy: str) -> layers.Lambda:
    """Copies a Lambda layer, whose function would not survive `get_config`."""
    return layers.Lambda(
        layer.function, layer._output_shape, arguments=layer.arguments, dtype=policy
    )


def stop_summing_gradients(optimizer: keras.Optimizer) -> None:
    """Makes an optimizer take gradients that have already been summed over replicas.

    Keras would clip each replica's gradient and then sum, and has no switch for either.
    """
    if not hasattr(optimizer, "_all_reduce_sum_gradients"):
        raise RuntimeError(f"Keras {keras.__version__} sums gradients in an unknown way.")
    optimizer._all_reduce_sum_gradients = list


def clipped_by(optimizer: keras.Optimizer, gradients: list) -> list:
    """Returns one replica's gradients as an optimizer clips them, before it sums them."""
    return optimizer._clip_gradients(gradients)


def count_update(optimizer: keras.Optimizer) -> None:
    """Adds one to the calling replica's count of an optimizer's updates, and waits for no other."""
    count = backend_variable(optimizer._iterations)
    tf.raw_ops.AssignAddVariableOp(resource=count.handle, value=tf.ones([], count.dtype))


def optimized_variables(optimizer: keras.Optimizer) -> list[keras.Variable]:
    """Returns the variables that an optimizer was built for."""
    return optimizer._trainable_variables


def as_frozen_weight(variable: tf.Variable) -> keras.Variable:
    """Wraps that very variable in a Keras one, which a model saves but never trains."""
    return keras.Variable(variable, trainable=False)


def backend_variable(weight: Any) -> Any:
    """Returns the TensorFlow variable of a Keras one, without the cast that `value` may make."""
    return getattr(weight, "_value", weight)
