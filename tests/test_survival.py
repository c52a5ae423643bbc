"""Studies that are stopped, or whose workers are killed. test_crashes.py does both at random."""

import os
import signal
import time
import types
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import TINY, cli, pdf_pages, run, started, wait_until, workers, write

import lipschitz
from lipschitz.data.storage import IN_MEMORY_BYTES
from lipschitz.errors import StudyError
from lipschitz.study import execution
from lipschitz.workers import pool

pytestmark = [pytest.mark.slow, pytest.mark.optimized]

LONGER = TINY + (
    "Training.log_every = 20\nTraining.evaluate_every = 100\nTraining.checkpoint_every = 30\n"
)
ONE_RUN = TINY + "Study.arms = ['gp']\nStudy.seeds = 1\n"
STUCK = """
import pathlib, time
import gin, lipschitz

@gin.configurable
class Stuck(lipschitz.Metric):
    name = "stuck"

    def __call__(self, real, generated):
        if list(pathlib.Path().glob("out/runs/*/config.gin")):
            pathlib.Path("stuck").touch()
            while pathlib.Path("stuck").exists():
                time.sleep(0.1)
        return 0
"""


def start(text, **options):
    return started("run", write("e.gin", text), "--out", "out", "--jobs", 1, **options)


def test_a_live_study_outlives_its_worker_has_a_status_and_stops_on_sigterm():
    with start(LONGER + "Training.steps = 10000000") as process:
        wait_until(lambda: "Devices" in process.output.read_text(), process)
        (first,) = wait_until(lambda: workers(process), process)
        time.sleep(1)
        first.kill()
        wait_until(lambda: any(Path().glob("out/runs/*/checkpoint-[1-9]*")), process)
        shown = cli("status", "out").stdout
        assert "e is running. Of 4 runs: 3 waiting and 1 begun." in shown
        assert " of 10,000,000, debiased W1 " in shown
        with pytest.raises(lipschitz.InputError, match="Another `lipschitz run`"):
            run("out")
        process.terminate()
        assert process.wait(120) == 128 + signal.SIGTERM
    assert "a worker was ended by SIGKILL" in process.output.read_text()
    results = lipschitz.load("out")
    first = results.results.iloc[0]
    assert set(results.results["status"]) == {"interrupted"}
    assert (results.path / first["run"] / f"checkpoint-{first['steps']}.npz").exists()
    assert first["steps"] >= 30
    assert "unfinished" in pdf_pages(results.report)[0]
    assert "e is stopped" in cli("status", "out").stdout


@pytest.mark.processes
def test_if_no_worker_can_start_the_command_exits_with_the_cause(monkeypatch):
    monkeypatch.setattr(
        "lipschitz.runtime.worker_environment", lambda *_, **__: {"PYTHONHOME": "x"}
    )
    done = cli("run", write("e.gin", TINY), "--out", "out", "--jobs", 1)
    assert (done.returncode, Path("out").exists()) == (1, False)
    assert "No worker could start: 3 workers in a row have ended" in done.stderr


@pytest.mark.thorough
def test_sigterm_at_start_up_leaves_no_temporary_file_and_no_worker():
    np.savez_compressed("large.npz", np.arange(IN_MEMORY_BYTES + 2**10, dtype="u1").reshape(-1, 64))
    (temporary := Path("temporary").absolute()).mkdir()
    text = ONE_RUN + "Training.data = @FileData()\nFileData.path = 'large.npz'"
    with start(text, env=os.environ | {"TMPDIR": str(temporary)}) as process:
        wait_until(lambda: workers(process) and "Devices" in process.output.read_text(), process)
        assert list(temporary.iterdir())
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
    assert process.output.read_text().splitlines()[-1].startswith("Stopped by SIGTERM. ")
    assert (list(temporary.iterdir()), Path("out").exists()) == ([], False)


def test_sigterm_during_a_report_says_what_to_do(no_report):
    run("out", text=ONE_RUN)
    with started("report", "out") as process:
        wait_until(lambda: any(Path().glob("out/figures/*")), process)
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
    (line,) = process.output.read_text().splitlines()
    assert line.endswith("The same command does the rest, and writes any report.")
    assert not list(Path("out").rglob("*.partial*"))


@pytest.mark.thorough
def test_a_second_sigterm_ends_a_stuck_run_and_names_it():
    write("mine.py", STUCK)
    with start(ONE_RUN + "import mine\nEvaluation.metrics = [@Stuck()]") as process:
        wait_until(Path("stuck").exists, process)
        process.terminate()
        wait_until(lambda: "Saving and stopping" in process.output.read_text(), process)
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
    assert "perhaps stuck: runs/gp-seed0-" in process.output.read_text()


def test_a_time_limit_gives_up_on_a_stuck_run(monkeypatch):
    def clock():
        return time.monotonic() + 3600 * Path("stuck").exists()

    write("mine.py", STUCK)
    monkeypatch.setattr(execution, "time", types.SimpleNamespace(monotonic=clock))
    monkeypatch.setattr(execution, "_SAVING_SECONDS", 0.1)
    monkeypatch.setattr("lipschitz.workers.pool._SAVING_SECONDS", 0.1)
    with pytest.raises(StudyError, match="perhaps stuck: runs/gp-seed0-"):
        run("out", "import mine", "Evaluation.metrics = [@Stuck()]", text=ONE_RUN, time_limit=3600)
    Path("stuck").unlink()
    pool._own_thread().submit(lambda: None).result()  # which waits for the run to come loose
    assert lipschitz.load("out").results["status"].tolist() == ["interrupted"]


def without_raw_curve(metrics):
    rows = metrics[(metrics["step"] == 0) | metrics["critic_loss"].notna()]
    return rows.drop(columns="generator_raw_w1").reset_index(drop=True)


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
    resumed, calm = (run(out, *end, text=text).metrics for out in ("out", "calm"))
    # Where the raw generator's curve has its points follows from the length that was planned.
    pd.testing.assert_frame_equal(without_raw_curve(resumed), without_raw_curve(calm))
