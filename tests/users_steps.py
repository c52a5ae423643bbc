"""WGAN steps as people write them, right and wrong. They use nothing of this package."""

import dataclasses
import functools
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf
from keras import layers

BATCH = 16
LATENT_SIZE = 3
VECTOR = (6,)
IMAGE = (4, 4, 2)


def batch(shape):
    return np.random.RandomState(0).normal(0.5, size=(BATCH, *shape)).astype("float32")


def replicas():
    return tf.distribute.get_strategy().num_replicas_in_sync


def share(values):
    """A replica's share of the global mean, where an example may have several values."""
    return tf.reduce_sum(values) / BATCH / np.prod(values.shape[1:], dtype="float32")


def norms(slopes, epsilon=0.0):
    return tf.sqrt(tf.reduce_sum(slopes**2, list(range(1, slopes.shape.rank))) + epsilon)


def same(x):
    return x


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe:
    """The parts of a step. As it stands, it is the published WGAN-GP."""

    critic_loss: Callable = lambda real, fake: fake - real
    generator_loss: Callable = lambda fake: -fake
    points: Callable = lambda real, fake, epsilon: real + epsilon * (fake - real)
    differentiated: Callable = same
    penalty: Callable | None = lambda slopes: 10 * (norms(slopes) - 1) ** 2
    placement: str = "inside"  # of the penalty; or "before", "after", "watched", "own update"
    due: Callable | None = None  # from the optimizer's count, to whether a lazy penalty acts
    computes_always: bool = False  # a lazy penalty, and multiplies it by zero unless it is due
    augment: Callable = same
    change: Callable = same  # of the critic's gradients
    optimizer: Callable = keras.optimizers.Adam
    updates: int = 1
    joined: bool = False
    labelled: bool = False
    generator_layer: Callable = layers.Identity
    critic_layer: Callable = layers.Identity
    critic_wrapper: Callable = same
    activation: str | None = None  # of the score
    weight_constraint: Callable | None = None
    clips_in_step: bool = False
    decorate: Callable = same  # the function that computes the penalty


def build(recipe, shape):
    latents = keras.Input([LATENT_SIZE])
    hidden = recipe.generator_layer()(layers.Dense(5, "tanh")(latents))
    generator = keras.Model(
        latents, layers.Reshape(shape)(layers.Dense(np.prod(shape).item())(hidden))
    )

    examples = keras.Input(shape)
    labels = keras.Input([], dtype="int32")
    first = layers.Dense(5) if len(shape) == 1 else layers.Conv2D(3, 3)
    hidden = layers.Flatten()(recipe.critic_wrapper(first)(examples))
    if recipe.labelled:
        hidden += layers.Embedding(2, hidden.shape[1])(labels)
    hidden = recipe.critic_layer()(keras.ops.tanh(hidden))
    scores = recipe.critic_wrapper(layers.Dense(1, recipe.activation))(hidden)
    critic = keras.Model([examples, labels] if recipe.labelled else examples, scores)
    for weight in critic.trainable_weights:
        weight.constraint = recipe.weight_constraint
    return generator, critic, keras.optimizers.SGD(), recipe.optimizer()


