"""Which columns of a table the generators get most wrong."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lipschitz.data.columns import shape_distance

_MOST_CORRELATED = 500  # columns that are looked at


def worst_shaped(
    categorical: Sequence[bool], real: np.ndarray, *generated: np.ndarray
) -> np.ndarray:
    """Returns the columns' places, from the one whose distribution is furthest off on average."""
    distances = [
        np.mean([shape_distance(real[:, n], rows[:, n], categorical=kind) for rows in generated])
        for n, kind in enumerate(categorical)
    ]
    return np.argsort(np.negative(distances), kind="stable")


def correlations(rows: np.ndarray) -> np.ndarray:
    """Returns Pearson's correlations between columns, with NaN for a constant one."""
    return pd.DataFrame(rows).corr().to_numpy()


def worst_correlated(real: np.ndarray, *generated: np.ndarray) -> np.ndarray:
    """Returns the columns' places, from the one with the largest error in a correlation."""
    truth, *found = (correlations(rows[:, :_MOST_CORRELATED]) for rows in (real, *generated))
    errors = np.nan_to_num(np.abs(np.array(found) - truth)).mean(axis=0)
    order = np.argsort(-errors.max(axis=0), kind="stable")
    return np.append(order, np.arange(len(order), real.shape[1]))
