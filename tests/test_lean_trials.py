"""A trial gets only the scores that tuning needs. A compared run is scored on validation too."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from helpers import TINY, cli, run

import lipschitz
from lipschitz.data.base import Dataset
from lipschitz.data.space import Space
from lipschitz.evaluation import baselines
from lipschitz.store.baselines import CENTROIDS, FITTED, MIXTURE, REAL, Mixture
from lipschitz.training.trainer import Trainer

ONE_RUN = TINY + "Study.arms = ['gp']\nStudy.seeds = 1\n"
SEARCH = ONE_RUN + "Study.tuning_seeds = 1\nSweep.grid = {'GradientPenalty.weight': [1, 10]}\n"


def names(folder):
    return {path.name for path in folder.path.iterdir()}


@pytest.mark.slow
def test_a_trial_is_scored_once_and_keeps_only_what_lengthens_it(no_report, monkeypatch):
    study = run("out", text=SEARCH)
    trial, _, compared = study.runs.values()
    assert names(compared.folder) - names(trial.folder) >= {"snapshot.npz", "events.out.tfevents.0"}
    log = trial.log().set_index("step")
    assert log["critic_loss"].dropna().index.tolist() == [2, 4, 6]
    assert log["w1_debiased"].dropna().index.tolist() == [6]
    assert compared.log().dropna(subset="w1_debiased")["step"].tolist() == [0, 4, 6]
    assert {"train_closeness", "dead_critic_share", "generator_reach"} <= trial.values.keys()
    assert not {"w1", "lipschitz_upper"} & trial.values.keys()

    # A later plan that compares the same run gets all of it, with no training.
    monkeypatch.setattr(Trainer, "advance", None)
    bindings = [f"Study.seeds = [{trial.planned.seed}]", "Study.tuning_seeds = [7]"]
    (same,) = run("out", *bindings, "GradientPenalty.weight = 1", text=ONE_RUN).runs.values()
    assert (same.planned.run, same.status) == (trial.planned.run, "done")
    assert "samples" in same.folder.snapshot()


@pytest.mark.slow
def test_trials_with_curves_are_evaluated_as_they_train_and_end_the_same(no_report):
    lean, _, _ = run("lean", text=SEARCH).runs.values()
    trial, _, compared = run("out", "Sweep.curves = True", text=SEARCH).runs.values()
    for column in ("w1_debiased", "generator_raw_w1"):
        steps = (x.log().dropna(subset=column)["step"].tolist() for x in (trial, compared))
        assert next(steps) == next(steps)
    assert trial.values["w1_debiased"] == lean.values["w1_debiased"]
    assert "snapshot.npz" not in names(trial.folder)


@pytest.mark.slow
def test_the_validation_score_is_that_of_a_study_of_the_validation_split(page_one_only):
    def scores_of(study, name):
        ((folder,),) = study.manifest.baselines.values()
        return study.folder.baselines(folder).read(name, 0)

    study = run("out", text=ONE_RUN)
    other = run("other", "Evaluation.split = 'validation'", text=ONE_RUN)
    (one,) = study.runs.values()
    assert one.validation_score == pytest.approx(other.results["w1_debiased"][0], rel=1e-7)
    assert one.validation_score != pytest.approx(one.values["w1_debiased"])
    for name in FITTED:
        assert scores_of(study, name).validation == scores_of(other, name).values["w1_debiased"]
    assert scores_of(study, REAL).validation is None

    path = Path("out", one.planned.run, "scores.json")
    entries = json.loads(path.read_text())
    path.write_text(json.dumps([x for x in entries if x["scoring"]["split"] != "validation"]))
    assert math.isnan(lipschitz.load("out").runs[one.planned.run].validation_score)
    planned = cli("run", "e.gin", "--out", "out", "--dry-run", "-b", "Evaluation.split = 'test'")
    assert "0 runs will be trained, and 1 only scored" in planned.stdout


@pytest.mark.parametrize("name", [MIXTURE, CENTROIDS])
@pytest.mark.parametrize("count", [14, 300])
def test_a_baseline_does_not_replay_an_outlier(name, count):
    examples = np.random.RandomState(0).normal(size=(count, 2))
    space = Space(kind="table", shape=(2,))
    outlier = Dataset(name="x", examples=examples, space=space).splits["train"].rows[0]
    examples[outlier] = 50
    train = Dataset(name="x", examples=examples, space=space).splits["train"]
    assert (train[:] == 50).any()
    sample = baselines.fitted(name, train, Mixture(10), 0)
    drawn = sample(np.random.RandomState(0), np.zeros(5000, int))
    assert np.linalg.norm(drawn - 50, axis=1).min() > 0.01
