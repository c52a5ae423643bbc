"""A table as rows of cells, whatever file it is in. What the cells mean is settled elsewhere."""

import dataclasses
import decimal
import math
from collections.abc import Callable, Iterator, Sequence

from lipschitz.data.files.numbers import Cell

SAMPLE_ROWS = 100
_EXACT_BELOW = 2**53
_LONGEST_IDENTIFIER = 2**64

Row = tuple[int, Sequence[Cell]]  # its number in the file, from 1, and its cells


@dataclasses.dataclass(frozen=True)
class Grid:
    """A table. Each call of `rows` reads the rows that are not blank, from the top.

    Attributes:
        note: How the file was opened.
        delimiter: Of a text file.
        is_typed: Whether the file itself says that row 1 is the names, and all others are data.
        categorical: The places of the columns that it says are categories.
        text: Those of the columns that it says are text, even if they hold digits.
    """

    rows: Callable[[], Iterator[Row]]
    note: str
    delimiter: str = ""
    is_typed: bool = False
    categorical: frozenset[int] = frozenset()
    text: frozenset[int] = frozenset()


def as_cell(value: object) -> Cell:
    """Returns a value from a file that has types."""
    if isinstance(value, bool) or not isinstance(value, int | float | decimal.Decimal):
        return "" if value is None else str(value)
    if math.isnan(value):
        return ""
    if _EXACT_BELOW <= math.fabs(value) < _LONGEST_IDENTIFIER and value == int(value):
        return str(int(value))  # as floats, two account numbers could become one
    return float(value)
