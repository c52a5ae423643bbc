"""Estimates from few seeds. A cost is lower when better, and infinite for a diverged run.

Seeds that divide one pool of data between training and test are not independent, and more of them
cannot make up for the pool's own luck. `overlap` allows for that, as Nadeau and Bengio (2003) do.
It is the number of test examples over that of the pool's others, and 0 for independent seeds.
"""

import dataclasses
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

LEVEL = 0.05
# The smallest of a few p-values is multiplied by this. The tests mostly agree: on normal gains, the
# choice raises the rate of false findings by a quarter at most.
_CHOICE = 1.5
_POWER = 0.8
_MOST_SEEDS = 1000
_MOST_SEEDS_EXACT = 25  # beyond which the rank test's normal approximation is as good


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


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Difference:
    """How much lower one arm's cost is than another's, over the seeds that both have.

    Attributes:
        gains: The first arm's advantage on each seed. A diverged run trails the worst other run by
            the range of them all.
        overlap: Of the seeds' data.
        first_diverged: Whether a run of the first arm diverged.
        second_diverged: Likewise.
    """

    gains: np.ndarray
    overlap: float = 0.0
    first_diverged: bool = False
    second_diverged: bool = False

    @property
    def seeds(self) -> int:
        """The number of pairs."""
        return len(self.gains)

    @property
    def wins(self) -> int:
        """The pairs in which the first arm's cost is lower."""
        return int((self.gains > 0).sum())

    @property
    def has_diverged(self) -> bool:
        """Whether any run did, so that the size of the lead says little."""
        return self.first_diverged or self.second_diverged

    @property
    def mean(self) -> float:
        """The lead."""
        return float(self.gains.mean()) if self.seeds else math.nan

    @property
    def effect(self) -> float:
        """The lead in standard deviations."""
        if self.seeds < 2 or not self.gains.any():
            return 0.0
        if not np.ptp(self.gains):
            return math.copysign(math.inf, self.mean)
        return self.mean / float(self.gains.std(ddof=1))

    @property
    def p(self) -> float:
        """`lead_p`, before any correction for other comparisons."""
        return float(lead_p(self.gains, self.overlap))

    def interval(self, level: float = LEVEL) -> tuple[float, float]:
        """Returns the lead's interval, which lies above 0 just if `p` is at most the level.

        It is open on the side of a run that diverged, unless that would hide a certain lead.
        """
        low = _lowest_mean(self.gains, self.overlap, level)
        high = -_lowest_mean(-self.gains, self.overlap, level)
        if self.first_diverged and low <= 0:
            low = -math.inf
        if self.second_diverged and high >= 0:
            high = math.inf
        return low, high

    @property
    def improvement(self) -> Estimate:
        """The chance that the first arm wins on a new seed, with Clopper and Pearson's interval."""
        won = self.wins + (self.gains == 0).sum() / 2
        lost = self.seeds - won
        return Estimate(
            won / self.seeds if self.seeds else math.nan,
            float(special.betaincinv(won, lost + 1, LEVEL / 2)) if won else 0.0,
            float(special.betaincinv(won + 1, lost, 1 - LEVEL / 2)) if lost else 1.0,
        )


def lead_p(gains: np.ndarray, overlap: float = 0.0) -> np.ndarray:
    """Returns the two-sided p-value that the mean gain is above 0; 1 if it is not.

    It is the best of the tests of `_estimates`, with a factor that pays for the choice. The
    last axis of `gains` is the seeds.
    """
    seeds = gains.shape[-1]
    if seeds < 2:
        return np.ones(gains.shape[:-1])
    with np.errstate(divide="ignore", invalid="ignore"):
        one_sided = [
            np.where(error > 0, special.stdtr(freedom, -mean / error), 1)
            for mean, error, freedom in _estimates(gains, overlap)
        ]
    # Counts can give every seed the same gain. Only the signs are evidence then.
    signs = np.where(gains[..., 0] > 0, 2.0**-seeds, 1)
    best = np.where(np.ptp(gains, axis=-1) > 0, _CHOICE * np.min(one_sided, axis=0), signs)
    return np.minimum(2 * best, 1)


def _lowest_mean(gains: np.ndarray, overlap: float, level: float) -> float:
    """Returns the lower end of the interval that belongs to `lead_p`."""
    seeds = len(gains)
    if seeds < 2:
        return -math.inf
    if not np.ptp(gains):
        return float(gains[0]) if 2 * 2.0**-seeds <= level else -math.inf
    return max(
        float(mean - _critical(freedom, level / _CHOICE) * error)
        for mean, error, freedom in _estimates(gains, overlap)
        if error
    )


