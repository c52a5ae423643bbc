import numpy as np
import pytest
from helpers import lowered, noise, settings

from lipschitz import GradientPenalty, InputError
from lipschitz.networks.convolutional import Dcgan, ResNet
from lipschitz.networks.mlp import Mlp


@pytest.mark.parametrize("kind", [Mlp, Dcgan, ResNet])
@pytest.mark.parametrize("shape", [(28, 28, 1), (13, 22, 3), (2, 3, 1)])
def test_networks_take_their_shapes_from_the_data(kind, shape):
    network = kind(width=2, critic_normalization="layer")
    images = network.generator(5, shape)(100 * np.ones((2, 5))).numpy()
    assert images.shape == (2, *shape)
    assert np.abs(images).max() <= 1
    assert network.critic(shape)(images).shape == (2, 1)


def test_parameter_counts_match_the_papers_networks():
    def convolution(size, inputs, outputs):
        return size * size * inputs * outputs + outputs

    down = convolution(5, 1, 64) + convolution(5, 64, 128) + convolution(5, 128, 256)
    up = convolution(5, 256, 128) + convolution(5, 128, 64) + convolution(5, 64, 1)
    assert Dcgan().critic((28, 28, 1)).count_params() == down + 4096 + 1
    assert Dcgan().generator(128, (28, 28, 1)).count_params() == 129 * 4096 + up
    first = convolution(3, 3, 128) + convolution(1, 3, 128)
    rest = 7 * convolution(3, 128, 128) + convolution(1, 128, 128)
    assert ResNet().critic((32, 32, 3)).count_params() == first + rest + 129


@pytest.mark.parametrize("kind", [Dcgan, pytest.param(ResNet, marks=pytest.mark.thorough)])
def test_the_penalty_through_convolutions_lowers_for_a_tpu(kind):
    network = kind(width=2, critic_normalization="layer")
    training = settings(GradientPenalty(), generator=network, critic=network)
    text = lowered(training, noise((7, 6, 3)), cores=4)
    assert "stablehlo.convolution" in text
    assert "tensor<?" not in text


@pytest.mark.parametrize("first", [True, False])
def test_batch_norm_in_the_first_layer_blinds_a_critic_to_a_shift(first):
    critic = Mlp(critic_normalization="batch", critic_normalizes_first=first).critic((3,))
    x = np.random.RandomState(0).normal(size=(16, 3))
    assert np.allclose(critic(x, training=True), critic(x + 2, training=True), atol=1e-3) == first


def test_convolutions_refuse_a_table():
    with pytest.raises(InputError, match="Dcgan needs images"):
        Dcgan().critic((5,))
