import numpy as np
import pytest
import tensorflow as tf
from helpers import advanced, critic_step, draws, linear_critic, make_gan, settings, trainer

from lipschitz import (
    Constraint,
    GradientPenalty,
    InputError,
    OneSidedGradientPenalty,
    WeightClipping,
)
from lipschitz.constraints.hyperparameters import trace_key
from lipschitz.constraints.penalties import interpolates
from lipschitz.evaluation import tfgan
from lipschitz.networks.mlp import Mlp
from lipschitz.training.aggregation import Aggregation
from lipschitz.training.algorithm import Algorithm


def penalty(constraint, kernel):
    real, fake = np.random.RandomState(0).normal(size=(2, 6, *kernel.shape))
    return critic_step(constraint, linear_critic(kernel), real, fake)[0].penalty().numpy()


@pytest.mark.parametrize("shape", [(4,), (2, 3), (2, 3, 2), (2, 2, 2, 3)])
@pytest.mark.parametrize(
    ("kind", "slope", "expected"),
    [
        (GradientPenalty, 0.5, 2.5),
        (GradientPenalty, 2, 10),
        (OneSidedGradientPenalty, 0.5, 0),
        (OneSidedGradientPenalty, 2, 10),
    ],
)
def test_penalty_of_a_linear_critic(kind, slope, expected, shape):
    kernel = np.random.RandomState(1).normal(size=shape)
    values = penalty(kind(10), kernel * slope / np.linalg.norm(kernel))
    np.testing.assert_allclose(values, np.full(6, expected), rtol=1e-5)


def test_the_norm_spans_all_axes_of_an_image():
    # Over the channel axis alone it would be 0.25, and the penalty 5.625.
    np.testing.assert_allclose(penalty(GradientPenalty(10), np.full((4, 4, 1), 0.25)), 0, atol=1e-9)


@pytest.mark.parametrize(
    ("kind", "expected"), [(GradientPenalty, 10), (OneSidedGradientPenalty, 0)]
)
def test_an_all_zero_critic_has_finite_gradients(kind, expected):
    gan = make_gan(settings(kind(10), critic=linear_critic(np.zeros(3))), (3,))
    descent = Algorithm(gan, Aggregation()).critic({"real": tf.ones([8, 3])}, draws(8), 0)
    assert descent.logs["penalty"].numpy() == pytest.approx(expected, abs=1e-4)
    assert all(np.isfinite(gradient).all() for gradient in descent.gradients)


def test_each_interpolate_lies_on_its_own_line():
    real = np.ones((16, 4, 4, 2))
    points = interpolates(critic_step(Constraint(), Mlp(), real, 0 * real)[0]).numpy()
    points = points.reshape(16, -1)
    assert (np.ptp(points, axis=1) == 0).all()
    assert ((points > 0) & (points < 1)).all()
    assert len(set(points[:, 0])) == 16


def test_the_critic_gradient_matches_the_closed_form():
    # loss = <w, mean fake - mean real> + 10 (|w| - 1)^2
    kernel, real = np.array([1.0, -2.0, 2.0]), np.random.RandomState(0).normal(size=(8, 3))
    gan = make_gan(settings(GradientPenalty(10), critic=linear_critic(kernel)), (3,))
    descent = Algorithm(gan, Aggregation()).critic(
        {"real": tf.constant(real, "float32")}, draws(8), 0
    )
    fake = gan.generate(draws(8).normal("latents", [3])).numpy()
    expected = fake.mean(0) - real.mean(0) + 20 * (3 - 1) * kernel / 3
    np.testing.assert_allclose(descent.gradients[0].numpy().ravel(), expected, rtol=1e-5)
    gap = (real.mean(0) - fake.mean(0)) @ kernel
    logs = {name: value.numpy() for name, value in descent.logs.items()}
    assert logs == pytest.approx({"critic_gap": gap, "penalty": 40, "critic_loss": 40 - gap}, 1e-5)


