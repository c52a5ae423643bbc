"""The certificates, the steered search and the exact constant, on random dense networks."""

import itertools

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from keras import layers
from scipy import optimize

import lipschitz
from lipschitz.evaluation.bracket import certificates, regions
from lipschitz.evaluation.bracket.dense import DenseNetwork, as_dense
from lipschitz.evaluation.bracket.search import steered_search

BOX = -np.ones(2), np.ones(2)


def network(sizes, seed, leak=0.0, sparsity=0.0):
    random = np.random.RandomState(seed)
    shapes = list(itertools.pairwise([*sizes, 1]))
    kernels = [random.normal(size=x) * (random.uniform(size=x) >= sparsity) for x in shapes]
    scaled = [kernel * 10 ** random.uniform(-2, 2) for kernel in kernels]
    biases = [random.normal(size=x.shape[1]) * np.abs(x).mean() for x in scaled]
    return DenseNetwork(scaled, biases, [leak] * (len(sizes) - 1))


def steepest_pattern(dense):
    """The steepest slope under any pattern of open gates, which no input can exceed."""
    patterns = np.array(list(itertools.product([0.0, 1.0], repeat=dense.units)))
    widths = np.cumsum([kernel.shape[1] for kernel in dense.kernels[:-2]], dtype=int)
    return dense.slopes(np.split(patterns, widths, axis=1)).max()


@settings(max_examples=60)
@given(
    sizes=st.lists(st.integers(1, 4), min_size=2, max_size=4),
    seed=st.integers(0, 10**6),
    sparsity=st.sampled_from([0.0, 0.5]),
)
def test_no_slope_exceeds_a_certificate(sizes, seed, sparsity):
    dense = network(sizes, seed, sparsity=sparsity)
    found = steered_search(dense, np.random.RandomState(0).normal(size=(8, sizes[0])), 10)
    ends = [
        found,
        steepest_pattern(dense),
        certificates.lipsdp_bound(dense),
        certificates.quick_bound(dense),
    ]
    assert all(low <= high * (1 + 1e-9) for low, high in itertools.pairwise(ends))


def test_lipsdp_is_exact_for_the_absolute_value_and_agrees_with_a_general_solver():
    absolute = DenseNetwork([np.array([[1.0, -1.0]]), np.ones((2, 1))], [np.zeros(2)] * 2, [0.0])
    assert 1 <= certificates.lipsdp_bound(absolute) < 1.005

    first, last = kernels = [
        np.random.RandomState(n).normal(size=x) for n, x in enumerate([(3, 4), (4, 1)])
    ]

    def least_eigenvalue(point):
        multipliers = np.diag(point[:-1])
        cross = -first @ multipliers
        matrix = [[point[-1] * np.eye(3), cross], [cross.T, 2 * multipliers - last @ last.T]]
        return np.linalg.eigvalsh(np.block(matrix))[0]

    feasible = {"type": "ineq", "fun": least_eigenvalue}
    best = optimize.minimize(
        lambda x: x[-1], [9, 9, 9, 9, 300], constraints=feasible, options={"maxiter": 2000}
    )
    dense = DenseNetwork(kernels, [np.zeros(4), np.zeros(1)], [0.0])
    assert certificates.lipsdp_bound(dense) == pytest.approx(np.sqrt(best.fun), rel=0.01)


def test_a_larger_critic_gets_what_fits_the_budget(monkeypatch):
    dense = network([6, 12, 12, 12], 0)
    bounds = []
    for steps in (50, 6, 1):
        monkeypatch.setattr(certificates, "BUDGET", steps * 42**3)
        bounds.append(certificates.lipsdp_bound(dense))
    assert bounds[0] < bounds[1] < bounds[2] == certificates.quick_bound(dense)


@settings(max_examples=25)
@given(
    widths=st.lists(st.integers(1, 8), min_size=1, max_size=3),
    seed=st.integers(0, 10**6),
    leak=st.sampled_from([0.0, 0.2]),
)
def test_in_the_plane_the_regions_tile_the_box_and_hold_every_slope(widths, seed, leak):
    dense = network([2, *widths], seed, leak)
    slopes, areas = regions.linear_regions(dense, *BOX)
    points = np.random.RandomState(0).uniform(-1, 1, (20_000, 2))
    sampled = dense.slopes(dense.gates(dense.gate_inputs(points)))
    assert areas.sum() == pytest.approx(4)
    assert slopes[areas > 0.01].max() <= sampled.max() * (1 + 1e-9)
    assert (
        sampled.max() * (1 - 1e-9) <= slopes.max() <= certificates.lipsdp_bound(dense) * (1 + 1e-9)
    )
    assert np.average(slopes, weights=areas) == pytest.approx(
        sampled.mean(), abs=0.02 * slopes.max()
    )


def test_the_exact_constant_sees_a_sliver_and_no_gap_between_two_kinks_on_one_line():
    critic = keras.Sequential([keras.Input([2]), layers.Dense(4, "relu"), layers.Dense(1)])
    # x + y from two ReLUs, and a ramp of slope 100 along x that is a thousandth wide.
    first = np.array([[1, -1, 1, 1], [1, -1, 0, 0]])
    critic.set_weights(
        [first, np.array([0, 0, -0.5, -0.501]), np.array([[1, -1, 100, -100]]).T, np.zeros(1)]
    )
    exact = lipschitz.bracket(critic, box=BOX)
    assert (exact.lower, exact.upper) == pytest.approx((np.hypot(101, 1),) * 2)
    assert lipschitz.bracket(critic, box=([-1, -1], [0.4, 1])).upper == pytest.approx(2**0.5)
    with pytest.raises(lipschitz.InputError, match="Leave `box` out"):
        lipschitz.bracket(keras.Sequential([keras.Input([2]), layers.Dense(1, "tanh")]), box=BOX)


def test_a_keras_critic_is_the_same_function_as_arrays_unless_it_has_a_branch():
    stack = [layers.Flatten(), layers.Dense(5), layers.BatchNormalization(), layers.LeakyReLU(0.1)]
    stack += [layers.Dropout(0.5), keras.Sequential([layers.Dense(4, "relu"), layers.Dense(1)])]
    critic = keras.Sequential([keras.Input([2, 3]), *stack])
    random = np.random.RandomState(0)
    critic.set_weights(
        [
            random.uniform(0.5, 1, w.shape) * random.choice([-1, 1], w.shape) ** (w.ndim - 1)
            for w in critic.get_weights()
        ]
    )
    dense, x = as_dense(critic), random.normal(size=(9, 2, 3))
    hidden = np.maximum(dense.gate_inputs(x.reshape(9, 6))[-1], 0)
    np.testing.assert_allclose(hidden @ dense.kernels[-1] + dense.biases[-1], critic(x), rtol=1e-4)
    inputs = keras.Input([2])
    skipping = layers.Dense(1)(layers.Add()([inputs, layers.Dense(2, "relu")(inputs)]))
    assert as_dense(keras.Model(inputs, skipping)) is None


def test_the_steered_search_is_stronger_than_as_many_random_points():
    dense, random = network([32, 64, 64], 0), np.random.RandomState(0)
    by_chance = dense.slopes(dense.gates(dense.gate_inputs(random.normal(size=(1600, 32))))).max()
    assert steered_search(dense, random.normal(size=(16, 32)), 100) > 1.3 * by_chance
