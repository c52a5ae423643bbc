"""Scoring apart from training: weights are trained once, and scored as often as is wanted."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import TINY, cli, doubt_of, pdf_pages, run, write

import lipschitz
from lipschitz.analysis import doubts
from lipschitz.evaluation import scorers
from lipschitz.training.trainer import Trainer

pytestmark = pytest.mark.slow

METRICS = """
import os, gin, lipschitz

@gin.configurable
class Height(lipschitz.Metric):
    name = "height"

    def __init__(self, costly: bool = False, lower: bool = True):
        self.costly, self.lower_is_better = costly, lower

    def __call__(self, real, generated):
        if os.path.exists("fail") and len(real) > 8:
            raise RuntimeError("out of luck")
        return generated[:, 1].mean()

@gin.configurable
class Forgetful(lipschitz.Metric):
    name = "forgetful"

    def __call__(self, real, generated):
        pass
"""
HEIGHT = ["import metrics", "Evaluation.metrics = [@Height()]"]
ONE = TINY + "Study.arms = ['gp']\nStudy.seeds = 1\n"
SWEEP = ["Study.tuning_seeds = 1", "Sweep.grid = {'Training.learning_rate': [1e-4, 1e-2]}"]


@pytest.fixture(autouse=True)
def _metrics():
    write("metrics.py", METRICS)


@pytest.fixture
def forbid_training(monkeypatch):
    return lambda: monkeypatch.setattr(Trainer, "start", None)


def files(results):
    paths = (path for path in results.path.glob("runs/*/*") if path.name != "scores.json")
    return {
        path: (path.stat().st_mtime_ns, path.read_bytes()) for path in paths if path.name[0] != "."
    }


def dry_run(*bindings):
    options = [word for binding in bindings for word in ("-b", binding)]
    return cli("run", "e.gin", "--out", "out", "--dry-run", *options).stdout


def test_a_new_metric_scores_the_stored_weights_and_has_no_curve(page_one_only, forbid_training):
    before = run("out", text=ONE)
    untouched = files(before)
    assert not doubt_of(before, doubts.MissingCurves)
    assert "0 runs will be trained, and 1 only scored." in dry_run(*HEIGHT)
    forbid_training()
    after = run("out", *HEIGHT, "Study.select_by = 'height'", text=ONE)
    (row,) = after.results.itertuples()
    assert (row.status, files(after)) == ("done", untouched)
    assert row.height == pytest.approx(after.sample(row.run, 20).iloc[:, 1].mean())
    pd.testing.assert_frame_equal(after.results[before.results.columns], before.results)
    assert {x.name: n for x, n in doubt_of(after, doubts.MissingCurves).runs.items()} == {
        "height": 1
    }
    assert "0 runs will be trained, and 0 only scored." in dry_run(*HEIGHT)


def test_another_sample_size_is_never_mixed_with_the_first_and_loses_nothing(no_report):
    first, fresh = run("out", text=ONE), run("fresh", "Evaluation.samples = 30", text=ONE)
    curves, finals = first.metrics, first.results
    second = run("out", "Evaluation.samples = 30", text=ONE)
    columns = ["w1", "w1_floor", "modes_covered", "generator_reach"]
    np.testing.assert_allclose(second.results[columns], fresh.results[columns], rtol=1e-8)
    assert second.results["w1"][0] != finals["w1"][0]
    assert ("w1" in second.metrics, "lipschitz_lower" in second.metrics) == (False, True)
    back = run("out", text=ONE)
    pd.testing.assert_frame_equal(back.metrics, curves)
    pd.testing.assert_frame_equal(back.results, finals)

    longer = run("out", "Evaluation.samples = 30", "Training.steps = 8", text=ONE)
    assert longer.metrics.dropna(subset="w1")["step"].tolist() == [8]
    assert longer.metrics.dropna(subset="lipschitz_lower")["step"].tolist() == [0, 4, 8]
    folder = longer.path / finals["run"][0]
    np.testing.assert_array_equal(pd.read_csv(folder / "metrics-1.csv")["w1"], curves["w1"])
    scored = json.loads((folder / "scores.json").read_text())
    assert [x["step"] for x in scored if x["scoring"]["measures"][0]["name"] == "w1"] == [6]


def test_a_new_select_by_trains_only_the_confirming_runs_that_it_chooses(no_report, capsys):
    def chosen(results):
        return results.results["Training.learning_rate"].iloc[-1]

    before = run("out", *SWEEP, text=ONE)
    untouched, choices = files(before), set()
    for lower in (True, False):
        by_height = [*SWEEP, *HEIGHT, "Study.select_by = 'height'", f"Height.lower = {lower}"]
        after = run("out", *by_height, text=ONE)
        tuning = after.results[:2].set_index("Training.learning_rate")["height"]
        assert chosen(after) == (tuning.idxmin() if lower else tuning.idxmax())
        assert untouched.items() <= files(after).items()
        choices.add(chosen(after))
    assert (len(choices), len(after.folder.stored_runs())) == (2, 4)
    assert capsys.readouterr().out.count("add -b \"Study.select_by = 'w1_debiased'\"") == 1


def test_a_costly_metric_is_taken_at_the_end_of_confirming_runs_unless_it_selects(no_report):
    costly = [*SWEEP, *HEIGHT, "Height.costly = True"]
    results = run("out", *costly, text=ONE)
    assert results.results["height"].notna().tolist() == [False, False, True]
    assert "height" not in results.metrics
    assert (
        run("out", *costly, "Study.select_by = 'height'", text=ONE).results["height"].notna().all()
    )


def test_a_metric_that_fails_costs_no_training(no_report, forbid_training):
    untouched = files(run("out", text=ONE))
    forbid_training()
    Path("fail").touch()
    failed = run("out", *HEIGHT, text=ONE)
    assert failed.results["status"].tolist() == ["failed"]
    assert "RuntimeError: out of luck" in cli("status", "out").stdout
    Path("fail").unlink()
    mended = run("out", *HEIGHT, text=ONE)
    assert (mended.results["status"].tolist(), files(mended)) == (["done"], untouched)
    with pytest.raises(lipschitz.InputError, match="The metric forgetful returned None"):
        run("out", "import metrics", "Evaluation.metrics = [@Forgetful()]", text=ONE)


def test_a_run_without_its_checkpoint_is_trained_again_only_for_the_ranking(no_report, capsys):
    (checkpoint,) = run("out", text=ONE).path.glob("runs/*/checkpoint-*")
    checkpoint.unlink()
    kept = run("out", *HEIGHT, text=ONE).results
    assert (kept["status"][0], "height" in kept, checkpoint.exists()) == ("done", False, False)
    assert "left empty for 1 finished run with no checkpoint" in capsys.readouterr().out
    assert (
        run("out", *HEIGHT, "Study.select_by = 'height'", text=ONE).results["height"].notna().all()
    )


NEW_MEASURE = """
from lipschitz.evaluation.scorer import SampleScorer
from lipschitz.measures import Measure

class Height(SampleScorer):
    measures = (Measure("height", "greatest height", lower_is_better=False),)

    def compare(self, samples):
        return {"height": samples[:, 1].max()}
"""


@pytest.mark.own_traces
def test_a_new_measure_is_one_file_and_a_users_metric_may_not_take_its_name(
    page_one_only, monkeypatch
):
    folder = write("more/height.py", NEW_MEASURE).parent.absolute()
    monkeypatch.setattr(scorers, "__path__", [*scorers.__path__, str(folder)])
    results = run("out", "Study.select_by = 'height'", text=ONE)
    (row,) = results.results.itertuples()
    generated = results.sample(row.run, 20).to_numpy()[:, 1]
    assert (row.height, row.height_floor > 1) == (pytest.approx(generated.max()), True)
    assert results.metrics["height"].count() == 3
    assert "greatest height" in pdf_pages(results.report)[0]
    with pytest.raises(lipschitz.InputError, match="called 'height', as a shipped measure is"):
        run("out", *HEIGHT, text=ONE)
