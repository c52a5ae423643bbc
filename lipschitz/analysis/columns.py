"""Which columns of a table the generators get most wrong."""

from collections.abc import Sequence

import numpy as np

from lipschitz.data import summary
from lipschitz.data.summary import Histogram


def worst_shaped(
    categorical: Sequence[bool], real: Sequence[Histogram], *generated: np.ndarray
) -> np.ndarray:
    """Returns the columns' places, from the one whose distribution is furthest off on average."""
    distances = [
        np.mean([_distance(histogram, rows[:, place], categorical[place]) for rows in generated])
        for place, histogram in enumerate(real)
    ]
    return np.argsort(np.negative(distances), kind="stable")


def _distance(real: Histogram, generated: np.ndarray, categorical: bool) -> float:
    """Returns the total variation, or Kolmogorov and Smirnov's statistic at the bins' edges."""
    excess = real.shares - real.of(generated)
    if categorical:
        return float(np.abs(excess).sum() / 2)
    missing = -excess.sum()  # which counts as the lowest value
    return float(np.abs(np.cumsum([missing, *excess])).max())


def worst_correlated(real: np.ndarray, *generated: np.ndarray) -> np.ndarray:
    """Returns the columns' places, from the one with the largest error in a correlation.

    Args:
        real: The real correlations of the first columns.
        generated: Each generator's rows.
    """
    found = np.array([summary.correlations(rows[:, : len(real)]) for rows in generated])
    errors = np.nan_to_num(np.abs(found - real)).mean(axis=0)
    return np.argsort(-errors.max(axis=0), kind="stable")
