"""How often the statistics are wrong, in seeded simulation. The manual states these rates."""

import functools
import itertools
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lipschitz.analysis import statistics
from lipschitz.analysis.statistics import LEVEL, holm, interquartile_mean, paired_difference
from lipschitz.analysis.verdicts import Entry, Verdict, Verdicts

STUDIES = 2000
DIVERGING = 0.15
QUANTILES = {
    "normal": stats.norm.ppf,
    "skewed": lambda u: np.exp(stats.norm.ppf(u)),
    "diverging": lambda u: np.where(u < 1 - DIVERGING, stats.norm.ppf(u / (1 - DIVERGING)), np.inf),
}
CASES = list(itertools.product(QUANTILES, (5, 10)))
# The number of conditions, and the correlation of an arm's results on one seed between them.
DESIGNS = [(1, 0), (8, 0), (8, 0.8), (24, 0), (24, 0.8)]
PAIRS = list(itertools.combinations(range(3), 2))


def simulated(kind, seeds, conditions=1, correlation=0, studies=STUDIES):
    """Returns the costs of three identical arms: [studies, arms, conditions, seeds]."""
    random = np.random.RandomState([seeds, conditions])
    shared, own = (random.normal(size=(studies, 3, n, seeds)) for n in (1, conditions))
    normal = math.sqrt(correlation) * shared + math.sqrt(1 - correlation) * own
    return QUANTILES[kind](stats.norm.cdf(normal))


def corrected(costs):
    """Returns the pooled p-values and the others. It is `Verdicts` for many studies at once."""
    studies, _, conditions, _ = costs.shape

    def family(gains_of):
        gains = [gains_of(costs[:, a], costs[:, b]) for a, b in PAIRS]
        both = [np.minimum(statistics.lead_p(x), statistics.lead_p(-x)) for x in gains]
        return min(conditions, 2) * holm(np.stack(both, axis=1).reshape(studies, -1))

    pooled = family(statistics.pooled_gains) if conditions > 1 else np.ones((studies, 0))
    return pooled, family(statistics.gains_of)


def verdicts(costs, margin=None):
    arms, conditions, _ = costs.shape
    cells = {
        (c, arm): Entry(pd.Series(costs[arm, c])) for c in range(conditions) for arm in range(arms)
    }
    return Verdicts(cells, PAIRS, [[c] for c in range(conditions)], margin)


@pytest.mark.parametrize("conditions", [1, 4])
def test_the_simulation_decides_as_a_report_does(conditions):
    studies = simulated("skewed", 6, conditions, studies=12)
    studies[:, 1] += np.linspace(0, 8, 12)[:, None, None]
    decided = []
    for costs, pooled, apart in zip(studies, *corrected(studies), strict=True):
        found = verdicts(costs)
        for pairs, p_values in ((found.pooled, pooled), (found.pairs, apart)):
            decided.append(sorted(pair.p for pair in pairs if pair.decided))
            assert decided[-1] == pytest.approx(sorted(p_values[p_values <= LEVEL]))
    assert 0 < sum(map(bool, decided)) < len(decided)


@functools.cache
def false_winners(kind, seeds, conditions, correlation):
    p_values = np.hstack(corrected(simulated(kind, seeds, conditions, correlation)))
    return (p_values <= LEVEL).any(axis=1).mean()


@pytest.mark.parametrize(("kind", "seeds"), CASES)
def test_identical_arms_seldom_get_a_winner(kind, seeds):
    assert max(false_winners(kind, seeds, *design) for design in DESIGNS) <= LEVEL


@functools.cache
def coverage(kind, seeds):
    """Returns the share of each kind of interval that holds the truth."""
    fine = QUANTILES[kind]((np.arange(2000) + 0.5) / 2000)
    middle = fine[500:1500].mean()
    # Intervals are tried on arms that differ, since equal ones would make differences symmetric.
    worse = 1.5 * fine + 0.5
    lead = (worse[worse < np.inf] - fine[fine < np.inf]).mean()
    chance = (fine[:, None] < worse).mean() + (fine[:, None] == worse).mean() / 2
    outcomes = []
    for (first,), (second,), _ in simulated(kind, seeds):
        difference = paired_difference(first, 1.5 * second + 0.5)
        intervals = (
            interquartile_mean(first)[1:],
            difference.interval(),
            difference.improvement[1:],
        )
        pairs = zip((middle, lead, chance), intervals, strict=True)
        outcomes.append([low <= x <= high for x, (low, high) in pairs])
    return np.mean(outcomes, axis=0)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "seeds"), CASES)
def test_intervals_cover(kind, seeds):
    assert min(coverage(kind, seeds)) >= 0.9


@functools.cache
def power(lead, conditions):
    """Returns how often a report finds that the first arm leads the second, pooled if it can."""
    studies = simulated("normal", 5, conditions) / math.sqrt(2)
    studies[:, 1] += lead
    pooled, apart = corrected(studies)
    ahead = statistics.pooled_gains(studies[:, 0], studies[:, 1]).mean(axis=-1) > 0
    return (ahead & ((pooled if conditions > 1 else apart)[:, 0] <= LEVEL)).mean()


def test_real_leads_are_found():
    assert power(3, conditions=1) >= 0.9
    assert power(1.5, conditions=8) >= 0.9


def test_arms_that_differ_by_the_margin_are_seldom_called_equivalent():
    def share(lead):
        studies = simulated("normal", 5, studies=100) + np.array([0, lead, 0])[:, None, None]
        found = (verdicts(costs[:2], margin=4).pairs[0] for costs in studies)
        return np.mean([pair.verdict is Verdict.EQUIVALENT for pair in found])

    assert share(4) <= LEVEL
    assert share(0) > 0.95


@pytest.mark.parametrize("kind", QUANTILES)
def test_a_verdict_and_its_interval_never_disagree(kind):
    studies = simulated(kind, 5, 2, studies=40)
    studies[:, 1] += np.linspace(0, 8, 40)[:, None, None]
    pairs = [x for found in map(verdicts, studies) for x in (*found.pairs, *found.pooled)]
    for pair in pairs:
        low, high = pair.interval
        assert pair.decided == (pair.p <= LEVEL) == (low > 0)
        assert low <= pair.difference.mean <= high and high >= 0
    assert 0 < sum(pair.decided for pair in pairs) < len(pairs)


@pytest.mark.slow
def test_the_manual_states_the_measured_rates():
    def table(rates):
        rows = [[kind, str(n), *(f"{x:.1%}" for x in rates(kind, n))] for kind, n in CASES]
        return "".join(f"| {' | '.join(row)} |\n" for row in rows)

    manual = (Path(__file__).parents[1] / "docs" / "statistics.md").read_text()
    assert table(lambda *case: [false_winners(*case, *design) for design in DESIGNS]) in manual
    assert table(coverage) in manual
    assert f"in {power(3, 1):.1%} of studies" in manual
    assert f"in {power(1.5, 8):.1%} of studies" in manual