def step(recipe, built, real, latents, epsilon, labels=None):
    generator, critic, generator_optimizer, critic_optimizer = built
    weights = critic.trainable_weights
    if recipe.labelled and labels is None:
        labels = tf.cast(tf.reduce_sum(tf.reshape(real, [real.shape[0], -1]), 1) > 3, "int32")

    def score(x):
        return critic([x, labels] if recipe.labelled else x, training=True)[:, 0]

    @recipe.decorate
    def penalty_now(real, fake):
        points = recipe.points(real, fake, epsilon)
        with tf.GradientTape() as tape:
            tape.watch(points)
            target = recipe.differentiated(score(points))
        return share(recipe.penalty(tape.gradient(target, points)))

    def penalty(real, fake):
        if not recipe.due:
            return penalty_now(real, fake)
        due = recipe.due(critic_optimizer.iterations)
        if recipe.computes_always:
            return tf.cast(due, "float32") * penalty_now(real, fake)
        return tf.cond(due, lambda: penalty_now(real, fake), lambda: tf.zeros([]))

    placement = recipe.placement if recipe.penalty else None
    logs = {}
    for update in range(recipe.updates):
        seen = recipe.augment(real), recipe.augment(generator(latents + update, training=True))
        early = penalty(*seen) if placement == "before" else 0.0
        with tf.GradientTape() as tape:
            scores = tf.split(score(tf.concat(seen, 0)), 2) if recipe.joined else map(score, seen)
            loss = share(recipe.critic_loss(*scores)) + early
            if placement == "inside":
                loss += penalty(*seen)
        critic_optimizer.apply(recipe.change(tape.gradient(loss, weights)), weights)
        if placement == "after":
            loss += penalty(*seen)
        if placement == "watched":
            logs["slope_excess"] = penalty(*seen)
        if placement == "own update":
            with tf.GradientTape() as tape:
                term = penalty(*seen)
            critic_optimizer.apply_gradients(
                zip(tape.gradient(term, weights), weights, strict=True)
            )
        for weight in weights if recipe.clips_in_step else ():
            weight.assign(tf.clip_by_value(weight, -0.05, 0.05))

    with tf.GradientTape() as tape:
        fake = recipe.augment(generator(latents, training=True))
        generator_loss = share(recipe.generator_loss(score(fake)))
    weights = generator.trainable_weights
    generator_optimizer.apply(tape.gradient(generator_loss, weights), weights)
    return {"critic_loss": loss, "generator_loss": generator_loss} | logs


class Model(keras.Model):
    """The same step as a Keras model, which makes its own draws and is given its labels."""

    def __init__(self, recipe, shape):
        super().__init__()
        self.generator, self.critic, *self.optimizers = build(recipe, shape)
        self.step = functools.partial(step, recipe)

    def train_step(self, data):
        real, labels = data
        size = tf.shape(real)[0]
        latents = tf.random.normal([size, LATENT_SIZE])
        epsilon = tf.random.uniform([size] + [1] * (real.shape.rank - 1))
        logs = self.step(
            (self.generator, self.critic, *self.optimizers), real, latents, epsilon, labels
        )
        return {name: replicas() * value for name, value in logs.items()}


def mixed_by(draw):
    return lambda real, fake, epsilon: real + draw(real, epsilon) * (fake - real)


def jitter_and_cut(x):
    """Brightness, a shift and a cutout, each drawn for the example."""
    size = [x.shape[0]] + [1] * (x.shape.rank - 1)
    x = tf.roll(x + tf.random.uniform(size), 1, axis=1)
    return x * tf.cast(tf.random.uniform(x.shape) > 0.3, x.dtype)


def clipped_after_sum(gradients):
    total = tf.distribute.get_replica_context().all_reduce("sum", gradients)
    return [x / replicas() for x in tf.clip_by_global_norm(total, 0.1)[0]]


def clip(weight):
    return tf.clip_by_value(weight, -0.05, 0.05)


def relu(x):
    return tf.nn.relu(x)


HINGE = {"critic_loss": lambda real, fake: relu(1 - real) + relu(1 + fake)}
LOGISTIC = {
    "critic_loss": lambda real, fake: tf.nn.softplus(-real) + tf.nn.softplus(fake),
    "generator_loss": lambda fake: tf.nn.softplus(-fake),
}
R1 = {"points": lambda real, *_: real, "penalty": lambda slopes: 5 * norms(slopes) ** 2}
OPPOSITE = {"critic_loss": lambda real, fake: real - fake, "generator_loss": same}
ONE_SIDED = {"penalty": lambda slopes: 10 * relu(norms(slopes) - 1) ** 2}

