import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import advanced, critic_step, draws, linear_critic, make_gan, noise, settings, trainer

from lipschitz import Constraint, GradientPenalty, InputError, WeightClipping, bracket
from lipschitz.constraints.bjorck import BjorckGroupSort
from lipschitz.constraints.chain import Chain
from lipschitz.constraints.gradient_normalization import GradientNormalization
from lipschitz.constraints.penalties import AdaptiveGradientPenalty, Dragan
from lipschitz.constraints.spectral import SpectralNormalization
from lipschitz.constraints.zero_centred import R1, R2
from lipschitz.evaluation import tfgan
from lipschitz.networks.convolutional import Dcgan
from lipschitz.networks.mlp import Mlp
from lipschitz.training.aggregation import Aggregation
from lipschitz.training.algorithm import Algorithm
from lipschitz.training.losses import Hinge, NonSaturating

REAL, FAKE = np.random.RandomState(0).normal(size=(2, 8, 2)).astype("float32")


def half_square(shape):
    """f(x) = |x|^2 / 2, whose gradient is x."""
    layers = [keras.layers.Lambda(tf.square), keras.layers.Dense(1, use_bias=False)]
    model = keras.Sequential([keras.Input(shape), *layers])
    model.set_weights([np.full((2, 1), 0.5)])
    return model


def penalty(constraint, iteration=0):
    return critic_step(constraint, half_square, REAL, FAKE, iteration)[0].penalty().numpy()


def test_r1_and_r2_by_hand_and_lazily():
    np.testing.assert_allclose(penalty(R1(3)), 1.5 * (REAL**2).sum(1), rtol=1e-5)
    np.testing.assert_allclose(penalty(R2(3)), 1.5 * (FAKE**2).sum(1), rtol=1e-5)
    np.testing.assert_allclose(penalty(R1(3, every=4), 8), 4 * penalty(R1(3)), rtol=1e-5)
    assert not penalty(R1(3, every=4), 9).any()


def test_dragan_by_hand():
    shift = REAL.std() * (draws(8).within("constraint").uniform("noise", [2]).numpy() - 0.5)
    expected = 3 * (np.linalg.norm(REAL + shift, axis=1) - 1) ** 2
    np.testing.assert_allclose(penalty(Dragan(3)), expected, rtol=1e-4)


def test_gradient_normalisation_by_hand():
    step, _ = critic_step(GradientNormalization(), half_square, REAL, FAKE)
    length = np.linalg.norm(REAL, axis=1)
    np.testing.assert_allclose(step.critic(step.real), length / (2 + length), rtol=1e-5)


def test_a_chain_adds_penalties_and_calls_every_hook():
    np.testing.assert_allclose(
        penalty(Chain([R1(3), Constraint(), R2(1)])), penalty(R1(3)) + penalty(R2(1))
    )
    run = trainer(Chain([SpectralNormalization(), GradientNormalization(), WeightClipping(0.05)]))
    advanced(run, 1)
    assert run.gan.is_wrapped
    assert max(np.abs(w.numpy()).max() for w in run.gan.critic.trainable_weights) <= np.float32(
        0.05
    )
    assert len(run.gan.critic.non_trainable_weights) == 3


def two_layers(shape):
    return keras.Sequential([keras.layers.Dense(4, "tanh"), keras.layers.Dense(1)])


def test_spectral_norm_has_the_gradient_of_w_over_sigma():
    gan = make_gan(settings(SpectralNormalization(), critic=two_layers, precision="float64"), (2,))
    first, _, last, _ = weights = [w.numpy() for w in gan.critic.trainable_weights]

    def total(kernel):
        return (
            np.tanh(REAL @ kernel / np.linalg.norm(kernel, 2)) @ last / np.linalg.norm(last)
        ).sum()

    with tf.GradientTape() as tape:
        scores = gan.score()(tf.constant(REAL, tf.float64))
    gradient = tape.gradient(scores, gan.critic.trainable_weights)[0].numpy()
    steps = 1e-6 * np.eye(8).reshape(8, 2, 4)
    expected = [(total(first + step) - total(first - step)) / 2e-6 for step in steps]
    assert scores.numpy().sum() == pytest.approx(total(weights[0]))
    np.testing.assert_allclose(gradient.ravel(), expected, atol=1e-6)


def test_spectral_norm_makes_one_power_iteration_an_update():
    run = trainer(SpectralNormalization(), critic=two_layers, critic_steps=1, learning_rate=0.3)
    direction = run.gan.critic.non_trainable_weights[0]
    before = direction.numpy()
    advanced(run, 1)
    kernel = run.gan.critic.trainable_weights[0].numpy()
    expected = kernel.T @ kernel @ before
    np.testing.assert_allclose(direction.numpy(), expected / np.linalg.norm(expected), atol=1e-6)


