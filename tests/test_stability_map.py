"""What a search without halving says of failures, of its settings and of the warnings."""

import dataclasses
import math

import numpy as np
import pandas as pd
import pytest
from fake_studies import fake_sweep
from scipy import stats

from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.importance import explained_share
from lipschitz.reporting.chapters import overview, robustness
from lipschitz.reporting.document import Table
from lipschitz.store.results import load

TRIALS = 20


def tables(results):
    blocks = robustness.chapter(Comparison(results))
    return {block.name: block.rows for block in blocks if isinstance(block, Table)}


def warned_and_failed(warned, failed, step=2, arms="a"):
    """Each function takes an arm and a trial. The warning is that the penalty dominates."""

    def curve(arm, trial, _):
        return {0: 9, step: {"penalty": 5 if warned(arm, trial) else 0, "critic_loss": 4}}

    def logged(arm, trial):
        return {"dead_critic_share": float(failed(arm, trial))}

    trials = {arm: {(n, 0): 1 + n for n in range(TRIALS)} for arm in arms}
    return tables(fake_sweep(trials, curve=curve, logged=logged)).get("warnings_foresight")


def test_a_warning_that_comes_before_failures_beats_chance_by_fishers_test():
    table = warned_and_failed(lambda _, n: n < 8, lambda _, n: 0 < n < 9)
    (row,) = table.to_dict("records")
    assert row["Warning"] == "the penalty dominates"
    assert (row["Failed, with it"], row["Failed, without it"]) == ("7 of 8", "1 of 12")
    expected = stats.fisher_exact([[7, 1], [1, 11]], alternative="greater").pvalue
    assert float(row["p"]) == pytest.approx(expected, rel=0.01)
    assert row["Beats chance"] == "yes"


@pytest.mark.parametrize(
    "warned",
    [lambda _, n: n % 2, lambda _, n: True, lambda _, n: n >= 10],
    ids=["at random", "always", "the wrong way round"],
)
def test_a_warning_that_tells_nothing_does_not(warned):
    table = warned_and_failed(warned, lambda _, n: n < 10)
    assert table["Beats chance"].tolist() == ["not shown"]


def test_a_warning_gets_no_credit_for_telling_the_arms_apart():
    table = warned_and_failed(lambda arm, _: arm == "a", lambda arm, _: arm == "a", arms="ab")
    assert table["Failed, with it"].tolist() == ["20 of 20"]
    assert table["Beats chance"].tolist() == ["not shown"]


def test_a_warning_after_the_first_quarter_foretells_nothing():
    assert warned_and_failed(lambda _, n: n < 8, lambda _, n: n < 8, step=3) is None


def test_the_explained_share_is_that_of_the_kruskal_wallis_test():
    random = np.random.RandomState(0)
    values = pd.Series(np.arange(40.0))
    costs = (values - 20) ** 2 + random.normal(0, 80, 40)
    statistic = stats.kruskal(*np.split(costs.to_numpy(), 4)).statistic
    assert explained_share(costs, values) == pytest.approx((statistic - 3) / 36)
    assert explained_share(costs, values.map(str)) == 0
    assert explained_share(values, pd.Series(["Adam", "SGD"] * 20)) == 0


def test_the_setting_that_decides_the_score_comes_first_unless_trials_were_stopped():
    points = [(x, y) for x in range(4) for y in range(4)]
    results = fake_sweep({"a": {(x, y): 1 + y for x, y in points}})
    table = tables(results)["settings_that_matter"]
    assert table[["Setting", "Share explained"]].to_numpy().tolist() == [["A.y", 1], ["A.x", 0]]

    first, *others = results.manifest.runs
    runs = [dataclasses.replace(first, is_cut_short=True), *others]
    results.folder.write_manifest(dataclasses.replace(results.manifest, runs=runs), {})
    assert "settings_that_matter" not in tables(load(results.path))


def test_failures_are_counted_by_kind_and_do_not_pass_for_steadiness():
    def logged(_, trial):
        return {"dead_critic_share": float(trial == 1), "generator_reach": float(trial != 2)}

    def curve(_, trial, __):
        swing = 0 if trial in (1, 2) else 0.5
        return {
            step: {"w1": 9, "generator_raw_w1": swing * (step % 4 == 0)} for step in (0, 2, 4, 6, 8)
        }

    costs = [math.inf, 2, 3, 1]
    results = fake_sweep(
        {"a": {(n, 0): x for n, x in enumerate(costs)}}, logged=logged, curve=curve
    )
    (row,) = tables(results)["settings_that_fail"].to_dict("records")
    assert [row[name] for name in ("Tried", "Diverged", "Collapsed", "Dead")] == [4, 1, 1, 1]
    assert (row["Any"], row["Oscillation"]) == (3, 0.5)
    assert overview.table(Comparison(results)).rows["Failed trials"][0] == "3/4"


def test_page_one_counts_a_trial_once_however_many_seeds_it_has():
    results = fake_sweep({"a": {(0, 0): math.inf, (1, 0): math.inf, (2, 0): 1, (3, 0): 2}})
    first, second, *others = results.manifest.runs
    second = dataclasses.replace(second, swept=first.swept, seed=2)
    manifest = dataclasses.replace(results.manifest, runs=[first, second, *others])
    results.folder.write_manifest(manifest, {})
    results = load(results.path)
    assert tables(results)["settings_that_fail"][["Any", "Tried"]].to_numpy().tolist() == [[1, 3]]
    assert overview.table(Comparison(results)).rows["Failed trials"][0] == "1/3"
