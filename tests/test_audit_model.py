"""`audit_model`, on Keras models that are written as people write them."""

import functools

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import lipschitz
from lipschitz.checks.own_step.judging import judge
from lipschitz.checks.own_step.subject import UserStep

pytestmark = pytest.mark.slow

R, B, Z = 4, 16, 3
REAL = np.random.RandomState(0).normal(size=(B, 4)).astype("float32")


def replicas():
    return tf.distribute.get_strategy().num_replicas_in_sync


def global_mean(values):
    return tf.reduce_sum(values) / B


def with_tf(model, count):
    return tf.random.normal([count, Z])


def with_keras_for_each_replica(model, count):
    """Keras's seed is mirrored, so this draws for all replicas and takes its own part."""
    own = tf.distribute.get_replica_context().replica_id_in_sync_group
    return keras.random.normal([replicas(), count, Z], seed=model.seeds)[own]


def with_keras(model, count):
    return keras.random.normal([count, Z], seed=model.seeds)


class Wgan(keras.Model):
    def __init__(
        self,
        latents=with_tf,
        mean=global_mean,
        penalty_mean=None,
        generator_mean=None,
        times_r=True,
        dropout=False,
        synchronized=None,
    ):
        super().__init__()
        norm = (
            [] if synchronized is None else [layers.BatchNormalization(synchronized=synchronized)]
        )
        drop = [layers.Dropout(0.3)] if dropout else []
        self.generator = keras.Sequential(
            [keras.Input([Z]), layers.Dense(8), *norm, layers.LeakyReLU(), layers.Dense(4)]
        )
        self.discriminator = keras.Sequential([layers.Dense(8, "tanh"), *drop, layers.Dense(1)])
        self.latents, self.mean, self.times_r = latents, mean, times_r
        self.penalty_mean, self.generator_mean = penalty_mean or mean, generator_mean or mean
        self.seeds, self.tracker = keras.random.SeedGenerator(1), keras.metrics.Mean()
        self.d_optimizer, self.g_optimizer = keras.optimizers.Adam(), keras.optimizers.Adam()
        self.compile()

    def penalty(self, real, fake):
        between = real + tf.random.uniform([tf.shape(real)[0], 1]) * (fake - real)
        with tf.GradientTape() as tape:
            tape.watch(between)
            scores = self.discriminator(between, training=True)
        return self.penalty_mean((tf.norm(tape.gradient(scores, [between])[0], axis=1) - 1) ** 2)

    def train_step(self, real):
        real = real[0] if isinstance(real, tuple) else real
        critic, factor = self.discriminator, replicas() if self.times_r else 1
        for _ in range(2):
            with tf.GradientTape() as tape:
                fake = self.generator(self.latents(self, real.shape[0]), training=True)
                gap = critic(fake, training=True) - critic(real, training=True)
                d_loss = self.mean(gap) + 10 * self.penalty(real, fake)
            weights = critic.trainable_variables
            self.d_optimizer.apply_gradients(
                zip(tape.gradient(d_loss, weights), weights, strict=True)
            )
            self.tracker.update_state(factor * d_loss)
        with tf.GradientTape() as tape:
            fake = self.generator(self.latents(self, real.shape[0]), training=True)
            g_loss = -self.generator_mean(critic(fake, training=True))
        weights = self.generator.trainable_variables
        self.g_optimizer.apply(tape.gradient(g_loss, weights), weights)
        return {"g_loss": factor * g_loss, "d_loss": self.tracker.result()}


def audit(**options):
    build = functools.partial(Wgan, **options)
    return judge(UserStep(build=build, real=REAL, reduce="mean"), [1, R])


@pytest.mark.thorough
def test_a_right_model_with_labels_passes_through_the_public_function():
    build = functools.partial(Wgan, dropout=True, synchronized=True)
    result = lipschitz.audit_model(build, (REAL, np.arange(B)), replicas=[2])
    assert (result.passed, result.faults) == (True, ())
    assert result.table["effective_lambda"].tolist() == pytest.approx([10, 10], rel=1e-3)
    assert "Note: Every replica draws the same dropout masks." in str(result)


def test_a_right_model_passes_with_no_note():
    result = audit(latents=with_keras_for_each_replica)
    assert (result.passed, result.notes) == (True, ())
    figures = result.table[["logged_factor", "gradient_scale", "lambda_factor", "generator_scale"]]
    np.testing.assert_allclose(figures, 1, rtol=1e-3)


@pytest.mark.parametrize(
    ("options", "conventions"),
    [
        ({"latents": with_keras}, "SharedNoise"),
        pytest.param({"times_r": False, "dropout": True}, "MeanMetric", marks=pytest.mark.thorough),
        ({"penalty_mean": tf.reduce_mean, "dropout": True}, "PenaltyLocalMean"),
        pytest.param(
            {"penalty_mean": tf.reduce_mean, "times_r": False},
            "PenaltyLocalMean, MeanMetric",
            marks=pytest.mark.thorough,
        ),
        pytest.param(
            {"generator_mean": tf.reduce_mean, "synchronized": False},
            "ScaledLocalMean, LocalBatchNorm",
            marks=pytest.mark.thorough,
        ),
    ],
)
def test_each_fault_is_named_and_no_other(options, conventions):
    assert audit(**options).table["convention"].tolist() == ["", conventions]


@pytest.mark.thorough
def test_a_model_for_one_device_has_all_its_faults_named_in_one_pass():
    result = audit(
        latents=with_keras, mean=tf.reduce_mean, times_r=False, dropout=True, synchronized=False
    )
    row = result.table.iloc[-1]
    assert row["convention"] == "LocalMean, SharedNoise, LocalBatchNorm"
    figures = row[["logged_factor", "gradient_scale", "generator_scale", "effective_lambda"]]
    assert figures.tolist() == pytest.approx([1, R, R, 10], rel=1e-3)
    assert str(result).count("Fix: ") == 4
    assert "On 4 replicas, in the generator's update too, each replica takes its own mean" in str(
        result
    )


@pytest.mark.parametrize(
    ("latents", "reason"),
    [
        (lambda _, count: tf.random.gamma([count, Z], 2.0), "the op RandomGamma"),
        (lambda _, count: np.random.normal(size=(count, Z)).astype("float32"), "from NumPy"),
    ],
)
@pytest.mark.thorough
def test_a_draw_that_cannot_be_controlled_gives_no_figure(latents, reason):
    result = audit(latents=latents)
    assert (result.passed, reason in str(result)) == (False, True)
    assert result.table.select_dtypes(float).isna().all(axis=None)


@pytest.mark.thorough
def test_a_step_that_mixes_examples_is_named():
    def centred(values):
        return global_mean(values + (values - tf.reduce_mean(values)) ** 2)

    (fault,) = audit(mean=centred, penalty_mean=global_mean, generator_mean=global_mean).faults
    assert "points another way" in fault.problem
