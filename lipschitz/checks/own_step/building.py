"""Builds a user's models afresh for each look at their step, always with the same weights."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from lipschitz import keras_adapter
from lipschitz.checks.own_step.subject import UserStep
from lipschitz.errors import InputError
from lipschitz.training.randomness import Draws, key

ROLES = ("generator", "critic")


@dataclasses.dataclass(frozen=True)
class Built:
    """A step that is ready to be called.

    Attributes:
        user: What the audit was given.
        models: What the user's `build` returned.
        networks: By role.
        arguments: Those of the step, for the global batch.
    """

    user: UserStep
    models: Any
    networks: dict[str, keras.Layer]
    arguments: list[Any]

    def step(self, *arguments: Any) -> Any:
        """Calls the user's step on one replica's arguments."""
        if self.user.step:
            return self.user.step(self.models, *arguments)
        return self.models.train_step(*arguments)

    def logs(self, result: Any, scalars: Mapping[str, tf.Tensor]) -> dict[str, float]:
        """Returns what the loop would log, from a step's result and its reduced scalars."""
        logs = dict(scalars)
        logs |= {name: x.result() for name, x in _named(result) if isinstance(x, keras.Metric)}
        if self.user.logged:
            logs = {"loss": self.user.logged(self.models)}
        if not logs:
            other_way = ", or say where it is with logged=" if self.user.step else ""
            raise InputError(
                "The step returned no loss. Return the logged critic loss, as a scalar, a Keras "
                f"metric or in a dict{other_way}."
            )
        return {name: float(value) for name, value in logs.items()}

    def compute_dtypes(self) -> set[str]:
        """Returns the dtypes that the networks' layers compute in."""
        every = (x for network in self.networks.values() for x in keras_adapter.all_layers(network))
        return {layer.compute_dtype for layer in every}

    def batch_norms(self, role: str) -> list[keras.layers.BatchNormalization]:
        """Returns a network's batch norm layers."""
        every = keras_adapter.all_layers(self.networks[role])
        return [layer for layer in every if isinstance(layer, keras.layers.BatchNormalization)]


def scalars_of(result: Any) -> dict[str, tf.Tensor]:
    """Returns the scalar tensors in what a step returned, by name."""
    return {name: x for name, x in _named(result) if tf.is_tensor(x) and x.shape == []}


def _named(result: Any) -> list[tuple[str, Any]]:
    return list(result.items()) if isinstance(result, Mapping) else [("loss", result)]


class Builder:
    """Calls the user's `build`.

    Attributes:
        batch_size: That of the global batch.
        symbolic_inputs: By role, what to build a network on that does not know its input's shape.
    """

    def __init__(self, user: UserStep) -> None:
        self._user = user
        self._real = tf.nest.flatten(user.real)[0]
        self._weights: dict[str, list[np.ndarray]] = {}
        self.batch_size = len(self._real)
        self.symbolic_inputs: dict[str, Any] = {}

    def build(self) -> Built:
        """Builds in the current strategy's scope, with every seed as it was the last time."""
        keras.utils.set_random_seed(0)
        models = self._user.build()
        networks = dict(zip(ROLES, _networks(models), strict=True))
        arguments = self._arguments(networks)
        for role, network in networks.items():
            if not network.built and role in self.symbolic_inputs:
                network(self.symbolic_inputs[role])
            if network.built:
                network.set_weights(self._weights.setdefault(role, network.get_weights()))
        return Built(self._user, models, networks, arguments)

    def _arguments(self, networks: dict[str, keras.Layer]) -> list[Any]:
        """Returns the step's arguments for the global batch, and builds the networks if it can."""
        user = self._user
        dtype = networks["critic"].variable_dtype
        if not user.step:
            return [tf.nest.map_structure(functools.partial(_tensor, dtype=dtype), user.real)]
        declared = keras_adapter.input_shape(networks["generator"])
        if not user.latent_size and not declared:
            raise InputError("The generator does not know its input's shape. Give latent_size.")
        latent_shape = (user.latent_size,) if user.latent_size else (declared or ())[1:]
        for role, shape in (("generator", latent_shape), ("critic", self._real.shape[1:])):
            if not networks[role].built:
                networks[role](keras.Input(shape))
        given = Draws(key=key(0), first=0, count=self.batch_size, dtype=dtype)
        return [
            tf.constant(self._real, dtype),
            given.normal("latents", latent_shape),
            given.uniform("epsilon", [1] * (self._real.ndim - 1)),
        ]


def _networks(models: Any) -> list[keras.Layer]:
    if isinstance(models, tuple | list):
        found = list(models[:2])
    else:
        get = models.get if isinstance(models, Mapping) else lambda x: getattr(models, x, None)
        found = [get("generator"), get("critic") or get("discriminator")]
    if len(found) < 2 or not all(isinstance(model, keras.Layer) for model in found):
        raise InputError(
            "build() must return (generator, critic, ...), or an object or dict with a generator "
            "and a critic or discriminator. Both must be Keras models."
        )
    return found


def _tensor(array: np.ndarray, dtype: str) -> tf.Tensor:
    return tf.constant(array, dtype if array.dtype.kind == "f" else None)