def _estimates(gains: np.ndarray, overlap: float) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """Yields estimates that are at most the mean gain, with their errors and freedoms.

    The first is Student's. One very bad run of the other arm blunts it, although that run only adds
    to the lead. So the others cut the largest gain, or the largest fifth of them, down to the next
    one. They pay for that in their error and their freedom, as Tukey and McLaughlin's test does.
    """
    seeds = gains.shape[-1]
    ordered = np.sort(gains, axis=-1)
    fifth = seeds // 5
    for cut in {0, min(1, fifth), fifth}:
        freedom = seeds - 1 - cut
        capped = np.minimum(ordered, ordered[..., freedom, np.newaxis])
        deviation = np.where(np.ptp(capped, axis=-1) > 0, capped.std(axis=-1, ddof=1), 0)
        error = deviation * (seeds - 1) / freedom * math.sqrt(1 / seeds + overlap)
        yield capped.mean(axis=-1), error, freedom


def gains_of(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns how much lower the first arm's cost is on each seed, which is the last axis."""
    first, second = _made_finite(first, second)
    return second - first


def pooled_gains(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns each seed's mean gain over the conditions, from costs [..., conditions, seeds].

    Conditions share their seeds, so each seed counts once. Each condition weighs the same, since
    its gains are taken in units of their typical size.
    """
    gains = gains_of(first, second)
    size = np.sqrt(np.square(gains).mean(axis=-1, keepdims=True))
    return (gains / np.where(size > 0, size, 1)).mean(axis=-2)


def fewer_p(first: np.ndarray, second: np.ndarray) -> float:
    """Returns the two-sided p-value that the first arm's shares are lower, by the rank test."""
    return min(2 * float(_rank_p(first, second)), 1)


def leads(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether the first arm's mean cost is no higher."""
    return not first.size or gains_of(first, second).mean() >= 0


def paired_difference(first: np.ndarray, second: np.ndarray, overlap: float = 0.0) -> Difference:
    """Compares two arms' costs on the same seeds; [conditions, seeds] are pooled."""
    gains = gains_of(first, second)
    if first.ndim > 1:
        gains = pooled_gains(first, second) if first.size else np.zeros(0)
    return Difference(
        gains=gains,
        overlap=overlap,
        first_diverged=bool(np.isinf(first).any()),
        second_diverged=bool(np.isinf(second).any()),
    )


def _made_finite(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A diverged run trails the worst other run by the range of them all."""
    costs = np.concatenate([first, second], axis=-1).astype(float)
    finite = np.isfinite(costs)
    worst = costs.max(axis=-1, keepdims=True, where=finite, initial=-math.inf)
    span = worst - costs.min(axis=-1, keepdims=True, where=finite, initial=math.inf)
    last = np.where(np.isfinite(worst), worst, 0) + np.where(span > 0, span, 1)
    return np.minimum(first, last), np.minimum(second, last)


def _rank_p(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns the one-sided p-value that the first values tend to be lower."""
    method = "exact" if first.shape[-1] <= _MOST_SEEDS_EXACT else "asymptotic"
    return stats.mannwhitneyu(first, second, alternative="less", axis=-1, method=method).pvalue


def _critical(freedom: int, level: float = LEVEL) -> float:
    return float(special.stdtrit(freedom, 1 - level / 2))


def middle_half(costs: np.ndarray) -> np.ndarray:
    """Returns the costs in order, without the best and the worst quarter, rounded down."""
    cut = len(costs) // 4
    return np.sort(costs)[cut : len(costs) - cut]


def interquartile_mean(costs: np.ndarray, overlap: float = 0.0) -> Estimate:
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
    reach *= math.sqrt(1 + len(costs) * overlap)
    high = value + reach if len(finite) == len(costs) else math.inf
    return Estimate(value, float(middle.mean()) - reach, high)


def mean(values: np.ndarray, overlap: float = 0.0) -> Estimate:
    """Returns the mean over seeds, with Student's interval."""
    value = float(values.mean())
    if len(values) < 2:
        return Estimate(value)
    error = float(values.std(ddof=1)) * math.sqrt(1 / len(values) + overlap)
    reach = _critical(len(values) - 1) * error
    return Estimate(value, value - reach, value + reach)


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


def holm(p_values: ArrayLike, *, at_most: float = 1.0) -> np.ndarray:
    """Returns p-values adjusted so that the chance of any false finding is at most the level."""
    p_values = np.asarray(p_values, float)
    order = np.argsort(p_values, axis=-1, kind="stable")
    scaled = np.take_along_axis(p_values, order, -1) * np.arange(p_values.shape[-1], 0, -1)
    adjusted = np.minimum(np.maximum.accumulate(scaled, axis=-1), at_most)
    return np.take_along_axis(adjusted, np.argsort(order, axis=-1), -1)


def seeds_needed(effect: float, comparisons: int, overlap: float = 0.0) -> int | None:
    """Returns the seeds that find an effect of this size four times in five; None if very many.

    With an overlap, the error never falls below the root of it, so no number may be enough.
    """
    seeds = np.arange(2, _MOST_SEEDS + 1)
    level = LEVEL / comparisons / 2  # one-sided
    if math.isinf(effect):
        enough = 2.0**-seeds <= level
    else:
        critical = stats.t.isf(level / _CHOICE, seeds - 1)
        shift = abs(effect) / np.sqrt(1 / seeds + overlap)
        enough = stats.nct.sf(critical, seeds - 1, shift) >= _POWER
    return int(seeds[enough][0]) if enough.any() else None
