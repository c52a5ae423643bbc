"""The optimal one-to-one matching of two sets of points."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

_SMALL = 200  # up to this size, guessing the prices takes longer than it saves
_BLURS = (0.2, 0.05, 0.012, 0.003, 0.0007)  # in standard deviations of the distances
_SWEEPS = (1, 1, *[1.65] * 12)  # how far each one goes, where 1 is to the exact sums


def match(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the partner in `second` of each of `first`, and the Euclidean distance to it."""
    costs = cdist(first.reshape(len(first), -1), second.reshape(len(second), -1))
    partners = cheapest(costs)
    return partners, costs[np.arange(len(costs)), partners]


def cheapest(costs: np.ndarray) -> np.ndarray:
    """Returns the column for each row of a square table, such that the total cost is least."""
    return linear_sum_assignment(costs - _prices(costs) if len(costs) > _SMALL else costs)[1]


def _prices(costs: np.ndarray) -> np.ndarray:
    """Guesses the dual solution, a price for each column, by Sinkhorn's iteration.

    Every matching pays each price once, so no guess can change which is the best. A good one makes
    the exact search several times shorter.
    """
    prices, scale = np.zeros(len(costs)), costs.std()
    if not 0 < scale < np.inf:
        return prices
    rest = ((costs - costs.min()) / scale).astype(np.float32)
    kernel = np.empty_like(rest)
    for blur in _BLURS:
        rest -= rest.min(axis=1, keepdims=True)
        kernel = np.multiply(rest, -1 / blur, out=kernel)
        np.exp(np.maximum(kernel, -30, out=kernel), out=kernel)
        with np.errstate(all="ignore"):
            change = np.nan_to_num(blur * np.log(_column_weights(kernel)), posinf=0, neginf=0)
        rest -= change
        prices += change
    return prices * scale


def _column_weights(kernel: np.ndarray) -> np.ndarray:
    """Scales rows and columns in turn towards sums of one. Overshooting gets there sooner."""
    rows = columns = np.ones(len(kernel), np.float32)
    for power in _SWEEPS:
        rows = rows * (rows * (kernel @ columns)) ** -power
        columns = columns * (columns * (rows @ kernel)) ** -power
    return columns
