"""A generator and a constrained critic."""

import contextlib
import copy
import math
import random
from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf

from lipschitz import keras_adapter
from lipschitz.constraints.base import Constraint, Score
from lipschitz.constraints.hyperparameters import held_by, move_into_variables
from lipschitz.errors import InputError, defined_at
from lipschitz.networks.base import Architecture, Shape
from lipschitz.training import branch_logs, state
from lipschitz.training.adaptation import adapt
from lipschitz.training.random_layers import drawing_from
from lipschitz.training.randomness import Draws, stream_number
from lipschitz.training.settings import Training
from lipschitz.training.shortcuts import rectified, takes_joined_batches


class Gan:
    """Both networks and the constraint, with their variables in the current strategy's scope.

    A method that is given `draws` runs the networks in training mode; without, they are
    deterministic and use batch norm's moving averages.

    Attributes:
        averaged: A copy of the generator for the average of its weights, if one is kept.
        is_wrapped: Whether the scores are other than the outputs of the model `critic`.
    """

    def __init__(self, training: Training, shape: Shape, seed: int = 0) -> None:
        self.training, self.shape = training, shape
        self.constraint = copy.deepcopy(training.constraint)
        with _recording_variables() as constraint_variables, _seeded(seed, "constraint"):
            move_into_variables(self.constraint, training.dtype)
            self.constraint.build()
        if not callable(wrapped := self.constraint.wrap_critic(abs)):
            raise _bad_return(self.constraint, "wrap_critic", wrapped, "a function")
        self.is_wrapped = wrapped is not abs
        # The weights are drawn before the constraint sees a layer, so all arms start alike.
        self.generator: Any = None
        self.averaged: Any = None
        if not training.critic_only:
            with _seeded(seed, "generator"):
                generator = _build(training, "generator", (training.latent_size,), [shape])
                self.generator = adapt(generator, training)
                if training.generator_average is not None:
                    self.averaged = adapt(generator, training)
        with _seeded(seed, "critic"):
            self.critic = self._constrained(_build(training, "critic", shape, [(1,), ()]))
        self.models = {role: getattr(self, role) for role in training.rates}
        for role, model in self.models.items():
            if not model.trainable_weights:
                raise InputError(
                    f"The {role} has no trainable weights. If it was saved with trainable=False, "
                    "set that to True and save it again.",
                    f"Training.{role}",
                )
        self.branch_values = branch_logs.new_variable(training.dtype)
        last = [layer for layer in self.critic.layers if layer.trainable_weights][-1]
        self._hidden = keras.Model(self.critic.inputs[0], last.input)
        self.variables = (
            state.numbered("generator", self.generator.weights if self.generator else [])
            | state.numbered("generator_average", self.averaged.weights if self.averaged else [])
            | state.numbered("critic", self.critic.weights)
            | state.numbered("constraint", constraint_variables)
        )

    @property
    def takes_joined_batches(self) -> bool:
        """Whether real and fake examples may be scored in one pass."""
        return not self.is_wrapped and takes_joined_batches(self.critic)

    @property
    def multiplications(self) -> int:
        """Roughly those that both networks take for one example: each weight, at each position."""
        graphs = filter(None, map(keras_adapter.graph, self.models.values()))
        return sum(
            math.prod(weight.shape) * math.prod(node.outputs[0].shape[1:-1])
            for graph in graphs
            for node in keras_adapter.nodes(graph)
            for weight in getattr(node.operation, "trainable_weights", ())
        )

    @property
    def final_generator(self) -> keras.Model:
        """The generator for all that is not training."""
        return self.averaged or self.generator

    def generate(self, latents: tf.Tensor, draws: Draws | None = None) -> tf.Tensor:
        """Returns examples, [batch, *shape]."""
        return self.call(self.generator if draws else self.final_generator, latents, draws)

    def score(self, draws: Draws | None = None) -> Score:
        """Returns the constrained score function, from [batch, *shape] to [batch]."""
        return self.constraint.wrap_critic(
            lambda x: tf.reshape(self.call(self.critic, x, draws), [-1])
        )

    def features(self, x: tf.Tensor, draws: Draws | None = None) -> tf.Tensor:
        """Returns what enters the critic's last layer with weights, [batch, features]."""
        hidden = self.call(self._hidden, x, draws)
        return tf.reshape(hidden, [x.shape[0], -1])

    def call(self, model: keras.Model, x: tf.Tensor, draws: Draws | None) -> tf.Tensor:
        """Returns the output of one of the models."""
        with drawing_from(draws):
            return tf.cast(model(x, training=draws is not None), self.training.dtype)

    def _constrained(self, critic: keras.Model) -> keras.Model:
        reached = []

        def wrap(layer: keras.Layer) -> keras.Layer:
            wrapped = self.constraint.wrap_layer(layer)
            if not callable(wrapped):
                raise _bad_return(self.constraint, "wrap_layer", wrapped, "a layer")
            reached.append(wrapped is not layer)
            return rectified(wrapped)

        adapted = adapt(critic, self.training, wrap)
        if _wraps_layers(self.constraint) and not any(reached):
            raise InputError(
                f"{type(self.constraint).__name__}.wrap_layer replaced no layer of the critic, "
                "so the constraint would do nothing. Use a critic with layers that it knows.",
                "Training.critic",
            )
        return adapted


