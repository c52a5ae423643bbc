"""Certified norms of convolutions, and constraints that make a convolutional critic Lipschitz."""

import math

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import advanced, make_gan, noise, settings, trainer
from keras import layers
from scipy import signal

import lipschitz
from lipschitz.evaluation.bracket import affine, convolutions
from lipschitz.evaluation.bracket.operator_norms import upper_bound
from lipschitz.networks.convolutional import Dcgan, ResNet


def built(layer, shape, seed=0, mean=0.0):
    layer.build((None, *shape))
    random = np.random.RandomState(seed)
    layer.set_weights([random.normal(mean, 1, x.shape) for x in layer.get_weights()])
    return layer


def exact_norm(layer, shape):
    """Takes the SVD of the layer's whole matrix."""
    basis = np.eye(math.prod(shape), dtype="float32").reshape(-1, *shape)
    matrix = np.asarray(layer(basis)) - np.asarray(layer(0 * basis))
    return np.linalg.norm(matrix.reshape(len(basis), -1).astype(float), 2)


def test_the_bound_is_never_below_the_exact_norm_and_close_to_it():
    random = np.random.RandomState(0)
    ratios = {1: [], 2: [], 3: []}
    for seed in range(36):
        stride = 1 + seed % 3
        shape = (*map(int, random.randint(7, 14, 2)), random.randint(1, 4))
        taps = tuple(map(int, random.randint(1, 6, 2)))
        layer = layers.Conv2D(random.randint(1, 5), taps, stride, ["same", "valid"][seed % 2])
        built(layer, shape, seed, mean=random.choice([0, 0.3]))
        positions = layer.compute_output_shape((1, *shape))[1:3]
        bound = convolutions.norm_bound(layer.get_weights()[0], layer.strides, positions)
        ratios[stride].append(bound / exact_norm(layer, shape))
    for found in ratios.values():
        assert min(found) >= 1 - 1e-6
        assert np.median(found) < 1.15


def test_a_peak_between_the_frequencies_that_are_tried_is_allowed_for():
    # Of 16 frequencies, this kernel's gain is largest midway between two.
    angle = 2 * np.pi * 4.5 / 16 * np.arange(3)
    kernel = np.moveaxis([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]], -1, 0)
    assert 3 <= convolutions.norm_bound(kernel, [1], [10_000]) < 3.03


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: layers.Conv2D(3, 3, 2, "same", activation="relu"), (13, 11, 2)),
        (lambda: layers.Conv2D(3, 3, padding="same", dilation_rate=2), (13, 11, 2)),
        (lambda: layers.Conv2D(4, 3, groups=2), (11, 9, 4)),
        (lambda: layers.Conv1D(3, 4, padding="causal"), (131, 2)),
        (lambda: layers.Conv3D(2, 2, (1, 2, 1), "same"), (6, 7, 5, 2)),
        (lambda: layers.Conv2DTranspose(2, 5, 2, "same"), (9, 11, 3)),
        (lambda: layers.DepthwiseConv2D(3, depth_multiplier=2), (11, 9, 3)),
        (lambda: layers.SeparableConv2D(2, 3, 2, "same", depth_multiplier=2), (11, 9, 3)),
        (lambda: layers.AveragePooling2D(2, padding="same"), (17, 19, 1)),
        (lambda: layers.UpSampling2D(2, interpolation="bilinear"), (17, 16, 1)),
        (lambda: layers.Rescaling(-3, 1), (300,)),
        (lambda: layers.Conv2D(3, 3, 2, "same"), (5, 4, 2)),
    ],
)
def test_each_kind_of_affine_layer_is_bounded(make, shape):
    layer = built(make(), shape)
    bound = affine.norm_bound(layer, shape)
    layer.activation = keras.activations.linear
    assert 1 - 1e-5 <= bound / exact_norm(layer, shape) < 1.25


def constrained_layer(constraint, layer, shape):
    critic = lipschitz.constrain(keras.Sequential([keras.Input(shape), layer]), constraint)
    return critic.network.layers[-1]


