import math

import keras
import numpy as np
import pytest
from keras import layers

import lipschitz
from lipschitz.networks.convolutional import ResNet


def model(shape, stack, weights=None):
    result = keras.Sequential([keras.Input(shape), *stack])
    if weights:
        result.set_weights([np.array(weight, float) for weight in weights])
    return result


def residual():
    """f(x) = x + 2 relu(x), whose slope is 3 to the right of zero."""
    x = keras.Input([1])
    return keras.Model(x, x + layers.Rescaling(2)(layers.ReLU()(x)))


@pytest.mark.parametrize(
    ("make", "constant", "upper"),
    [
        (lambda: model([2], [layers.Dense(1)], [[[3], [4]], [7]]), 5, 5),
        # |x|, from two ReLUs
        (
            lambda: model(
                [1],
                [layers.Dense(2, "relu"), layers.Dense(1)],
                [[[1, -1]], [0, 0], [[1], [1]], [0]],
            ),
            1,
            1,
        ),
        # 2 tanh(3 x - 12) is steepest at x = 4, far from where the search starts
        (
            lambda: model(
                [1], [layers.Dense(1, "tanh"), layers.Dense(1)], [[[3]], [-12], [[2]], [0]]
            ),
            6,
            6,
        ),
        (lambda: model([1], [layers.Dense(1, "sigmoid")], [[[8]], [0]]), 2, 2),
        (lambda: model([4, 4, 1], [layers.GlobalAveragePooling2D()]), 0.25, 0.25),
        (residual, 3, 3),
    ],
)
def test_the_bracket_holds_a_known_constant_tightly(make, constant, upper):
    result = lipschitz.bracket(make())
    assert result.lower == pytest.approx(constant, rel=1e-3)
    assert result.lower <= constant * (1 + 1e-6)
    assert result.upper >= constant * (1 - 1e-6)
    assert (result.upper, result.note) == (pytest.approx(upper, rel=5e-3), "")


def test_the_search_crosses_flat_patches_of_a_relu_network():
    # The slope is 1 up to x = 1.2, and 11 beyond. No starting point lies there.
    weights = [[[1, 1]], [10, -1.2], [[1], [10]], [0]]
    critic = model([1], [layers.Dense(2, "relu"), layers.Dense(1)], weights)
    points = np.linspace(-1, 1, 50)[:, np.newaxis]
    assert lipschitz.bracket(critic, points, steps=0).lower == pytest.approx(1)
    assert lipschitz.bracket(critic, points).lower == pytest.approx(11)


def test_a_residual_network_is_bracketed_unless_it_has_layer_norm():
    result = lipschitz.bracket(ResNet(width=2).critic((6, 6, 1)), steps=3)
    assert 0 < result.lower < result.upper < math.inf
    result = lipschitz.bracket(model([3], [layers.LayerNormalization(), layers.Dense(1)]), steps=3)
    assert (result.upper, result.note) == (
        math.inf,
        "no Lipschitz constant is known for LayerNormalization",
    )


@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16"])
def test_rounding_never_puts_the_lower_end_above_the_upper_one(policy):
    for seed in range(3):
        critic = model([7], [layers.Dense(1, dtype=policy)])
        critic.set_weights([np.random.RandomState(seed).normal(size=(7, 1)), np.zeros(1)])
        result = lipschitz.bracket(critic, steps=0)
        assert 0.99 * result.upper < result.lower <= result.upper
        assert result.upper == pytest.approx(np.linalg.norm(critic.get_weights()[0]))


def test_a_layer_that_declares_too_low_a_constant_gives_no_bound():
    class Double(keras.Layer):
        lipschitz_constant = 1

        def call(self, x):
            return 2 * x

    result = lipschitz.bracket(model([1], [Double()]), steps=0)
    assert (result.lower, result.upper) == (2, math.inf)
    assert "declares too low a constant" in result.note


def test_a_subclassed_critic_gets_a_lower_bound_alone():
    class Critic(keras.Model):
        def call(self, x):
            return 2 * x[:, 0]

    with pytest.raises(lipschitz.InputError, match="Give some points"):
        lipschitz.bracket(Critic())
    result = lipschitz.bracket(Critic(), np.zeros((4, 2)), steps=1)
    assert (result.lower, result.upper) == (2, math.inf)
