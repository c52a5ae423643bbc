"""Baselines, dead critics and a search that widens, in studies that really train."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import TINY, cli, doubt_of, noise, pdf_pages, run, write
from sklearn.cluster import KMeans

import lipschitz
from lipschitz.analysis import answer, doubts
from lipschitz.analysis.comparison import Comparison
from lipschitz.config import widening
from lipschitz.config.study_settings import Sweep
from lipschitz.data.pooling import FEWEST_ROWS
from lipschitz.evaluation import baselines, mixture_search
from lipschitz.store.baselines import CENTROIDS, COLUMNS, FITTED, GAUSSIAN, Mixture
from lipschitz.study.tuning import Tuning
from lipschitz.training.trainer import Trainer

ONE = TINY + "Study.arms = ['gp']\nStudy.seeds = 1\nStudy.tuning_seeds = 1\n"
RATE, BETA, DEPTH = "Training.learning_rate", "Adam.beta_1", "Mlp.depth"


def test_each_baseline_learns_what_its_name_says():
    dataset = noise(count=3000)
    dataset.examples[:, 1] = 3 + dataset.examples[:, 0] + 0.5 * dataset.examples[:, 1]
    train = dataset.splits["train"]
    samples = {
        x: baselines.fitted(x, train, Mixture(10), 0)(
            np.random.RandomState(0), np.zeros(20_000, int)
        )
        for x in FITTED
    }
    for rows in samples.values():
        np.testing.assert_allclose(rows.mean(axis=0), train[:].mean(axis=0), atol=0.03)
    np.testing.assert_allclose(np.cov(samples[GAUSSIAN].T), np.cov(train[:].T), atol=0.04)
    assert abs(np.corrcoef(samples[COLUMNS].T)[0, 1]) < 0.03
    assert np.isin(samples[COLUMNS][:, 1], train[:][:, 1]).all()
    members = np.bincount(KMeans(20, random_state=0).fit_predict(train[:]))
    assert len(np.unique(samples[CENTROIDS], axis=0)) == (members >= FEWEST_ROWS).sum() > 15


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("shape", "count"), [((1,), 10), ((200,), 10), ((12, 12, 3), 300)])
def test_baselines_fit_few_examples_many_dimensions_and_constants(shape, count):
    varied, constant = noise(shape, count), noise(shape, count)
    constant.examples[:] = 1
    for dataset in (varied, constant):
        for name in FITTED:
            samples = baselines.fitted(name, dataset.splits["train"], Mixture(10), 0)(
                np.random.RandomState(0), np.zeros(4, int)
            )
            assert (samples.shape, np.isfinite(samples).all()) == ((4, *shape), True)


@pytest.mark.slow
def test_baselines_are_scored_once_for_each_data_set_and_shown_on_page_one(
    page_one_only, monkeypatch
):
    monkeypatch.setattr(mixture_search, "COMPONENTS", (2, 10))
    varied = "Study.conditions = {'Training.data': [@EightGaussians(), @SwissRoll()]}"
    results = run("out", varied, "Evaluation.samples = 100", text=ONE)
    table = pd.read_csv("out/baselines.csv").set_index(["condition", "baseline"])
    assert len(table) == 10
    for row in results.results.itertuples():
        real = table.loc[row.condition, "real data"]
        assert real["w1_debiased"] == pytest.approx(row.w1_debiased_floor)
        assert real["w1_debiased_low"] < 0 < real["w1_debiased_high"]
    ring = table.loc["Training.data=EightGaussians"]
    assert ring["high_quality_share"][["Gaussian mixture", "one Gaussian"]].round().tolist() == [
        1,
        0,
    ]
    assert ring["components"]["Gaussian mixture"] == 10
    assert ring["nn_accuracy_generated"]["k-means centroids"] > 0.95
    assert answer.simple_model(Comparison(results)).winners == ()
    monkeypatch.setattr(baselines, "score_baseline", None)
    assert cli("run", "out/replay/experiment.gin", "--out", "out").stdout.count("failed") == 0


FUSSY = """
import gin, lipschitz, numpy as np

@gin.configurable
class Fussy(lipschitz.Metric):
    name = "fussy"

    def __call__(self, real, generated):
        if len(np.unique(generated, axis=0)) < len(generated) > 20:
            raise ValueError("repeated samples")
        return 7.0