@pytest.mark.parametrize("kind", [GradientPenalty, OneSidedGradientPenalty])
def test_losses_and_gradients_match_tf_gan(kind, monkeypatch):
    losses = tfgan.load("losses.losses_impl")
    gan = make_gan(settings(kind(7), critic=Mlp(width=16, depth=2), batch_size=32), (2, 3))
    real = tf.constant(np.random.RandomState(0).normal(size=(32, 2, 3)), "float32")
    fake = gan.generate(draws(32).normal("latents", [3]))
    algorithm = Algorithm(gan, Aggregation())
    ours = algorithm.critic({"real": real}, draws(32), 0)

    # TF-GAN draws its own interpolation weights, and measures them from the real end.
    shares = 1 - draws(32).within("constraint").uniform("interpolation", [1, 1])
    monkeypatch.setattr(tf.random, "uniform", lambda shape: shares)

    @tf.function(autograph=False)
    def oracle():
        one_sided = kind is OneSidedGradientPenalty
        gap = -losses.wasserstein_discriminator_loss(gan.critic(real), gan.critic(fake))
        term = 7 * losses.wasserstein_gradient_penalty(
            real, fake, None, lambda x, _: gan.critic(x), "critic", one_sided=one_sided
        )
        return gap, term, tf.gradients(term - gap, [w.value for w in gan.critic.trainable_weights])

    gap, term, gradients = oracle()
    assert term > 0.01
    np.testing.assert_allclose(ours.logs["critic_gap"], gap, rtol=1e-5)
    np.testing.assert_allclose(ours.logs["penalty"], term, rtol=1e-5)
    for mine, theirs in zip(ours.gradients, gradients, strict=True):
        np.testing.assert_allclose(mine, theirs, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(
        algorithm.generator({"real": tf.zeros([32, 2])}, draws(32), 0).logs["generator_loss"],
        losses.wasserstein_generator_loss(gan.critic(fake)),
        rtol=1e-5,
    )


def test_the_two_penalties_differ_where_the_slope_is_below_one():
    kernel = np.array([0.3, 0.4])
    assert (
        penalty(GradientPenalty(), kernel).min() > penalty(OneSidedGradientPenalty(), kernel).max()
    )


@pytest.mark.parametrize("replicas", [1, 4])
def test_clipping_bounds_every_copy_of_every_parameter(replicas):
    run = trainer(WeightClipping(0.05), replicas=replicas, critic_steps=1, learning_rate=0.1)
    assert max(np.abs(w.numpy()).max() for w in run.gan.critic.weights) > 0.05
    advanced(run, 1)
    for variable in run.gan.critic.weights:
        copies = run.strategy.experimental_local_results(variable.value)
        assert len(copies) == replicas
        assert all(np.abs(copy.numpy()).max() <= np.float32(0.05) for copy in copies)
    assert max(np.abs(w.numpy()).max() for w in run.gan.generator.weights) > 0.05


@pytest.mark.parametrize(
    "make",
    [
        lambda: GradientPenalty(-1),
        lambda: OneSidedGradientPenalty(float("nan")),
        lambda: WeightClipping(0),
    ],
)
def test_bad_strengths_are_refused_in_plain_python(make):
    with pytest.raises(InputError, match="cannot be"):
        make()


def test_only_declared_hyperparameters_may_share_a_trace():
    class Derived(Constraint):
        def __init__(self, weight, derive):
            self.weight = self.hyperparameter(weight)
            self.derived = derive(weight)

    assert trace_key(GradientPenalty(1)) == trace_key(GradientPenalty(2))
    assert trace_key(GradientPenalty(1)) != trace_key(OneSidedGradientPenalty(1))
    assert trace_key(Derived(1, lambda w: w / 2)) != trace_key(Derived(2, lambda w: w / 2))
    assert trace_key(Derived(1, lambda w: lambda: w)) is None
