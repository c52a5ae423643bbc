"""Real rows as counts in bins, which a report can draw and a study can keep without the rows."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from lipschitz.data import pooling
from lipschitz.data.space import Space

_MOST_COLUMNS = 1000  # that are counted
_MOST_CORRELATED = 500
_FEWEST_BINS = 8
_MOST_BINS = 40
_ROWS_A_BIN = 8
_MOST_CELLS_A_SIDE = 30  # of the plane
_PREFIX = "summary_"


class Histogram(NamedTuple):
    """A column's share of the rows in each bin. A category's bin lies around its code."""

    edges: np.ndarray
    shares: np.ndarray

    def of(self, values: np.ndarray) -> np.ndarray:
        """Returns the shares of other values in the same bins."""
        return _counts(values, self.edges) / len(values)


class Summary:
    """Reads what `summarise` returned.

    Attributes:
        count: The number of rows.
        histograms: Of the first columns.
        correlations: Between the first columns of numbers, to two decimals.
        plane: The counts of the first two columns of numbers, [x, y], and the edges along each; or
            None if there are not two.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        own = {x.removeprefix(_PREFIX): arrays[x] for x in arrays if x.startswith(_PREFIX)}
        self.count = int(own["count"])
        ends = np.cumsum(own["bins"])[:-1]
        edges = np.split(own["edges"], ends + np.arange(1, len(ends) + 1))
        shares = np.split(own["counts"] / self.count, ends)
        self.histograms = [Histogram(*pair) for pair in zip(edges, shares, strict=True)]
        self.correlations = own["correlations"].astype(float).round(2)
        self.plane = (own["plane"], *own["plane_edges"]) if "plane" in own else None


def read(arrays: Mapping[str, np.ndarray]) -> Summary | None:
    """Returns the summary among some arrays, if there is one."""
    return Summary(arrays) if any(map(is_part, arrays)) else None


def is_part(name: str) -> bool:
    """Whether an array's name is one that `summarise` gives."""
    return name.startswith(_PREFIX)


def summarise(examples: np.ndarray, space: Space) -> dict[str, np.ndarray]:
    """Returns arrays that describe some examples, in the data's units. Images get none."""
    if space.kind == "image":
        return {}
    rows = examples.reshape(len(examples), -1).astype(np.float64)
    edges = [_edges(rows[:, x], space, x) for x in range(min(rows.shape[1], _MOST_COLUMNS))]
    numbers = rows[:, np.logical_not(space.categorical)]
    arrays = {
        "count": np.array(len(rows)),
        "bins": np.array([len(x) - 1 for x in edges]),
        "edges": np.concatenate(edges),
        "counts": np.concatenate([_counts(rows[:, n], x) for n, x in enumerate(edges)]),
        "correlations": correlations(numbers[:, :_MOST_CORRELATED]).round(2).astype(np.float16),
    }
    if numbers.shape[1] > 1:
        arrays["plane"], arrays["plane_edges"] = _plane(numbers[:, :2])
    return {_PREFIX + name: array for name, array in arrays.items()}


def correlations(rows: np.ndarray) -> np.ndarray:
    """Returns Pearson's correlations between columns, with NaN for a constant one."""
    return pd.DataFrame(rows).corr().to_numpy()


def _edges(values: np.ndarray, space: Space, place: int) -> np.ndarray:
    """Returns the edges of a column's bins. Whole numbers get whole bins."""
    if space.categorical[place]:
        return np.arange(len(space.encodings[place].categories) + 1) - 0.5
    known = values[~np.isnan(values)]
    low, high = _usual_range(known)
    bins = min(max(len(known) // _ROWS_A_BIN, _FEWEST_BINS), _MOST_BINS)
    if np.array_equal(known, known.round()) and max(-low, high) < 1e12:
        width = np.ceil((high - low + 1) / bins)
        return np.arange(math.floor(low) - width, high + 2 * width, width) - 0.5
    return _even_edges(low, high, bins, margin=0.25)


def _usual_range(known: np.ndarray) -> tuple[float, float]:
    """Returns round numbers between which nearly all the values lie."""
    if not len(known):
        return 0.0, 0.0
    low, high = map(float, np.quantile(known, [0.005, 0.995], method="nearest"))
    if low == high and len(known) < pooling.FEWEST_ROWS:
        return pooling.one_digit(low), pooling.one_digit(low)
    return pooling.rounded_range(low, high)


def _even_edges(low: float, high: float, bins: int, margin: float) -> np.ndarray:
    room = margin * (high - low) or max(abs(low) * 1e-3, 0.5)
    return np.linspace(low - room, high + room, bins + 1)


def _counts(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The outer bins also hold all that lies beyond them, and a missing number is in none."""
    known = values[~np.isnan(values)]
    return np.histogram(known.clip(edges[0], edges[-1]), edges)[0].astype(np.int32)


def _plane(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    points = points[~np.isnan(points).any(axis=1)]
    bins = min(max(math.isqrt(len(points)), _FEWEST_BINS), _MOST_CELLS_A_SIDE)
    edges = np.array([_even_edges(*_usual_range(x), bins, margin=0.05) for x in points.T])
    counts, _ = np.histogramdd(points.clip(edges[:, 0], edges[:, -1]), list(edges))
    return counts.astype(np.int32), edges