"""


@pytest.mark.slow
def test_a_users_metric_may_fail_on_a_baseline(page_one_only, capsys):
    write("fussy.py", FUSSY)
    own = ["import fussy", "Evaluation.metrics = [@Fussy()]", "Evaluation.samples = 30"]
    assert run("out", *own, text=ONE).results["fussy"].tolist() == [7]
    assert "k-means centroids has no fussy: ValueError: repeated" in capsys.readouterr().out
    table = pd.read_csv("out/baselines.csv", index_col="baseline")
    assert table["fussy"].isna().tolist() == (table.index == CENTROIDS).tolist()
    assert table["w1_debiased"].notna().all()


@pytest.mark.slow
def test_a_stored_studys_replay_has_its_measure_and_another_trains_nothing(monkeypatch, no_report):
    shutil.copytree(Path(__file__).parent / "formats" / "1", "out")
    text = lipschitz.load("out").manifest.settings
    monkeypatch.setattr(Trainer, "start", None)
    kept = run("out", text=text)
    compared = kept.results[kept.results["phase"] == "confirm"]
    assert (kept.manifest.select_by, compared["w1_debiased"].notna().all()) == ("w1", True)
    assert "Study.select_by = 'w1'" in kept.manifest.settings
    chosen = run("out", "Study.select_by = 'w1_debiased'", text=text)
    assert (chosen.manifest.select_by, set(chosen.results["status"])) == ("w1_debiased", {"done"})


@pytest.mark.slow
def test_a_clipping_run_with_a_dead_critic_is_named_and_stays_in_the_comparison(page_one_only):
    # Steps this large throw every weight to a limit, until no unit of the last layer is active.
    results = run(
        "out",
        "clipping/Training.learning_rate = 1",
        "Mlp.depth = 4",
        "Mlp.width = 2",
        "Study.seeds = 1",
        "gp/Mlp.leak = 0.2",
    )
    rows = results.results.set_index("arm")
    assert rows["dead_critic_share"].tolist() == [1, 0]
    assert set(rows["status"]) == {"done"}
    dead = doubt_of(results, doubts.DeadCritics)
    assert (list(dead.failures), dead.remedy.bindings["Mlp.leak"]) == (["clipping"], "0.2")
    assert "dead critic: 1 of 1 for clipping." in pdf_pages(results.report)[0]
    status = cli("status", "out").stdout
    assert f"{rows['run']['clipping']}: done, with a dead critic" in status
    assert rows["run"]["gp"] not in status


@pytest.mark.slow
def test_nothing_is_chosen_when_every_trial_diverges(page_one_only):
    wild = ["Training.optimizer = @SGD()", f"gp/Sweep.grid = {{'{RATE}': [1e30, 1e35]}}"]
    results = run("out", *wild, "Study.seeds = 1", "Study.tuning_seeds = 1")
    assert results.results[["arm", "phase"]].to_numpy().tolist() == [
        *[["gp", "tune"]] * 2,
        ["clipping", "confirm"],
    ]
    assert "Every whole trial of gp diverged" in pdf_pages(results.report)[0]
    assert not doubt_of(results, doubts.Unfinished)
    assert "is finished" in cli("status", "out").stdout


def beyond(best, **sweep):
    sweep = Sweep(**sweep)
    points = widening.beyond_the_edges(
        sweep, sweep.points(), dict(zip(sweep.grid, best, strict=True))
    )
    return [tuple(point.values()) for point in points]


def test_a_grid_goes_on_as_it_was_spaced():
    assert beyond([0.01], grid={RATE: [1e-4, 1e-3, 1e-2]}) == [(0.1,)]
    assert beyond([1e-3], grid={RATE: [1e-4, 1e-3, 1e-2]}) == []
    assert beyond([0.1], grid={BETA: [0.3, 0.1, 0.2]}) == [(0,)]
    assert beyond([4], grid={DEPTH: [2, 3, 4]}) == [(5,)]
    corner = beyond([1, 4], grid={RATE: [1, 10], DEPTH: [2, 4]})
    assert corner == [(0.1, 2), (0.1, 4), (1, 8), (10, 8), (0.1, 8)]


def test_a_range_grows_by_a_third_at_the_same_density():
    sweep = Sweep(ranges={RATE: [1e-4, 1e-1, "log"]}, trials=15)
    tried = sorted(sweep.points(), key=lambda point: point[RATE])
    new = [point[RATE] for point in widening.beyond_the_edges(sweep, tried, tried[-1])]
    assert new == pytest.approx([10 * point[RATE] for point in tried[-6:]], rel=1e-3)
    assert widening.beyond_the_edges(sweep, tried, tried[7]) == []


@pytest.fixture
def made_up_costs(monkeypatch):
    """The best rate is 1 for gp, and 0.001 for clipping. A higher beta is always better."""

    def cost(self, job):
        values, best = job.variant.settings.values, {"gp": 1, "clipping": 1e-3}[job.planned.arm]
        known = job.stored().is_trained
        return abs(np.log10(values[RATE] / best)) - values.get(BETA, 0) if known else None

    monkeypatch.setattr(Tuning, "_cost", cost)


@pytest.mark.slow
def test_a_search_widens_with_equal_budgets_and_resumes(no_report, made_up_costs, monkeypatch):
    def tried(results, arm, phase="tune"):
        return results.results.query("arm == @arm and phase == @phase")[RATE].tolist()

    sweep = [f"Sweep.grid = {{'{RATE}': [1e-4, 1e-3, 1e-2]}}", "Study.tuning_seeds = 1"]
    sweep += ["Study.seeds = 1", "Training.steps = 2"]
    short = run("out", *sweep, "Sweep.widen = 1")
    assert tried(short, "gp") == [1e-4, 1e-3, 1e-2, 0.1]
    assert doubt_of(short, doubts.AtAnEdge).choices == [("gp", RATE)]
    wide = run("out", *sweep, "Sweep.widen = 9")
    assert tried(wide, "gp")[3:] == [0.1, 1, 10]
    added = [x.swept[RATE] for x in wide.manifest.runs if x.is_widened and x.arm == "gp"]
    assert added == [0.1, 1, 10, 1]  # the last is the confirming run's
    assert (tried(wide, "gp", "confirm"), tried(wide, "clipping", "confirm")) == ([1], [1e-3])
    assert len(set(tried(wide, "clipping"))) == 6
    assert max(tried(wide, "clipping")) == 1e-2
    assert not doubt_of(wide, doubts.AtAnEdge | doubts.UnequalBudgets | doubts.Unfinished)
    monkeypatch.setattr(Trainer, "start", None)
    again = lipschitz.run("out/replay/experiment.gin", out="out")
    pd.testing.assert_frame_equal(again.results, wide.results)


@pytest.mark.slow
def test_a_search_stops_at_the_end_of_a_settings_range(made_up_costs, no_report):
    sweep = [f"Sweep.grid = {{'{BETA}': [0.2, 0.6]}}", "Sweep.widen = 3", "Training.steps = 2"]
    assert run("out", *sweep, text=ONE).results[BETA].tolist() == [0.2, 0.6, 0.6]