# Each with words of what the audit must say that it checked.
RIGHT = {
    "published": (Recipe(), "two-sided, with weight 10 and target 1"),
    "opposite signs": (Recipe(**OPPOSITE), "score real examples lower"),
    "ascent": (
        Recipe(
            critic_loss=lambda real, fake: real - fake,
            penalty=lambda slopes: -10 * (norms(slopes) - 1) ** 2,
            change=lambda gradients: [-x for x in gradients],
        ),
        "score real examples higher",
    ),
    "one-sided": (Recipe(**ONE_SIDED), "one-sided, with weight 10 and target 1"),
    "far target": (
        Recipe(penalty=lambda slopes: 2 * (norms(slopes, 1e-8) - 750) ** 2),
        "weight 2 and target 750",
    ),
    "drift": (
        Recipe(critic_loss=lambda real, fake: fake - real + 1e-3 * real**2, joined=True),
        "Wasserstein loss with a drift term",
    ),
    "logistic with R1": (Recipe(**LOGISTIC, **R1), "logistic loss"),
    "hinge with spectral norm": (
        Recipe(**HINGE, penalty=None, critic_wrapper=layers.SpectralNormalization),
        "hinge loss",
    ),
    "weight constraint": (
        Recipe(penalty=None, weight_constraint=clip, optimizer=keras.optimizers.RMSprop),
        "limits the size",
    ),
    "clipping, with slopes watched": (
        Recipe(placement="watched", clips_in_step=True, updates=2),
        "limits the size",
    ),
    "lazy": (Recipe(**R1, due=lambda count: count % 3 == 2), "zero-centred, with weight 5"),
    "lazy, by a factor of zero": (
        Recipe(due=lambda count: count % 2 == 1, computes_always=True),
        "weight 10",
    ),
    "penalty in an update of its own": (Recipe(placement="own update"), "weight 10"),
    "labels": (Recipe(labelled=True), "on lines between"),
    "augmented": (Recipe(augment=jitter_and_cut), "on lines between"),
    "dropout and batch norm": (
        Recipe(
            critic_layer=lambda: layers.Dropout(0.3),
            generator_layer=lambda: layers.BatchNormalization(synchronized=True),
            updates=2,
        ),
        "weight 10",
    ),
    "traced penalty": (Recipe(decorate=tf.function), "weight 10"),
    "clipped after the sum": (Recipe(change=clipped_after_sum), "weight 10"),
}

# Right steps, each with words of what the audit must say that it did not check.
UNKNOWN = {
    "least squares": (
        Recipe(
            critic_loss=lambda real, fake: (real - 0.9) ** 2 + (fake - 0.1) ** 2,
            generator_loss=lambda fake: (fake - 1) ** 2,
        ),
        "the form of the critic's loss",
    ),
    "pairs that are penalised": (
        Recipe(critic_loss=lambda real, fake: fake - real + relu(tf.abs(fake - real) - 1) ** 2),
        "the signs of both losses",
    ),
    "paired": (
        Recipe(critic_loss=lambda real, fake: tf.nn.softplus(fake - real)),
        "the form of the critic's loss",
    ),
    "probabilities": (
        Recipe(
            activation="sigmoid",
            critic_loss=lambda real, fake: -tf.math.log(real) - tf.math.log(1 - fake),
            generator_loss=lambda fake: -tf.math.log(fake),
        ),
        "the form of the critic's loss",
    ),
    "sixth power": (Recipe(penalty=lambda slopes: norms(slopes) ** 6), "the form of the penalty"),
    "another norm": (
        Recipe(penalty=lambda slopes: (norms(tf.abs(slopes) ** 1.5) - 1) ** 2),
        "no function of Euclidean norms",
    ),
    "near real examples": (
        Recipe(points=lambda real, *_: real + 0.5 * tf.random.uniform(real.shape)),
        "where the penalty is taken",
    ),
    "noise on the interpolates": (
        Recipe(points=lambda *x: Recipe.points(*x) + 0.1 * tf.random.normal(x[0].shape)),
        "where the penalty is taken",
    ),
}