def _bad_return(constraint: Constraint, hook: str, value: object, wanted: str) -> InputError:
    return InputError(
        f"{defined_at(getattr(constraint, hook))}{type(constraint).__name__}.{hook} returned "
        f"{value!r}. Return {wanted}, if only the one that it was given.",
        "Training.constraint",
    )


def _wraps_layers(constraint: Constraint) -> bool:
    """Whether a constraint, or if it holds others then one of those, overrides `wrap_layer`."""
    if links := held_by(constraint):
        return any(map(_wraps_layers, links))
    return type(constraint).wrap_layer is not Constraint.wrap_layer


def _build(training: Training, role: str, takes: Shape, gives: list[Shape]) -> keras.Model:
    """Calls the builder of the generator or the critic, and checks what it returns."""
    setting, builder = f"Training.{role}", getattr(training, role)
    if isinstance(builder, Architecture):
        builder = getattr(builder, role)
    model = builder(takes) if role == "critic" else builder(takes[0], gives[0])
    if isinstance(model, keras.Sequential) and not model.built:
        model.build(keras_adapter.input_shape(model) or (None, *takes))
    if not isinstance(model, keras.Sequential | keras.Function):
        raise InputError(
            f"{setting} built a {type(model).__name__}, whose layers the trainer cannot reach. "
            "Return a keras.Sequential, or a keras.Model(inputs, outputs).",
            setting,
        )
    inputs, outputs = ([tuple(x.shape[1:]) for x in end] for end in (model.inputs, model.outputs))
    if inputs != [takes] or len(outputs) != 1 or outputs[0] not in gives:
        raise InputError(
            f"The {role} maps examples of shape {inputs} to {outputs}. "
            f"It must map {[takes]} to {gives[:1]}.",
            setting,
        )
    return model


@contextlib.contextmanager
def _seeded(seed: int, stream: str) -> Iterator[None]:
    """Seeds Python's generator for a while. Keras's initialisers take their seeds from it."""
    before = random.getstate()
    random.seed(seed << 32 | stream_number(stream))
    try:
        yield
    finally:
        random.setstate(before)


@contextlib.contextmanager
def _recording_variables() -> Iterator[list[tf.Variable]]:
    """Collects the variables that the block creates, wherever it keeps them."""
    created: list[tf.Variable] = []

    def record(create: Callable[..., tf.Variable], **arguments: Any) -> tf.Variable:
        created.append(create(**arguments))
        return created[-1]

    with tf.variable_creator_scope(record):
        yield created
