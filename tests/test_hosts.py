"""Two real hosts on loopback. TensorFlow's server listens everywhere, so they are isolated."""

import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import TINY, command, write
from isolation import isolated

import lipschitz

pytestmark = [pytest.mark.slow, pytest.mark.optimized]

EXPERIMENT = TINY + (
    "Training.precision = 'float64'\nMlp.generator_normalization = 'batch'\nStudy.seeds = 1\n"
)


@pytest.fixture
def start():
    """Starts a command on both hosts, each in a folder of its own."""
    processes = []

    def on_both(*arguments, second=()):
        for index in (0, 1):
            workers = ["localhost:23456", "localhost:23457"]
            config = {"cluster": {"worker": workers}, "task": {"type": "worker", "index": index}}
            write(f"host{index}/e.gin", EXPERIMENT)
            process = subprocess.Popen(
                [*enter, *command(*arguments, *(second if index else ()))],
                cwd=f"host{index}",
                env={k: v for k, v in os.environ.items() if "proxy" not in k.lower()}
                | {"TF_CONFIG": json.dumps(config)},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            processes.append(process)
        return processes[-2:]

    with isolated() as enter:
        yield on_both
        for process in processes:
            process.kill()
            process.communicate()


def ended(process):
    output = process.communicate(timeout=300)[0]
    assert "Traceback" not in output, output
    return process.returncode, output


@pytest.mark.parametrize("resumed", [False, pytest.param(True, marks=pytest.mark.thorough)])
def test_two_hosts_match_one_device_and_only_the_chief_writes(start, no_report, resumed):
    earlier = [["Training.steps=3", "-b", "Study.arms=['gp']"]] if resumed else []
    for bindings in (*earlier, ["Training.steps=10"]):
        hosts = start("run", "e.gin", "--out", "out", "-b", *bindings)
        outcomes = list(map(ended, hosts))
        assert [code for code, _ in outcomes] == [0, 0], outcomes
    assert [path.name for path in Path("host1").iterdir()] == ["e.gin"]
    both = lipschitz.load("host0/out")
    alone = lipschitz.run("host0/e.gin", ["Training.steps=10"], "alone")
    assert set(both.results["devices"]) == {"multi_worker"}
    for run in alone.results["run"]:
        first, second = (np.load(study.path / run / "checkpoint-10.npz") for study in (alone, both))
        for name in set(first) - {"train_seconds"}:
            np.testing.assert_allclose(second[name], first[name], rtol=0, atol=1e-6, err_msg=name)
    columns = ["step", "critic_loss", "penalty", "generator_loss", "w1"]
    np.testing.assert_allclose(both.metrics[columns], alone.metrics[columns], atol=1e-6)


@pytest.mark.thorough
def test_the_audit_compares_the_hosts_with_one_device(start):
    for code, output in map(ended, start("audit", "e.gin", "-b", "Study.arms=['gp']")):
        assert code == 0, output
        assert "on multi_worker with one CPU device" in output


@pytest.mark.thorough
def test_hosts_with_different_experiments_are_refused(start):
    for code, output in map(ended, start("run", "e.gin", second=["-b", "Mlp.width=9"])):
        assert code == 2, output
        assert "do not have the same experiment" in output


@pytest.mark.parametrize("lost", [0, 1])
@pytest.mark.thorough
def test_a_lost_host_ends_the_other_and_leaves_a_whole_checkpoint(start, lost):
    bindings = ["-b", "Training.steps=1000000", "-b", "Training.checkpoint_every=5"]
    hosts = start("run", "e.gin", "--out", "out", "-b", "Study.arms=['gp']", *bindings)
    while len(list(Path().glob("host0/out/runs/*/checkpoint-*"))) < 2:
        assert hosts[0].poll() is None, ended(hosts[0])
        time.sleep(0.05)
    hosts[lost].kill()
    code, output = ended(hosts[1 - lost])
    assert code == 1, output
    assert "Another host was lost" in output
    results = lipschitz.load("host0/out")
    newest = next(results.folder.run(results.results["run"][0]).checkpoints())
    assert newest.step == newest.state["clock/1"] >= 5
