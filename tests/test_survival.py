"""Studies that are stopped and killed. `pytest --kills 20 -k killed` is the long form."""

import contextlib
import random
import signal
import subprocess
import time
import types
from pathlib import Path

import psutil
import pytest
from helpers import TINY, cli, command, logs, pdf_pages, run, wait_until, write

import lipschitz
from lipschitz.study import execution

pytestmark = pytest.mark.slow

LONGER = TINY + (
    "Training.log_every = 20\nTraining.evaluate_every = 100\nTraining.checkpoint_every = 30\n"
)


@contextlib.contextmanager
def training(text, *arguments):
    """Yields the command's process once it has saved a checkpoint that was not there before."""

    def saved():
        return set(Path().glob("out/runs/*/checkpoint-[1-9]*"))

    before, line = saved(), command("run", write("e.gin", text), "--out", "out", *arguments)
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: saved() - before, process)
            yield process
        finally:
            process.kill()


def test_a_live_study_has_a_status_refuses_a_second_writer_and_stops_on_sigterm():
    with training(LONGER + "Training.steps = 10000000", "--jobs", 1) as process:
        shown = cli("status", "out").stdout
        assert "e is running. Of 4 runs: 3 waiting and 1 begun." in shown
        assert " of 10,000,000, debiased W1 " in shown
        with pytest.raises(lipschitz.InputError, match="Another `lipschitz run`"):
            run("out")
        process.terminate()
        assert process.wait(120) == 128 + signal.SIGTERM
    results = lipschitz.load("out")
    first = results.results.iloc[0]
    assert set(results.results["status"]) == {"interrupted"}
    assert (results.path / first["run"] / f"checkpoint-{first['steps']}.npz").exists()
    assert first["steps"] >= 30
    assert "unfinished" in pdf_pages(results.report)[0]
    assert "e is stopped" in cli("status", "out").stdout


def test_a_time_limit_saves_the_run_under_way_which_then_goes_on(no_report, monkeypatch):
    def clock():
        """Passes the limit once a run has saved a checkpoint."""
        return time.monotonic() + 3600 * any(Path().glob("out/runs/*/checkpoint-[1-9]*"))

    text = LONGER + "Study.arms = ['gp']\n"
    with monkeypatch.context() as patch:
        patch.setattr(execution, "time", types.SimpleNamespace(monotonic=clock))
        results = run("out", "Training.steps = 10000000", text=text, time_limit=3600)
    begun, waiting = results.results.itertuples()
    assert (begun.status, waiting.status, waiting.steps) == ("interrupted", "interrupted", 0)
    assert begun.steps >= 30
    assert (results.path / begun.run / f"checkpoint-{begun.steps}.npz").exists()
    end = [f"Training.steps = {begun.steps + 5}", "Study.seeds = 1"]
    assert logs(run("out", *end, text=text)) == logs(run("calm", *end, text=text))


def test_a_study_killed_at_random_moments_and_then_enlarged_equals_an_undisturbed_one(
    request, no_report
):
    kills, dice = request.config.getoption("--kills"), random.Random(0)
    # In the short form, one worker saves the time in which a second would import TensorFlow.
    text, jobs = (LONGER + "Training.xla = True\n", 2) if kills > 3 else (LONGER, 1)
    for number in range(kills):
        victims = ("parent", "all", "worker")[number % 3]
        with training(text + f"Training.steps = {207 * (number + 1)}", "--jobs", jobs) as process:
            time.sleep(dice.uniform(0, 0.3))
            children = psutil.Process(process.pid).children()
            workers = [child for child in children if "popen_loky" in " ".join(child.cmdline())]
            for victim in {"parent": [process], "all": [process, *children]}.get(
                victims, workers[:1]
            ):
                victim.kill()
            if victims == "worker":
                time.sleep(dice.uniform(0.5, 1))
                process.terminate()
            process.wait(120)
        _, alive = psutil.wait_procs(workers, timeout=30)
        assert workers
        assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
    final = text + f"Training.steps = {207 * kills + 50}\nStudy.seeds = 3\n"
    disturbed, calm = run("out", text=final), run("calm", text=final)
    assert set(disturbed.results["status"]) == {"done"}
    assert logs(disturbed) == logs(calm)
    assert not list(Path("out").rglob("*.partial*"))
