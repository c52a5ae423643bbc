"""`Training.runtime = 'jax'`, on JAX's CPU devices."""

import importlib.util
import subprocess
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import (
    TINY,
    advanced,
    assert_same_state,
    cli,
    command,
    logs,
    noise,
    run,
    settings,
    wait_until,
    write,
)

import lipschitz
from lipschitz import GradientPenalty, InputError
from lipschitz.checks.audit import CPU_TOLERANCE, Audit
from lipschitz.checks.diagnosis import relative_error
from lipschitz.checks.observation import flat
from lipschitz.config import catalogue
from lipschitz.data.digits import Digits
from lipschitz.data.files.source import FileData
from lipschitz.networks.convolutional import Dcgan
from lipschitz.networks.mlp import Mlp
from lipschitz.training import conventions
from lipschitz.training.aggregation import Aggregation
from lipschitz.training.devices import Devices
from lipschitz.training.optimizers import SGD
from lipschitz.training.runtimes import pjrt
from lipschitz.training.trainer import Trainer

pytestmark = pytest.mark.slow

JAX = "Training.runtime = 'jax'"
SMALL = Mlp(width=4, depth=1, leak=0.2)
# Each group acts on one critic together. An error in any link would show in their sum.
PENALTIES = [
    lipschitz.Constraint(),
    lipschitz.GradientPenalty(1),
    lipschitz.OneSidedGradientPenalty(1),
    lipschitz.AdaptiveGradientPenalty(initial_weight=1, rate=0.1),
    lipschitz.MaxGradientPenalty(),
    lipschitz.Dragan(1),
    lipschitz.R1(1, every=2),
    lipschitz.R2(1),
    lipschitz.R1R2(),
    lipschitz.LeCam(),
    lipschitz.BalancedConsistency(1),
    lipschitz.WeightClipping(0.5),
]
NORMALIZATIONS = [
    [lipschitz.SpectralNormalization(2.0), lipschitz.GradientNormalization()],
    [lipschitz.BjorckGroupSort(iterations=3)],
    [lipschitz.AlmostOrthogonal(2.0)],
]


def on(replicas=1):
    return Devices.resolve(f"cpu:{replicas}", "jax")


def started(training, dataset, devices):
    trainer = Trainer.on(devices, training, dataset)
    trainer.start(3)
    return trainer


def assert_runtimes_agree(training, dataset, replicas=1):
    """Returns the trainer under JAX. The weights' change is compared, which is far the smaller."""
    ours, theirs = (started(training, dataset, x) for x in (on(replicas), Devices("cpu")))
    start = theirs.read_state()
    ends = [advanced(trainer, 3) for trainer in (ours, theirs)]
    names = list(theirs.gan.variables)
    changes = [flat([end[name] - start[name] for name in names]) for end in ends]
    assert relative_error(*changes) < CPU_TOLERANCE
    assert ours.logs() == pytest.approx(theirs.logs(), rel=CPU_TOLERANCE, abs=1e-6)
    return ours


def test_the_groups_have_every_shipped_constraint():
    kinds = (x for x in catalogue.SHIPPED.values() if issubclass(x, lipschitz.Constraint))
    tried = {type(link) for group in (PENALTIES, *NORMALIZATIONS) for link in group}
    assert tried == set(kinds) - {lipschitz.Chain}


@pytest.mark.parametrize("links", [PENALTIES, *NORMALIZATIONS], ids=lambda x: type(x[0]).__name__)
def test_the_shipped_constraints_agree_between_the_runtimes(links):
    small = {"generator": SMALL, "critic": SMALL, "optimizer": SGD(), "critic_steps": 1}
    assert_runtimes_agree(settings(lipschitz.Chain(links), **small), noise((4, 4, 1)))


def test_a_conditional_table_agrees():
    random = np.random.RandomState(0)
    rows = [f"{random.normal():.3f},{random.choice(list('abc'))},{i % 2}" for i in range(90)]
    table = FileData(path=write("t.csv", "\n".join(["x,kind,y", *rows])), label="y").load()
    assert table.space.classes and table.space.one_hot_spans
    assert_runtimes_agree(settings(GradientPenalty(), optimizer=SGD()), table)


def test_a_convnet_with_batch_norm_and_an_adaptive_augmentation_agrees_on_two_replicas():
    network = Dcgan(width=2, generator_normalization="batch")
    changes = {"generator": network, "critic": network, "generator_average": 0.5}
    augment = lipschitz.Ada(target=0, rate=0.2, policy=["translation"])
    training = settings(GradientPenalty(), optimizer=SGD(), augment=augment, **changes)
    assert_runtimes_agree(training, Digits().load(), replicas=2)


@pytest.mark.parametrize(
    "replicas", [pytest.param(2, marks=pytest.mark.thorough), pytest.param(4), pytest.param(8)]
)
def test_one_run_over_several_devices_agrees_with_one_and_resumes_bit_for_bit(replicas):
    training = settings(GradientPenalty(), optimizer=SGD(momentum=0.5), generator=SMALL)
    trainer = assert_runtimes_agree(training, noise(), replicas)
    assert trainer.variables["clock/1"].numpy() == 0  # The state has not left the devices.
    halfway = trainer.read_state()
    end = advanced(trainer, 5)
    trainer.start(1)
    trainer.restore(halfway)
    assert_same_state(advanced(trainer, 5), end)


