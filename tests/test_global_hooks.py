"""Statistics of the global batch, the generator's penalty, and the methods that use them."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import (
    advanced,
    assert_same_state,
    critic_step,
    draws,
    linear_critic,
    make_gan,
    noise,
    settings,
    trainer,
    weights,
)

import lipschitz
from lipschitz import BalancedConsistency, Chain, Constraint, InputError, LeCam, MaxGradientPenalty
from lipschitz.checks import conformance
from lipschitz.networks.mlp import Mlp
from lipschitz.training import aggregation
from lipschitz.training.algorithm import Algorithm
from lipschitz.training.devices import Devices, strategy_for
from lipschitz.training.optimizers import SGD

SMALL = Mlp(width=4, depth=1, leak=0.2)
VALUES = np.float32([[1, 7], [2, 0], [5, 7], [0, 1], [5, 2], [3, 3], [4, 0], [4, 4]])


@pytest.mark.parametrize("replicas", [1, 4])
@pytest.mark.parametrize(
    ("reduce", "value", "gradient"),
    [
        (aggregation.global_mean, [3, 3], np.full((8, 2), 1 / 8)),
        (aggregation.global_max, [5, 7], np.eye(8)[:, [2, 0]]),  # the first of each tie
    ],
)
def test_a_global_statistic_and_its_gradient(reduce, value, gradient, replicas):
    strategy = strategy_for(Devices("cpu", replicas))

    def on_replica(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            result = reduce(x)
            share = tf.reduce_sum(result) / replicas
        return result, tape.gradient(share, x)

    shares = aggregation.shard(strategy, tf.constant(VALUES))
    run = tf.function(lambda: strategy.run(on_replica, [shares]), autograph=False)
    results, gradients = zip(*strategy.experimental_local_results(run()), strict=True)
    np.testing.assert_array_equal(results, [value] * replicas)
    np.testing.assert_allclose(np.concatenate(gradients), gradient)


def parabola(shape):
    """f(x) = x^2, whose slope is 2 x."""
    last = keras.layers.Dense(1, kernel_initializer="ones")
    return keras.Sequential([keras.Input(shape), keras.layers.Lambda(tf.square, shape), last])


def test_max_gp_gives_every_example_the_largest_squared_slope():
    points = np.array([[1.0], [-3], [2]])
    step, _ = critic_step(MaxGradientPenalty(0.5), parabola, points, points)
    np.testing.assert_allclose(step.penalty(), [0.5 * 6**2] * 3)


def test_lecam_by_hand():
    critic = lipschitz.constrain(linear_critic([2.0])((1,)), LeCam(weight=0.5, decay=0.75))
    real, fake = [[3.0], [-1.0]], [[-2.0], [-6.0]]
    np.testing.assert_allclose(critic.penalty(real, fake), [(36 + 16) / 2, (0 + 144) / 2])
    critic.after_update()  # The running means are now 2 / 4 and -8 / 4.
    expected = [(8**2 + 4.5**2) / 2, (0 + 12.5**2) / 2]
    np.testing.assert_allclose(critic.penalty(real, fake), expected)


def test_balanced_consistency_by_hand():
    random = np.random.RandomState(0)
    kernel = random.normal(size=(8, 8, 1))
    real, fake = random.normal(size=(2, 16, 8, 8, 1))
    step, _ = critic_step(BalancedConsistency(10), linear_critic(kernel), real, fake)
    flips, downs, rights = (
        step.uniform(name).numpy().ravel() for name in ("flip", "shift down", "shift right")
    )

    def change(image, flip, down, right):
        moved = np.pad(image[:, ::-1] if flip < 0.5 else image, [(1, 1), (1, 1), (0, 0)])
        top, left = 2 - int(3 * down), 2 - int(3 * right)
        return ((moved[top : top + 8, left : left + 8] - image) * kernel).sum() ** 2

    sides = [list(map(change, side, flips, downs, rights)) for side in (real, fake)]
    np.testing.assert_allclose(step.penalty(), 10 * np.sum(sides, axis=0), rtol=1e-4, atol=1e-4)


class Matching(Constraint):
    """Pulls the generated mean to the real one, and keeps two latents' examples apart."""

    def generator_penalty(self, step):
        distance = step.global_mean(step.fake) - step.global_mean(step.real)
        distance = tf.reshape(tf.square(distance), [distance.shape[0], -1])
        spread = tf.reshape(tf.square(step.generate(-step.latents) - step.fake), distance.shape)
        step.log("spread", spread[:, 0])
        return tf.reduce_sum(distance - 0.1 * spread, axis=1)


