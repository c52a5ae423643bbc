"""What makes the step fast changes no result."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import advanced, trainer, weights
from keras import layers

from lipschitz import GradientPenalty
from lipschitz.networks.mlp import Mlp
from lipschitz.training import gan, shortcuts
from lipschitz.training.runtimes import lowering


@pytest.mark.parametrize("leak", [0, 0.2])
@pytest.mark.thorough
def test_the_shortcuts_save_products_and_leave_the_weights_as_they_were(leak, monkeypatch):
    def trained():
        run = trainer(GradientPenalty(), critic=Mlp(width=8, leak=leak), precision="float64")
        advanced(run, 5)
        return weights(run), sum("MatMul" in node.op for node in lowering.nodes(run.loop))

    fast, products = trained()
    monkeypatch.setattr(gan, "takes_joined_batches", lambda model: False)
    _, apart = trained()
    monkeypatch.setattr(gan, "rectified", lambda layer: layer)
    plain, plain_products = trained()
    np.testing.assert_allclose(fast, plain, atol=1e-9)
    assert products < apart < plain_products


class Centred(keras.Layer):
    def call(self, x):
        return x - tf.reduce_mean(x, axis=0)


@pytest.mark.parametrize(
    "mixing",
    [
        Centred(),
        layers.BatchNormalization(),
        layers.Softmax(axis=0),
        layers.Lambda(lambda x: x - tf.reduce_mean(x)),
        lambda x: x - keras.ops.mean(x, axis=0),
    ],
)
def test_batches_are_never_joined_where_examples_might_mix(mixing):
    x = keras.Input([2])
    assert shortcuts.takes_joined_batches(keras.Model(x, layers.Dense(1)(x)))
    assert not shortcuts.takes_joined_batches(keras.Model(x, layers.Dense(1)(mixing(x))))


def test_an_activation_that_is_no_plain_rectifier_is_kept():
    for layer in (layers.ReLU(max_value=6), layers.ReLU(threshold=1), layers.Activation("elu")):
        assert shortcuts.rectified(layer) is layer
    leaky = shortcuts.rectified(layers.ReLU(negative_slope=0.25))
    np.testing.assert_array_equal(leaky(tf.constant([[-4.0, 3]])), [[-1, 3]])
