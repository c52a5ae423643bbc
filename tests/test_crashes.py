"""A study that meets a fault at each stage of its life. `pytest --faults 100` is the long form.

A fault is a signal to the command or to a worker, and then a file that is cut or deleted.
"""

import contextlib
import random
import shutil
import signal
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from helpers import TINY, logs, started, wait_until, workers, write

import lipschitz

pytestmark = [pytest.mark.slow, pytest.mark.optimized]

STUDY = TINY + (
    "Study.tuning_seeds = 1\ngp/Sweep.grid = {'GradientPenalty.weight': [1, 10]}\n"
    "Training.steps = 150\nTraining.log_every = 10\nTraining.evaluate_every = 50\n"
    "Training.checkpoint_every = 20\n"
)
# What shows that a stage has begun, and for how many seconds after that a fault may come.
STAGES = {
    "start-up": (None, 6),
    "tuning": ("runs/*seed1000000*/checkpoint-*", 0.4),
    "confirming": ("runs/*seed0*/checkpoint-*", 0.4),
    "scoring": ("runs/gp-seed1-*/snapshot.npz", 0.02),
    "the report": ("figures/*", 1),
}


def signal_one(process, dice):
    """Returns whether the command itself was hit."""
    victims = workers(process) if dice.random() < 0.5 else []
    victim, number = (
        dice.choice(victims or [process]),
        dice.choice([signal.SIGKILL, signal.SIGTERM]),
    )
    print(number.name, "to a worker" if victims else "to the command")
    with contextlib.suppress(psutil.NoSuchProcess):
        victim.send_signal(number)
    return not victims


def damage_one(dice):
    """Chooses the kind of file first, so that the many figures do not take all the faults."""
    paths = sorted(path for path in Path("out").rglob("*") if path.is_file())
    kinds = {
        p: p.parent.name if p.parent.name in ("figures", "tables") else p.name[:9] for p in paths
    }
    if paths:
        kind = dice.choice(sorted(set(kinds.values())))
        path, share = dice.choice([p for p in paths if kinds[p] == kind]), dice.uniform(-1, 1)
        print("delete" if share < 0 else f"cut to {share:.0%}", path)
        with contextlib.suppress(FileNotFoundError), path.open("r+b") as file:
            path.unlink() if share < 0 else file.truncate(int(share * path.stat().st_size))


def live_through(stages, dice, jobs):
    """Runs the command, again and again, until it has met a fault at each stage and then ended."""
    waiting, undisturbed = list(stages), False
    while not undisturbed:
        undisturbed = not waiting
        with started("run", "e.gin", "--out", "out", "--jobs", jobs) as process:
            while waiting and process.poll() is None:
                sign, seconds = STAGES[stage := waiting.pop(0)]
                wait_until(lambda x=sign: not x or any(Path("out").glob(x)) or process.poll())
                time.sleep(dice.uniform(0, seconds))
                print(f"In {stage}:", end=" ")
                if signal_one(process, dice):
                    process.wait(120)
                damage_one(dice)
            process.wait(300)
    assert process.returncode == 0, process.output.read_text()


@pytest.mark.thorough
def test_the_same_command_ends_with_the_undisturbed_results(request, monkeypatch):
    faults, dice = request.config.getoption("--faults"), random.Random(0)
    with monkeypatch.context() as patch:
        patch.setattr("lipschitz.reporting.report.write_report", lambda *_: [])
        calm = lipschitz.run(write("e.gin", STUDY), out="calm")
    for done in range(0, faults, len(STAGES)):
        stages = list(STAGES)[1 if faults < len(STAGES) else 0 :][: faults - done]
        shutil.rmtree("out", ignore_errors=True)
        live_through(stages, dice, jobs=1 + done % 2)
        study = lipschitz.load("out")
        assert logs(study) == logs(calm)
        tables = (x.results.drop(columns="train_seconds") for x in (study, calm))
        pd.testing.assert_frame_equal(*tables, check_exact=True, check_like=True)
        assert study.report.exists()
        assert not list(Path("out").rglob("*.partial*"))
