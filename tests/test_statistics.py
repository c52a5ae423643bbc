import itertools
import math

import numpy as np
import pytest
from scipy import stats

from lipschitz.analysis.statistics import (
    expected_best,
    falling_p,
    holm,
    interquartile_mean,
    paired_difference,
    seeds_needed,
)


def test_the_paired_t_test_by_hand():
    # The gains 1, 2 and 3 give t = 2 sqrt(3) on two degrees of freedom, where p has a closed form.
    result = paired_difference(np.array([5.0, 1, 9]), np.array([6.0, 3, 12]))
    assert (result.mean, result.effect, result.wins) == (2, 2, 3)
    assert result.p == pytest.approx(1.5 * (1 - math.sqrt(12 / 14)))  # for the choice of a test
    reach = 4.3027 / 3**0.5
    assert result.interval(1.5 * 0.05) == pytest.approx((2 - reach, 2 + reach), abs=1e-3)


def test_an_overlap_adds_to_the_variance_as_nadeau_and_bengio_say():
    # With an overlap of 2/3, the variance of the mean is (1/3 + 2/3) times that of the gains.
    result = paired_difference(np.array([5.0, 1, 9]), np.array([6.0, 3, 12]), overlap=2 / 3)
    assert result.p == pytest.approx(1.5 * 2 * stats.t.sf(2, 2))
    assert result.interval(1.5 * 0.05) == pytest.approx((2 - 4.3027, 2 + 4.3027), abs=1e-3)


def test_a_constant_gain_is_only_as_strong_as_its_signs():
    five, six = (paired_difference(np.arange(n), np.arange(n) + 1.0) for n in (5, 6))
    assert (five.p, five.interval()) == (2 / 32, (-math.inf, math.inf))
    assert (six.p, six.interval()) == (2 / 64, (1, 1))


def test_disjoint_ranges_decide_although_one_run_is_far_out():
    first, second = np.arange(10.0), np.array([*range(18, 9, -1), 1e6])
    assert stats.ttest_rel(first, second).pvalue > 0.3
    # The gains are 2, 4, ... 18 and nearly a million, which counts as 18.
    capped = stats.ttest_1samp([*range(2, 20, 2), 18], 0).statistic * 8 / 9
    assert paired_difference(first, second).p == pytest.approx(1.5 * 2 * stats.t.sf(capped, 8))
    assert paired_difference(second, first).p == 1


def test_a_falling_curve_is_a_regression():
    steps, costs = np.arange(5.0), np.array([9, 7, 8, 4, 3.0])
    line = stats.linregress(steps, costs, alternative="less")
    assert falling_p(steps, costs[None]) == pytest.approx((-4 * line.slope, line.pvalue))


def test_divergence_opens_the_interval_on_its_side_but_can_decide():
    result = paired_difference(np.arange(5.0), np.full(5, np.inf))
    assert result.interval()[0] > 0 and result.interval()[1] == math.inf
    assert result.p < 0.01
    once = paired_difference(np.array([1, 2, 3, 4, np.inf]), np.arange(2.0, 7))
    assert once.interval()[0] == -math.inf


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_seeds_needed_matches_cohens_tables():
    # The t-test has two thirds of the level. With as much of a comparison, it has the tables' 0.05.
    assert [seeds_needed(effect, 2 / 3) for effect in (0.5, 0.8, 0.01)] == [34, 15, None]


def test_no_number_of_seeds_makes_up_for_little_data():
    # With endless seeds the error is the root of the overlap, and the lead must be three errors.
    least = (stats.norm.isf(0.025 / 1.5) + stats.norm.ppf(0.8)) * math.sqrt(1 / 3)
    assert seeds_needed(0.99 * least, 1, overlap=1 / 3) is None
    assert seeds_needed(1.1 * least, 1, overlap=1 / 3) > seeds_needed(1.1 * least, 1)


@pytest.mark.filterwarnings("ignore:Precision loss")
def test_the_interquartile_mean_matches_scipy():
    costs = np.random.RandomState(0).lognormal(size=11)
    value, low, high = interquartile_mean(costs)
    assert value == pytest.approx(stats.trim_mean(costs, 0.25))
    # Yuen's test against a constant is Tukey and McLaughlin's, so p is 0.05 at the interval's ends.
    for end in (low, high):
        test = stats.ttest_ind(costs, np.full(11, end), equal_var=False, trim=0.25)
        assert test.pvalue == pytest.approx(0.05)


def test_a_diverged_run_counts_as_the_worst_in_the_interquartile_mean():
    assert interquartile_mean(np.array([1, 2, 3, 7, np.inf]))[::2] == (4, math.inf)
    assert interquartile_mean(np.array([1, 2, 3, np.inf, np.inf])).value == math.inf
    assert interquartile_mean(np.array([3.0])) == (3, -math.inf, math.inf)


def test_the_probability_of_improvement_has_the_exact_binomial_interval():
    difference = paired_difference(np.array([1, 1, 1, 1, 9.0]), np.arange(2.0, 7))
    assert difference.improvement == pytest.approx((0.8, *stats.binomtest(4, 5).proportion_ci()))
    assert paired_difference(np.array([np.inf, 1]), np.array([np.inf, 2])).improvement.value == 0.75


@pytest.mark.parametrize("costs", [[3, 1, 4, 1, 5, 9], [2, np.inf, 1, np.inf]])
def test_the_expected_best_is_the_mean_over_all_subsets(costs):
    sizes = range(1, len(costs) + 1)
    means = [np.mean(list(map(min, itertools.combinations(costs, n)))) for n in sizes]
    assert expected_best(np.array(costs, float)) == pytest.approx(means)
