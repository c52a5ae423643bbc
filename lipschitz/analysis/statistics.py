"""Estimates from few seeds. A cost is lower when better, and infinite for a diverged run.

Functions that return p-values take arrays whose last axis is the seeds, and work along that axis.
"""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

LEVEL = 0.05
_POWER = 0.8
_MOST_SEEDS = 1000
_MOST_SEEDS_EXACT = 25  # beyond which the rank test's normal approximation is as good
# A lead could have had either sign, and either of two tests can show it.
_CHANCES = 4


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float = -math.inf
    high: float = math.inf

    def within(self, least: float, most: float) -> "Estimate":
        """Returns it with the interval cut to the values that are possible."""
        return Estimate(
            self.value, min(max(self.low, least), most), min(max(self.high, least), most)
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Difference:
    """How much lower one arm's cost is than another's, over the seeds that both have.

    Attributes:
        seeds: The number of pairs.
        wins: The pairs in which the first arm's cost is lower.
        ties: Those in which the costs are equal, or both runs diverged.
        mean: The mean advantage of the first arm; NaN if a run diverged.
        interval: Its 95% interval, which is unbounded if a run diverged.
        median: The median advantage.
        effect: The mean advantage in standard deviations.
        p: `lead_p` of the first arm, before any correction for other comparisons.
    """

    seeds: int
    wins: int
    ties: int = 0
    mean: float = math.nan
    interval: tuple[float, float] = (-math.inf, math.inf)
    median: float = math.nan
    effect: float = 0.0
    p: float = 1.0

    @property
    def improvement(self) -> Estimate:
        """The chance that the first arm wins on a new seed, with Clopper and Pearson's interval."""
        won = self.wins + self.ties / 2
        lost = self.seeds - won
        return Estimate(
            won / self.seeds if self.seeds else math.nan,
            float(special.betaincinv(won, lost + 1, LEVEL / 2)) if won else 0.0,
            float(special.betaincinv(won + 1, lost, 1 - LEVEL / 2)) if lost else 1.0,
        )


def lead_p(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns the two-sided p-value of the first arm's lead; near 1 if the second arm leads.

    Student's paired t-test uses the pairing, and is the stronger on five seeds. But one very bad
    run blunts it, and then Mann and Whitney's rank test decides. Both are always taken, and the
    smaller p-value is doubled, so nothing is chosen after seeing the data.
    """
    first, second = _made_finite(first, second)
    return _either(_student_p(second - first), _rank_p(first, second))


def pooled_lead_p(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Like `lead_p`, over all conditions at once. The arrays are [..., conditions, seeds].

    Conditions share their seeds, so each seed counts once, with its mean over the conditions. Each
    condition weighs the same, whatever the scale of its costs.
    """
    ranks = stats.rankdata(np.concatenate([first, second], axis=-1), axis=-1).mean(axis=-2)
    return _either(_student_p(pooled_gains(first, second)), _rank_p(*np.split(ranks, 2, axis=-1)))


def pooled_gains(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns each seed's mean advantage over the conditions, in units of their typical size."""
    first, second = _made_finite(first, second)
    gains = second - first
    size = np.sqrt(np.square(gains).mean(axis=-1, keepdims=True))
    return (gains / np.where(size > 0, size, 1)).mean(axis=-2)


def equivalence_p(first: np.ndarray, second: np.ndarray, margin: float) -> np.ndarray:
    """Returns the p-value that the mean difference is within a margin (Schuirmann's two tests).

    A seed on which a run diverged rules that out.
    """
    finite = np.isfinite(first).all(axis=-1) & np.isfinite(second).all(axis=-1)
    first, second = _made_finite(first, second)
    gains = second - first
    return np.where(finite, np.maximum(_student_p(margin - gains), _student_p(margin + gains)), 1)


def unpaired_lead_p(first: np.ndarray, second: np.ndarray) -> float:
    """Returns the two-sided p-value of the first sample's lead, by Welch's t-test."""
    if min(len(first), len(second)) < 2:
        return 1.0
    first, second = _made_finite(first, second)
    if np.ptp(first) == np.ptp(second) == 0:
        return min(2 * float(_rank_p(first, second)), 1)
    summaries = [(x.mean(), x.std(ddof=1), len(x)) for x in (first, second)]
    test = stats.ttest_ind_from_stats(*summaries[0], *summaries[1], False, alternative="less")
    return min(2 * float(test.pvalue), 1)


def fewer_p(first: np.ndarray, second: np.ndarray) -> float:
    """Returns the two-sided p-value that the first arm's shares are lower, by the rank test."""
    return min(2 * float(_rank_p(first, second)), 1)


def leads(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether the first arm has the lower median, or at equal medians no higher a mean."""
    first, second = _made_finite(first, second)
    return not first.size or (np.median(first), first.mean()) <= (np.median(second), second.mean())


def paired_difference(first: np.ndarray, second: np.ndarray) -> Difference:
    """Compares two arms' costs on the same seeds."""
    seeds, finite = len(first), bool(np.isfinite([first, second]).all())
    result = Difference(
        seeds=seeds, wins=int((first < second).sum()), ties=int((first == second).sum())
    )
    if seeds == 0:
        return result
    with np.errstate(invalid="ignore"):  # where both diverged
        median = float(np.median(np.where(first == second, 0, second - first)))
    gains = -np.subtract(*_made_finite(first, second))
    mean = float(gains.mean())
    result = dataclasses.replace(result, mean=mean if finite else math.nan, median=median)
    if seeds < 2 or not gains.any():
        return result
    result = dataclasses.replace(result, p=float(lead_p(first, second)))
    if np.ptp(gains) == 0:
        return dataclasses.replace(result, effect=math.copysign(math.inf, mean))
    deviation = float(gains.std(ddof=1))
    reach = _critical(seeds - 1) * deviation / math.sqrt(seeds)
    interval = (mean - reach, mean + reach) if finite else result.interval
    return dataclasses.replace(result, interval=interval, effect=mean / deviation)


def _made_finite(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A diverged run trails the worst other run by the range of them all."""
    costs = np.concatenate([first, second], axis=-1).astype(float)
    finite = np.isfinite(costs)
    worst = costs.max(axis=-1, keepdims=True, where=finite, initial=-math.inf)
    span = worst - costs.min(axis=-1, keepdims=True, where=finite, initial=math.inf)
    last = np.where(np.isfinite(worst), worst, 0) + np.where(span > 0, span, 1)
    return np.minimum(first, last), np.minimum(second, last)


def _student_p(gains: np.ndarray) -> np.ndarray:
    """Returns the one-sided p-value that the mean is above 0."""
    seeds, mean = gains.shape[-1], gains.mean(axis=-1)
    if seeds < 2:
        return np.ones_like(mean)
    with np.errstate(divide="ignore", invalid="ignore"):
        p = special.stdtr(seeds - 1, -mean / gains.std(axis=-1, ddof=1) * math.sqrt(seeds))
    # Counts can give every seed the same gain. Only the signs are evidence then.
    return np.where(np.ptp(gains, axis=-1) > 0, p, np.where(mean > 0, 2.0**-seeds, 1))


def _rank_p(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns the one-sided p-value that the first values tend to be lower."""
    method = "exact" if first.shape[-1] <= _MOST_SEEDS_EXACT else "asymptotic"
    return stats.mannwhitneyu(first, second, alternative="less", axis=-1, method=method).pvalue


def _either(student: np.ndarray, rank: np.ndarray) -> np.ndarray:
    return np.minimum(_CHANCES * np.fmin(student, rank), 1)


def _critical(freedom: int, level: float = LEVEL) -> float:
    return float(special.stdtrit(freedom, 1 - level / 2))


def middle_half(costs: np.ndarray) -> np.ndarray:
    """Returns the costs in order, without the best and the worst quarter, rounded down."""
    cut = len(costs) // 4
    return np.sort(costs)[cut : len(costs) - cut]


def interquartile_mean(costs: np.ndarray) -> Estimate:
    """The mean of the middle half (Agarwal et al. 2021), with Tukey and McLaughlin's interval.

    The interval has no upper end if a run diverged. A percentile bootstrap would be too narrow.
    """
    middle, finite = middle_half(costs), costs[np.isfinite(costs)]
    value = float(middle.mean()) if len(costs) else math.nan
    if len(middle) < 2 or len(finite) < 2:
        return Estimate(value)
    middle = np.minimum(middle, finite.max())
    squares = np.clip(costs, middle[0], middle[-1]).var() * len(costs)
    reach = _critical(len(middle) - 1) * math.sqrt(squares / (len(middle) * (len(middle) - 1)))
    high = value + reach if len(finite) == len(costs) else math.inf
    return Estimate(value, float(middle.mean()) - reach, high)


def expected_best(costs: np.ndarray) -> np.ndarray:
    """Returns the mean best cost of all subsets of 1, 2, ... trials (Dodge et al. 2019)."""
    ordered, total = np.sort(costs), len(costs)
    means = []
    for size in range(1, total + 1):
        # The trial of rank k is the best of a subset if the others come from those behind it.
        ranks = np.arange(total - size + 1)
        ways = special.gammaln(total - ranks) - special.gammaln(total - ranks - size + 1)
        possible = ordered[: len(ranks)]
        means.append(possible @ special.softmax(ways) if np.isfinite(possible[-1]) else math.inf)
    return np.array(means)


def next_draw(draws: np.ndarray) -> tuple[float, float]:
    """Returns the interval in which one more draw falls 99 times in 100, if draws are normal.

    Five measures are read together, so 95% intervals would fail real data one time in four.
    """
    reach = (
        _critical(len(draws) - 1, level=0.01) * draws.std(ddof=1) * math.sqrt(1 + 1 / len(draws))
    )
    return float(draws.mean() - reach), float(draws.mean() + reach)


def falling_p(steps: np.ndarray, costs: np.ndarray) -> tuple[float, float]:
    """Fits one slope to all seeds' costs, [seeds, steps]. Returns its fall, and one-sided p."""
    x, y = steps - steps.mean(), costs - costs.mean(axis=1, keepdims=True)
    slope = float((y @ x).mean() / (x @ x))
    freedom = y.size - len(y) - 1
    if freedom < 1 or slope >= 0:
        return -slope * np.ptp(steps), 1.0
    error = math.sqrt(np.square(y - slope * x).sum() / freedom / (len(y) * (x @ x)))
    return -slope * np.ptp(steps), float(special.stdtr(freedom, slope / error)) if error else 0.0


def holm(p_values: ArrayLike) -> np.ndarray:
    """Returns p-values adjusted so that the chance of any false finding is at most the level."""
    p_values = np.asarray(p_values, float)
    order = np.argsort(p_values, axis=-1, kind="stable")
    scaled = np.take_along_axis(p_values, order, -1) * np.arange(p_values.shape[-1], 0, -1)
    adjusted = np.minimum(np.maximum.accumulate(scaled, axis=-1), 1)
    return np.take_along_axis(adjusted, np.argsort(order, axis=-1), -1)


def seeds_needed(effect: float, comparisons: int) -> int | None:
    """Returns the seeds that find an effect of this size four times in five; None if very many."""
    seeds = np.arange(2, _MOST_SEEDS + 1)
    level = LEVEL / comparisons / _CHANCES  # one-sided
    if math.isinf(effect):
        enough = 2.0**-seeds <= level
    else:
        critical = stats.t.isf(level, seeds - 1)
        enough = stats.nct.sf(critical, seeds - 1, abs(effect) * np.sqrt(seeds)) >= _POWER
    return int(seeds[enough][0]) if enough.any() else None
