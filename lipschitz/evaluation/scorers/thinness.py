"""Whether samples have shrunk to a line or a sheet, which may still cross every region."""

import functools

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import randomized_svd

from lipschitz.evaluation.scorer import SampleScorer
from lipschitz.evaluation.two_sample import as_rows
from lipschitz.measures import share

_MOST_DIRECTIONS = 8
_FEWEST_A_DIRECTION = 6  # examples, or a sample would be flat in some direction by chance
_FLAT = 0.2  # of the real examples' width
_NEAR = 0.2  # of their root mean square distance from their centre
_NEIGHBOURS = 5


class Thinness(SampleScorer):
    """Two shares that are about 1 for any samples as wide as the data, however blurred.

    The span sees samples that are flat, in any number of dimensions. The nearness sees a curve that
    bends, where there are few dimensions.
    """

    measures = (
        share(
            "generator_span",
            "span",
            lower_is_better=False,
            ranks=False,
            meaning="The share of the data's spread along which the samples are not flat.",
        ),
        share(
            "generator_nearness",
            "nearness",
            lower_is_better=False,
            ranks=False,
            meaning="The share of real examples that have a sample near them.",
        ),
    )
    shows_failure = True

    def compare(self, samples: np.ndarray) -> dict[str, float]:
        if not np.ptp(self._rows, axis=0).any():  # data of one point has nothing to collapse from
            return {"generator_span": 1.0, "generator_nearness": 1.0}
        rows = as_rows(samples)
        return {"generator_span": self._span(rows), "generator_nearness": self._nearness(rows)}

    def _span(self, samples: np.ndarray) -> float:
        """Returns the share of the data's spread in directions where the samples are not flat."""
        projected = samples @ self._main_directions.T
        # The samples' own axes hold the direction in which they are thinnest.
        _, axes = np.linalg.eigh(np.atleast_2d(np.cov(projected.T)))
        real_widths = _widths(self._rows @ self._main_directions.T @ axes)
        if not real_widths.any():
            return 1.0
        is_spanned = _widths(projected @ axes) >= _FLAT * real_widths
        return float(np.average(is_spanned, weights=real_widths**2))

    def _nearness(self, samples: np.ndarray) -> float:
        """Returns the share of real examples that have a sample anywhere near them."""
        distances, _ = NearestNeighbors(n_neighbors=1).fit(samples).kneighbors(self._rows)
        return float(np.mean(distances[:, 0] <= self._radii))

    @functools.cached_property
    def _rows(self) -> np.ndarray:
        return as_rows(self.real)

    @functools.cached_property
    def _main_directions(self) -> np.ndarray:
        count = max(min(_MOST_DIRECTIONS, len(self._rows) // _FEWEST_A_DIRECTION), 1)
        return randomized_svd(self._rows - self._rows.mean(axis=0), count, random_state=0)[2]

    @functools.cached_property
    def _radii(self) -> np.ndarray:
        """In many dimensions all examples are far apart, so a radius follows their neighbours."""
        search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(self._rows) - 1))
        distances, _ = search.fit(self._rows).kneighbors()
        return np.maximum(2 * distances[:, -1], _NEAR * np.sqrt(self._rows.var(axis=0).sum()))


def _widths(values: np.ndarray) -> np.ndarray:
    """Returns the range of each column's middle nine tenths, which a rare outlier does not move."""
    return np.ptp(np.quantile(values, [0.05, 0.95], axis=0), axis=0)
