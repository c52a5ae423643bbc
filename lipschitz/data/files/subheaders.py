"""What a second row at the top of a table looks like: units, or longer names."""

import re
from collections.abc import Sequence

from lipschitz.data.files import numbers
from lipschitz.data.files.numbers import Cell

_UNIT = re.compile(
    r".*[/%\u00b0\u00b5\u03bc\u00b2\u00b3^$\u00a3\u20ac].*|[(\[].*[)\]]|-+|"
    r"[kmcdnuhg]?(m|g|l|s|pa|w|wh|v|j|n|hz|mol|bar|cal)[23]?|[kmgu][ab]|"
    r"deg ?[cf]?|[cfkht]|min|hrs?|sec|yrs?|d|ft|in|lbs?|oz|mi|ha|mph|kph|rpm|bpm|pp[mbt]|psi|psu|"
    r"mmhg|ntu|ph|pct|percent|usd|eur|gbp|chf|celsius|kelvin|text|string|date|integer|float|"
    r"(second|minute|hour|day|week|month|year|met(er|re)|gram|lit(er|re)|degree|dollar|euro|pound|"
    r"mile|tonne|unit|count|number|point)s?",
    re.IGNORECASE,
)


def explains(first: Sequence[Cell], second: Sequence[Cell]) -> bool:
    """Whether a row gives the units of the names above it, or says more about them."""
    names, below = ([numbers.as_word(cell) for cell in row] for row in (first, second))
    units = [word for word in below if _UNIT.fullmatch(word)]
    are_units = 2 * len(units) > len(list(filter(None, below)))
    words_above, words_below = (len(" ".join(row).split()) for row in (names, below))
    return are_units or words_below >= words_above + len(below) / 2


def is_dashes(cells: Sequence[Cell]) -> bool:
    """Whether a row has only dashes, as an underline does, or the units of pure numbers."""
    return bool(re.fullmatch("-+", "".join(map(numbers.as_word, cells))))
