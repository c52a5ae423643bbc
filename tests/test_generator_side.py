"""Losses that look at real scores, the averaged generator, and the Dirac-GAN's closed form."""

from pathlib import Path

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
    lowered,
    noise,
    pdf_pages,
    run,
    settings,
    settings_of,
    trainer,
    under_tpu_strategy,
    write,
)

import lipschitz
from lipschitz.checks import tpu_trace
from lipschitz.checks.audit import Audit
from lipschitz.constraints.zero_centred import R1R2
from lipschitz.evaluation.networks import evaluation_draws
from lipschitz.networks.mlp import Mlp
from lipschitz.training.aggregation import Aggregation
from lipschitz.training.conventions import LocalMean
from lipschitz.training.devices import Devices
from lipschitz.training.losses import Relativistic
from lipschitz.training.runtimes import lowering


def softplus(x):
    return np.log1p(np.exp(x))


def test_r3gans_two_losses_match_hand_values():
    kernel = np.array([3.0, 0.0, 4.0])
    one = trainer(R1R2(0.3), critic=linear_critic(kernel), loss=Relativistic(), precision="float64")
    batch, randomness = one.next_batch(), draws(8, dtype="float64")
    real, fake = (x.numpy() @ kernel for x in one.algorithm.examples(batch, randomness))
    critic = one.algorithm.critic(batch, randomness, one.iteration).logs
    generator = one.algorithm.generator(batch, randomness, 0).logs
    assert float(critic["critic_loss"]) == pytest.approx(
        softplus(fake - real).mean() + 0.3 / 2 * 2 * 25
    )
    assert float(generator["generator_loss"]) == pytest.approx(softplus(real - fake).mean())


@pytest.mark.slow
@pytest.mark.thorough
def test_the_block_passes_the_audit_on_four_replicas_and_lowers_for_a_tpu(experiment_at):
    text = "include 'constraints/r3gan.gin'\nStudy.arms = ['r3gan']\nMlp.width = 8\nMlp.depth = 1"
    with settings_of(experiment_at(write("e.gin", text)), "r3gan").applied() as (training, _):
        audit = Audit(training, noise())
        rows = [audit.compare(kind(), Devices("cpu", 4)) for kind in (Aggregation, LocalMean)]
        assert [row["passed"] for row in rows] == [True, False]
        assert tpu_trace.count_ops(under_tpu_strategy(training, noise()))["CrossReplicaSum"]
        assert "all_reduce" in lowered(training, noise(), 4)


def test_only_a_loss_that_asks_for_real_scores_pays_for_them():
    class Asks(lipschitz.Wasserstein):
        def generator(self, real, fake):
            return real - fake

    class Reduces(lipschitz.Wasserstein):
        def generator(self, fake):
            return -tf.reduce_mean(fake)

    def products(loss):
        nodes = lowering.nodes(trainer(lipschitz.WeightClipping(), loss=loss).loop)
        return sum("MatMul" in node.op for node in nodes)

    assert products(Asks()) == products(lipschitz.Wasserstein()) + 3  # the critic's three layers
    with pytest.raises(lipschitz.InputError, match=r"Reduces\.generator must return one value"):
        products(Reduces())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("replicas", "warmup", "decays"),
    [(1, False, [0.2] * 4), (2, True, [0, 1 / 10, 2 / 11, 0.2])],
)
def test_the_average_follows_its_recurrence_and_changes_no_training(replicas, warmup, decays):
    options = {"replicas": replicas, "precision": "float64", "average_warmup": warmup}
    one = trainer(lipschitz.WeightClipping(), generator_average=0.2, **options)
    mean = one.gan.generator.get_weights()
    states = []
    for step, decay in enumerate(decays, 1):
        states.append(state := advanced(one, step))
        pairs = zip(mean, one.gan.generator.get_weights(), strict=True)
        mean = [decay * x + (1 - decay) * y for x, y in pairs]
    for expected, found in zip(mean, one.gan.averaged.get_weights(), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-15)
    one.restore(states[1])
    assert_same_state(advanced(one, 4), state)
    if replicas == 1:
        plain = advanced(trainer(lipschitz.WeightClipping(), **options), 4)
        assert_same_state({name: state[name] for name in plain}, plain)


