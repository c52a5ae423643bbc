"""One column is a function of another, as education's number is of education."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import special

from lipschitz.data import pooling, specials
from lipschitz.data.rules.base import LABEL_AS_NUMBER, Formula, Heading, is_label
from lipschitz.data.rules.evidence import Evidence

MOST_KEYS = 1000
_MOST_SPARSE_KEYS = 256  # up to which the scaling by ranks makes a spike of each common value
_FIRST_LOOK = 200  # rows, which refute nearly every candidate
_LEAST_LISTED = 0.5  # of the rows, for a table to be a rule
_LEAST_LISTED_TO_LEAVE_OUT = 0.9
_GAP = -1e200  # no table has a number this large


def as_entries(values: np.ndarray) -> np.ndarray:
    """Replaces each kind of NaN by a number of its own, which can be compared and stored."""
    return np.where(np.isnan(values), _GAP * (specials.tags(values) + 1), values)


def as_cell(entry: float) -> float:
    """Undoes `as_entries`."""
    return specials.tagged(round(entry / _GAP) - 1) if entry <= _GAP else entry


@dataclasses.dataclass(frozen=True, kw_only=True)
class Lookup(Formula):
    """The target has one value for each value of its one source.

    A missing or special cell is a value like any other, on both sides. The table holds no number
    that only a few rows have, and the rule says nothing of a key that it does not list.

    Attributes:
        keys: Values of the source, rising, as `as_entries` gives them.
        values: The target's for each.
        has_steps: Whether a number between two keys of the same value has that value too, as an
            age between two of one age group does. It then counts as listed.
        is_partial: Whether the source is known to have values that are not listed.
    """

    keys: tuple[float, ...]
    values: tuple[float, ...]
    has_steps: bool = False
    is_partial: bool = False

    @property
    def reaches(self) -> np.ndarray:
        """For each key, the greatest number up to which its value holds."""
        keys = np.array(self.keys)
        if not self.has_steps:
            return keys
        goes_on = (np.diff(self.values) == 0) & (keys[:-1] > _GAP)
        return np.append(np.where(goes_on, keys[1:], keys[:-1]), keys[-1])

    def unlisted(self, rows: np.ndarray) -> np.ndarray:
        """Returns, for each row, whether the table lacks its key."""
        entries = as_entries(rows[:, self.sources[0]])
        below = np.searchsorted(self.keys, entries, "right") - 1
        return (below < 0) | (entries > self.reaches[below])

    def broken(self, rows: np.ndarray) -> np.ndarray:
        expected = np.array(self.values)[self._nearest(rows)]
        return (as_entries(rows[:, self.target]) != expected) & ~self.unlisted(rows)

    def compute(self, rows: np.ndarray) -> np.ndarray:
        """If the networks give no value for an unlisted key, the nearest key's stands in."""
        cells = np.array([as_cell(value) for value in self.values])[self._nearest(rows)]
        if self.is_left_out:
            return cells
        return np.where(self.unlisted(rows), rows[:, self.target], cells)

    def in_words(self, headings: Sequence[Heading]) -> str:
        source = headings[self.sources[0]].name
        words = f"{headings[self.target].name!r} follows from {source!r}"
        if self.is_partial:
            words += f", for all but the rarest values of {source!r}"
        return words

    def _nearest(self, rows: np.ndarray) -> np.ndarray:
        keys = np.array(self.keys)
        middles = (keys[:-1] + keys[1:]) / 2
        return np.searchsorted(middles, as_entries(rows[:, self.sources[0]]))


@dataclasses.dataclass(frozen=True)
class _Coded:
    """A column with few values: those, rising, and each row's place among them."""

    entries: np.ndarray
    codes: np.ndarray
    may_be_stored: np.ndarray


def find(evidence: Evidence, level: float) -> Iterator[Lookup]:
    """Yields the functions that hold, of which chance gives any with at most this probability."""
    coded = dict(_coded_columns(evidence))
    candidates = list(itertools.permutations(coded, 2))
    for source, target in candidates:
        keys = coded[source].codes
        values = coded[target].codes
        if not _is_function(keys[:_FIRST_LOOK], values[:_FIRST_LOOK]):
            continue
        if not _is_function(keys, values):
            continue
        if not can_be_hit(evidence, source, coded[source].entries):
            continue
        chance = log_chance(*as_entries(evidence.independent[:, [source, target]]).T)
        if chance > math.log(level / len(candidates)):
            continue
        if rule := _tabulated(evidence, source, target, coded):
            yield rule


def log_chance(keys: np.ndarray, values: np.ndarray) -> float:
    """Returns the log of the chance that shuffled values would be a function of the keys too.

    The first row of each key keeps its value, and so fixes the function that the others must fit.
    """
    others = np.delete(values, np.unique(keys, return_index=True)[1])
    counts = np.unique(others, return_counts=True)[1]
    return float(special.gammaln(counts + 1).sum() - special.gammaln(len(others) + 1))


def can_be_hit(evidence: Evidence, place: int, entries: Iterable[float]) -> bool:
    """Whether a generator's values in a column are mostly among these, and not between them."""
    column = evidence.columns[place]
    numbers = np.array([entry for entry in entries if entry > _GAP])
    if column.categories or (column.levels and len(numbers) <= _MOST_SPARSE_KEYS):
        return True
    if column.decimals is None or not len(numbers):
        return False
    return bool(2 * len(numbers) > np.ptp(numbers) * 10**column.decimals)


def _coded_columns(evidence: Evidence) -> Iterator[tuple[int, _Coded]]:
    for place, column in evidence.columns.items():
        if place == LABEL_AS_NUMBER:
            continue
        entries, codes = np.unique(as_entries(evidence.rows[:, place]), return_inverse=True)
        if not 2 <= len(entries) <= MOST_KEYS:
            continue
        # Categories and special values are stored with the run in any case.
        may_be_stored = np.full(len(entries), True)
        if not column.categories:
            holders = np.unique(evidence.groups * len(entries) + codes) % len(entries)
            may_be_stored = (np.bincount(holders) >= pooling.FEWEST_ROWS) | (entries <= _GAP)
        yield place, _Coded(entries, codes, may_be_stored)


def _table(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Returns, for each key's code, the code of a value that it has."""
    table = np.zeros(keys.max() + 1, int)
    table[keys] = values
    return table


def _is_function(keys: np.ndarray, values: np.ndarray) -> bool:
    return np.array_equal(_table(keys, values)[keys], values)


def _tabulated(
    evidence: Evidence, source: int, target: int, coded: dict[int, _Coded]
) -> Lookup | None:
    keys = coded[source]
    values = coded[target]
    table = _table(keys.codes, values.codes)
    is_listed = keys.may_be_stored & values.may_be_stored[table]
    if not is_listed.any():
        return None
    rule = Lookup(
        target=target,
        sources=(source,),
        is_left_out=False,
        keys=tuple(keys.entries[is_listed].tolist()),
        values=tuple(values.entries[table[is_listed]].tolist()),
    )
    categories = evidence.columns[source].categories
    if not categories:
        rule = dataclasses.replace(rule, has_steps=True).surviving(evidence.rows) or rule
    listed_share = 1 - rule.unlisted(evidence.rows).mean()
    if listed_share < _LEAST_LISTED:
        return None
    has_label = is_label(source) or is_label(target)
    return dataclasses.replace(
        rule,
        is_left_out=bool(listed_share >= _LEAST_LISTED_TO_LEAVE_OUT and not has_label),
        is_partial=bool(listed_share < 1 or len(rule.keys) < len(categories)),
    )