def test_spectral_norm_scales_convolutions_by_their_reshaped_kernel():
    plain, normalized = (
        make_gan(settings(kind(), generator=Dcgan(width=2), critic=Dcgan(width=2)), (8, 8, 1))
        for kind in (Constraint, SpectralNormalization)
    )
    kernels = [w.numpy() for w in plain.critic.weights if len(w.shape) > 1]
    sigma = np.prod([np.linalg.norm(w.reshape(-1, w.shape[-1]), 2) for w in kernels])
    images = np.random.RandomState(0).normal(size=(3, 8, 8, 1)).astype("float32")
    np.testing.assert_allclose(sigma * normalized.score()(images), plain.score()(images), rtol=1e-4)


def test_bjorck_with_groupsort_keeps_the_gradients_norm():
    network = Mlp(width=4, depth=2)
    gan = make_gan(settings(BjorckGroupSort(40), critic=network), (6,))
    layer = next(layer for layer in gan.critic.layers if layer.weights)
    left, _, right = np.linalg.svd(layer.get_weights()[0], full_matrices=False)
    np.testing.assert_allclose(layer.plain().kernel.numpy(), left @ right, atol=1e-5)
    result = bracket(gan.critic, steps=1)
    assert (result.lower, result.upper) == pytest.approx((1, 1), abs=1e-5)
    sort = gan.critic.layers[gan.critic.layers.index(layer) + 1]
    np.testing.assert_array_equal(sort(np.array([[3.0, 1, 2, 4]])), [[2, 1, 3, 4]])


def test_the_adaptive_weight_rises_above_the_target_and_falls_below_it():
    for slope, factor in ((3.0, np.exp(0.2)), (1.05, np.exp(-0.1))):
        constraint = AdaptiveGradientPenalty(target=0.1, initial_weight=4, rate=0.1)
        run = trainer(
            constraint, critic=linear_critic([slope]), dataset=noise((1,)), learning_rate=1e-20
        )
        advanced(run, 1)
        assert np.exp(run.gan.constraint.log_factor.numpy()) == pytest.approx(factor, rel=1e-4)
        assert run.logs()["constraint/weight"] == pytest.approx(2 + 2 * factor**0.5, rel=1e-4)


def test_a_constraint_that_cannot_reach_a_layer_says_so():
    class Picky(Constraint):
        def wrap_layer(self, layer):
            return keras.layers.Identity() if isinstance(layer, keras.layers.Conv2D) else layer

    class Subclassed(keras.Model):
        def call(self, x):
            return x

    def with_layer(layer):
        return lambda shape: keras.Sequential([layer, keras.layers.Dense(1)])

    einsum = with_layer(keras.layers.EinsumDense("ab,bc->ac", 4, name="mine"))
    for constraint, critic, message in [
        (SpectralNormalization(), einsum, r"cannot constrain the layer mine \(EinsumDense\)"),
        (Chain([GradientPenalty(), Picky()]), Mlp(), "replaced no layer"),
        (GradientPenalty(), lambda shape: Subclassed(), "Subclassed, whose layers"),
        (
            GradientPenalty(),
            with_layer(keras.layers.Dense(2, kernel_regularizer="l2")),
            "regulariser",
        ),
    ]:
        with pytest.raises(InputError, match=message):
            make_gan(settings(constraint, critic=critic), (3,))


@pytest.mark.parametrize(
    ("loss", "critic_oracle", "generator_oracle"),
    [
        (Hinge(), "wasserstein_hinge_discriminator_loss", "wasserstein_hinge_generator_loss"),
        (NonSaturating(), "modified_discriminator_loss", "modified_generator_loss"),
    ],
)
def test_other_losses_match_tf_gan(loss, critic_oracle, generator_oracle):
    oracle, gan = (
        tfgan.load("losses.losses_impl"),
        make_gan(settings(Constraint(), loss=loss), (2,)),
    )
    algorithm = Algorithm(gan, Aggregation())
    real, fake = (
        gan.critic(x) for x in algorithm.examples({"real": tf.constant(3 * REAL)}, draws(8))
    )
    plain = {"label_smoothing": 0} if "modified" in critic_oracle else {}
    logs = (
        algorithm.critic({"real": tf.constant(3 * REAL)}, draws(8), 0).logs
        | algorithm.generator({"real": tf.constant(3 * REAL)}, draws(8), 0).logs
    )
    expected = {
        "critic_loss": getattr(oracle, critic_oracle)(real, fake, **plain),
        "generator_loss": getattr(oracle, generator_oracle)(fake),
        "critic_gap": np.mean(real - fake),
    }
    for name, value in expected.items():
        assert float(logs[name]) == pytest.approx(float(value), rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("rate", "least"), [(1e-3, 0.999), (1.0, 0.0)])
def test_a_warm_start_keeps_the_kernels_orthonormal_and_never_steeper(rate, least):
    one = trainer(BjorckGroupSort(warm_start=True), learning_rate=rate)
    before = one.gan.critic.get_weights()[0]
    advanced(one, 5)
    assert not np.allclose(one.gan.critic.get_weights()[0], before, atol=1e-3)
    for layer in (layer for layer in one.gan.critic.layers if layer.weights):
        sizes = np.linalg.svd(layer.plain().get_weights()[0], compute_uv=False)
        assert least <= sizes.min() <= sizes.max() <= 1 + 1e-5