def doubling(latent_size, shape):
    layer = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(2))
    return keras.Sequential([keras.Input([latent_size]), layer])


def test_the_generators_penalty_joins_its_loss_and_its_gradient():
    networks = {"generator": doubling, "latent_size": 1, "critic": linear_critic([0.0])}
    gan = make_gan(settings(Chain([Matching()]), **networks), (1,))
    algorithm = Algorithm(gan, aggregation.Aggregation())
    descent = algorithm.generator({"real": tf.ones([8, 1])}, draws(8), 0)
    z = draws(8).normal("latents", [1]).numpy()
    distance = 2 * z.mean() - 1
    penalty = distance**2 - 0.1 * np.mean((4 * z) ** 2)
    assert float(descent.logs["generator_penalty"]) == pytest.approx(penalty, rel=1e-5)
    assert float(descent.logs["generator_loss"]) == pytest.approx(penalty, rel=1e-5)
    assert float(descent.logs["constraint/generator_spread"]) == pytest.approx(np.mean(16 * z**2))
    by_weight = 2 * distance * z.mean() - 1.6 * np.mean(z**2)
    np.testing.assert_allclose(descent.gradients[0], [[by_weight]], rtol=1e-5)

    in_own_loop = lipschitz.constrain(linear_critic([0.0])((1,)), Matching())
    penalties = in_own_loop.generator_penalty(tf.ones([8, 1]), tf.constant(z), doubling(1, ()))
    assert np.mean(penalties) == pytest.approx(penalty, rel=1e-5)


@pytest.mark.slow
def test_they_agree_on_one_and_four_replicas_and_resume_bit_for_bit():
    links = [MaxGradientPenalty(), LeCam(decay=0.5), BalancedConsistency(1), Matching()]
    small = {"generator": SMALL, "critic": SMALL, "optimizer": SGD(), "dataset": noise((4, 4, 1))}
    one, four = (trainer(Chain(links), replicas=count, **small) for count in (1, 4))
    halfway = advanced(one, 2)
    end = advanced(one, 4)
    advanced(four, 4)
    np.testing.assert_allclose(weights(four), weights(one), atol=1e-5)
    assert four.logs() == pytest.approx(one.logs(), rel=1e-4, abs=1e-6)
    one.start(1)
    one.restore(halfway)
    assert_same_state(advanced(one, 4), end)


def problems(constraint):
    outcomes = conformance.run_checks(settings(constraint, generator=SMALL, critic=SMALL), noise())
    return {name: problem for name, problem in outcomes if problem}


@pytest.mark.slow
@pytest.mark.thorough
def test_a_sound_generator_penalty_passes_check():
    assert problems(Matching()) == {}


@tf.custom_gradient
def wrong_square(x):
    return x * x, lambda upstream: upstream * x


def in_a_branch(step):
    return tf.cond(step.iteration > 0, lambda: step.global_max(step.fake), lambda: step.fake)[:, 0]


FAULTS = [
    ("shape and dtype", lambda s: tf.reduce_sum(s.fake), "generator_penalty returned float32"),
    ("shape and dtype", lambda s: s.real[:, 0], "would do nothing"),
    ("shape and dtype", in_a_branch, "Replicas cannot meet inside tf.cond"),
    ("shape and dtype", lambda s: s.global_mean(s.fake[0]), "got the shape (3,)"),
    ("no randomness of its own", lambda s: s.fake[:, 0] * np.random.uniform(), "NumPy"),
    (
        "no coupling between examples",
        lambda s: s.fake[:, 0] - tf.reduce_mean(s.fake),
        "global_mean",
    ),
    ("finite differences", lambda s: wrong_square(s.fake[:, 0]), "The generator's gradient"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("check", "penalty", "message"), FAULTS, ids=[x[2] for x in FAULTS])
def test_check_catches_a_faulty_generator_penalty(check, penalty, message, monkeypatch):
    monkeypatch.setattr(conformance, "CHECKS", {check: conformance.CHECKS[check]})
    faulty = type("Faulty", (Constraint,), {"generator_penalty": lambda self, step: penalty(step)})
    assert message in problems(faulty())[check]


def test_balanced_consistency_refuses_a_table():
    step, _ = critic_step(BalancedConsistency(), SMALL, VALUES, VALUES)
    with pytest.raises(InputError, match="BalancedConsistency is for images"):
        step.penalty()
