"""Stands in for the library functions through which the values of a user's step pass."""

import abc
import contextlib
import functools
import inspect
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf

from lipschitz import keras_adapter
from lipschitz.checks.patching import replaced

Differentiate = Callable[[list], list]  # from sources to the step's own gradient by each
not_converted = tf.autograph.experimental.do_not_convert


class _Nesting(threading.local):
    """How many calls of networks and of gradients are under way, in one replica's thread."""

    depth = 0


class Listener(abc.ABC):
    """Hears a step call its networks, take gradients and hand them to an optimizer.

    A gradient that a network takes inside its own call is part of that network, and is not heard.
    """

    def __init__(self, networks: dict[str, keras.Layer]) -> None:
        self.networks = networks
        self._nesting = _Nesting()

    @abc.abstractmethod
    def is_in_step(self) -> bool:
        """Whether the step itself is calling, and not Keras on its way to an output's shape."""

    @abc.abstractmethod
    def on_call(self, role: str, inputs: Any, outputs: Any) -> Any:
        """Returns what the step gets for a network's outputs."""

    @abc.abstractmethod
    def on_slopes(self, differentiate: Differentiate, points: list[tf.Tensor]) -> list:
        """Returns what the step gets for a gradient by tensors, as a penalty takes it."""

    @abc.abstractmethod
    def on_gradient(self, differentiate: Differentiate, loss: Any, weights: list) -> list:
        """Returns what the step gets for the gradient of a loss by weights."""

    @abc.abstractmethod
    def on_update(self, role: str, gradients: list[tf.Tensor]) -> None:
        """Hears what an optimizer would sum over the replicas and apply, for each weight."""

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """Within the block, optimizers count their updates but change no weight."""
        stand_ins: list[tuple[Any, str, Callable]] = [
            (tf.GradientTape, "gradient", self._gradient(tf.GradientTape.gradient, "target")),
            (tf, "gradients", self._gradient(tf.gradients, "ys")),
            (keras.Optimizer, "apply", lambda *given, **named: self._apply(*given, **named)),
        ]
        stand_ins += [(x, "call", self._call(role, x.call)) for role, x in self.networks.items()]
        with contextlib.ExitStack() as stack:
            for owner, name, function in stand_ins:
                stack.enter_context(replaced(owner, name, not_converted(function)))
            yield

    def by_network(self, gradients: Sequence, weights: Sequence) -> dict[str, list[tf.Tensor]]:
        """Returns, for each network that some gradients are for, one for each of its weights."""
        given = {
            id(keras_adapter.backend_variable(weight)): gradient
            for gradient, weight in zip(gradients, weights, strict=True)
        }
        found = {}
        for role, network in self.networks.items():
            own = [keras_adapter.backend_variable(weight) for weight in network.trainable_weights]
            if any(id(weight) in given for weight in own):
                found[role] = [_dense(given.get(id(weight)), weight) for weight in own]
        return found

    @contextlib.contextmanager
    def _nested(self) -> Iterator[None]:
        self._nesting.depth += 1
        try:
            yield
        finally:
            self._nesting.depth -= 1

    def _call(self, role: str, call: Callable) -> Callable:
        signature = inspect.signature(call)

        @functools.wraps(call)
        def heard(*arguments: Any, **named: Any) -> Any:
            with self._nested():
                outputs = call(*arguments, **named)
            if self._nesting.depth or not self.is_in_step():
                return outputs
            return self.on_call(role, signature.bind(*arguments, **named).args[0], outputs)

        return heard

    def _gradient(self, gradient: Callable, target: str) -> Callable:
        """`target` names the parameter for what is differentiated. The sources come after it."""
        signature = inspect.signature(gradient)
        names = list(signature.parameters)
        sources = names[names.index(target) + 1]
        keeps_structure = gradient is not tf.gradients

        def heard(*arguments: Any, **named: Any) -> Any:
            if self._nesting.depth or not self.is_in_step():
                return gradient(*arguments, **named)
            bound = signature.bind(*arguments, **named)
            asked = bound.arguments[sources]

            def differentiate(wanted: list) -> list:
                bound.arguments[sources] = wanted
                with self._nested():
                    return gradient(*bound.args, **bound.kwargs)

            each = tf.nest.flatten(asked)
            if all(isinstance(source, tf.Tensor) for source in each):
                found = self.on_slopes(differentiate, each)
            else:
                found = self.on_gradient(differentiate, bound.arguments[target], each)
            return tf.nest.pack_sequence_as(asked, found) if keeps_structure else found

        return heard

    def _apply(self, optimizer: Any, grads: Sequence, trainable_variables: Any = None) -> None:
        weights = list(trainable_variables or keras_adapter.optimized_variables(optimizer))
        clipped = keras_adapter.clipped_by(optimizer, list(map(_dense, grads, weights)))
        for role, gradients in self.by_network(clipped, weights).items():
            self.on_update(role, gradients)
        keras_adapter.count_update(optimizer)  # A lazy penalty may go by that count.


def times(factor: float, gradients: Sequence) -> list[tf.Tensor | None]:
    """Returns gradients multiplied by a factor. One that is None stays so."""
    return [None if x is None else factor * tf.convert_to_tensor(x) for x in gradients]


def with_value(tensor: tf.Tensor, value: Any) -> tf.Tensor:
    """Returns a tensor that has another value, and passes gradients on to `tensor` unchanged."""
    return tf.stop_gradient(tf.cast(value, tensor.dtype)) + (tensor - tf.stop_gradient(tensor))


def _dense(gradient: Any, weight: Any) -> tf.Tensor:
    if gradient is None:
        return tf.zeros(weight.shape, weight.dtype)
    return tf.convert_to_tensor(gradient)
