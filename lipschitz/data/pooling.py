"""Quantiles and bounds that are safe to store: none is a number that only a few rows have.

A scaling is saved with each run, and built into each export. So it is made of values that many rows
share, and of the rounded means of pools of neighbouring values.
"""

import math

import numpy as np
from scipy import special

FEWEST_ROWS = 5  # that share a stored value, or are pooled into one; a group counts as one row
_MOST_POOLS = 33
_MOST_SPIKES = 256


def quantile_function(
    values: np.ndarray, groups: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Returns rising shares and the values at them, between which the quantile function is a line.

    A spike, which is a value that many rows have, stands twice: at each end of its shares.

    Args:
        values: A column's numbers, none of them missing.
        groups: The group of each, if some belong together.
    """
    ordered = np.sort(values)
    apart = ordered if groups is None else _one_for_each_group(values, groups)
    different, counts = np.unique(apart, return_counts=True)
    is_spike = counts >= FEWEST_ROWS
    if len(different) > _MOST_SPIKES:
        is_spike &= counts >= len(apart) / _MOST_SPIKES
    spikes = different[is_spike]
    rest = apart[~np.repeat(is_spike, counts)]
    if len(spikes) and len(rest) < FEWEST_ROWS:
        pooled = np.zeros(0)
    else:
        pooled = np.setdiff1d([rounded_mean(pool) for pool in _pools(rest)], spikes)

    def below(knots: np.ndarray) -> np.ndarray:
        return np.searchsorted(ordered, knots) / len(ordered)

    def up_to(knots: np.ndarray) -> np.ndarray:
        return np.searchsorted(ordered, knots, "right") / len(ordered)

    levels = np.concatenate([below(spikes), up_to(spikes), (below(pooled) + up_to(pooled)) / 2])
    # A knot at either end of the shares would stand for a score far beyond those of all others.
    tail = 0.5 / len(ordered)
    levels[2 * len(spikes) :] = levels[2 * len(spikes) :].clip(tail, 1 - tail)
    quantiles = np.concatenate([spikes, spikes, pooled])
    order = np.lexsort([levels, quantiles])
    return levels[order], quantiles[order]


def rounded_mean(pool: np.ndarray) -> float:
    """Returns a round number near the mean of some values, and within their range."""
    mean = float(pool.mean())
    if spread := float(np.ptp(pool)):
        # The mean lies at least this far inside the range, so the rounding cannot leave it.
        room = min(mean - pool.min(), pool.max() - mean) or spread
        return round(mean, -math.floor(math.log10(room)))
    return one_digit(mean)


def one_digit(value: float) -> float:
    """Returns a number rounded to its first digit."""
    return float(f"{value:.0e}")


def rounded_range(low: float, high: float) -> tuple[float, float]:
    """Returns round numbers around two others, with two digits of the distance between them."""
    if low == high:
        return low, high
    digits = 1 - math.floor(math.log10(high - low))
    step = 10.0**-digits
    return (
        round(math.floor(round(low / step, 9)) * step, digits),
        round(math.ceil(round(high / step, 9)) * step, digits),
    )


def _one_for_each_group(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Returns the values in order, without the repeats of a value within a group."""
    order = np.lexsort([groups, values])
    is_new = (np.diff(values[order]) != 0) | (np.diff(groups[order]) != 0)
    return values[order][np.append(True, is_new)]


def _pools(ordered: np.ndarray) -> list[np.ndarray]:
    """Cuts values into runs, evenly in normal scores, so that the tails get their share of them."""
    count = len(ordered)
    fewest = min(FEWEST_ROWS, max(count // 2, 2))
    if count < 2 * fewest:
        return [ordered]
    reach = special.ndtri(1 - fewest / count)
    wanted = count * special.ndtr(np.linspace(-reach, reach, _MOST_POOLS - 1))
    cuts = [fewest]
    for cut in wanted.round().astype(int):
        if cuts[-1] + fewest <= cut <= count - 2 * fewest:
            cuts.append(cut)
    if cuts[-1] + fewest <= count - fewest:
        cuts.append(count - fewest)
    return np.split(ordered, cuts)
