"""Real data in a plane: as points where the report may show them, and otherwise as counts."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lipschitz.data import summary
from lipschitz.reporting.chapters.selection import MedianRun

_LARGEST_SQUARE = 16  # its area, in square points


def draw(panel: Axes, median: MedianRun, colour: str, most: int, **look: Any) -> None:
    """Draws the first two columns of numbers. `most` and `look` are for points."""
    if median.real:
        panel.plot(*plane(median, median.real["real"])[:most].T, ".", color=colour, mew=0, **look)
    elif len(cells := counts(median)):
        areas = _LARGEST_SQUARE * cells["count"] / cells["count"].max()
        panel.scatter(cells["x"], cells["y"], areas, colour, marker="s", lw=0, alpha=0.7, zorder=3)


def plane(median: MedianRun, examples: np.ndarray) -> np.ndarray:
    """Returns the first two columns of numbers."""
    columns = np.flatnonzero(np.logical_not(median.space.categorical))[:2]
    return examples.reshape(len(examples), -1)[:, columns]


def counts(median: MedianRun) -> pd.DataFrame:
    """Returns the middle and the `count` of each bin that holds real rows."""
    real = summary.read(median.arrays)
    if not real or not real.plane:
        return pd.DataFrame(columns=["x", "y", "count"])
    table, *edges = real.plane
    x, y = (((ends[1:] + ends[:-1]) / 2)[n] for ends, n in zip(edges, table.nonzero(), strict=True))
    return pd.DataFrame({"x": x, "y": y, "count": table[table.nonzero()]})


def caption(medians: list[MedianRun]) -> str:
    """Returns a sentence that explains the squares, if any are drawn."""
    if all(median.real for median in medians):
        return ""
    return " Real data is drawn as counts in bins: a square's area is the number of its rows."
