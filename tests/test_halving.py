"""Successive halving."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import TINY, cli, logs, pdf_pages, run

import lipschitz
from lipschitz.config.study_settings import Sweep
from lipschitz.study import execution
from lipschitz.training.trainer import Trainer

RATE = "Training.learning_rate"
SEARCH = TINY + (
    "Study.arms = ['gp']\nStudy.seeds = 1\nStudy.tuning_seeds = 1\nStudy.select_by = 'w1'\n"
    "Training.steps = 27\nTraining.log_every = 10\nTraining.evaluate_every = 100\n"
    f"Sweep.grid = {{'{RATE}': [1e-5, 1e-4, 1e-3, 1e-2, 1e-1]}}\n"
)
HALVING = SEARCH + "Sweep.halving = 3\n"


def test_the_rungs_end_at_the_full_length():
    assert Sweep(halving=3).lengths(2000) == [222, 667, 2000]
    assert Sweep(halving=2, rungs=4).lengths(3) == [1, 1, 2, 3]
    assert Sweep().lengths(7) == [7]
    with pytest.raises(lipschitz.InputError, match=r"Sweep\.halving cannot be 1"):
        Sweep(halving=1)


@pytest.mark.slow
def test_the_best_third_goes_on_also_after_a_stop_and_a_stopped_trial_is_shown_as_one(monkeypatch):
    def trials(study):
        return study.results.query("phase == 'tune'").set_index(RATE)

    study = run("out", text=HALVING)
    assert "was stopped early" in " ".join(pdf_pages(study.report))
    assert not Path("out/figures/expected_best.pdf").exists()
    assert pd.read_csv("out/tables/tuning.csv")["Steps"].tolist() == [27, 9, 3, 3, 3]

    monkeypatch.setattr("lipschitz.reporting.report.write_report", lambda *_: [])
    brief = trials(run("brief", "Training.steps = 3", text=SEARCH))["w1"].sort_values()
    steps = trials(study)["steps"]
    assert set(steps[steps > 3].index) == set(brief.index[:2])
    assert study.results[RATE].iloc[-1] == steps.idxmax()
    assert steps.sum() == 27 + 9 + 3 * 3

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "advance", None)
        again = run("out", text=HALVING)
    assert (again.manifest, again.dropped) == (study.manifest, 0)

    def stop_at_the_next_rung(message):
        if "next rung" in str(message):
            Path("stopped/.stop").touch()

    with monkeypatch.context() as patch:
        patch.setattr(execution, "say", stop_at_the_next_rung)
        assert not run("stopped", text=HALVING).manifest.complete
    assert "by 18 steps in all" in cli("run", "e.gin", "--out", "stopped", "--dry-run").stdout
    assert logs(run("stopped", text=HALVING)) == logs(study)

    shutil.copytree("out", "lost")
    Path("lost", trials(study)["run"][steps.idxmax()], "scores.json").unlink()
    assert logs(run("lost", text=HALVING)) == logs(study)


@pytest.mark.slow
def test_each_round_of_widening_is_halved_too_and_the_arms_spend_the_same(no_report):
    bindings = ["Study.arms = ['clipping', 'gp']", "Sweep.widen = 1", "Sweep.rungs = 2"]
    study = run("out", *bindings, f"Sweep.grid = {{'{RATE}': [1e-5, 1e-4]}}", text=HALVING)
    trials = study.results.query("phase == 'tune'")
    assert trials.groupby("arm")["steps"].agg(sorted).tolist() == [[9, 27, 27]] * 2
    assert set(study.results["status"]) == {"done"}
