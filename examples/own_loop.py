"""A complete WGAN-GP under a distribution strategy, in plain Keras and TensorFlow.

It learns a ring of eight Gaussians. Run it as `python own_loop.py`; for a TPU, give `main` a
TPUStrategy. `lipschitz.audit_model(Wgan, examples(BATCH))` checks it on several replicas.
"""

import keras
import numpy as np
import tensorflow as tf

BATCH = 256  # over all replicas
LATENT_SIZE = 8
CRITIC_UPDATES = 5
PENALTY_WEIGHT = 0.1  # The usual 10 is slow to learn on two dimensions.


def examples(count: int) -> np.ndarray:
    random = np.random.default_rng(0)
    angles = random.integers(8, size=count) * np.pi / 4
    centres = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return random.normal(centres, 0.05).astype("float32")


def mlp(inputs: int, outputs: int) -> keras.Model:
    hidden = [keras.layers.Dense(128, "relu") for _ in range(2)]
    return keras.Sequential([keras.Input([inputs]), *hidden, keras.layers.Dense(outputs)])


def descend(
    network: keras.Model, optimizer: keras.Optimizer, tape: tf.GradientTape, share: tf.Tensor
) -> None:
    """The optimizer sums the replicas' gradients, so each replica gives that of its share."""
    weights = network.trainable_weights
    optimizer.apply(tape.gradient(share, weights), weights)


class Wgan(keras.Model):
    def __init__(self) -> None:
        super().__init__()
        self.generator = mlp(LATENT_SIZE, 2)
        self.critic = mlp(2, 1)
        self.generator_optimizer = keras.optimizers.Adam(5e-4, beta_1=0.5, beta_2=0.9)
        self.critic_optimizer = keras.optimizers.Adam(5e-4, beta_1=0.5, beta_2=0.9)
        self.generator_optimizer.build(self.generator.trainable_weights)
        self.critic_optimizer.build(self.critic.trainable_weights)
        self.critic_loss = keras.metrics.Mean()

    def generate(self, count: tf.Tensor) -> tf.Tensor:
        # With no seed of its own, tf.random gives each replica other values.
        return self.generator(tf.random.normal([count, LATENT_SIZE]), training=True)

    def penalty(self, real: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:
        """Returns one value an example, from one uniform weight and one norm an example."""
        weights = tf.random.uniform([tf.shape(real)[0]] + [1] * (real.shape.rank - 1))
        between = real + weights * (fake - real)
        with tf.GradientTape() as tape:
            tape.watch(between)
            scores = self.critic(between, training=True)
        squares = tf.square(tape.gradient(scores, between))
        norms = tf.sqrt(tf.reduce_sum(squares, list(range(1, real.shape.rank))) + 1e-12)
        return PENALTY_WEIGHT * tf.square(norms - 1)

    def train_step(self, real: tf.Tensor) -> dict[str, tf.Tensor]:
        count = tf.shape(real)[0]
        for _ in range(CRITIC_UPDATES):
            fake = self.generate(count)
            with tf.GradientTape() as tape:
                gaps = self.critic(fake, training=True) - self.critic(real, training=True)
                losses = gaps[:, 0] + self.penalty(real, fake)  # The penalty is inside the tape.
                share = tf.reduce_sum(losses) / BATCH
            descend(self.critic, self.critic_optimizer, tape, share)
            # A mean metric averages over examples and replicas, so it gets no share.
            self.critic_loss.update_state(losses)
        with tf.GradientTape() as tape:
            share = -tf.reduce_sum(self.critic(self.generate(count), training=True)) / BATCH
        descend(self.generator, self.generator_optimizer, tape, share)
        return {"critic_loss": self.critic_loss.result()}


def main(strategy: tf.distribute.Strategy, epochs: int = 20, batches: int = 100) -> Wgan:
    with strategy.scope():
        wgan = Wgan()
    data = tf.data.Dataset.from_tensor_slices(examples(batches * BATCH))
    data = data.shuffle(batches * BATCH).batch(BATCH, drop_remainder=True)
    step = tf.function(lambda real: strategy.run(wgan.train_step, [real]))
    for epoch in range(epochs):
        wgan.critic_loss.reset_state()
        for real in strategy.experimental_distribute_dataset(data):
            step(real)
        print(f"Epoch {epoch + 1}: critic loss {float(wgan.critic_loss.result()):.4f}")
    return wgan


if __name__ == "__main__":
    main(tf.distribute.MirroredStrategy())
