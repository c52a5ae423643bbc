"""Critics and constraints as users write them. What they do is found by trying them."""

import math

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import TINY, advanced, make_gan, noise, run, settings, trainer, weights, write
from keras import layers

import lipschitz
from lipschitz import GradientPenalty, InputError, WeightClipping
from lipschitz.analysis.comparison import Comparison
from lipschitz.constraints.chain import Chain
from lipschitz.constraints.spectral import SpectralNormalization
from lipschitz.data.tasks import Generation
from lipschitz.evaluation.networks import Networks
from lipschitz.reporting.notes import notes
from lipschitz.training import behaviour, validation

pytestmark = pytest.mark.slow


def stacked(*make):
    return lambda shape: keras.Sequential(
        [keras.Input(shape), *(x() for x in make), layers.Dense(1)]
    )


class BatchDeviation(keras.Layer):
    def call(self, x):
        deviation = tf.reduce_mean(tf.math.reduce_std(x, axis=0))
        return tf.concat([x, deviation * tf.ones_like(x[:, :1])], axis=1)


@pytest.mark.parametrize("constraint", [WeightClipping(), GradientPenalty()])
def test_a_recurrent_critic_without_dropout_trains(constraint):
    one = trainer(constraint, critic=stacked(lambda: layers.LSTM(8)), dataset=noise((3, 3)))
    validation.preflight(one)
    before = weights(one)
    advanced(one, 1)
    assert np.isfinite(weights(one)).all()
    assert not np.array_equal(weights(one), before)


def test_a_recurrent_critic_is_refused_if_it_is_random_or_out_of_the_constraints_reach():
    random = stacked(lambda: layers.LSTM(2, dropout=0.5, name="mine"))
    with pytest.raises(InputError, match=r"mine \(LSTM\) draws its own random numbers"):
        validation.preflight(trainer(WeightClipping(), critic=random, dataset=noise((2, 3))))
    with pytest.raises(InputError, match="cannot constrain the layer mine"):
        trainer(SpectralNormalization(), critic=random, dataset=noise((2, 3)))


def test_a_layer_that_mixes_examples_is_refused_as_batch_norm_is():
    critic = stacked(BatchDeviation)
    with pytest.raises(InputError, match=r"depend on the whole batch.*allow_critic_batch_norm"):
        validation.require_sound_penalty(make_gan(settings(GradientPenalty(), critic=critic), (3,)))
    with pytest.raises(InputError, match=r"number of replicas.*allow_critic_batch_norm"):
        validation.preflight(trainer(WeightClipping(), critic=critic), replicas=4)
    validation.preflight(trainer(GradientPenalty(), critic=critic, allow_critic_batch_norm=True), 4)


def test_batch_norm_is_accepted_where_it_is_frozen_or_synchronised():
    frozen = stacked(lambda: layers.BatchNormalization(trainable=False))
    validation.require_sound_penalty(make_gan(settings(GradientPenalty(), critic=frozen), (3,)))
    gan = make_gan(settings(WeightClipping(), critic=stacked(layers.BatchNormalization)), (3,))
    validation.require_separate_examples(gan)
    assert behaviour.mixes_examples(gan, "critic")
    assert (gan.critic.get_weights()[3] == 1).all()  # the moving variance has been put back


def test_a_critic_with_no_second_derivative_and_no_xla_kernel_trains_and_says_so(no_report):
    resizing = [keras.Input([8, 8, 1]), layers.Resizing(6, 6, "bicubic"), layers.Flatten()]
    keras.Sequential([*resizing, layers.Dense(1)]).save("critic.keras")
    text = TINY.replace("data/eight_gaussians", "data/digits") + "Training.xla = None\n"
    text += "Training.critic = @KerasFiles()\nKerasFiles.critic_path = 'critic.keras'\n"
    text += "Study.arms = ['clipping']\nStudy.seeds = 1\nEvaluation.features = None\n"
    study = run("out", text=text)
    (row,) = study.results.itertuples()
    assert (row.status, row.lipschitz_lower > 0) == ("done", True)
    without_xla, search, *_ = notes(Comparison(study))
    assert "ResizeBicubic" in without_xla
    assert "so it runs without" in without_xla
    assert "no second derivative" in search
    with pytest.raises(InputError, match=r"Bind Training\.xla = False"):
        lipschitz.run(write("e.gin", text), "Training.xla = True", "other")


def test_a_critic_that_was_saved_frozen_is_refused_by_name():
    with pytest.raises(InputError, match="The critic has no trainable weights"):
        frozen = keras.Sequential([keras.Input([3]), layers.Dense(1)])
        frozen.trainable = False
        trainer(WeightClipping(), critic=lambda _: frozen)


@pytest.mark.parametrize(
    ("constraint", "limits"),
    [
        (WeightClipping(), True),
        (Chain([GradientPenalty(), WeightClipping()]), True),
        (GradientPenalty(), False),
    ],
)
def test_a_frozen_layer_gets_a_note_under_a_limit(constraint, limits):
    critic = stacked(lambda: layers.Dense(2, trainable=False, name="fixed"))
    networks = Networks(settings(constraint, critic=critic), Generation(noise()), "test")
    assert networks.limits_weights == limits
    assert ["frozen fixed" in note for note in networks.notes()] == [True] * limits


class Lazy(lipschitz.Constraint):
    def build(self):
        self.calls = tf.Variable(0.0, dtype=self.dtype, trainable=False)

    def penalty(self, step):
        def due():
            step.log("when", step.iteration)
            step.log("first", step.real[:, 0])
            return tf.square(step.gradient_norm(step.real)) + self.calls

        return tf.cond(step.iteration % 4 == 2, due, lambda: tf.zeros_like(step.real[:, 0]))


@pytest.mark.parametrize(("replicas", "xla"), [(1, True), (4, False)])
@pytest.mark.thorough
def test_what_is_logged_in_a_branch_is_a_mean_over_the_updates_that_take_it(replicas, xla):
    one = trainer(Lazy(), replicas=replicas, xla=xla, precision="float64")
    batches = one.next_batches(8)["real"]
    advanced(one, 1)
    assert math.isnan(one.logs()["constraint/when"])
    advanced(one, 4)
    assert one.logs()["constraint/when"] == (2 + 6) / 2
    assert one.logs()["constraint/first"] == pytest.approx(batches[[2, 6], :, 0].mean())
    assert len([name for name in one.logs() if name.startswith("constraint/")]) == 2
    if replicas == 1:
        validation.preflight(one)
