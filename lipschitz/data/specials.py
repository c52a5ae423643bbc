"""What a column of numbers may hold besides numbers: a missing cell, `<0.5`, `Unknown` or -999.

Among a table's examples each of these is a NaN, so whatever works on numbers passes over them. The
NaN's spare bits say which one it is. Its tag is 0 for a missing cell, which is the ordinary NaN,
and else its place in `Column.specials`, from 1.
"""

import dataclasses

import numpy as np

NUMBER = -1  # the tag of a value that is not special
_ORDINARY_NAN = np.float64(np.nan).view(np.int64)
# The tag takes the highest spare bits, which a cast to float32 keeps.
_SHIFT = 43
_MASK = 0xFF


@dataclasses.dataclass(frozen=True, kw_only=True)
class Special:
    """A value that is kept as itself, and never mixed with a column's numbers.

    Attributes:
        text: As samples spell it.
        number: What an array holds for it, if it is a code such as -999.
        is_high: Whether it ranks above the numbers, as `90+` does, and not below them.
        share: Of the training split.
    """

    text: str
    number: float | None = None
    is_high: bool = False
    share: float = 0.0


def tagged(tag: int) -> float:
    """Returns the NaN that stands for a special value."""
    return float(np.int64(_ORDINARY_NAN | (tag << _SHIFT)).view(np.float64))


def tags(values: np.ndarray) -> np.ndarray:
    """Returns each value's tag, which is `NUMBER` for a number."""
    bits = np.asarray(values, np.float64).view(np.int64)
    return np.where(np.isnan(values), (bits >> _SHIFT) & _MASK, NUMBER)
