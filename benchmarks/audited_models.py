"""Audits a small WGAN, and prints the seconds that this took.

`audit_time` runs it as a script, with either version of the package on the path. Its arguments are
the kind of data, the kind of constraint, and then the numbers of replicas.
"""

import functools
import math
import sys
import time

import keras
import numpy as np
import tensorflow as tf
from keras import layers

import lipschitz

BATCH = 64
LATENT_SIZE = 16
SHAPES = {"vectors": (2,), "images": (28, 28, 1)}


class Wgan(keras.Model):
    """A right WGAN, whose `constraint` is "two-sided", "one-sided" or "clipping"."""

    def __init__(self, shape: tuple[int, ...], constraint: str) -> None:
        super().__init__()
        self.constraint = constraint
        output = [layers.Dense(math.prod(shape)), layers.Reshape(shape)]
        self.generator = keras.Sequential(
            [keras.Input([LATENT_SIZE]), layers.Dense(64, "relu"), *output]
        )
        if len(shape) == 1:
            hidden = [layers.Dense(64, "relu") for _ in range(2)]
        else:
            hidden = [layers.Conv2D(width, 4, 2, activation="relu") for width in (32, 64)]
        self.critic = keras.Sequential(
            [keras.Input(shape), *hidden, layers.Flatten(), layers.Dense(1)]
        )
        if constraint == "clipping":
            for weight in self.critic.weights:
                weight.constraint = lambda value: tf.clip_by_value(value, -0.01, 0.01)
        self.critic_optimizer = keras.optimizers.Adam()
        self.generator_optimizer = keras.optimizers.Adam()

    def penalty(self, real: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:
        """Returns one value an example."""
        count = tf.shape(real)[0]
        between = real + tf.random.uniform([count] + [1] * (real.shape.rank - 1)) * (fake - real)
        with tf.GradientTape() as tape:
            tape.watch(between)
            scores = self.critic(between)
        excess = tf.norm(tf.reshape(tape.gradient(scores, between), [count, -1]), axis=1) - 1
        if self.constraint == "one-sided":
            excess = tf.nn.relu(excess)
        return 10 * tf.square(excess)

    def train_step(self, real: tf.Tensor) -> dict[str, tf.Tensor]:
        """Updates each network once."""
        latents = tf.random.normal([tf.shape(real)[0], LATENT_SIZE])
        fake = self.generator(latents)
        with tf.GradientTape() as tape:
            losses = (self.critic(fake) - self.critic(real))[:, 0]
            if self.constraint != "clipping":
                losses += self.penalty(real, fake)
            share = tf.reduce_sum(losses) / BATCH
        weights = self.critic.trainable_weights
        self.critic_optimizer.apply(tape.gradient(share, weights), weights)
        with tf.GradientTape() as tape:
            share = -tf.reduce_sum(self.critic(self.generator(latents))) / BATCH
        weights = self.generator.trainable_weights
        self.generator_optimizer.apply(tape.gradient(share, weights), weights)
        return {"critic_loss": tf.reduce_mean(losses)}


def main(data: str, constraint: str, *replicas: str) -> None:
    """Prints the time of the whole call, which includes the start of its process."""
    build = functools.partial(Wgan, SHAPES[data], constraint)
    real = np.random.default_rng(0).normal(size=(BATCH, *SHAPES[data])).astype("float32")
    began = time.perf_counter()
    audit = lipschitz.audit_model(build, real, replicas=list(map(int, replicas)))
    if not audit.passed:
        raise SystemExit(str(audit))
    print(time.perf_counter() - began)


if __name__ == "__main__":
    main(*sys.argv[1:])
