import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import advanced, assert_same_state, linear_critic, noise, settings, trainer, weights

from lipschitz import Constraint, GradientPenalty, InputError, WeightClipping
from lipschitz.evaluation.evaluator import Evaluator
from lipschitz.evaluation.settings import Evaluation
from lipschitz.networks.mlp import Mlp
from lipschitz.training import state, validation
from lipschitz.training.optimizers import SGD, LinearDecay
from lipschitz.training.trainer import Trainer
from lipschitz.training.warmup import CriticWarmup

pytestmark = [pytest.mark.slow, pytest.mark.optimized]


class Recorder(Constraint):
    """Keeps what each critic update was given."""

    def build(self):
        self.seen = tf.Variable(tf.zeros([6, 4]))

    def penalty(self, step):
        step.log("real", step.real[:, 0])
        step.log("fake", step.fake[:, 0])
        step.log("draw", step.uniform("u")[:, 0])
        step.log("std", step.real_std)

    def after_update(self, update):
        row = tf.stack([update.logs[name] for name in ("real", "fake", "draw", "std")])
        self.seen.assign(tf.tensor_scatter_nd_update(self.seen, [[update.iteration]], [row]))


@pytest.mark.parametrize("replicas", [1, 4])
def test_each_critic_update_gets_a_fresh_global_batch(replicas):
    run = trainer(Recorder(), critic_steps=3, replicas=replicas)
    advanced(run, 2)
    seen, batches = run.gan.constraint.seen.numpy(), run.task.batches(0, 8, range(6))["real"]
    np.testing.assert_allclose(seen[:, 0], batches[..., 0].mean(axis=1), atol=1e-6)
    np.testing.assert_allclose(seen[:, 3], batches.std(axis=(1, 2)), rtol=1e-5)
    assert all(len(set(column)) == 6 for column in seen.T)
    assert run.logs()["constraint/real"] == pytest.approx(seen[:, 0].mean(), abs=1e-6)


def test_arms_are_paired():
    class Other(Recorder):
        def penalty(self, step):
            step.normal("a stream that only this arm uses")
            super().penalty(step)
            return step.gradient_norm(step.real)

    runs = [trainer(kind(), seed=7, critic_steps=6) for kind in (Recorder, Other)]
    np.testing.assert_array_equal(*map(weights, runs))
    for run in runs:
        advanced(run, 1)
    np.testing.assert_array_equal(*(run.gan.constraint.seen.numpy() for run in runs))
    assert np.abs(weights(runs[0]) - weights(runs[1])).max() > 0


def test_a_reused_trainer_keeps_nothing_of_the_run_before():
    reused = trainer(GradientPenalty(10))
    first = advanced(reused, 5)
    reused.start(1, settings(GradientPenalty(0.5), learning_rate=3e-3))
    second = advanced(reused, 5)
    assert_same_state(
        second, advanced(trainer(GradientPenalty(0.5), seed=1, learning_rate=3e-3), 5)
    )
    assert not np.array_equal(first["critic/0"], second["critic/0"])
    reused.start(0)
    assert_same_state(advanced(reused, 5), first)
    assert reused.loop.experimental_get_tracing_count() == 1


def test_resuming_is_bit_for_bit_and_xla_differs_by_rounding_alone():
    whole = trainer(GradientPenalty(), xla=True, precision="float64")
    halfway = advanced(whole, 10)
    whole.start(0)
    expected = advanced(whole, 20)
    whole.start(99)
    whole.restore(halfway)
    assert_same_state(advanced(whole, 20), expected)
    graph = trainer(GradientPenalty(), xla=False, precision="float64")
    advanced(graph, 20)
    np.testing.assert_allclose(weights(graph), weights(whole), atol=1e-6)


def test_one_sgd_update_by_hand_with_a_schedule():
    class Decay(Constraint):
        def penalty(self, step):
            return tf.square(step.gradient_norm(step.real)) / 2

    def silent_generator(latent_size, shape):
        layer = keras.layers.Dense(1, kernel_initializer="zeros")
        return keras.Sequential([layer, keras.layers.Rescaling(0)])

    run = trainer(
        Decay(),
        dataset=noise((1,)),
        generator=silent_generator,
        critic=linear_critic([2.0]),
        optimizer=SGD(),
        critic_learning_rate=LinearDecay(initial=0.1, horizon=2),
    )
    advanced(run, 3)
    slope = 2.0
    for rate, batch in zip(
        [0.1, 0.1, 0.05, 0.05, 0, 0], run.task.batches(0, 8, range(6))["real"], strict=True
    ):
        slope -= rate * (slope - batch.mean())
    assert run.gan.critic.weights[0].numpy().item() == pytest.approx(slope, rel=1e-5)


