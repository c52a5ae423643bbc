"""Some pairs of categories never occur, as a download is never sent by freight."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from scipy import special

from lipschitz.data.rules.base import Heading, Rule
from lipschitz.data.rules.evidence import Evidence
from lipschitz.text import count, listing

_MOST_NAMED = 2
_LONGEST_NAME = 30
_BASE = 2**20  # more than any column has categories


@dataclasses.dataclass(frozen=True, kw_only=True)
class Exclusion(Rule):
    """No row has one of `pairs` in these two columns. "Missing" is a category like any other."""

    first: int
    second: int
    pairs: tuple[tuple[int, int], ...]

    def broken(self, rows: np.ndarray) -> np.ndarray:
        return np.isin(self._cells(rows), self._excluded_cells())

    def surviving(self, rows: np.ndarray) -> Self | None:
        absent = ~np.isin(self._excluded_cells(), self._cells(rows))
        pairs = tuple(itertools.compress(self.pairs, absent))
        return dataclasses.replace(self, pairs=pairs) if pairs else None

    def in_words(self, headings: Sequence[Heading]) -> str:
        first = headings[self.first]
        second = headings[self.second]
        named = [
            f"{first.categories[x][:_LONGEST_NAME]!r} with {second.categories[y][:_LONGEST_NAME]!r}"
            for x, y in self.pairs[:_MOST_NAMED]
        ]
        if len(self.pairs) > len(named):
            named.append(f"{len(self.pairs) - len(named):,} more")
        verb = "occurs" if len(self.pairs) == 1 else "occur"
        return (
            f"{count(len(self.pairs), 'pair')} of {first.name!r} and {second.name!r} never {verb}: "
            f"{listing(named)}"
        )

    def _cells(self, rows: np.ndarray) -> np.ndarray:
        return rows[:, self.first] * _BASE + rows[:, self.second]

    def _excluded_cells(self) -> np.ndarray:
        return np.array(self.pairs) @ np.array([_BASE, 1.0])


def find(evidence: Evidence, level: float) -> Iterator[Exclusion]:
    """Yields the pairs that never occur, of which chance gives any with at most this probability.

    The chance that a pair is absent depends only on how common its two categories are, so it is
    known for every pair, absent or not. The pairs with the least chances are tested, as many as
    have chances that add up to `level`. That is Bonferroni's bound, with nothing wasted on the many
    pairs that chance would never leave out.
    """
    places = evidence.categorical
    codes = {place: evidence.rows[:, place].astype(int) for place in places}
    counts = {
        place: np.bincount(
            evidence.independent[:, place].astype(int), minlength=evidence.columns[place].width
        )
        for place in places
    }
    tested = [np.zeros(0)]
    absent = {}
    for first, second in itertools.combinations(places, 2):
        chances = chance_of_absence(counts[first], counts[second])
        is_unlikely = chances <= level
        tested.append(chances[is_unlikely])
        is_unlikely[codes[first], codes[second]] = False
        absent[first, second] = np.argwhere(is_unlikely), chances[is_unlikely]
    rising = np.sort(np.concatenate(tested))
    too_likely = rising[np.cumsum(rising) > level].min(initial=np.inf)
    for (first, second), (pairs, chances) in absent.items():
        strongest_first = np.argsort(chances, kind="stable")[: np.sum(chances < too_likely)]
        if found := tuple((x, y) for x, y in pairs[strongest_first].tolist()):
            yield Exclusion(first=first, second=second, pairs=found)


def chance_of_absence(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns, for each pair, the chance that it never occurs if one column is shuffled.

    It is the hypergeometric probability of zero, as in Fisher's exact test.

    Args:
        first: How many rows have each category of one column.
        second: And of the other.
    """
    rows = first.sum()
    without_first = rows - first[:, np.newaxis]
    without_second = rows - second
    without_either = without_first - second
    log_chances = (
        special.gammaln(without_first + 1)
        + special.gammaln(without_second + 1)
        - special.gammaln(np.maximum(without_either, 0) + 1)
        - special.gammaln(rows + 1)
    )
    return np.exp(np.where(without_either < 0, -np.inf, log_chances))
