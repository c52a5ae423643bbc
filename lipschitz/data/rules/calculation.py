"""A column is the sum, difference or product of two others, or repeats one, up to its rounding."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self

import numpy as np
from scipy import special

from lipschitz.data import specials
from lipschitz.data.rules.base import Formula, Heading, is_label
from lipschitz.data.rules.evidence import Evidence

MOST_COLUMNS = 50
_FIRST_LOOK = 2000  # rows, on which all candidates are tried at once
_FEWEST_ROWS = 3
_FINE = 0.01  # of a column's deviation, below which its own rounding may explain a mismatch
_SINGLE_PRECISION = 1e-6
_DOUBLE_PRECISION = 1e-13

Operation = Literal["copy", "product", "sum", "difference"]
# In this order, a column is given a product before a sum, since only a sum can be turned around.
OPERATIONS: tuple[Operation, ...] = ("copy", "product", "sum", "difference")
_WORDS = {"copy": "", "product": " times ", "sum": " plus ", "difference": " minus "}


def result(operation: Operation, first: Any, last: Any) -> Any:
    """Returns the unrounded result, of arrays or of tensors. A copy's one source is both."""
    match operation:
        case "copy":
            return first
        case "product":
            return first * last
        case "sum":
            return first + last
        case "difference":
            return first - last


