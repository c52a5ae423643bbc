"""Devices change the speed, not the experiment."""

import keras
import numpy as np
import pytest
from helpers import advanced, noise, trainer, weights
from hypothesis import example, given, settings
from hypothesis import strategies as st

from lipschitz import GradientPenalty, InputError, OneSidedGradientPenalty, WeightClipping
from lipschitz.checks.diagnosis import relative_error
from lipschitz.checks.observation import observe
from lipschitz.networks.mlp import Mlp
from lipschitz.training import validation
from lipschitz.training.optimizers import SGD

pytestmark = [pytest.mark.slow, pytest.mark.optimized]

CONSTRAINTS = [WeightClipping(0.1), GradientPenalty(), OneSidedGradientPenalty()]


def errors(constraint, replicas, **changes):
    """Returns the relative errors of one update of each network on replicas."""
    alone = trainer(constraint, **changes)
    start = advanced(alone, 1)
    truth, seen = (
        observe(alone, start),
        observe(trainer(constraint, replicas=replicas, **changes), start),
    )
    assert seen.logs == pytest.approx(truth.logs, rel=1e-4, abs=1e-6)
    gradients = [relative_error(seen.gradients[role], x) for role, x in truth.gradients.items()]
    updates = [
        relative_error(u, x[0]) for role, x in truth.updates.items() for u in seen.updates[role]
    ]
    return max(gradients), max(updates)


@settings(max_examples=1)
@given(
    constraint=st.sampled_from(CONSTRAINTS),
    replicas=st.integers(2, 8),
    share=st.integers(1, 9),
    shape=st.lists(st.integers(1, 4), min_size=1, max_size=4).map(tuple),
)
@example(CONSTRAINTS[0], 8, 1, (2, 2, 3))
@example(CONSTRAINTS[1], 7, 3, (3, 2))
@example(CONSTRAINTS[2], 3, 5, (2, 2, 2, 2))
@pytest.mark.thorough
def test_float32_gradients_match_one_device(constraint, replicas, share, shape):
    changes = {"batch_size": replicas * share, "dataset": noise(shape), "optimizer": SGD()}
    assert errors(constraint, replicas, **changes)[0] < 1e-5


@pytest.mark.parametrize(
    ("constraint", "replicas"),
    [
        pytest.param(CONSTRAINTS[0], 8, marks=pytest.mark.thorough),
        (CONSTRAINTS[1], 3),
        pytest.param(CONSTRAINTS[2], 2, marks=pytest.mark.thorough),
    ],
)
def test_ten_free_steps_in_float64_match_one_device(constraint, replicas):
    generator = Mlp(width=8, depth=1, generator_normalization="batch")
    changes = {"batch_size": 24, "precision": "float64", "generator": generator}
    alone, many = (trainer(constraint, replicas=count, **changes) for count in (1, replicas))
    before = weights(alone)
    for run in (alone, many):
        advanced(run, 10)
    assert np.abs(weights(alone) - before).max() > 0.05
    np.testing.assert_allclose(weights(many), weights(alone), rtol=0, atol=1e-6)
    assert many.logs() == pytest.approx(alone.logs(), abs=1e-6)


@pytest.mark.thorough
def test_gradient_clipping_acts_on_the_global_gradient():
    optimizer = SGD(clip_norm=0.5)
    assert errors(GradientPenalty(), 4, optimizer=optimizer, learning_rate=0.1)[1] < 1e-4
    alone = trainer(GradientPenalty(), optimizer=optimizer, learning_rate=0.1)
    update = observe(alone, advanced(alone, 1)).updates["critic"]
    assert np.linalg.norm(update) == pytest.approx(0.05, rel=1e-4)


def noisy_critic(shape):
    layers = keras.layers
    hidden = [layers.GaussianNoise(0.1), layers.Dense(8, "tanh"), layers.Dropout(0.5)]
    return keras.Sequential([*hidden, layers.GaussianDropout(0.2), layers.Dense(1)])


def plain_batch_norm_generator(latent_size, shape):
    layers = [keras.layers.Dense(8), keras.layers.BatchNormalization(), keras.layers.Dense(*shape)]
    return keras.Sequential(layers)


@pytest.mark.thorough
def test_dropout_and_plain_batch_norm_give_the_same_update_on_eight_replicas():
    networks = {"critic": noisy_critic, "generator": plain_batch_norm_generator}
    assert max(errors(GradientPenalty(), 8, optimizer=SGD(), batch_size=16, **networks)) < 1e-4


@pytest.mark.thorough
def test_allowed_batch_norm_in_the_critic_is_synchronised_through_the_penalty():
    critic = Mlp(width=8, depth=1, critic_normalization="batch")
    assert (
        max(errors(GradientPenalty(), 2, critic=critic, optimizer=SGD(), precision="float64"))
        < 1e-9
    )


def test_each_call_of_the_critic_has_its_own_mask():
    from helpers import critic_step

    def dropped_sum(shape):
        dense = keras.layers.Dense(1, kernel_initializer="ones")
        return keras.Sequential([keras.layers.Dropout(0.25), dense])

    ones = np.ones((200, 50))
    step, gan = critic_step(GradientPenalty(), dropped_sum, ones, ones)
    first, second = (step.critic(step.real).numpy() for _ in range(2))
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.25
    assert (first.mean(), first.var()) == pytest.approx((50, 50 / 3), abs=4)
    np.testing.assert_array_equal(gan.score()(step.real), 50)


def test_a_layer_with_noise_of_its_own_is_refused_by_name():
    def critic(shape):
        return keras.Sequential(
            [keras.layers.AlphaDropout(0.1, name="mine"), keras.layers.Dense(1)]
        )

    with pytest.raises(InputError, match=r"mine \(AlphaDropout\) draws its own random numbers"):
        validation.preflight(trainer(GradientPenalty(), critic=critic))