# Each with words of the one fault that the audit must name.
FAULTY = {
    "normal weights": (
        Recipe(points=mixed_by(lambda _, epsilon: tf.random.normal(epsilon.shape))),
        "as normal draws do",
    ),
    "away from the fake": (
        Recipe(points=mixed_by(lambda _, epsilon: -epsilon)),
        "leave [0, 1]",
    ),
    "weights by pixel, augmented": (
        Recipe(points=mixed_by(lambda x, _: tf.random.uniform(x.shape)), augment=jitter_and_cut),
        "for each pixel",
    ),
    "no sum": (Recipe(penalty=lambda slopes: 10 * (tf.abs(slopes) - 1) ** 2), "wrong axes"),
    "norm over the batch": (
        Recipe(penalty=lambda slopes: (tf.norm(slopes) - tf.ones(slopes.shape[:1])) ** 2),
        "whole batch",
    ),
    "slopes of the mean": (Recipe(differentiated=tf.reduce_mean), "batch's mean score"),
    "penalty before the tape": (Recipe(placement="before", **ONE_SIDED), "outside the tape"),
    "penalty after the tape": (Recipe(placement="after"), "outside the tape"),
    "stopped penalty": (
        Recipe(penalty=lambda slopes: tf.stop_gradient(Recipe.penalty(slopes))),
        "never trains",
    ),
    "subtracted": (
        Recipe(**OPPOSITE, penalty=lambda slopes: -relu(norms(slopes) - 1)),
        "is subtracted",
    ),
    "subtracted R1, lazily": (
        Recipe(**R1 | {"penalty": lambda x: -(norms(x) ** 2)}, due=lambda count: count % 2 == 1),
        "is subtracted",
    ),
    "wrong side": (Recipe(penalty=lambda x: relu(1 - norms(x)) ** 2), "leaves steep ones alone"),
    "generator's sign": (Recipe(generator_loss=same), "wrong sign"),
    "generator's sign, logistic": (
        Recipe(**LOGISTIC | {"generator_loss": tf.nn.softplus}),
        "wrong sign",
    ),
    "generator's target, least squares": (
        Recipe(
            critic_loss=lambda real, fake: (real - 1) ** 2 + fake**2,
            generator_loss=lambda fake: fake**2,
        ),
        "wrong sign",
    ),
    "same sign": (Recipe(critic_loss=lambda real, fake: real + fake, joined=True), "same sign"),
    "same sign, hinge": (
        Recipe(critic_loss=lambda real, fake: relu(1 + real) + relu(1 + fake)),
        "same sign",
    ),
    "gradients clipped for weights": (
        Recipe(penalty=None, change=lambda gradients: list(map(clip, gradients))),
        "where its weights were meant",
    ),
    "clipvalue for weights": (
        Recipe(penalty=None, optimizer=lambda: keras.optimizers.RMSprop(clipvalue=0.01)),
        "where its weights were meant",
    ),
}

# The same, for faults that only an image can have.
FAULTY_ON_IMAGES = {
    "norm over rows": (
        Recipe(penalty=lambda slopes: 10 * (tf.norm(slopes, axis=1) - 1) ** 2),
        "leaves out [2, 3]",
    ),
    "norm without channels": (
        Recipe(penalty=lambda x: tf.abs(tf.sqrt(tf.reduce_sum(x**2, [1, 2])) - 1)),
        "leaves out [3]",
    ),
}

# The same, for faults that only show on several replicas.
FAULTY_ON_REPLICAS = {
    "clipped before the sum": (
        Recipe(change=lambda gradients: tf.clip_by_global_norm(gradients, 0.1)[0]),
        "clipped by norm on each replica",
    ),
    "clipnorm that is not yet reached": (
        Recipe(optimizer=lambda: keras.optimizers.Adam(clipnorm=1000.0)),
        "clipped by norm on each replica",
    ),
    "local mean of a penalty that is still zero": (
        Recipe(penalty=lambda slopes: replicas() * relu(norms(slopes) - 5) ** 2),
        "lambda is 2 times larger",
    ),
    "local mean of a lazy penalty": (
        Recipe(penalty=lambda x: replicas() * norms(x) ** 2, due=lambda count: count % 2 == 1),
        "lambda is 2 times larger",
    ),
}