@dataclasses.dataclass(frozen=True, kw_only=True)
class Calculation(Formula):
    """The target is calculated from its sources, wherever all of them hold numbers.

    It is left out of the networks if it is missing exactly where a source is missing or special.

    Attributes:
        operation: What is done with the sources, in their order.
        decimals: To which the target is rounded, if it is.
        errors: How far the first and the last source may be from the values that were calculated
            with, if they were rounded afterwards.
    """

    operation: Operation
    decimals: int | None = None
    errors: tuple[float, float] = (0.0, 0.0)

    def broken(self, rows: np.ndarray) -> np.ndarray:
        return np.abs(rows[:, self.target] - self._result(rows)) > self._tolerance(rows)

    def surviving(self, rows: np.ndarray) -> Self | None:
        if self.broken(rows).any():
            return None
        if np.array_equal(specials.tags(rows[:, self.target]), specials.tags(self._result(rows))):
            return self
        return dataclasses.replace(self, is_left_out=False)

    def compute(self, rows: np.ndarray) -> np.ndarray:
        values = self._result(rows)
        if self.decimals is not None:
            values = values.round(self.decimals) + 0.0  # Adding zero turns -0 into 0.
        if self.is_left_out:
            return values
        generated = rows[:, self.target]
        return np.where(np.isnan(values) | np.isnan(generated), generated, values)

    def in_words(self, headings: Sequence[Heading]) -> str:
        names = (repr(headings[place].name) for place in self.sources)
        return f"{headings[self.target].name!r} is {_WORDS[self.operation].join(names)}"

    def log_chance(self, rows: np.ndarray) -> float:
        """Returns the log of a bound on the chance that a shuffled target would fit too.

        It is Bregman's bound on the number of ways to give each row a value that fits it.
        """
        rows = rows[:, [self.target, self.sources[0], self.sources[-1]]]
        target, first, last = rows[~np.isnan(rows).any(axis=1)].T
        expected = result(self.operation, first, last)
        tolerance = _tolerance(self.operation, first, last, self.decimals, *self.errors)
        ordered = np.sort(target)
        fitting = np.searchsorted(ordered, expected + tolerance, "right")
        fitting = np.maximum(fitting - np.searchsorted(ordered, expected - tolerance), 1)
        ways = np.sum(special.gammaln(fitting + 1) / fitting)
        return float(ways - special.gammaln(len(target) + 1))

    def _operands(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return rows[:, self.sources[0]], rows[:, self.sources[-1]]

    def _result(self, rows: np.ndarray) -> np.ndarray:
        values = result(self.operation, *self._operands(rows))
        # A special value of a source would otherwise pass for one of the target's.
        return np.where(np.isnan(values), np.nan, values)

    def _tolerance(self, rows: np.ndarray) -> np.ndarray:
        return _tolerance(self.operation, *self._operands(rows), self.decimals, *self.errors)


def _tolerance(
    operation: Operation,
    first: np.ndarray,
    last: np.ndarray,
    decimals: int | None,
    first_error: float | np.ndarray,
    last_error: float | np.ndarray,
) -> np.ndarray:
    """Returns how far rounding can put the target from the result."""
    if operation == "product":
        size = np.abs(first * last)
        inherited = np.abs(last) * first_error + (np.abs(first) + first_error) * last_error
    else:
        size = np.abs(first) + np.abs(last)
        inherited = np.add(first_error, last_error)
    if decimals is None:
        return inherited + _SINGLE_PRECISION * size
    return inherited + _DOUBLE_PRECISION * size + 0.5 * 10.0**-decimals


def find(evidence: Evidence, level: float) -> Iterator[Calculation]:
    """Yields the calculations that hold, of which chance gives any with at most this probability.

    One relation is yielded in each direction in which it holds.
    """
    own = [place for place in evidence.numeric if not is_label(place)][:MOST_COLUMNS]
    places = own + [place for place in evidence.numeric if is_label(place)]
    decimals = {place: evidence.columns[place].decimals for place in places}
    errors = np.zeros(evidence.rows.shape[1])
    for place in places:
        errors[place] = _error(evidence.rows[:, place], decimals[place])
    # For each target there are fewer than 2 n^2 candidates, and each is tried with two tolerances.
    candidates = 4 * len(places) ** 3
    for target in own:
        rows = _telling_rows(evidence.rows, target)
        others = np.array([place for place in places if place != target], int)
        for operation in OPERATIONS:
            for sources in _promising(rows, target, others, operation, decimals[target], errors):
                exact = Calculation(
                    target=target,
                    sources=sources,
                    is_left_out=not any(map(is_label, sources)),
                    operation=operation,
                    decimals=decimals[target],
                )
                rule = exact.surviving(evidence.rows)
                if rule is None and operation != "copy":
                    allowed = float(errors[sources[0]]), float(errors[sources[-1]])
                    rule = dataclasses.replace(exact, errors=allowed).surviving(evidence.rows)
                if rule and rule.log_chance(evidence.independent) <= math.log(level / candidates):
                    yield rule


def _error(values: np.ndarray, decimals: int | None) -> float:
    """Returns how much a column may have lost to rounding.

    Whole numbers and coarse ones, such as a rate of 0.2, are taken to be exact. Otherwise a merely
    close relation would pass for a calculation.
    """
    if not decimals:
        return 0.0
    half_step = 0.5 * 10.0**-decimals
    return half_step if half_step <= _FINE * np.nanstd(values) else 0.0


def _telling_rows(rows: np.ndarray, target: int) -> np.ndarray:
    """Returns rows in which the target is a number, its most unusual values first.

    In a column that is mostly zero, only those refute anything. A constant column has none.
    """
    known = np.flatnonzero(~np.isnan(rows[:, target]))
    values = rows[known, target]
    if not len(values) or not np.ptp(values):
        return rows[:0]
    order = np.argsort(-np.abs(values - np.median(values)), kind="stable")
    return rows[known[order[:_FIRST_LOOK]]]


def _promising(
    rows: np.ndarray,
    target: int,
    others: np.ndarray,
    operation: Operation,
    decimals: int | None,
    errors: np.ndarray,
) -> Iterator[tuple[int, ...]]:
    """Yields the sources that these rows do not refute. All are tried on ever more rows at once."""
    firsts, lasts = (grid.ravel() for grid in np.meshgrid(others, others, indexing="ij"))
    if operation == "copy":
        alive = firsts == lasts
    elif operation == "difference":
        alive = firsts != lasts
    else:
        alive = firsts <= lasts
    support = np.zeros(len(alive), int)
    start = 0
    while start < len(rows) and alive.any():
        part = rows[start : 4 * start + 2]
        start += len(part)
        live = np.flatnonzero(alive)
        first = part[:, firsts[live]]
        last = part[:, lasts[live]]
        misses = np.abs(part[:, [target]] - result(operation, first, last))
        allowed = errors[firsts[live]], errors[lasts[live]]
        alive[live] = ~(misses > _tolerance(operation, first, last, decimals, *allowed)).any(axis=0)
        support[live] += (~np.isnan(misses)).sum(axis=0)
    for candidate in np.flatnonzero(alive & (support >= _FEWEST_ROWS)):
        sources = int(firsts[candidate]), int(lasts[candidate])
        yield sources[:1] if operation == "copy" else sources
