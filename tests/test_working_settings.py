"""The share of an arm's settings that work."""

import dataclasses
import math
from pathlib import Path

import pytest
from fake_studies import fake_study, fake_sweep

from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.robustness import WorkingShare, working_shares
from lipschitz.reporting import failure_words
from lipschitz.reporting.chapters import robustness
from lipschitz.store.combined import combine
from lipschitz.store.results import load


def sweep(costs, **options):
    """`costs` has each arm's results. A trial's number is its swept value A.x."""
    trials = {arm: {(n, 0): x for n, x in enumerate(values)} for arm, values in costs.items()}
    return fake_sweep(trials, **options)


def replanned(results, runs):
    results.folder.write_manifest(dataclasses.replace(results.manifest, runs=runs), {})
    return load(results.path)


def counts(results):
    return {x.arm: (x.working, x.unknown, x.tried) for x in working_shares(Comparison(results))}


def test_the_interval_by_hand():
    def interval(working, unknown):
        place = {"condition": "", "arm": "a", "threshold": 1}
        return WorkingShare(tried=10, working=working, unknown=unknown, **place).interval

    edge = 0.025**0.1  # Ten of ten have the chance 2.5% at this share.
    assert interval(10, 0) == pytest.approx((edge, 1))
    assert interval(0, 0) == pytest.approx((0, 1 - edge))
    assert interval(0, 10) == (0, 1)
    assert interval(3, 4) == (interval(3, 0)[0], interval(7, 0)[1])


def test_a_setting_works_if_it_ends_near_the_best_trial_and_has_not_failed():
    def logged(arm, trial):
        return {"generator_reach": 0.2 if (arm, trial) == ("b", 0) else 1}

    # From the untrained 9 to the best trial's 1, the threshold is 1.8.
    results = sweep({"a": [1, 1.7, 1.9, math.inf], "b": [1.5, 1.6, 5]}, logged=logged)
    assert counts(results) == {"a": (2, 0, 4), "b": (1, 0, 3)}
    assert counts(sweep({"a": [1, 1.7, 1.9, 3]}, threshold=2.0, path="own")) == {"a": (3, 0, 4)}
    assert counts(fake_study({"a": [1, 2]}, path="untuned")) == {}


def test_a_trial_that_halving_stopped_short_is_unknown_unless_it_was_ruined():
    results = sweep(
        {"a": [1, 5, 1.5, 6, math.inf, 7]},
        logged=lambda _, trial: {"dead_critic_share": float(trial == 5)},
    )
    runs = [dataclasses.replace(x, is_cut_short=x.swept["A.x"] > 1) for x in results.manifest.runs]
    results = replanned(results, runs)
    assert counts(results) == {"a": (2, 1, 6)}
    assert failure_words.settings_that_work(Comparison(results)) == (
        "The settings known to work are 2 of 6 for a (95% interval 4% to 88%). "
        "Halving stopped 1 of all 6 too early to tell."
    )


def test_shares_that_are_mostly_unknown_are_not_presented_as_a_finding():
    results = sweep({"a": [1, 5, 6, 7]})
    runs = [dataclasses.replace(x, is_cut_short=x.swept["A.x"] > 0) for x in results.manifest.runs]
    study = Comparison(replanned(results, runs))
    assert failure_words.settings_that_work(study) == (
        "Halving stopped 3 of 4 settings too early to tell whether they work."
    )
    _, working, failing, *_ = robustness.chapter(study)
    assert (working.rows["Unknown"].item(), failing.rows["Stopped early"].item()) == (3, 3)


def test_trials_that_widening_added_do_not_count_also_in_a_joined_report():
    results = sweep({"a": [1, 5, 1, 1], "b": [5, 5, 1, 1]})
    runs = [dataclasses.replace(x, is_widened=x.swept["A.x"] > 1) for x in results.manifest.runs]
    results = replanned(results, runs)
    expected = {"a": (1, 0, 2), "b": (0, 0, 2)}
    assert counts(results) == expected
    assert counts(combine([results, fake_study({"c": [2]}, path="c")], Path("both"))) == expected


def test_of_many_arms_page_one_names_the_two_ends():
    results = sweep({"a": [1, 5], "b": [1, 1], "c": [5, 5], "d": [5, 1]})
    assert failure_words.outcomes(Comparison(results)).endswith(
        "run from 0 of 2 for c (95% interval 0% to 84%) to 2 of 2 for b (95% interval 16% to 100%)."
    )
