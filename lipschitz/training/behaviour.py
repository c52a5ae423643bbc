"""Finds out what networks and constraints do by trying them, whatever classes they are made of."""

import collections
import contextlib
from collections.abc import Iterable, Iterator

import keras
import numpy as np
import tensorflow as tf

from lipschitz import keras_adapter
from lipschitz.constraints.base import Update
from lipschitz.training import randomness, state
from lipschitz.training.gan import Gan

_HUGE = 1e6


def mixes_examples(gan: Gan, role: str, *, batch_norm: bool = True) -> bool:
    """Whether, in training, a network's output for one example depends on the other examples.

    Args:
        gan: Its variables are left as they were.
        role: "critic" or "generator".
        batch_norm: Whether batch norm counts, which the trainer synchronises across replicas.
    """
    model, size, dtype = gan.models[role], gan.training.batch_size, gan.training.dtype
    draws = randomness.Draws(key=randomness.key(0), first=0, count=size, dtype=dtype)
    first = np.random.RandomState(0).normal(size=(size, *model.inputs[0].shape[1:])).astype(dtype)
    kept = (size + 1) // 2
    second = np.concatenate([first[:kept], 1 - 3 * first[kept:]])

    def outputs(x: np.ndarray) -> np.ndarray:
        # A layer with a random state of its own makes the same draws from the same state.
        with restored(gan, model.variables):
            return gan.call(model, tf.constant(x), gan.some_labels(size), draws).numpy()[:kept]

    with contextlib.nullcontext() if batch_norm else _frozen_batch_norm(model):
        one = outputs(first)
        other = outputs(second)
    return bool(np.abs(one - other).max() > 1e-6 * np.abs(one).max())


def limits_weights(gan: Gan) -> bool:
    """Whether the constraint holds the critic's weights within a limit, as clipping does."""
    dtype, shapes = gan.training.dtype, [weight.shape for weight in gan.critic.trainable_weights]
    weights = [keras.Variable(np.full(shape, _HUGE), dtype=dtype) for shape in shapes]
    logs = collections.defaultdict[str, tf.Tensor](lambda: tf.ones([], dtype))
    update = Update(variables=weights, iteration=tf.constant(0, tf.int64), logs=logs)
    with restored(gan):
        gan.constraint.after_update(update)
    return any(np.abs(weight.numpy()).max() < _HUGE / 2 for weight in weights)


def frozen_layers(model: keras.Model) -> list[str]:
    """Returns the names of the layers that have weights, and train none of them."""
    return [layer.name for layer in model.layers if layer.weights and not layer.trainable_weights]


@contextlib.contextmanager
def restored(gan: Gan, others: Iterable[keras.Variable] = ()) -> Iterator[None]:
    """Gives the networks' variables, and any others, their values back after the block."""
    variables = gan.variables | state.numbered("other", others)
    before = state.read(variables)
    try:
        yield
    finally:
        state.write(variables, before)


@contextlib.contextmanager
def _frozen_batch_norm(model: keras.Model) -> Iterator[None]:
    every = keras_adapter.all_layers(model)
    norms = [x for x in every if isinstance(x, keras.layers.BatchNormalization) and x.trainable]
    for layer in norms:
        layer.trainable = False
    try:
        yield
    finally:
        for layer in norms:
            layer.trainable = True
