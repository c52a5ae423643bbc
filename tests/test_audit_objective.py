"""The audit names the classic faults of a WGAN, and passes its right variants."""

import dataclasses
import functools
import runpy
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
import users_steps
from keras import layers
from users_steps import (
    BATCH,
    FAULTY,
    FAULTY_ON_IMAGES,
    FAULTY_ON_REPLICAS,
    IMAGE,
    LOGISTIC,
    RIGHT,
    UNKNOWN,
    VECTOR,
    Recipe,
    norms,
)

from lipschitz.checks.own_step import penalty
from lipschitz.checks.own_step.building import Builder
from lipschitz.checks.own_step.judging import judge
from lipschitz.checks.own_step.objective import examine
from lipschitz.checks.own_step.outcome import Findings
from lipschitz.checks.own_step.subject import UserStep
from lipschitz.training.devices import Devices, strategy_for

pytestmark = pytest.mark.slow

CASES = RIGHT | UNKNOWN | FAULTY | FAULTY_ON_IMAGES | FAULTY_ON_REPLICAS
ONLY_IN_WHOLE_AUDITS = {
    *("published", "ascent", "penalty in an update of its own", "dropout and batch norm"),
    *("traced penalty", "clipped after the sum", "clipping, with slopes watched", "paired"),
    *("probabilities", "another norm", "noise on the interpolates", "away from the fake", "no sum"),
    *("norm over the batch", "stopped penalty", "subtracted R1, lazily", "same sign, hinge"),
    *("generator's sign, logistic", "gradients clipped for weights", "far target"),
    *("pairs that are penalised", "labels", "weight constraint", "slopes of the mean"),
}
EXAMPLE = Path(__file__).parents[1] / "examples" / "own_loop.py"


def as_function(recipe, shape):
    return UserStep(
        build=functools.partial(users_steps.build, recipe, shape),
        step=functools.partial(users_steps.step, recipe),
        real=users_steps.batch(shape),
    )


def as_model(recipe, shape):
    real = users_steps.batch(shape), np.arange(BATCH, dtype="int32") % 2
    build = functools.partial(users_steps.Model, recipe, shape)
    return UserStep(build=build, real=real, reduce="mean")


def on_one_replica(recipe, shape=VECTOR):
    """Leaves out the traces for the replicas, which take nine tenths of an audit's time."""
    traced = {"critic gradient", "generator gradient", "slopes" if recipe.penalty else ""}
    findings = Findings()
    examine(Builder(as_function(recipe, shape)), traced, findings)
    return findings


def assert_verdict(name, found):
    words = CASES[name][1]
    problems = {fault.problem for fault in found.faults}
    if name in RIGHT:
        assert (problems, list(found.not_checked)) == (set(), [])
        assert words in " ".join(found.checked)
        assert all("dropout masks" in note for note in found.notes)
    elif name in UNKNOWN:
        assert problems == set()
        assert [words in gap for gap in found.not_checked] == [True]
    else:
        assert [words in problem for problem in problems] == [True], problems


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in RIGHT | UNKNOWN | FAULTY | FAULTY_ON_IMAGES
        if name not in ONLY_IN_WHOLE_AUDITS
    ],
)
def test_the_verdict_on_one_replica(name):
    shape = IMAGE if name in FAULTY_ON_IMAGES else VECTOR
    assert_verdict(name, on_one_replica(CASES[name][0], shape))


def whole_audits():
    quick = {
        ("clipnorm that is not yet reached", as_function),
        ("norm over the batch", as_model),
    }
    for name in CASES:
        for form, shape in ((as_function, VECTOR), (as_model, IMAGE)):
            if shape == IMAGE or name not in FAULTY_ON_IMAGES:
                marks = () if (name, form) in quick else pytest.mark.thorough
                yield pytest.param(name, form, shape, marks=marks, id=f"{name}, {form.__name__}")


@pytest.mark.parametrize(("name", "form", "shape"), list(whole_audits()))
def test_the_verdict_of_a_whole_audit(name, form, shape):
    audit = judge(form(CASES[name][0], shape), [1, 2])
    assert_verdict(name, audit)
    is_right = name in RIGHT | UNKNOWN
    assert audit.table["passed"].tolist() == [is_right or name in FAULTY_ON_REPLICAS, is_right]
    assert CASES[name][1] in str(audit)
    assert str(audit).count("Fix: ") == len(audit.faults)


