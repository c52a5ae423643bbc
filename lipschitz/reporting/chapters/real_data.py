"""Real data in a plane: as points where the report may show them, and otherwise as counts."""

import numpy as np
import pandas as pd

from lipschitz.data import summary
from lipschitz.reporting import rows
from lipschitz.reporting.chapters.selection import MedianRun
from lipschitz.reporting.drawings.marks import Element


def in_plane(median: MedianRun, most: int) -> pd.DataFrame:
    """Returns the `x` and `y` of up to `most` points, or of each bin with its `count` of rows."""
    if median.real:
        x, y = plane(median, median.real["real"])[:most].T
        return rows.part(rows.REAL_DATA, Element.REAL, panel=median.title, x=x, y=y)
    real = summary.read(median.arrays)
    if not real or not real.plane:
        return pd.DataFrame()
    table, *edges = real.plane
    x, y = (((ends[1:] + ends[:-1]) / 2)[n] for ends, n in zip(edges, table.nonzero(), strict=True))
    count = table[table.nonzero()]
    return rows.part(rows.REAL_DATA, Element.REAL, panel=median.title, x=x, y=y, count=count)


def plane(median: MedianRun, examples: np.ndarray) -> np.ndarray:
    """Returns the first two columns of numbers."""
    columns = np.flatnonzero(np.logical_not(median.space.categorical))[:2]
    return examples.reshape(len(examples), -1)[:, columns]


def caption(medians: list[MedianRun]) -> str:
    """Returns a sentence that explains the squares, if any are drawn."""
    if all(median.real for median in medians):
        return ""
    return " Real data is drawn as counts in bins: a square's area is the number of its rows."
