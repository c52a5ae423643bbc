"""A generator and a constrained critic."""

import contextlib
import functools
import math
import random
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from lipschitz import keras_adapter
from lipschitz.constraints.base import Score
from lipschitz.data.space import Space
from lipschitz.errors import InputError
from lipschitz.training import augmenting, branch_logs, categories, constraining, state
from lipschitz.training.adaptation import adapt
from lipschitz.training.building import build
from lipschitz.training.random_layers import drawing_from
from lipschitz.training.randomness import Draws, stream_number
from lipschitz.training.settings import Training
from lipschitz.training.shortcuts import takes_joined_batches


class Gan:
    """Both networks and the constraint, with their variables in the current strategy's scope.

    A method that is given `draws` runs the networks in training mode, and augments what the critic
    sees. Without, they are deterministic and use batch norm's moving averages. `labels` are
    one-hot, and are ignored for data without classes.

    Attributes:
        averaged: A copy of the generator for the average of its weights, if one is kept.
        latent_width: The standard normal values that `generate` takes for an example.
        is_wrapped: Whether the scores are other than the outputs of the model `critic`.
    """

    def __init__(self, training: Training, space: Space, seed: int = 0) -> None:
        self.training, self.space, self.shape = training, space, space.network_shape
        self.latent_width = training.latent_size + categories.noise_width(space.one_hot_spans)
        with _seeded(seed, "constraint"):
            built = constraining.built_copy(training.constraint, training.dtype)
        self.constraint, constraint_variables = built
        with _seeded(seed, "augmentation"):
            self.augmentation, adapted = augmenting.built_copy(training.augment, training.dtype)
        self.is_wrapped = constraining.wraps_critic(self.constraint)
        # The weights are drawn before the constraint sees a layer, so all arms start alike.
        self.generator: Any = None
        self.averaged: Any = None
        if not training.critic_only:
            with _seeded(seed, "generator"):
                generator = build(training, "generator", self.shape, space.class_count)
                self.generator = adapt(generator, training)
                if training.generator_average is not None:
                    self.averaged = adapt(generator, training)
        with _seeded(seed, "critic"):
            critic = build(training, "critic", self.shape, space.class_count)
            rebuild = functools.partial(adapt, critic, training)
            self.critic = constraining.with_layers_of(self.constraint, rebuild)
        self.models = {role: getattr(self, role) for role in training.rates}
        for role, model in self.models.items():
            if not model.trainable_weights:
                raise InputError(
                    f"The {role} has no trainable weights. If it was saved with trainable=False, "
                    "set that to True and save it again.",
                    f"Training.{role}",
                )
        self.branch_values = branch_logs.new_variable(training.dtype)
        self._hidden = constraining.up_to_last_layer(self.critic)
        self.variables = (
            state.numbered("generator", self.generator.weights if self.generator else [])
            | state.numbered("generator_average", self.averaged.weights if self.averaged else [])
            | state.numbered("critic", self.critic.weights)
            | state.numbered("constraint", constraint_variables)
            | state.numbered("augmentation", adapted)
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

    def generate(self, latents: Any, labels: Any = None, draws: Draws | None = None) -> tf.Tensor:
        """Returns examples, [batch, *shape]."""
        model, size = self.generator if draws else self.final_generator, self.training.latent_size
        if not (spans := self.space.one_hot_spans):
            return self.call(model, latents, labels, draws)
        outputs = self.call(model, latents[:, :size], labels, draws) + self.space.prior_logits
        return categories.choose(outputs, latents[:, size:], spans, soft=draws is not None)

    def score(self, labels: Any = None, draws: Draws | None = None) -> Score:
        """Returns the constrained score function, from [batch, *shape] to [batch]."""
        critic = self.constraint.wrap_critic(
            lambda x: tf.reshape(self.call(self.critic, x, labels, draws), [-1])
        )
        return lambda x: critic(self.seen(x, draws))

    def features(self, x: tf.Tensor, labels: Any = None, draws: Draws | None = None) -> tf.Tensor:
        """Returns what enters the critic's last layer with weights, [batch, features]."""
        features = self.call(self._hidden, self.seen(x, draws), labels, draws)
        return tf.reshape(features, [x.shape[0], -1])

    def seen(self, x: tf.Tensor, draws: Draws | None) -> tf.Tensor:
        """Returns what the critic gets to see of `x`. Every example passes through here."""
        if self.augmentation is None or draws is None:
            return x
        return augmenting.augmented(self.augmentation, x, draws)

    def call(self, model: keras.Model, x: Any, labels: Any, draws: Draws | None) -> tf.Tensor:
        """Returns the output of one of the models."""
        with drawing_from(draws):
            outputs = model(self.inputs(x, labels), training=draws is not None)
        return tf.cast(outputs, self.training.dtype)

    def inputs(self, x: Any, labels: Any) -> Any:
        """Returns what a model takes. `x` may be several batches of the same labels, joined."""
        if not self.space.classes:
            return x
        x, labels = tf.convert_to_tensor(x), tf.cast(labels, self.training.dtype)
        if x.shape[0] in (None, labels.shape[0]):
            return [x, labels]
        if x.shape[0] % labels.shape[0]:
            raise InputError(
                f"The critic got {x.shape[0]} examples, where the batch has {labels.shape[0]} "
                "labels. In a conditional study, score whole batches.",
                "Training.constraint",
            )
        return [x, tf.tile(labels, [x.shape[0] // labels.shape[0], 1])]

    def some_labels(self, count: int) -> np.ndarray:
        """Returns the classes in turn, for a check to which they do not matter."""
        return self.space.one_hot(np.arange(count) % max(self.space.class_count, 1))


@contextlib.contextmanager
def _seeded(seed: int, stream: str) -> Iterator[None]:
    """Seeds Python's generator for a while. Keras's initialisers take their seeds from it."""
    before = random.getstate()
    random.seed(seed << 32 | stream_number(stream))
    try:
        yield
    finally:
        random.setstate(before)
