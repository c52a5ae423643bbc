import dataclasses
import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from lipschitz import InputError
from lipschitz.data.base import Modes
from lipschitz.data.digits import Digits
from lipschitz.data.splitting import split_rows
from lipschitz.data.tasks import Generation
from lipschitz.data.toys import EightGaussians, SwissRoll, TwentyFiveGaussians
from lipschitz.evaluation.scorers.modes import ModeCounts
from lipschitz.evaluation.scorers.w1 import W1
from lipschitz.evaluation.settings import Evaluation
from lipschitz.evaluation.two_sample import w1


@pytest.mark.parametrize(
    ("count", "sizes"),
    [(10, [6, 2, 2]), (1797, [1079, 359, 359]), (70_000, [50_000, 10_000, 10_000])],
)
def test_splits_partition_the_data(count, sizes):
    rows = split_rows(count)
    assert [len(rows[name]) for name in ("train", "validation", "test")] == sizes
    assert sorted(np.concatenate(list(rows.values()))) == list(range(count))


def test_too_few_examples_are_refused():
    with pytest.raises(InputError, match="too few"):
        split_rows(9)


def test_digits_are_scaled_for_the_networks_and_back():
    data = Digits().load()
    train = data.splits["train"]
    assert (train[:].shape, train[:].min(), train[:].max()) == ((1079, 8, 8, 1), -1, 1)
    np.testing.assert_array_equal(data.space.to_data(train[:]), data.examples[train.rows])


@pytest.mark.parametrize(
    ("source", "modes", "reach"),
    [(EightGaussians, 8, 2 / 1.414), (TwentyFiveGaussians, 25, 4 / 2.828)],
)
def test_true_mixtures_score_their_closed_form(source, modes, reach):
    data = source().load()
    assert np.abs(data.modes.centres).max() == pytest.approx(reach)
    scores = ModeCounts(Generation(data), Evaluation()).compare(data.splits["test"][:])
    assert scores["modes_covered"] == modes
    assert scores["high_quality_share"] == pytest.approx(1 - np.exp(-4.5), abs=0.004)


def test_the_swiss_roll_spans_its_radii():
    radii = np.linalg.norm(SwissRoll().load().examples, axis=1) * 7.5
    assert np.quantile(radii, [0.01, 0.99]) == pytest.approx([1.5 * np.pi, 4.5 * np.pi], abs=0.2)


def test_mode_statistics_by_hand():
    modes = Modes(np.array([[0.0, 0], [1, 0], [5, 5]]), sigma=0.1)
    samples = np.array([[0.29, 0], [0, 0.1], [1, 0.31], [1, -0.2]])
    task = Generation(dataclasses.replace(EightGaussians().load(), modes=modes))
    assert ModeCounts(task, Evaluation()).compare(samples) == {
        "modes_covered": 2,
        "high_quality_share": 0.75,
    }


def test_w1_is_exact():
    random = np.random.RandomState(0)
    first, second = random.normal(size=(2, 6, 3))
    orders = map(list, itertools.permutations(range(6)))
    best = min(np.linalg.norm(first - second[order], axis=1).mean() for order in orders)
    assert w1(first, second) == pytest.approx(best)
    assert w1(first, first[::-1] + np.array([3, 0, 4])) == pytest.approx(5)
    first, second = random.normal(size=(2, 200, 1))
    assert w1(first, second) == pytest.approx(stats.wasserstein_distance(first[:, 0], second[:, 0]))


def test_the_subsample_shrinks_to_fit_and_its_floor_comes_from_training_data():
    data = Digits().load()
    quality = W1(Generation(data), Evaluation(split="validation"))
    np.testing.assert_array_equal(quality.real, data.splits["validation"][:])
    floor = w1(data.splits["train"][:359], quality.real)
    assert (quality.compare(quality.real), list(quality.floors.values())) == ({"w1": 0}, [floor])


@pytest.mark.parametrize("scale", [0, 1e-30, 1, 1e30])
def test_the_warm_start_leaves_the_matching_exact(scale):
    random = np.random.RandomState(0)
    real = random.randint(3, size=(150, 2)) + random.normal(0, 0.01, (150, 2))
    for fake in (random.normal(size=(150, 2)), 0 * real, real[::-1], real + 1e6):
        costs = cdist(scale * fake, scale * real)
        exact = costs[linear_sum_assignment(costs)].mean()
        assert w1(scale * fake, scale * real) == pytest.approx(exact, rel=1e-12, abs=0)
