"""How one column of a table reaches the networks, and comes back as valid values.

A table's examples are always numbers. A category is its place in `Column.categories`, and a missing
number or another special value is a NaN, as `specials` explains.
"""

import dataclasses
import functools

import numpy as np
from scipy import special

from lipschitz.data.specials import NUMBER, Special, tagged, tags

_TAIL = 1e-7  # the share of a normal beyond the outermost scores
_BOOLEANS = {"true", "false", "t", "f", "yes", "no", "y", "n"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Column:
    """A column of categories, which networks see one-hot, or one of numbers.

    A number is scaled by its ranks if the column has `levels`: it becomes the normal score of its
    share of the training split. Equal values spread over their range of shares, so a spike, a bound
    or a whole number is an interval that a generator can hit. Special values take the outermost
    shares, and missing cells the lowest. Without `levels`, the space's offset and scale apply.

    Attributes:
        categories: As the file spells them. A spelling of "missing" is a category like any other.
        shares: Of the training split, for each of those. None is quite 0.
        missing: How the file spells a missing number; None if it has none.
        missing_share: Of the training split.
        specials: Its other special values.
        decimals: To which generated numbers are rounded, if the file's all are.
        bounds: The least and the greatest number that is generated, if there are limits.
        levels: Rising shares of the training split.
        quantiles: The value at each of those. One that many rows have stands twice.
    """

    categories: tuple[str, ...] = ()
    shares: tuple[float, ...] = ()
    missing: str | None = None
    missing_share: float = 0.0
    specials: tuple[Special, ...] = ()
    decimals: int | None = None
    bounds: tuple[float, float] | None = None
    levels: tuple[float, ...] = ()
    quantiles: tuple[float, ...] = ()

    @property
    def width(self) -> int:
        """The number of values that the networks see."""
        return len(self.categories) or 1

    @property
    def kind(self) -> str:
        """What it holds, in a word or two."""
        if not self.categories:
            return "whole number" if self.decimals == 0 else "number"
        words = {word.lower() for word in self.categories}
        return "boolean" if len(words & _BOOLEANS) == 2 >= len(words) - 1 else "category"

    @property
    def scores(self) -> np.ndarray:
        """The normal score of each of `levels`."""
        return _scores(self.levels)

    @property
    def tagged_specials(self) -> dict[int, Special]:
        """All its special values by their tags, with a missing cell as the first."""
        found = dict(enumerate(self.specials, 1))
        if self.missing is None:
            return found
        return {0: Special(text=self.missing, share=self.missing_share), **found}

    @property
    def special_shares(self) -> dict[int, tuple[float, float]]:
        """By its tag, the range of shares that each special value takes."""
        ranges = {}
        low = 0.0
        high = 1.0
        for tag, value in self.tagged_specials.items():
            if value.is_high:
                ranges[tag] = (high - value.share, high)
                high -= value.share
            else:
                ranges[tag] = (low, low + value.share)
                low += value.share
        return ranges

    def to_scores(self, values: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """Returns normal scores. `spread`, from 0 to 1, places each value among its equals."""
        quantiles = np.array(self.quantiles)
        scores = self.scores
        low = special.ndtr(-np.interp(-values, -quantiles[::-1], -scores[::-1]))
        high = special.ndtr(np.interp(values, quantiles, scores))
        found = tags(values)
        low[found != NUMBER] = high[found != NUMBER] = 0
        for tag, ends in self.special_shares.items():
            low[found == tag], high[found == tag] = ends
        return special.ndtri(np.clip(low + spread * (high - low), _TAIL, 1 - _TAIL))

    def from_scores(self, scores: np.ndarray) -> np.ndarray:
        """Undoes `to_scores`, and returns valid values."""
        values = self.valid(np.interp(scores, self.scores, self.quantiles))
        for tag, ends in self.special_shares.items():
            low, high = special.ndtri(ends)
            values[(low <= scores) & (scores < high)] = tagged(tag)
        return values

    def valid(self, values: np.ndarray) -> np.ndarray:
        """Returns numbers within the bounds, and rounded."""
        values = values if self.bounds is None else np.clip(values, *self.bounds)
        return values if self.decimals is None else values.round(self.decimals) + 0.0  # no -0

    def untagged(self, values: np.ndarray) -> np.ndarray:
        """Returns values for a user's array: a code as its number, and a word as a plain NaN."""
        plain = values.copy()
        found = tags(values)
        for tag, value in enumerate(self.specials, 1):
            plain[found == tag] = np.nan if value.number is None else value.number
        return plain


@functools.lru_cache(4096)
def _scores(levels: tuple[float, ...]) -> np.ndarray:
    return special.ndtri(np.clip(levels, _TAIL, 1 - _TAIL))


def shape_distance(real: np.ndarray, generated: np.ndarray, *, categorical: bool) -> float:
    """Returns how far apart two samples of a column are, from 0 to 1.

    For categories it is the total variation, and for numbers Kolmogorov and Smirnov's statistic,
    with the special values, each apart, as the lowest.
    """
    both = np.concatenate([real, generated])
    places = tags(both)
    is_number = places == NUMBER
    places[is_number] = places.max() + 1 + np.unique(both[is_number], return_inverse=True)[1]
    weights = np.repeat([1 / len(real), -1 / len(generated)], [len(real), len(generated)])
    excess = np.bincount(places, weights)
    return float(np.abs(excess).sum() / 2 if categorical else np.abs(excess.cumsum()).max())