@pytest.mark.slow
def test_batch_norms_statistics_belong_to_the_averaged_weights():
    network = Mlp(width=4, depth=1, generator_normalization="batch")
    options = {"generator_average": 0.9999, "learning_rate": 0.1, "batch_size": 256}
    one = trainer(lipschitz.GradientPenalty(), generator=network, average_warmup=False, **options)
    advanced(one, 60)
    kernel, *_, variance = one.gan.averaged.get_weights()[:5]
    # Latents are standard normal, so a unit's variance is the squared length of its weights.
    np.testing.assert_allclose(variance, np.square(kernel).sum(axis=0), rtol=0.1)
    assert not np.allclose(one.gan.generator.get_weights()[4], variance, rtol=0.3)


@pytest.mark.slow
def test_the_average_is_what_is_scored_sampled_and_exported(no_report):
    bindings = ["Study.arms = ['gp']", "Study.seeds = 1", "Training.learning_rate = 0.1"]
    bindings += ["Training.generator_average = 0.9999999", "Training.average_warmup = False"]
    study = run("out", *bindings, text=TINY)
    name, curve = study.results["run"][0], study.metrics["w1"].dropna()
    assert curve.iloc[-1] == pytest.approx(curve.iloc[0], rel=1e-4)  # the average has stood still
    samples = study.sample(name, 20)
    assert list(samples) == ["x", "y"]
    np.testing.assert_allclose(
        samples, study.folder.run(name).snapshot()["samples"][:20], atol=1e-6
    )
    exported = keras.saving.load_model(study.export(name, "g.keras"))
    latents = evaluation_draws(0, 0, 20, "float32").normal("latents", [2])
    np.testing.assert_allclose(exported(latents), samples, atol=1e-5)
    with pytest.raises(lipschitz.InputError, match="Did you mean runs/gp"):
        study.sample(name[:-1])


def test_a_decay_of_one_is_refused():
    with pytest.raises(lipschitz.InputError, match="generator_average cannot be 1"):
        settings(lipschitz.GradientPenalty(), generator_average=1.0)


@pytest.mark.slow
@pytest.mark.thorough
def test_the_dirac_gan_follows_its_closed_form_and_is_drawn():
    updates = {
        "clipping": lambda theta, psi: np.clip(psi - 0.125 * theta, -0.5, 0.5),
        "one_sided_gp": lambda theta, psi: (
            psi - 0.125 * (theta + 2 * max(abs(psi) - 1, 0) * np.sign(psi))
        ),
        "r1": lambda theta, psi: psi - 0.125 * (theta + 0.5 * psi),
    }
    bindings = {"Study.arms": list(updates), "Training.steps": 100, "Training.evaluate_every": 20}
    study = lipschitz.run(
        "dirac", [bindings, "Training.log_every = 20", "Training.xla = False"], "out"
    )
    for (arm, update), name in zip(updates.items(), study.results["run"], strict=True):
        theta, psi = 1.0, 0.5
        for _ in range(100):
            psi = update(theta, psi)
            theta += 0.125 * psi
        state = next(study.folder.run(name).checkpoints()).state
        found = state["generator/1"].item(), state["critic/0"].item()
        assert found == pytest.approx((theta, psi), abs=1e-9, rel=0), arm
        assert (np.hypot(theta, psi) < 0.1) == (arm == "r1")
        row = study.results.set_index("arm").loc[arm]
        assert (row["dirac_theta"], row["dirac_psi"]) == pytest.approx((theta, psi))
    assert "its distance from the solution is" in pdf_pages(study.report)[0]
    assert "r1,curve" in Path("out/figures/summary.csv").read_text()