def test_almost_orthogonal_by_hand():
    def rescaled(layer, shape):
        return constrained_layer(lipschitz.AlmostOrthogonal(), layer, shape).plain().kernel.numpy()

    for outputs in (1, 3):
        dense = built(layers.Dense(outputs), (4,))
        kernel = dense.get_weights()[0]
        expected = kernel / np.sqrt(np.abs(kernel @ kernel.T).sum(1, keepdims=True))
        np.testing.assert_allclose(rescaled(dense, (4,)), expected, rtol=1e-5)

    convolution = built(layers.Conv2D(4, (3, 2), padding="same"), (6, 5, 2))
    kernel = convolution.get_weights()[0]
    sums = np.zeros(2)
    for i, j in np.ndindex(2, 2):
        each = [signal.correlate2d(kernel[..., i, x], kernel[..., j, x]) for x in range(4)]
        sums[i] += np.abs(sum(each)).sum()
    expected = kernel / np.sqrt(sums)[:, np.newaxis]
    np.testing.assert_allclose(rescaled(convolution, (6, 5, 2)), expected, rtol=1e-4)


def test_almost_orthogonal_leaves_an_orthogonal_convolution_as_it_is():
    shift = layers.Conv2D(2, 3, padding="same")
    shift.build((None, 5, 5, 2))
    kernel = np.zeros((3, 3, 2, 2))
    kernel[0, 2] = [[0.6, -0.8], [0.8, 0.6]]
    shift.set_weights([7 * kernel, np.zeros(2)])
    plain = constrained_layer(lipschitz.AlmostOrthogonal(), shift, (5, 5, 2)).plain()
    np.testing.assert_allclose(plain.kernel.numpy(), kernel, atol=1e-5)


def test_only_the_operators_spectral_norm_gives_a_convolution_the_norm_1():
    shape = (9, 9, 3)
    layer = built(layers.Conv2D(4, 3, padding="same"), shape, mean=0.2)

    def norm(constraint):
        return exact_norm(constrained_layer(constraint, layer, shape).plain(), shape)

    assert norm(lipschitz.SpectralNormalization()) > 1.5
    assert 1 - 1e-5 < norm(lipschitz.SpectralNormalization(operator=True)) < 1.02


@pytest.mark.slow
def test_the_operators_directions_follow_the_kernel():
    shape = (6, 6, 1)
    layer = built(layers.Conv2D(2, 3, padding="same"), shape)
    wrapped = constrained_layer(lipschitz.SpectralNormalization(operator=True), layer, shape)
    checkerboard = (-1.0) ** np.arange(9).reshape(3, 3, 1, 1)
    layer.kernel.assign(layer.get_weights()[0] * checkerboard)  # It now passes fine detail.
    assert exact_norm(wrapped.plain(), shape) > 1.2
    for _ in range(30):
        wrapped.iterate()
    assert exact_norm(wrapped.plain(), shape) == pytest.approx(1, abs=0.01)


@pytest.mark.slow
def test_a_trained_dcgan_is_certified_within_its_scale():
    network, shape = Dcgan(width=4), (18, 18, 1)
    networks = {"generator": network, "critic": network, "dataset": noise(shape, 40)}
    run = trainer(lipschitz.AlmostOrthogonal(scale=3), learning_rate=0.05, **networks)
    before = lipschitz.bracket(run.gan.critic, np.ones((4, *shape)), steps=0)
    advanced(run, 15)
    after = lipschitz.bracket(run.gan.critic, np.ones((4, *shape)), steps=0)
    assert before.lower < after.lower <= after.upper <= 3


def test_a_resnet_is_bounded_too_and_layer_norm_is_refused():
    def critic(**changes):
        network = ResNet(width=2, **changes)
        training = settings(lipschitz.AlmostOrthogonal(), generator=network, critic=network)
        return make_gan(training, (6, 6, 1)).critic

    model = critic()
    for weight in model.trainable_weights:
        if len(weight.shape) == 4:  # Each convolution passes its first channels on, and loses none.
            kernel = np.zeros(weight.shape)
            kernel[len(kernel) // 2, len(kernel) // 2] = np.eye(*weight.shape[2:])
            weight.assign(tf.constant(kernel, tf.float32))
    assert 0.1 < upper_bound(model) <= 1
    with pytest.raises(lipschitz.InputError, match="can be steeper than 1"):
        critic(critic_normalization="layer")