@pytest.mark.parametrize(
    ("recipe", "words"),
    [
        (Recipe(penalty=None), "Nothing in the step constrains"),
        (
            Recipe(**LOGISTIC, penalty=None, change=lambda x: list(map(users_steps.clip, x))),
            "Nothing in the step constrains",
        ),
        (Recipe(critic_layer=layers.BatchNormalization), "Batch norm makes"),
        (Recipe(points=lambda real, fake, _: (real + fake) / 2), "share one interpolation weight"),
        (Recipe(penalty=lambda x: (norms(x) / 6**0.5 - 1) ** 2), "mean of the squares"),
    ],
)
def test_what_may_be_meant_gets_a_note_and_no_fault(recipe, words):
    findings = on_one_replica(recipe)
    assert (findings.faults, [words in note for note in findings.notes]) == ([], [True])


def test_in_one_dimension_a_point_on_the_line_is_not_taken_for_a_mixture():
    def near_real(real, *_):
        return real + tf.random.normal(real.shape)

    findings = on_one_replica(Recipe(points=near_real), shape=(1,))
    assert findings.faults == []
    assert ["where the penalty is taken" in gap for gap in findings.not_checked] == [True]


@pytest.mark.parametrize("size", [2, 4096])
@pytest.mark.parametrize("axes", [(1,), (0, 1)])
def test_the_axes_of_a_norm_are_found_in_a_batch_of_any_size(size, axes):
    pulls = []
    for steepness in (1 / 4, 4, 16):
        slopes = steepness * np.random.RandomState(0).normal(size=(size, 3))
        norm = np.sqrt(np.sum(slopes**2, axes, keepdims=True))
        pulls.append((slopes, 2 * 10 * (norm - 1) * slopes / norm / norm.size))
    found = penalty.explain(pulls)
    assert (found.axes, found.form) == (axes, "two-sided")
    assert (found.weight, found.target) == pytest.approx((10, 1))


@pytest.mark.thorough
def test_a_step_for_one_batch_size_gets_a_note_and_passes():
    def points(real, fake, _):
        return real + tf.random.uniform([BATCH // users_steps.replicas(), 1]) * (fake - real)

    audit = judge(as_function(Recipe(points=points), VECTOR), [1, 2])
    assert (audit.passed, ["short last batch" in note for note in audit.notes]) == (True, [True])


@pytest.mark.thorough
@pytest.mark.parametrize(
    "recipe", [Recipe(), FAULTY_ON_REPLICAS["local mean of a lazy penalty"][0]]
)
def test_the_rounding_of_bfloat16_is_no_fault_and_hides_no_wrong_factor(recipe):
    def in_bfloat16(layer):
        layer.dtype_policy = "mixed_bfloat16"
        return lambda x: keras.ops.cast(layer(x), "float32")

    mixed = dataclasses.replace(recipe, critic_wrapper=in_bfloat16)
    audit = judge(as_function(mixed, VECTOR), [1, 2])
    expected = ["PenaltyLocalMean"] if recipe.due else []
    assert [fault.convention for fault in audit.faults] == expected
    assert "less than 3.0%" in audit.not_checked[-1]


def test_the_example_passes_with_nothing_left_unchecked():
    assert len(EXAMPLE.read_text().splitlines()) < 100
    example = runpy.run_path(EXAMPLE)
    example["Wgan"].train_step.__globals__["CRITIC_UPDATES"] = 1
    real = example["examples"](example["BATCH"])
    audit = judge(UserStep(build=example["Wgan"], real=real, reduce="mean"), [1, 2])
    assert (audit.passed, audit.notes, audit.not_checked) == (True, (), ())
    assert audit.table["effective_lambda"].tolist() == pytest.approx([0.1, 0.1], rel=1e-3)


@pytest.mark.thorough
def test_the_example_trains_on_replicas(capsys):
    example = runpy.run_path(EXAMPLE)
    wgan = example["main"](strategy_for(Devices("cpu", 2)), epochs=2, batches=100)
    radii = np.linalg.norm(wgan.generate(500), axis=1)
    assert np.median(np.abs(radii - 1)) < 0.3  # An untrained generator stays near the origin.
    assert "Epoch 2: critic loss" in capsys.readouterr().out
