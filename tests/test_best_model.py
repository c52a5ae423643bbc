"""`sample` and `export` take the model of a study that is best on the validation split."""

import dataclasses
import json
import shlex
import shutil
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from fake_studies import fake_study
from helpers import cli, run

import lipschitz
from lipschitz.analysis.best import best_model
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.next_step import shown_run
from lipschitz.analysis.tuned_elsewhere import other_data
from lipschitz.evaluation import mixture_search
from lipschitz.reporting import report
from lipschitz.reporting.chapters import best_samples
from lipschitz.reporting.conclusion import conclusion
from lipschitz.store import baselines
from lipschitz.workers import pool

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A study of a table whose classes lie around 0 and 100, and in which `low` <= `high`."""
    folder = tmp_path_factory.mktemp("best")
    random = np.random.RandomState(0)
    kind = random.choice(["near", "far"], 400)
    low = random.normal(size=400) + 100 * (kind == "far")
    table = pd.DataFrame({"low": low, "high": low + random.exponential(size=400), "kind": kind})
    table.round(3).to_csv(folder / "table.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(pool, "LocalWorkers", lambda setup, *_: pool.ThisProcess(setup.datasets))
        patch.setattr(report, "write_report", lambda *_: [])
        patch.setattr(mixture_search, "COMPONENTS", (1,))
        patch.setattr(mixture_search, "REGULARIZATIONS", ())
        run("study", "FileData.path = 'table.csv'", "FileData.label = 'kind'")
    return folder


@pytest.fixture
def study(trained):
    shutil.copytree(trained, ".", dirs_exist_ok=True)
    return lipschitz.load("study")


def test_a_report_shows_the_best_network_and_leads_on_to_the_best_model(study):
    found = Comparison(study)
    assert shown_run(found, "") == best_run(study).run
    set_baselines(study, validation=-1)
    step = conclusion(Comparison(study)).next_step
    assert step.text == "Next, draw samples from the best model (Gaussian mixture):"
    assert "Using Gaussian mixture" in cli(*shlex.split(step.command)[1:]).stdout
    assert len(pd.read_csv("samples.csv")) == 1000
    samples = best_samples.figure(found)
    assert set(samples.data["column"]) == {"low", "high"}
    assert all(2 <= len(panel.get_xticks()) <= 3 for panel in samples.draw(samples.data).axes)


def set_baselines(study, validation, worse_by=0.1, **values):
    """Gives the mixture these scores, a little worse on seed 0, and other baselines a poor one."""
    folder = study.folder.baselines(study.manifest.baselines[""][0])
    for name in baselines.FITTED:
        for seed in (0, 1):
            scores = dataclasses.replace(folder.read(name, seed), validation=1e6)
            if name == baselines.MIXTURE:
                own = validation + worse_by * (1 - seed)
                scores = dataclasses.replace(scores, validation=own, values=scores.values | values)
            folder.write(name, seed, scores)


def best_run(study, arm=None):
    scores = pd.Series({run: x.validation_score for run, x in study.runs.items()})
    arms = scores.index.map(lambda run: study.runs[run].planned.arm)
    chosen = arm or scores.groupby(arms).median().idxmin()
    return study.runs[scores[arms == chosen].idxmin()].planned


def test_one_lucky_seed_does_not_make_the_best_model(study):
    set_baselines(study, validation=-1, worse_by=1000)
    assert best_model(Comparison(study)).run == best_run(study).run


def test_the_next_step_samples_the_rival_that_the_answer_advises(study):
    set_baselines(study, 1e6)
    focus = best_run(study).arm
    (rival,) = {"clipping", "gp"} - {focus}
    plan = json.loads(Path("study/study.json").read_text())
    Path("study/study.json").write_text(json.dumps(plan | {"focus": focus}))
    step = conclusion(Comparison(lipschitz.load("study"))).next_step
    assert f"Using {rival}, " in cli(*shlex.split(step.command)[1:]).stdout


def test_the_validation_split_chooses_and_the_command_says_which(study):
    set_baselines(study, 1e6)
    for arm in (None, "clipping", "gp"):
        best = best_run(study, arm)
        done = cli("sample", "study", "-n", 9, "--out", "s.csv", *(["--arm", arm] if arm else []))
        assert f"Using {best.arm}, seed {best.seed} ({best.run})" in done.stdout
    pd.testing.assert_frame_equal(study.sample(n=9), study.sample(best_run(study).run, 9))
    assert all(x.validation_score != x.values["w1_debiased"] for x in study.runs.values())


def test_export_takes_the_best_network(study):
    set_baselines(study, 1e6)
    assert cli("export", "study", "--out", "best.keras").returncode == 0
    named = study.export(best_run(study).run, "named.keras")
    weights = [keras.saving.load_model(path).get_weights()[0] for path in ("best.keras", named)]
    np.testing.assert_array_equal(*weights)


def test_a_baseline_that_won_is_sampled_and_is_no_network(study):
    set_baselines(study, -1)
    done = cli("sample", "study", "-n", 300, "--out", "s.csv")
    assert "Using Gaussian mixture, seed 1" in done.stdout
    table = pd.read_csv("s.csv")
    means = table.groupby("kind")["low"].mean()
    assert means["near"] < 20 < 80 < means["far"]  # which six steps of training do not learn
    assert (table["low"] <= table["high"]).all()
    pd.testing.assert_frame_equal(study.sample(n=300)[:5], study.sample(n=5))
    assert set(study.sample(n=9, label="far")["kind"]) == {"far"}
    assert not study.sample(n=5).equals(study.sample(n=5, seed=1))

    refused = cli("export", "study", "--out", "g.keras")
    assert refused.returncode == 2
    assert "is no network" in refused.stderr
    assert f"--arm {best_run(study).arm}" in refused.stderr
    assert not Path("g.keras").exists()


def test_a_model_that_copies_is_never_the_best(study):
    set_baselines(study, -1, train_closeness=1.0)
    assert best_run(study).run in cli("sample", "study", "--out", "s.csv").stdout


def test_a_baseline_is_named_in_any_case_and_needs_its_data(study):
    assert len(study.sample(n=3, arm="one_gaussian")) == 3
    with pytest.raises(lipschitz.InputError, match=r"no arm or baseline 'gpp'\. Did you mean gp"):
        study.sample(arm="gpp")
    assert "the study reads" in cli("sample", "study", "--out", "table.csv").stderr

    Path("table.csv").write_text("\n".join(Path("table.csv").read_text().splitlines()[:-1]))
    with pytest.raises(lipschitz.InputError, match=r"table\.csv has changed.*--arm"):
        study.sample(arm="Gaussian mixture")
    Path("table.csv").unlink()
    with pytest.raises(lipschitz.InputError, match="cannot be read"):
        study.sample(arm="Gaussian mixture")
    assert len(study.sample(n=3, arm="gp")) == 3


def test_without_validation_scores_the_hint_names_the_best_run_and_the_way_to_get_them():
    fake_study({"poor": [3, 4], "good": [2, 1]})
    hint = cli("sample", "study", "--out", "s.csv").stderr
    assert "runs/3," in hint
    assert "replay/experiment.gin" in hint


@pytest.mark.parametrize(
    ("tuned_for", "data", "found"),
    [
        ("handwritten digits", "customers.csv", ["customers.csv"]),
        ("handwritten digits", "handwritten digits", []),
        ("adult", "Adult.csv.gz", []),
        (None, "customers.csv", []),
    ],
)
def test_settings_that_were_tuned_on_other_data_are_found(tuned_for, data, found):
    results = fake_study({"gp": [1]}, data_name=data, tuned_for=tuned_for)
    assert other_data(Comparison(results)) == found
