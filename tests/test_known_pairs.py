import numpy as np
import pytest
from helpers import advanced, linear_critic, pdf_pages, settings
from scipy.spatial.distance import cdist

import lipschitz
from lipschitz import Constraint, GradientPenalty, OneSidedGradientPenalty
from lipschitz.data.known import Blurred, Funnels, PointMasses
from lipschitz.data.tasks import Estimation
from lipschitz.evaluation.evaluator import Evaluator
from lipschitz.evaluation.settings import Evaluation
from lipschitz.evaluation.two_sample import w1
from lipschitz.networks.mlp import Mlp
from lipschitz.training.trainer import Trainer

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("dimension", "count"), [(1, 3), (2, 16), (16, 4)])
def test_the_funnels_plan_is_optimal_and_its_critic_attains_it(dimension, count):
    pair = Funnels(dimension=dimension, count=count)
    real, fake, gradient = pair.sample(3, np.random.RandomState(0), 400)
    moves, (centres, offsets) = np.linalg.norm(real - fake, axis=1), pair.funnels(3)

    def critic(x):
        return -(cdist(x, centres) + offsets).min(axis=1)

    assert w1(real, fake) == pytest.approx(moves.mean())
    np.testing.assert_allclose(critic(real) - critic(fake), moves, atol=1e-9)
    np.testing.assert_allclose(fake + moves[:, np.newaxis] * gradient, real, atol=1e-9)
    assert pair.w1(3) == pytest.approx(moves.mean(), rel=0.1)
    assert pair.w1(3) != pair.w1(4)


def test_funnels_in_one_dimension_have_a_closed_form():
    # Each ray is uniformly covered, so a move is its length times E[t - t^8] = 7/18.
    pair = Funnels(dimension=1, count=2)
    centres, offsets = pair.funnels(0)
    order = centres[:, 0].argsort()
    (left, right), (low, high) = centres[order, 0], offsets[order]
    rays = np.diff([-2.5, left, (left + right + high - low) / 2, right, 2.5])
    assert (rays > 0).all()
    assert pair.w1(0) == pytest.approx(7 / 18 * (rays**2).sum() / 5, rel=0.01)


def test_a_critic_is_scored_by_hand():
    pair = PointMasses(distance=3)
    training = settings(Constraint(), data=pair, critic=linear_critic([2.0, 0]))
    evaluator = Evaluator(training, Evaluation(), Estimation(pair.load(), pair))
    scores = evaluator.scores(["gradient_cosine"])
    expected = {
        "gradient_cosine": 0.5**0.5,
        "gap_ratio": 2**0.5,
        "gap_error": 2**0.5 - 1,
        "true_w1": 3,
    }
    assert scores == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("kind", [GradientPenalty, OneSidedGradientPenalty])
@pytest.mark.parametrize("distance", [pytest.param(0.5, marks=pytest.mark.thorough), 4])
def test_the_point_mass_gap_is_w_plus_w_squared_over_two_lambda(kind, distance):
    pair = PointMasses(distance=distance)
    changes = {"data": pair, "critic": Mlp(width=32), "batch_size": 32, "learning_rate": 1e-3}
    run = Trainer(settings(kind(), **changes), pair.load())
    for weight in (1, 10):
        run.start(0, settings(kind(weight), **changes))
        advanced(run, 1300)
        run.clear_logs()
        advanced(run, 1500)
        assert int(run.iteration) == 1500
        assert run.logs()["critic_gap"] == pytest.approx(
            distance + distance**2 / (2 * weight), rel=0.03
        )


def test_a_study_of_a_known_pair_reports_the_truth_and_has_no_generator():
    bindings = ["Training.steps = 20", "Study.seeds = 1", "Training.xla = False", "Mlp.width = 8"]
    bindings += [
        "Study.conditions = {'Training.devices': ['cpu', 'cpu:2']}",
        "Study.arms = ['spectral_norm']",
    ]
    results = lipschitz.run("funnels", bindings, "out", jobs=1)
    one, two = (row for _, row in results.results.iterrows())
    assert one["true_w1"] == pytest.approx(Funnels().w1(0))
    for name in ("critic_gap", "gradient_cosine"):
        assert two[name] == pytest.approx(one[name], rel=1e-3)
    assert 0 < one["lipschitz_lower"] <= one["lipschitz_upper"] <= 1.01
    assert "True W1" in " ".join(pdf_pages(results.report))
    with pytest.raises(lipschitz.InputError, match="no generator"):
        results.sample(one["run"], 1)


@pytest.mark.thorough
def test_a_point_against_its_blurred_copy_has_rayleighs_mean_distance():
    class Origin(lipschitz.DataSource):
        def load(self):
            return np.zeros((50, 2))

    pair = Blurred(data=Origin(), sigma=3)
    assert pair.w1(0) == pytest.approx(3 * np.sqrt(np.pi / 2), rel=0.04)
    real, fake, gradient = pair.held_out(0, "test")
    np.testing.assert_allclose(
        fake + np.linalg.norm(fake, axis=1)[:, None] * gradient, real, atol=1e-9
    )
