"""One number never exceeds another, as the day of an order never does that of its delivery."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from lipschitz.data.rules.base import Heading, Rule
from lipschitz.data.rules.evidence import Evidence

_FIRST_LOOK = 200  # rows, which refute nearly every candidate
_MOST_WEIGHED = 20_000  # rows, since weighing them takes two sorts for each candidate


@dataclasses.dataclass(frozen=True, kw_only=True)
class Order(Rule):
    """`lower` is at most `upper`. A row in which either is missing or special obeys it."""

    lower: int
    upper: int

    def broken(self, rows: np.ndarray) -> np.ndarray:
        return rows[:, self.lower] > rows[:, self.upper]

    def in_words(self, headings: Sequence[Heading]) -> str:
        return f"{headings[self.lower].name!r} never exceeds {headings[self.upper].name!r}"


def find(evidence: Evidence, level: float) -> Iterator[Order]:
    """Yields the orders that hold, of which chance gives any with at most this probability."""
    candidates = list(itertools.permutations(evidence.numeric, 2))
    weighed = evidence.independent[:_MOST_WEIGHED]
    for lower, upper in candidates:
        rule = Order(lower=lower, upper=upper)
        if rule.broken(evidence.rows[:_FIRST_LOOK]).any() or rule.broken(evidence.rows).any():
            continue
        if log_chance(weighed[:, lower], weighed[:, upper]) <= math.log(level / len(candidates)):
            yield rule


def log_chance(lower: np.ndarray, upper: np.ndarray) -> float:
    """Returns the log of the chance that the order would hold if one column were shuffled.

    From the largest down, each lower value must draw one of the upper values that reach it and
    are not taken yet. The chance is 1 if the two ranges do not overlap.
    """
    known = ~np.isnan(lower) & ~np.isnan(upper)
    count = np.count_nonzero(known)
    reaching = count - np.searchsorted(np.sort(upper[known]), np.sort(lower[known])[::-1])
    taken = np.arange(count)
    return float(np.log((reaching - taken) / (count - taken)).sum())
