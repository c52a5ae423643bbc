"""Which runs count as collapsed, and which critics as dead."""

import numpy as np
import pytest
from fake_studies import fake_study
from helpers import linear_critic, noise, settings

from lipschitz import WeightClipping
from lipschitz.analysis import failures
from lipschitz.analysis.comparison import Comparison
from lipschitz.data.base import Dataset
from lipschitz.data.digits import Digits
from lipschitz.data.scaling import as_dataset
from lipschitz.data.space import Space
from lipschitz.data.tasks import Generation
from lipschitz.data.toys import Dirac, EightGaussians, SwissRoll, TwentyFiveGaussians
from lipschitz.evaluation.networks import Networks
from lipschitz.evaluation.scorers.dead_critic import DeadCritic
from lipschitz.evaluation.scorers.reach import Reach
from lipschitz.evaluation.scorers.thinness import Thinness
from lipschitz.evaluation.settings import Evaluation


def counted(logged):
    logged = {name: float(value) for name, value in logged.items()}
    study = Comparison(fake_study({"a": [1]}, logged=logged))
    return failures.among(study, study.runs)


@pytest.mark.parametrize(
    ("slope", "is_dead"), [(0, True), (5e-29, True), (3e-16, True), (1e-6, False), (2e-3, False)]
)
def test_a_critic_is_dead_once_its_gradient_has_vanished(slope, is_dead):
    task = Generation(noise())
    training = settings(WeightClipping(), critic=linear_critic([slope, 0, 0]))
    scores = DeadCritic(task, Evaluation())(Networks(training, task, "test"))
    assert counted(scores).dead == is_dead


@pytest.mark.parametrize(("slope", "is_dead"), [(5e-29, True), (2e-3, False)])
def test_the_largest_logged_slope_shows_a_dead_critic_too(slope, is_dead):
    logged = {"dead_critic_share": 0, "input_gradient_norm_max": slope}
    assert counted(logged).dead == is_dead


def has_collapsed(dataset, generate, samples=1000):
    """`generate` makes samples of training examples and of standard normal noise."""
    logged = {}
    for kind in (Reach, Thinness):
        scorer = kind(Generation(dataset), Evaluation(samples=samples))
        examples = scorer.perfect_sample(1)
        logged |= scorer.compare(
            generate(examples, np.random.RandomState(0).randn(*examples.shape))
        )
        logged |= {measure.floor: value for measure, value in scorer.floors.items()}
    return counted(logged).collapsed == 1


def table():
    """Has a rare category, a heavy tail, a constant, and two columns that move together."""
    random = np.random.RandomState(0)
    x = random.randn(2000)
    columns = [x, x + 0.01 * random.randn(2000), random.rand(2000) < 0.01, np.ones(2000)]
    examples = np.column_stack([*columns, random.lognormal(0, 2, 2000), random.randn(2000)])
    return Dataset(name="table", examples=examples, space=Space(kind="table", shape=(6,)))


def along_main_axis(examples, _):
    rows = examples.reshape(len(examples), -1)
    centred = rows - rows.mean(axis=0)
    axis = np.linalg.svd(centred, full_matrices=False).Vh[:1]
    return (rows.mean(axis=0) + centred @ axis.T @ axis).reshape(examples.shape)


@pytest.mark.parametrize("bend", [0, 0.3])
@pytest.mark.parametrize("angle", [0, 0.6, 1.25, 2.4])
def test_a_line_in_place_of_the_swiss_roll_has_collapsed(angle, bend):
    def line(examples, jitter):
        along = np.linspace(-1.7, 1.7, len(examples))
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        return np.column_stack([along, bend * (along**2 - 1)]) @ turn + 0.2 + 0.02 * jitter

    assert has_collapsed(SwissRoll().load(), line)


def test_a_line_has_collapsed_in_many_dimensions_too():
    assert has_collapsed(as_dataset(Digits()), along_main_axis)
    assert has_collapsed(noise((5,), 2000), along_main_axis)


@pytest.mark.parametrize("source", [SwissRoll, EightGaussians, TwentyFiveGaussians, Digits, Dirac])
def test_sound_blurred_and_noisy_generators_have_not_collapsed(source):
    dataset = as_dataset(source())
    assert not has_collapsed(dataset, lambda examples, _: examples, samples=20)
    assert not has_collapsed(dataset, lambda examples, jitter: examples + 0.3 * jitter)
    assert not has_collapsed(dataset, lambda x, _: 0.85 * x + 0.15 * x.mean(axis=0))


def test_a_generator_of_a_table_that_only_misses_outliers_has_not_collapsed():
    assert not has_collapsed(table(), lambda examples, _: examples)
    assert not has_collapsed(table(), lambda x, _: np.minimum(x, np.quantile(x, 0.97, axis=0)))
