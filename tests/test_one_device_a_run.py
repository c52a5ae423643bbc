"""`Study.devices_per_run`. Logical CPU devices, and stand-ins, take the place of chips."""

import subprocess
import threading
from pathlib import Path

import pytest
from helpers import TINY, command, logs, make_gan, run, settings, wait_until, write

import lipschitz
from lipschitz import tpu_host
from lipschitz.networks.convolutional import ResNet
from lipschitz.networks.mlp import Mlp
from lipschitz.study import arrangement
from lipschitz.training import devices, tpu
from lipschitz.workers.pauses import Pause, running_ahead

ALONE = "Study.devices_per_run = 1"


@pytest.mark.slow
@pytest.mark.thorough
@pytest.mark.optimized
def test_a_run_on_each_device_equals_the_plain_study_also_after_a_kill(no_report):
    text = TINY + "Training.steps = 60\nTraining.checkpoint_every = 10\nTraining.xla = True\n"
    plain = run("plain", text=text)
    bindings = ["Training.devices = 'cpu:4'", ALONE]
    line = command("run", "e.gin", "--out", "out", "--jobs", 2, *(f"-b{x}" for x in bindings))
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: list(Path("out").glob("runs/*/checkpoint-[1-5]0.npz")), process)
        process.kill()
    assert "interrupted" in set(lipschitz.load("out").results["status"])
    shared_out = run("out", *bindings, text=text)
    assert logs(shared_out) == logs(plain)
    assert {run.record.replicas for run in shared_out.runs.values()} == {1}


def test_the_chip_trains_on_while_the_host_evaluates_and_stops_with_it():
    made, far_ahead = [], threading.Event()

    def source():
        for step in range(1000):
            made.append(threading.current_thread())
            if step == 10:
                far_ahead.set()
            state = {"x": memoryview(b"0")}
            yield Pause(step=step, state=state, seconds=0, logs={}, divergence=None, stopping=False)

    pauses = running_ahead(source())
    assert [next(pauses).step for _ in range(2)] == [0, 1]
    assert far_ahead.wait(60)
    assert [next(pauses).step for _ in range(2)] == [2, 3]
    pauses.close()
    assert (len(made) <= 20, made[-1].is_alive()) == (True, False)


@pytest.mark.parametrize(
    ("binding", "reason"),
    [
        ("Training.aggregation = @LocalMean()", "LocalMean is a fault of several replicas"),
        ("Training.devices = 'tpu:far'", "'tpu:far' are not all in this machine"),
        ("Study.devices_per_run = 2", "Study.devices_per_run cannot be 2"),
    ],
)
def test_one_device_a_run_is_refused_where_it_cannot_work(binding, reason, experiment_at):
    with pytest.raises(lipschitz.InputError, match=reason):
        experiment_at(write("e.gin", TINY + ALONE), [binding])


@pytest.mark.parametrize(
    ("bindings", "chosen"),
    [
        ([], True),
        (["Mlp.width = 1000", "Mlp.depth = 3", "Training.batch_size = 1024"], False),
        (["gp/Training.aggregation = @LocalMean()"], False),
        (["Training.devices = 'gpu'"], False),
        (["Study.devices_per_run = 'all'"], False),
        (["Study.arms = ['gp']", "Study.seeds = 1"], False),
    ],
)
def test_auto_chooses_it_for_small_networks_and_says_so(
    bindings, chosen, experiment_at, monkeypatch, capsys
):
    monkeypatch.setattr(devices, "automatic_choice", lambda: ("gpu", ""))
    monkeypatch.setattr(devices, "_gpus", lambda: ["first", "second"])
    experiment = experiment_at(write("e.gin", TINY), bindings)
    arrangement.choose(experiment)
    assert {variant.settings.devices.alone for variant in experiment.variants} == {chosen}
    assert ("each device takes runs of its own" in capsys.readouterr().out) == chosen


def test_a_process_that_holds_the_tpu_cannot_give_it_to_workers(monkeypatch):
    monkeypatch.setattr(tpu_host, "is_attached", lambda: True)
    monkeypatch.setattr(tpu, "_started", {None})
    with pytest.raises(lipschitz.InputError, match="already claimed the whole TPU"):
        run("out", ALONE, "Training.devices = 'tpu'")
    with pytest.raises(lipschitz.InputError, match="only the runtime 'jax' takes one chip"):
        run("out", ALONE, "Training.devices = 'tpu'", "Training.runtime = 'tensorflow'")


@pytest.mark.slow
def test_elsewhere_it_is_suggested(capsys, no_report):
    run("out", "Training.devices = 'cpu:2'", "Study.arms = ['clipping']", "Training.steps = 1")
    assert "small for 2 replicas. With Study.devices_per_run = 1" in capsys.readouterr().out


def test_the_size_of_a_network_counts_a_convolution_at_each_position():
    def multiplications(network, shape):
        training = settings(lipschitz.GradientPenalty(), generator=network, critic=network)
        return make_gan(training, shape).multiplications

    # The generator is 3-8-2 and the critic 2-8-1, with biases.
    assert multiplications(Mlp(width=8, depth=1), (2,)) == (4 * 8 + 9 * 2) + (3 * 8 + 9 * 1)
    assert 64 * multiplications(ResNet(), (32, 32, 3)) > 10 * 2**31
