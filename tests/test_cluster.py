"""A real Dask scheduler with two worker processes, on loopback."""

import concurrent.futures
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import distributed
import helpers
import psutil
import pytest
from helpers import TINY, logs, run, wait_until, write

import lipschitz
from lipschitz import InputError
from lipschitz.errors import UnsharedFolderError
from lipschitz.store.study_folder import StudyFolder
from lipschitz.workers import dask as scheduler

pytestmark = [pytest.mark.slow, pytest.mark.optimized]

PLUGIN = """
import sys
import gin, lipschitz

@gin.configurable
class Mine(lipschitz.Constraint):
    def penalty(self, step):
        return step.gradient_norm(step.real)

@gin.configurable
class Exits(lipschitz.Metric):
    name = "exits"

    def __call__(self, real, generated):
        return 0 if len(real) < 20 else sys.exit(3)  # past the preflight
"""
EXPERIMENT = TINY + (
    "import mine\ngp/Training.constraint = @Mine()\n"
    "Training.steps = 1200\nTraining.log_every = 20\nTraining.evaluate_every = 400\n"
    "Training.checkpoint_every = 50\n"
)


@pytest.fixture
def cluster():
    """Yields the address, and the scheduler and two workers, which start in another folder."""
    Path("elsewhere").mkdir()
    started, file = [], Path("scheduler.json").absolute()
    # Without this, the scheduler's small web server would listen on every interface.
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

    def start(*arguments):
        line = [sys.executable, "-m", "dask", *arguments, "--scheduler-file", file, *local]
        environment = {k: v for k, v in os.environ.items() if "proxy" not in k.lower()}
        started.append(
            subprocess.Popen(line, cwd="elsewhere", env=environment, stderr=subprocess.DEVNULL)
        )

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1")
        wait_until(lambda: file.exists() and file.read_text().endswith("}"), started[0])
        yield json.loads(file.read_text())["address"], started
    finally:
        for process in started:
            kill_tree(process)
            process.wait()


def kill_tree(process):
    family = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
    process.kill()
    for member in family:
        if member.is_running():
            member.kill()


@pytest.mark.thorough
def test_a_cluster_gives_the_local_result_although_a_worker_is_killed(cluster, no_report):
    def kill_one_midway():
        """Both workers are busy once two runs are past step 100 and neither has ended."""

        def under_way():
            folder = StudyFolder(Path("out"))
            runs = map(folder.run, folder.stored_runs())
            return sum(100 <= one.logged_step() < 1000 for one in runs)

        wait_until(lambda: under_way() == 2)
        kill_tree(workers[0])

    address, (_, *workers) = cluster
    write("mine.py", PLUGIN)
    with distributed.Client(address) as client:
        client.wait_for_workers(2)
    with concurrent.futures.ThreadPoolExecutor(1) as background:
        killing = background.submit(kill_one_midway)
        remote = run("out", text=EXPERIMENT, scheduler=address, jobs=None)
        killing.result()
    assert set(remote.results["status"]) == {"done"}
    assert logs(remote) == logs(run("local", text=EXPERIMENT))


@pytest.mark.thorough
def test_a_plugin_that_exits_fails_its_run_alone_and_a_lost_scheduler_fails_none(
    page_one_only, cluster
):
    address, (scheduler, *workers) = cluster
    write("mine.py", PLUGIN)
    text = EXPERIMENT.replace("steps = 1200", "steps = 10000000") + "Study.seeds = 1\n"
    text += "clipping/Evaluation.metrics = [@Exits()]\n"
    arguments = ("--out", "out", "--scheduler", address, "--jobs", 1)
    with helpers.started("run", write("e.gin", text), *arguments) as process:
        wait_until(lambda: any(Path().glob("out/runs/gp-*/checkpoint-[1-9]*")), process)
        family = [x for one in workers for x in psutil.Process(one.pid).children(recursive=True)]
        trainers = [x for x in family if "popen_loky" in " ".join(x.cmdline())]
        scheduler.kill()
        assert process.wait(120) == 1
    assert process.output.read_text().splitlines()[-1].startswith("Error: The cluster at")
    _, alive = psutil.wait_procs(trainers, timeout=30)
    assert trainers
    assert all(x.status() == psutil.STATUS_ZOMBIE for x in alive)
    exits, other = lipschitz.load("out").runs.values()
    assert (exits.status, exits.cause, other.status) == ("failed", "SystemExit: 3", "interrupted")


def test_a_scheduler_that_does_not_answer_is_bad_input(monkeypatch):
    monkeypatch.setattr(scheduler, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            run("out", scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    assert not Path("out").exists()


def test_a_worker_that_does_not_see_the_folder_says_so():
    with pytest.raises(UnsharedFolderError, match="every worker has at that path"):
        StudyFolder(Path("nowhere")).require_shared()
