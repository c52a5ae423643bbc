"""Small models, data and studies that several test files use."""

import contextlib
import functools
import io
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import psutil
import pypdf
import pytest
import tensorflow as tf

import lipschitz
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.doubts import doubts
from lipschitz.checks import tpu_trace
from lipschitz.cli import main
from lipschitz.data.base import Dataset
from lipschitz.data.space import Space
from lipschitz.networks.mlp import Mlp
from lipschitz.training import randomness
from lipschitz.training.devices import Devices, strategy_for
from lipschitz.training.gan import Gan
from lipschitz.training.placement import Placement
from lipschitz.training.runtimes import lowering
from lipschitz.training.settings import Training
from lipschitz.training.step import CriticStep
from lipschitz.training.trainer import Trainer

TINY = f"""
include 'data/eight_gaussians.gin'
include 'constraints/clipping.gin'
include 'constraints/gp.gin'
include {Path(__file__).with_name("tiny.gin").as_posix()!r}
""".lstrip()


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text), encoding="utf-8")
    return path


def command(*arguments):
    return [sys.executable, "-m", "lipschitz", *map(str, arguments)]


def spawned(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, **options)


@contextlib.contextmanager
def started(*arguments, **options):
    """Yields the running command. Afterwards, none of its processes may be left, nor a traceback.

    What it prints is in its `output`, a file.
    """
    with (output := Path("output.txt")).open("w") as file:
        streams = {"stdout": file, "stderr": file, "start_new_session": True}
        with subprocess.Popen(command(*arguments), **streams, **options) as process:
            process.output = output
            try:
                yield process
                wait_until(lambda: not family(process), seconds=30)
            finally:
                for member in family(process):
                    with contextlib.suppress(psutil.Error):
                        member.kill()
    assert "Traceback" not in output.read_text(), output.read_text()


def family(process):
    """Returns the live processes of a `started` command."""
    found = []
    for member in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if os.getsid(member.pid) == process.pid and member.status() != psutil.STATUS_ZOMBIE:
                found.append(member)
    return found


def workers(process):
    """Returns the processes that the command's template has forked."""
    members = {member.pid: member for member in family(process)}
    found = []
    for member in members.values():
        with contextlib.suppress(psutil.Error):
            if member.ppid() in members.keys() - {process.pid}:
                found.append(member)
    return found


def cli(*arguments):
    """Like `spawned`, in this process."""
    words, out, err = ["lipschitz", *map(str, arguments)], io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", words),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as exit,
    ):
        main()
    return subprocess.CompletedProcess(words, exit.value.code or 0, out.getvalue(), err.getvalue())


def run(out, *bindings, text=TINY, **options):
    return lipschitz.run(write("e.gin", text), bindings, out, **{"jobs": 1} | options)


def logs(results):
    return {run: (results.path / run / "metrics.csv").read_text() for run in results.results["run"]}


def wait_until(condition, process=None, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None
        time.sleep(0.02)
    return result


def pdf_pages(path):
    return list(_pages_of(Path(path).read_bytes()))


@functools.lru_cache(8)
def _pages_of(pdf):
    pages = pypdf.PdfReader(io.BytesIO(pdf)).pages
    return [" ".join(page.extract_text().split()) for page in pages]


def doubt_of(results, kind):
    """Returns a study's doubt of a kind, or None."""
    return next((x for x in doubts(Comparison(results)) if isinstance(x, kind)), None)


def settings_of(experiment, arm):
    return next(variant.settings for variant in experiment.variants if variant.arm == arm)


def noise(shape=(3,), count=200):
    examples = np.random.RandomState(0).normal(size=(count, *shape))
    return Dataset(name="noise", examples=examples, space=Space(kind="table", shape=shape))


def settings(constraint, **changes):
    network = Mlp(width=8, depth=2)
    small = {"generator": network, "critic": network, "latent_size": 3, "batch_size": 8}
    fast = {"critic_steps": 2, "learning_rate": 1e-2, "xla": False}
    return Training(constraint=constraint, **small | fast | changes)


def make_gan(training, shape, seed=0):
    return Gan(training, Space(kind="table", shape=shape), seed)


def trainer(constraint, *, replicas=1, seed=0, dataset=None, **changes):
    strategy = strategy_for(Devices("cpu", replicas))
    result = Trainer(settings(constraint, **changes), dataset or noise(), Placement(strategy))
    result.start(seed)
    return result


def advanced(trainer, steps):
    while trainer.step < steps:
        trainer.advance(steps)
    return trainer.read_state()


def lowered(training, dataset, cores=1):
    """Returns the StableHLO of the loop that each of so many cores would run."""
    return lowering.lower(Trainer(training, dataset, Placement.for_jax("tpu", cores)).loop).text


def under_tpu_strategy(training, dataset):
    """Returns the loop, traced for four cores."""
    with tpu_trace.absent_tpu(4) as placement:
        loop = Trainer(training, dataset, placement).loop
        loop.get_concrete_function()
    return loop


def weights(trainer):
    models = (trainer.gan.generator, trainer.gan.critic)
    return np.concatenate([w.numpy().ravel() for model in models for w in model.weights])


def assert_same_state(first, second):
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name)


def linear_critic(kernel):
    """Returns a builder of f(x) = <kernel, x>, whose slope is the kernel's norm everywhere."""

    def build(shape):
        layers = [keras.Input(shape), keras.layers.Flatten(), keras.layers.Dense(1)]
        model = keras.Sequential(layers)
        model.set_weights([np.reshape(kernel, (-1, 1)), np.zeros(1)])
        return model

    return build


def draws(count, first=0, dtype="float32"):
    return randomness.Draws(key=randomness.key(1, 2, 3), first=first, count=count, dtype=dtype)


def critic_step(constraint, critic, real, fake, iteration=0):
    """Returns what a constraint sees of an update on these examples, and the networks."""
    gan = make_gan(settings(constraint, critic=critic), real.shape[1:])
    real, fake = (tf.constant(x, tf.float32) for x in (real, fake))
    iteration = tf.constant(iteration, tf.int64)
    return CriticStep(gan, real=real, fake=fake, draws=draws(len(real)), iteration=iteration), gan
