"""The measures of stability, the warnings, and the pages that show them."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fake_studies import fake_study, fake_sweep
from helpers import cli, pdf_pages

from lipschitz.analysis import answer, stability
from lipschitz.analysis.baselines import Baselines
from lipschitz.analysis.comparison import Comparison
from lipschitz.data.tasks import Generation
from lipschitz.data.toys import EightGaussians
from lipschitz.evaluation.scorers.reach import Reach
from lipschitz.evaluation.settings import Evaluation
from lipschitz.reporting.advice import symptoms
from lipschitz.store.combined import combine

HEALTHY = {
    "penalty": 0.1,
    "critic_loss": -0.9,
    "input_gradient_norm": 1.1,
    "critic_weights_at_limit": 0.01,
    "generator_reach": 1.0,
}


def test_relapse_oscillation_and_spikes_by_hand():
    costs = np.array([9, 5, 1, 4, 2, 3.0])
    assert stability.relapse(costs) == 2
    assert (
        stability.oscillation(pd.Series(costs)) == 1
    )  # the moves -2 and 1: a mean size of 1.5, less 0.5
    assert stability.relapse(np.sort(costs)[::-1]) == 0
    assert stability.oscillation(pd.Series(np.sort(costs))) == 0
    lengthened = pd.Series([9, 1, 9, 1, 9, 3, 2, 1], index=[0, 1, 2, 3, 4, 20, 30, 40])
    assert stability.oscillation(lengthened) == 0
    assert math.isnan(stability.oscillation(pd.Series(costs[:3])))
    log = pd.DataFrame({"critic_gradient_norm": [1, 2, 4], "critic_gradient_norm_max": [50, 6, 8]})
    assert stability.spike(log) == 3


def test_an_arms_measures_count_a_diverged_run_as_the_worst():
    # Every run starts at 9 and has its final value at step 10, after 2 seconds.
    finals = {"a": [1, 1, 1, 1.5, math.inf], "b": [1, 2, 4, 5, 8], "c": [1, math.inf, math.inf]}
    study = Comparison(fake_study(finals, logged=HEALTHY))
    limit = stability.threshold(study, Baselines(study), "")
    assert limit == pytest.approx(1.8)
    a, b, c = (stability.measures(study, "", arm, limit) for arm in "abc")
    assert [a.failures.diverged, a.failures.collapsed, a.spread, a.steps] == [1, 0, 0.5, 10]
    assert (a.seconds, b.spread, b.steps, b.seconds) == (2, 3, math.inf, math.inf)
    assert c.spread == c.steps == math.inf
    study = Comparison(fake_study(finals, threshold=4.0))
    assert stability.threshold(study, Baselines(study), "") == 4


def test_the_threshold_lies_near_the_best_arm_and_a_failed_arm_is_never_fastest():
    models = {"one Gaussian": 7, "independent columns": 4, "Gaussian mixture": 1}
    halfway = {"quick": 2.4, "slow": 3, "bad": 5}
    finals = {"quick": [2, 2], "slow": [2, 2], "bad": [3, 3], "relapsed": [6, 6]}
    results = fake_study(
        finals | {"collapsed": [2, 2], "dead": [2, 2]},
        curve=lambda arm, *_: {0: 9, 5: halfway.get(arm, 1)},
        logged=lambda arm, _: {
            "generator_reach": 0.5 if arm == "collapsed" else 1,
            "dead_critic_share": float(arm == "dead"),
        },
        baselines={name: {"w1": [x] * 3} for name, x in models.items()},
    )
    study = Comparison(results)
    limit = stability.threshold(study, Baselines(study), "")
    assert limit == pytest.approx(2.5)  # All arms are past one Gaussian by step 5.
    steps = [stability.measures(study, "", arm, limit).steps for arm in study.arms]
    assert steps == [5, 10, *[math.inf] * 4]


@pytest.mark.parametrize(
    ("finals", "gaussian", "expected"),
    [
        ([4, 4, 4], 3, 4.5),  # No arm beats one Gaussian, so the way starts at the untrained 9.
        ([1.8, 2, 2.4], 3, 2.4),  # The best arm's seeds scatter by more than a tenth of the way.
        ([10, 10, 10], 3, math.nan),
    ],
)
def test_the_threshold_where_the_usual_rule_would_not_separate(finals, gaussian, expected):
    baselines = {"one Gaussian": {"w1": [gaussian] * 3}}
    study = Comparison(fake_study({"a": finals}, baselines=baselines))
    assert stability.threshold(study, Baselines(study), "") == pytest.approx(expected, nan_ok=True)


def test_reach_sees_lost_modes_and_forgives_blur():
    dataset = EightGaussians().load()
    real, others = dataset.splits["test"][:800], dataset.splits["train"][:800]
    scorer = Reach(Generation(dataset), Evaluation(samples=800))

    def reach(samples):
        return scorer.compare(samples)["generator_reach"]

    noise = np.random.RandomState(0).normal(0, 0.3, others.shape)
    assert reach(others + noise) == pytest.approx(1)
    on_an_axis = np.abs(others[:, 1]) < 0.2
    assert reach(others[on_an_axis]) == pytest.approx((np.abs(real[:, 1]) < 0.2).mean())


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({"penalty": 3, "critic_loss": 2}, "The penalty dominates"),
        ({"input_gradient_norm": 0.02}, "in 2 of 2 runs of a (0.020)"),
        ({"input_gradient_norm": 40}, "sit far from the constant"),
        ({"generator_reach": 0.6}, "Modes are lost"),
        ({"modes_covered": 6, "modes_covered_floor": 8}, "runs of a (0.75)"),
    ],
)
def test_each_symptom_gives_its_own_warning(change, warning):
    (text,) = symptoms(Comparison(fake_study({"a": [1, 2]}, logged=HEALTHY | change)))
    assert warning in text
    assert text in cli("status", "study").stdout


def test_a_warning_names_its_condition_and_lasts_between_evaluations():
    results = fake_study({("1", "a"): [1], ("2", "a"): [1]}, logged=HEALTHY)
    log = results.folder.run("runs/1").open_log(["generator_reach", "penalty"], 0)
    log.append({"step": 2, "generator_reach": 0.25})
    log.append({"step": 9, "penalty": 0})
    log.close()
    (text,) = symptoms(Comparison(results))
    assert "1 of 2 runs of a (0.25; depth 2)" in text


def test_a_warning_does_not_average_flat_critics_with_steep_ones():
    slopes = iter([0.01, 90])
    finals = {("1", "a"): [1], ("2", "a"): [1]}
    results = fake_study(finals, logged=lambda *_: HEALTHY | {"input_gradient_norm": next(slopes)})
    (text,) = symptoms(Comparison(results))
    assert "2 of 2 runs of a (0.010 to 90)" in text


def test_a_healthy_run_gives_no_warning():
    fake_study({"a": [1, 2], "b": [3, 4]}, logged=HEALTHY)
    for done in (cli("status", "study"), cli("report", "study")):
        assert (done.returncode, "Warning" in done.stdout) == (0, False)


def test_status_counts_the_runs_and_names_those_that_diverged():
    fake_study({"a": [1, 2, math.inf]})
    shown = " ".join(cli("status", "study").stdout.split())
    assert "fake is finished. Of 3 runs: 2 done and 1 diverged." in shown
    assert "confirm a 3 of 3 1 2.00" in shown
    assert "runs/2: diverged at step 7 (penalty)" in shown


def test_a_sweeps_report_has_warnings_maps_and_the_share_that_works():
    grid = {(x, y): x + y for x in (1, 2, 3) for y in (0.1, 0.5)} | {(3, 0.5): math.inf}
    scattered = {(x, 7 * x % 5 + 1): x for x in (1, 2, 3, 4, 50)}
    fake_sweep({"a": grid, "b": scattered}, logged=HEALTHY | {"generator_reach": 0.6})
    done = cli("report", "study")
    text = " ".join(pdf_pages("study/report.pdf"))
    assert "Warning: Modes are lost" in done.stdout
    for part in ("Modes are lost", "over two swept values", "expected best", "seconds of training"):
        assert part in text
    shares = pd.read_csv("study/tables/settings_that_work.csv", index_col="Arm")
    assert shares[["Work", "Tried"]].T.to_dict("list") == {"a": [2, 6], "b": [1, 5]}
    assert "The settings that work are 2 of 6 for a (95% interval 4% to 78%) and 1 of 5" in text


def test_an_arm_need_only_beat_those_of_its_own_condition():
    low, high = [1, 1.1, 1.2, 1.3], [5, 5.2, 5.2, 5.4]
    finals = {("1", "a"): low, ("1", "b"): high, ("2", "a"): low, ("2", "c"): high, ("3", "a"): low}
    assert answer.find(Comparison(fake_study(finals))).winners == {"1": "a", "2": "a"}


def test_studies_that_were_scored_on_other_splits_are_never_pooled(page_one_only):
    fake_study({"a": [1, 2, 3]}, path="one")
    fake_study({"b": [5, 6.1, 7]}, path="two", split="validation")
    assert "nothing to compare" in cli("report", "one", "two").stdout
    assert set(pd.read_csv("out/combined/results.csv")["condition"]) == {"study=one", "study=two"}


@pytest.mark.parametrize(("logged", "measure"), [({"w1_debiased": 1}, "w1_debiased"), (None, "w1")])
def test_studies_that_rank_by_either_w1_are_joined_by_the_best_that_all_have(logged, measure):
    plain = fake_study({"a": [1, 2]}, path="one", logged=logged)
    debiased = fake_study({"b": [3, 4]}, path="two", select_by="w1_debiased", logged={"w1": 1})
    assert combine([plain, debiased], Path("both")).manifest.select_by == measure


def test_several_studies_make_one_report(page_one_only):
    fake_study({"a": [1, 2, 3]}, path="one")
    fake_study({"b": [5, 6.1, 7]}, path="two")
    assert "it beats b" in cli("report", "one", "two").stdout
    assert pdf_pages("out/combined/report.pdf")[0].startswith("A made-up study")
    assert pd.read_csv("out/combined/results.csv")["run"][0] == "../../one/runs/0"
    fake_study({"b": [5]}, path="three", select_by="recall")
    for arguments, message in (
        (["one", "one"], "named twice"),
        (["one", "three"], "rank by different measures"),
        (["one", "two", "--out", "one"], "holds another study"),
    ):
        assert message in cli("report", *arguments).stderr
