"""Where to search next, once the best of a sweep's points is known."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from lipschitz.config import typecheck
from lipschitz.config.study_settings import Sweep, rounded

Point = dict[str, Any]

_SHARE_OF_A_RANGE = 1 / 3  # by which one round extends it


@dataclasses.dataclass(frozen=True)
class _Axis:
    """A swept number, with the steps by which it is extended down and up, on its own scale."""

    key: str
    logarithmic: bool
    down: float
    up: float

    def place(self, point: Point) -> float:
        return math.log(point[self.key]) if self.logarithmic else point[self.key]

    def value(self, place: float) -> float:
        value = math.exp(place) if self.logarithmic else round(place, 12)
        return round(value) if typecheck.takes_whole_numbers(self.key) else rounded(value)


def beyond_the_edges(sweep: Sweep, tried: list[Point], best: Point) -> list[Point]:
    """Returns the points past each edge that `best` lies at; none if it lies inside.

    The points along that edge are repeated one step further out. So a grid stays a grid, and a
    range is searched as densely as before.
    """
    new: list[Point] = []
    for axis in _axes(sweep):
        places, edge = [axis.place(point) for point in tried], axis.place(best)
        if edge in (min(places), max(places)):
            step = axis.up if edge == max(places) else -axis.down
            along = [x for x in tried + new if abs(axis.place(x) - edge) < 0.999 * abs(step)]
            new += [x | {axis.key: axis.value(axis.place(x) + step)} for x in along]
    return new


def between(sweep: Sweep, ranked: list[Point]) -> Iterator[Point]:
    """Yields points between the best and the others, for an arm that has trials to spare."""
    best, *others = ranked
    axes = list(_axes(sweep))
    for share in (1 / 2, 1 / 4, 3 / 4):
        for other in others:
            yield best | {
                axis.key: axis.value(axis.place(best) * (1 - share) + axis.place(other) * share)
                for axis in axes
            }


def _axes(sweep: Sweep) -> Iterator[_Axis]:
    """A grid goes on by equal ratios, unless it is evenly spaced or not positive.

    Of a list of grids, only what varies in each of them is an axis. The rest moves together.
    """
    for key in sweep.grids[0]:
        lists = [grid.get(key, []) for grid in sweep.grids]
        if all(len(x) > 1 and all(type(value) in (int, float) for value in x) for x in lists):
            values = {value for x in lists for value in x}
            gaps = np.diff(ordered := sorted(values))
            even = len(gaps) > 1 and np.allclose(gaps, gaps[0], atol=0)
            logarithmic = ordered[0] > 0 and not even
            steps = np.diff(np.log(ordered)) if logarithmic else gaps
            yield _Axis(key, logarithmic, float(steps[0]), float(steps[-1]))
    for key, (low, high, *scale) in (sweep.ranges or {}).items():
        step = _SHARE_OF_A_RANGE * (math.log(high / low) if scale == ["log"] else high - low)
        yield _Axis(key, scale == ["log"], step, step)
