"""`audit_step`, on training steps that use nothing of this package."""

import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

import lipschitz
from lipschitz.checks.own_step.judging import judge
from lipschitz.checks.own_step.subject import UserStep

pytestmark = pytest.mark.slow

R, B = 4, 24
REAL = np.random.RandomState(0).normal(size=(B, 3)).astype("float32")


def build(batch_norm=None):
    layers = keras.layers
    norm = [] if batch_norm is None else [layers.BatchNormalization(synchronized=batch_norm)]
    generator = keras.Sequential(
        [keras.Input([2]), layers.Dense(8, "tanh"), *norm, layers.Dense(3)]
    )
    critic = keras.Sequential([layers.Dense(8, "tanh", kernel_initializer="ones"), layers.Dense(1)])
    return generator, critic, keras.optimizers.Adam(), keras.metrics.Mean()


def right(values):
    return tf.reduce_sum(values) / B


def step(
    built,
    real,
    latents,
    epsilon,
    *,
    mean=right,
    penalty_mean=None,
    times_r=False,
    metric=False,
    own_noise=False,
    excess=lambda norms: norms - 1,
):
    generator, critic, optimizer, tracker = built
    if own_noise:
        latents = tf.random.stateless_normal(latents.shape, [0, 1])
        epsilon = tf.random.stateless_uniform(epsilon.shape, [0, 2])
    fake = generator(latents, training=True)
    between = epsilon * real + (1 - epsilon) * fake
    with tf.GradientTape() as tape:
        with tf.GradientTape() as inner:
            inner.watch(between)
            scores = critic(between)
        penalties = tf.square(excess(tf.norm(inner.gradient(scores, between), axis=1)))
        loss = mean(critic(fake) - critic(real)) + 10 * (penalty_mean or mean)(penalties)
    weights = critic.trainable_weights
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
    loss *= tf.distribute.get_strategy().num_replicas_in_sync if times_r else 1
    if not metric:
        return loss
    tracker.update_state(loss)
    return tracker


def rows(build=build, **options):
    subject = UserStep(build=build, step=functools.partial(step, **options), real=REAL)
    return judge(subject, [1, R]).table.to_dict("records")


def last_row(build=build, **options):
    return rows(build, **options)[-1]


def test_a_right_step_passes_as_a_whole_also_with_one_example_a_replica():
    def right_step(built, real, latents, epsilon):
        return step(built, real, latents, epsilon, mean=lambda values: tf.reduce_sum(values) / R)

    result = lipschitz.audit_step(build, right_step, REAL[:R], replicas=[2, R])
    assert result.passed
    assert result.table["replicas"].tolist() == [1, 2, R]
    assert str(result).endswith("The step computes the same on any of these numbers of replicas.")


@pytest.mark.parametrize(
    ("options", "convention", "factors"),
    [
        ({"times_r": True, "metric": True}, "", (1, 1, 10)),
        ({"metric": True}, "MeanMetric", (1 / R, 1, 10)),
        ({"times_r": True}, "ScaledSum", (R, 1, 10)),
        ({"mean": tf.reduce_mean, "metric": True}, "LocalMean", (1, R, 10)),
        ({"mean": tf.reduce_mean, "metric": True, "times_r": True}, "ScaledLocalMean", (R, R, 10)),
        (
            {"mean": lambda x: tf.reduce_mean(x) / B, "metric": True, "times_r": True},
            "LocalMeanOverBatch",
            (R / B, R / B, 10),
        ),
    ],
)
def test_conventions_are_told_apart_by_their_factors(options, convention, factors):
    alone, row = rows(**options)
    assert alone["passed"] == (convention != "LocalMeanOverBatch")  # which is wrong on one too
    assert (row["passed"], row["convention"]) == (not convention, convention)
    measured = row["logged_factor"], row["gradient_scale"], row["effective_lambda"]
    assert measured == pytest.approx(factors, rel=1e-3)


def test_a_wrong_lambda_is_found_also_in_a_penalty_of_another_form():
    row = last_row(penalty_mean=tf.reduce_mean, excess=lambda norms: norms**2)
    assert (row["convention"], row["lambda_factor"]) == ("PenaltyLocalMean", pytest.approx(R, 1e-3))
    assert np.isnan(row["effective_lambda"])


@pytest.mark.thorough
def test_shared_noise_and_local_batch_norm_are_named():
    assert last_row(own_noise=True)["convention"] == "SharedNoise"
    assert last_row(functools.partial(build, batch_norm=False))["convention"] == "LocalBatchNorm"
    assert all(row["passed"] for row in rows(functools.partial(build, batch_norm=True)))


@pytest.mark.parametrize(
    ("own_build", "own_step", "message"),
    [
        (lambda: None, step, "must return"),
        (build, lambda *_: tf.zeros([]), "handed no gradient"),
        (build, lambda *_: {}, "logged="),
    ],
)
def test_steps_that_cannot_be_audited_are_refused(own_build, own_step, message):
    with pytest.raises(lipschitz.InputError, match=message):
        judge(UserStep(build=own_build, step=own_step, real=REAL), [1, 2])


def test_a_batch_that_the_replicas_cannot_share_is_refused():
    with pytest.raises(lipschitz.InputError, match="multiple of 8"):
        lipschitz.audit_step(build, step, REAL[:12])