@pytest.mark.parametrize("update", [0, 4, 5])
def test_divergence_names_its_step_and_term(update):
    class Bomb(Constraint):
        def penalty(self, step):
            return tf.where(step.iteration >= update, np.nan, 0.0) * step.critic(step.real)

    run = trainer(Bomb())
    advanced(run, update // 2)
    assert run.divergence() is None
    advanced(run, 9)
    assert run.divergence() == (update // 2 + 1, "penalty")


def test_wrappers_reach_every_layer_and_every_use_of_the_critic():
    class Doubled(Constraint):
        def build(self):
            self.layers = []

        def wrap_layer(self, layer):
            self.layers.append(type(layer).__name__)
            return keras.layers.ReLU() if isinstance(layer, keras.layers.ReLU) else layer

        def wrap_critic(self, critic):
            return lambda x: 2 * critic(x)

    def nested(shape):
        inputs = keras.Input(shape)
        hidden = keras.Sequential([keras.layers.Dense(3), keras.layers.ReLU()])(inputs)
        return keras.Model(inputs, keras.layers.Dense(1)(hidden + inputs))

    runs = [trainer(kind(), critic=nested, learning_rate=1e-20) for kind in (Constraint, Doubled)]
    assert runs[1].gan.constraint.layers == ["Dense", "ReLU", "Dense"]
    logs = []
    for run in runs:
        evaluator = Evaluator(run.training, Evaluation(), run.task)
        evaluator.load(advanced(run, 1), seed=0)
        logs.append(run.logs() | evaluator.slopes())
    for name in ("critic_gap", "generator_loss", "input_gradient_norm"):
        assert logs[1][name] == pytest.approx(2 * logs[0][name], rel=1e-5)


def test_diagnostics_of_a_linear_critic():
    run = trainer(WeightClipping(), critic=linear_critic([3.0, 4.0]), dataset=noise((2,)))
    evaluator = Evaluator(run.training, Evaluation(), run.task)
    evaluator.load(state.read(run.variables), seed=0)
    assert list(evaluator.slopes().values()) == pytest.approx([5, 5])
    snapshot = evaluator.snapshot()
    assert snapshot["layer_gradient_norms"] == pytest.approx([5])
    corners = snapshot["surface_corners"]
    assert snapshot["surface"][0, -1] == pytest.approx(3 * corners[1, 0] + 4 * corners[0, 1], 1e-5)
    assert (snapshot["weight_counts"].sum(), snapshot["weight_edges"][-1]) == (2, 4)


def test_bfloat16_computes_in_bfloat16_and_sums_in_float32():
    exact, mixed = (trainer(GradientPenalty(), precision=p) for p in ("float32", "bfloat16"))
    np.testing.assert_array_equal(weights(exact), weights(mixed))
    assert mixed.gan.critic.layers[2](np.zeros((1, 3))).dtype == tf.bfloat16
    real = mixed.next_batch()
    descent, reference = (run.update_critic(real, 0) for run in (mixed, exact))
    assert {x.dtype for x in [*descent.gradients, *descent.logs.values()]} == {tf.float32}
    error = abs(descent.logs["penalty"] / reference.logs["penalty"] - 1)
    assert 1e-5 < error < 0.05


def test_a_scalar_penalty_is_refused():
    class Reduced(Constraint):
        def penalty(self, step):
            return tf.reduce_mean(step.critic(step.real))

    with pytest.raises(InputError, match=r"Reduced.penalty returned float32 of shape \(\)"):
        validation.preflight(Trainer(settings(Reduced()), noise()))


def test_batch_norm_in_the_critic_is_refused_under_a_penalty_alone():
    training = settings(GradientPenalty(), critic=Mlp(critic_normalization="batch", depth=1))
    with pytest.raises(InputError, match="allow_critic_batch_norm"):
        validation.preflight(Trainer(training, noise()))
    validation.preflight(
        Trainer(dataclasses.replace(training, allow_critic_batch_norm=True), noise())
    )
    validation.preflight(
        Trainer(dataclasses.replace(training, constraint=WeightClipping()), noise())
    )


def test_warm_up_gives_long_steps_fresh_batches_and_resumes_exactly():
    def warming():
        return trainer(GradientPenalty(), critic_warmup=CriticWarmup(updates=7, steps=2, every=4))

    whole, counts = warming(), []
    for step in range(1, 7):
        saved = advanced(whole, step)
        counts.append(int(whole.iteration))
    assert counts == [7, 14, 16, 18, 25, 27]
    assert_same_state(advanced(warming(), 6), saved)
    always = trainer(GradientPenalty(), critic_steps=7)
    assert_same_state(advanced(warming(), 2), advanced(always, 2))


def test_the_largest_gradient_norm_of_an_interval_is_logged():
    run, norms = trainer(GradientPenalty(), critic_steps=1), []
    for step in range(1, 6):
        run.clear_logs()
        advanced(run, step)
        norms.append(run.logs()["critic_gradient_norm"])
    run.start(0)
    advanced(run, 5)
    assert run.logs()["critic_gradient_norm_max"] == max(norms)