@pytest.fixture(scope="module")
def audit():
    return Audit(settings(GradientPenalty(), generator=SMALL, critic=SMALL), noise())


@pytest.mark.parametrize(
    ("kind", "replicas"),
    [(Aggregation, 2), (conventions.PenaltyLocalMean, 4), (conventions.SharedNoise, 8)],
)
def test_the_audit_passes_the_right_convention_there_and_names_a_faulty_one(audit, kind, replicas):
    row = audit.compare(kind(), on(replicas))
    assert (row["runtime"], row["replicas"], row["passed"]) == ("jax", replicas, not kind.faulty)
    assert row["convention"] == (kind.__name__ if kind.faulty else "")


def test_the_audit_catches_a_loop_that_stays_on_its_first_batch(audit, monkeypatch):
    call = pjrt.Loop.__call__

    def stuck(loop, feed, steps, updates):
        call(loop, [np.repeat(x[:1], len(x), axis=0) for x in feed], steps, updates)

    monkeypatch.setattr(pjrt.Loop, "__call__", stuck)
    row = audit.compare(Aggregation(), on())
    assert (row["passed"], row["terms"]) == (False, "logs of several steps")


def test_a_divergence_is_found_in_its_step():
    training = settings(GradientPenalty(), optimizer=SGD(), learning_rate=1e6)
    trainers = [started(training, noise(), devices) for devices in (on(), Devices("cpu"))]
    for trainer in trainers:
        advanced(trainer, 6)
    assert trainers[0].divergence() == trainers[1].divergence() is not None


def test_a_study_goes_on_under_the_other_runtime(no_report, capsys):
    few = ["Study.arms = ['gp']", "Study.seeds = 1", "Training.optimizer = @SGD()"]
    unbroken = run("unbroken", *few, "Training.steps = 6")
    run("out", *few, "Training.steps = 2")
    begun = run("out", *few, JAX, "Training.steps = 4")
    assert "through JAX" in next(iter(begun.runs.values())).record.hardware
    ended = run("out", *few, "Training.steps = 6")
    assert len(list(Path("out/runs").iterdir())) == 1
    columns = ["critic_loss", "generator_loss", "w1"]
    np.testing.assert_allclose(ended.results[columns], unbroken.results[columns], rtol=1e-4)


@pytest.mark.thorough
@pytest.mark.processes
def test_a_killed_study_with_a_run_on_each_device_resumes_under_either_runtime(no_report):
    text = TINY + "Training.steps = 60\nTraining.checkpoint_every = 10\n"
    bindings = [JAX, "Training.devices = 'cpu:2'", "Study.devices_per_run = 1"]
    unbroken = run("unbroken", *bindings, text=text)
    for out, later in (("same", bindings), ("other", [])):
        line = command("run", "e.gin", "--out", out, *(f"-b{x}" for x in bindings))
        with subprocess.Popen(line, stdout=subprocess.DEVNULL) as process:
            wait_until(
                lambda out=out: list(Path(out).glob("runs/*/checkpoint-[1-5]0.npz")), process
            )
            process.kill()
        assert "interrupted" in set(lipschitz.load(out).results["status"])
        assert set(run(out, *later, text=text).results["status"]) == {"done"}
    assert logs(lipschitz.load("same")) == logs(unbroken)


def test_a_step_that_xla_cannot_compile_is_refused_by_name():
    class Textual(keras.Layer):
        def call(self, x):
            return x + tf.strings.to_number(tf.strings.as_string(x))

    def critic(shape):
        return keras.Sequential([Textual(), keras.layers.Dense(1)])

    trainer = started(settings(lipschitz.WeightClipping(), critic=critic), noise(), on())
    with pytest.raises(InputError, match=r"only what XLA compiles. The op (AsString|StringToN)"):
        trainer.compile()


@pytest.mark.parametrize(
    ("bindings", "message"),
    [
        (["Training.runtime = 'torch'"], "Training.runtime cannot be 'torch'"),
        ([JAX, "Training.devices = 'multi_worker'"], "uses this machine's devices"),
        ([JAX, "Training.devices = 'gpu'"], "JAX found no GPU"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(bindings, message):
    done = cli("run", write("e.gin", TINY), "--out", "out", *(f"-b{x}" for x in bindings))
    assert (done.returncode, Path("out").exists()) == (2, False)
    assert message in done.stderr


def test_a_missing_or_unknown_jax_is_refused_with_the_remedy(monkeypatch):
    monkeypatch.setattr(pjrt.jax, "__version_info__", (0, 4, 30))
    with pytest.raises(InputError, match=r"pip install 'jax>=0.7,<0.11'"):
        run("out", JAX)
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda x: None if x == "jax" else find(x))
    with pytest.raises(InputError, match=r"needs JAX\. Run: pip install jax"):
        run("out", JAX)
