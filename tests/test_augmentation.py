"""Augmentation: each change against NumPy, the one seam, replicas, resuming and `check`."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import (
    TINY,
    advanced,
    assert_same_state,
    draws,
    linear_critic,
    make_gan,
    noise,
    settings,
    trainer,
    weights,
    write,
)

import lipschitz
from lipschitz import Ada, Augmentation, Constraint, DiffAugment, GradientPenalty, InputError
from lipschitz.augmentation import transforms
from lipschitz.checks import conformance
from lipschitz.networks.mlp import Mlp
from lipschitz.training import validation
from lipschitz.training.aggregation import Aggregation
from lipschitz.training.algorithm import Algorithm
from lipschitz.training.optimizers import SGD
from lipschitz.training.randomness import ExampleDraws
from lipschitz.training.trainer import Trainer

IMAGES = np.random.RandomState(0).normal(size=(64, 8, 13, 3)).astype("float32")
DRAWS = ExampleDraws(draws(len(IMAGES)), rank=3)
SHAPE = (4, 5, 2)
SMALL = Mlp(width=4, depth=1, leak=0.2)


def drawn(name):
    return DRAWS.uniform(name).numpy().ravel()


def test_color_by_hand():
    names = ("brightness", "saturation", "contrast")
    changed = transforms.color(tf.constant(IMAGES), DRAWS)
    for image, result, brightness, saturation, contrast in zip(
        IMAGES, changed, *map(drawn, names), strict=True
    ):
        image = image + brightness - 0.5
        grey = image.mean(axis=2, keepdims=True)
        image = grey + 2 * saturation * (image - grey)
        image = image.mean() + (contrast + 0.5) * (image - image.mean())
        np.testing.assert_allclose(result, image, atol=1e-5)


def test_a_translation_moves_by_up_to_an_eighth_and_fills_with_zeros():
    down = (drawn("shift down") * 3).astype(int) - 1
    right = (drawn("shift right") * 5).astype(int) - 2
    assert (set(down), set(right)) == ({-1, 0, 1}, {-2, -1, 0, 1, 2})
    padded = np.pad(IMAGES, [(0, 0), (1, 1), (2, 2), (0, 0)])
    expected = [
        x[1 - i : 9 - i, 2 - j : 15 - j] for x, i, j in zip(padded, down, right, strict=True)
    ]
    np.testing.assert_array_equal(transforms.translation(tf.constant(IMAGES), DRAWS), expected)


def test_a_cutout_is_a_rectangle_of_half_each_side_about_any_centre():
    expected = IMAGES.copy()
    rows = (drawn("cutout row") * 9).astype(int)
    columns = (drawn("cutout column") * 13).astype(int)
    for image, row, column in zip(expected, rows, columns, strict=True):
        image[max(row - 2, 0) : row + 2, max(column - 3, 0) : column + 4] = 0
    np.testing.assert_array_equal(transforms.cutout(tf.constant(IMAGES), DRAWS), expected)


def test_ada_applies_a_change_with_its_probability():
    ada = Ada(policy=["flip"])
    ada.build()
    np.testing.assert_array_equal(ada(tf.constant(IMAGES), DRAWS), IMAGES)
    ada.probability.assign(0.5)
    is_flipped = (drawn("applies flip") < 0.5) & (drawn("flip") < 0.5)
    assert 0 < is_flipped.sum() < 32
    expected = np.where(is_flipped[:, None, None, None], IMAGES[:, :, ::-1], IMAGES)
    np.testing.assert_array_equal(ada(tf.constant(IMAGES), DRAWS), expected)


@pytest.mark.parametrize("offset", [-100, 100])
def test_adas_probability_follows_the_sign_whatever_the_critics_offset(offset):
    ada = Ada(rate=0.3)
    ada.build()

    def after(real):
        ada.after_update(tf.constant(real) + offset, tf.zeros(4) + offset)
        return float(ada.probability)

    apart, mixed = [1.0, 2, 2, 3], [-1.0, 2, 2, 3]  # whose mean signs are 0.75 and 0.5
    steps = [after(real) for real in (mixed, apart, apart, apart, mixed)]
    assert steps == pytest.approx([0, 0.3, 0.6, 0.8, 0.5])


class Tripled(Augmentation):
    def __call__(self, x, draws):
        return 3 * x


def descents(constraint, augment):
    """Returns the logs of both updates under the critic f(x) = 3 x_0 + 4 x_1."""
    gan = make_gan(settings(constraint, critic=linear_critic([3, 4]), augment=augment), (2,))
    algorithm, batch = Algorithm(gan, Aggregation()), {"real": tf.ones([8, 2])}
    logs = algorithm.critic(batch, draws(8), 0).logs | algorithm.generator(batch, draws(8), 0).logs
    return gan, {name: float(value) for name, value in logs.items()}


def test_both_updates_see_it_and_a_penalty_takes_its_gradient_before_it():
    _, plain = descents(GradientPenalty(1), None)
    gan, tripled = descents(GradientPenalty(1), Tripled())
    assert tripled["critic_gap"] == pytest.approx(3 * plain["critic_gap"], rel=1e-5)
    assert tripled["generator_loss"] == pytest.approx(3 * plain["generator_loss"], rel=1e-5)
    assert (plain["penalty"], tripled["penalty"]) == pytest.approx([(5 - 1) ** 2, (15 - 1) ** 2])
    assert gan.score()(tf.ones([1, 2])).numpy() == [7]  # as evaluation and export have it


class Noisy(Augmentation):
    def __call__(self, x, draws):
        return x + draws.normal("noise", x.shape[1:])


class Twice(Constraint):
    def penalty(self, step):
        real, fake = step.scores()
        step.log("features", tf.abs(step.features(step.real) - step.real)[:, 0])
        return tf.abs(step.critic(step.real) - real) + tf.abs(step.critic(step.fake) - fake)


def test_an_example_is_changed_alike_in_every_pass_of_an_update():
    _, logs = descents(Twice(), Noisy())
    assert logs["penalty"] == pytest.approx(0, abs=1e-5)
    assert logs["constraint/features"] > 0.1


def augmented(augment, **changes):
    small = {"generator": SMALL, "critic": SMALL, "optimizer": SGD(), "dataset": noise(SHAPE)}
    return trainer(GradientPenalty(1), augment=augment, **small | changes)


@pytest.mark.slow
@pytest.mark.parametrize(
    "augment",
    [pytest.param(DiffAugment(), marks=pytest.mark.thorough), Ada(0, 0.05, ["translation"])],
    ids=["DiffAugment", "Ada"],
)
def test_it_agrees_on_one_and_four_replicas_and_resumes_bit_for_bit(augment):
    one, four = augmented(augment), augmented(augment, replicas=4)
    if isinstance(augment, Ada):
        one.gan.augmentation.probability.assign(0.5)
        four.gan.augmentation.probability.assign(0.5)
    halfway = advanced(one, 2)
    end = advanced(one, 4)
    advanced(four, 4)
    np.testing.assert_allclose(weights(four), weights(one), atol=1e-5)
    assert four.logs() == pytest.approx(one.logs(), rel=1e-4, abs=1e-6)
    if isinstance(augment, Ada):
        assert one.logs()["augmentation/probability"] not in (0, 0.5)
    one.start(1)
    one.restore(halfway)
    assert_same_state(advanced(one, 4), end)


def problems(augment):
    training = settings(GradientPenalty(), augment=augment, generator=SMALL, critic=SMALL)
    outcomes = conformance.run_checks(training, noise(SHAPE))
    return {name: problem for name, problem in outcomes if problem}


@pytest.mark.slow
@pytest.mark.thorough
@pytest.mark.parametrize("augment", [DiffAugment(), Ada(target=0, rate=0.3)], ids=type)
def test_the_shipped_ones_pass_check(augment):
    assert problems(augment) == {}


@tf.custom_gradient
def with_wrong_gradient(x):
    return 2 * x, lambda upstream: upstream


FAULTS = [
    ("shape and dtype", lambda x: x[:, 1:], "Faulty returned float32 of shape (16, 3, 5, 2)"),
    ("shape and dtype", tf.stop_gradient, "No gradient passes through Faulty"),
    ("no randomness of its own", lambda x: x + tf.random.normal([]), "augmentation's draws"),
    ("no coupling between examples", lambda x: (x + x[::-1]) / 2, "other examples"),
    ("finite differences", with_wrong_gradient, "The generator's gradient is off"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("check", "change", "message"), FAULTS, ids=[x[2] for x in FAULTS])
def test_check_catches_a_faulty_one(check, change, message, monkeypatch):
    monkeypatch.setattr(conformance, "CHECKS", {check: conformance.CHECKS[check]})
    faulty = type("Faulty", (Augmentation,), {"__call__": lambda self, x, draws: change(x)})
    assert message in problems(faulty())[check]


def test_a_keras_random_layer_is_blamed_for_its_draws_and_not_for_mixing():
    def critic(shape):
        layers = [keras.layers.RandomFlip(), keras.layers.Flatten(), keras.layers.Dense(1)]
        return keras.Sequential([keras.Input(shape), *layers])

    flipping = Trainer(settings(GradientPenalty(), critic=critic), noise(SHAPE))
    validation.require_sound_penalty(flipping.gan)
    with pytest.raises(InputError, match=r"RandomFlip\) draws its own .* bind Training.augment"):
        validation.preflight(flipping)


@pytest.mark.parametrize(
    ("bindings", "message"),
    [
        ([], r"DiffAugment is for images, and these examples have the shape \(2,\)"),
        (["DiffAugment.policy = ['colour']"], "Did you mean color"),
        (["DiffAugment.policy = []"], "is empty"),
        (["Training.augment = @GradientPenalty()"], "Augmentation"),
    ],
)
def test_bad_settings_are_refused_by_name(bindings, message):
    path = write("e.gin", TINY + "Training.augment = @DiffAugment()")
    with pytest.raises(InputError, match=message):
        lipschitz.run(path, bindings=bindings, out="out")
