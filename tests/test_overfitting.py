"""The critic's gap on training and on validation examples."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from fake_studies import fake_study
from helpers import linear_critic, noise, settings

from lipschitz import Constraint
from lipschitz.analysis.comparison import Comparison
from lipschitz.data.tasks import Generation
from lipschitz.evaluation.networks import Networks
from lipschitz.evaluation.scorers.overfitting import Overfitting
from lipschitz.evaluation.settings import Evaluation
from lipschitz.reporting.advice import symptoms

DATA = noise()


def gaps(critic):
    task = Generation(DATA)
    networks = Networks(settings(Constraint(), critic=critic), task, "test")
    found = Overfitting(task, Evaluation())(networks)
    return networks, {name: float(value) for name, value in found.items()}


def warnings(values):
    return symptoms(Comparison(fake_study({"a": [1, 2]}, logged=values)))


def test_the_gaps_of_a_linear_critic_by_hand_and_they_give_no_warning():
    networks, found = gaps(linear_critic([2, 0, 0]))
    train, validation = (2 * DATA.splits[name][:][:, 0] for name in ("train", "validation"))
    fake = 2 * networks.probes().fake[:, 0].mean()
    expected = {
        "train_gap": train.mean() - fake,
        "validation_gap": validation.mean() - fake,
        "gap_noise": np.sqrt(train.var(ddof=1) / 120 + validation.var(ddof=1) / 40),
    }
    assert found == pytest.approx(expected, abs=1e-5)
    assert warnings(found) == []


def test_a_critic_that_knows_its_examples_by_heart_gets_a_warning():
    def is_known(x):
        distances = tf.norm(x[:, None] - DATA.splits["train"][:], axis=2)
        return tf.exp(-100 * tf.reduce_min(distances, axis=1, keepdims=True))

    def critic(shape):
        last = keras.layers.Dense(1, kernel_initializer="ones")
        return keras.Sequential([keras.Input(shape), keras.layers.Lambda(is_known, (1,)), last])

    _, found = gaps(critic)
    assert (found["train_gap"], found["validation_gap"]) == pytest.approx([1, 0], abs=0.01)
    (warning,) = warnings(found)
    assert "knows its training examples" in warning


def test_gaps_that_part_surely_but_little_give_no_warning():
    assert warnings({"train_gap": 1.0, "validation_gap": 0.8, "gap_noise": 0.01}) == []
