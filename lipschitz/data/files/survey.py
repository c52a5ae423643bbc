"""What a table's column holds, from one pass over all its cells."""

import collections
import enum
import functools
import re
from collections.abc import Sequence

from lipschitz.data.files import numbers
from lipschitz.data.files.base import MOST_CATEGORIES
from lipschitz.data.files.numbers import Cell

_MOST_CATEGORIES_UNASKED = 300
_FEW_CATEGORIES = 20
_MOST_SLIPS = 0.1  # as a share of a column of numbers; with more text, it is a column of text
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}(\W|T|$)|\d{{4}}-\d\d$|\d\d?:\d\d|\d\d?\W+{_MONTH}\b|"
    rf"{_MONTH}\W+\d",
    re.IGNORECASE,
)
_FRACTION = re.compile(r"[.,]\d*[1-9]")
_ID = re.compile(r"(^|[^A-Za-z])(?i:id|index|rownames|unnamed: 0)$|[a-z]I[Dd]$")


class Kind(enum.StrEnum):
    """What a column is taken for. The first two are modelled."""

    NUMBERS = "numbers"
    CATEGORIES = "categories"
    IDENTIFIERS = "identifiers"
    TEXT = "free text"
    DATES = "dates or times"
    NOTHING = "no values"


class Survey:
    """Counts a column's cells. Its memory does not grow with their number.

    Attributes:
        words: The different cells that are not missing, up to one more than a column may have.
        missing: The number of each spelling of a missing cell.
        has_marks: Whether a number has a point or a comma.
        has_units: Whether one has a currency's sign or a per cent sign.
    """

    def __init__(self) -> None:
        self.words: set[str] = set()
        self.missing = collections.Counter[str]()
        self.has_marks = self.has_units = False
        self._counts = collections.Counter[str]()

    def add(self, cells: Sequence[Cell]) -> None:
        """Counts some more cells."""
        if self.is_too_varied and numbers.plain_numbers(cells, ".") is not None:
            self._counts["number"] += len(cells)
            self.has_marks = self.has_marks or "." in "".join(map(str, cells))
            return
        for cell, times in collections.Counter(cells).items():
            word, sort = numbers.as_category(cell), _sort_of(cell)
            if sort == "missing":
                self.missing[word] += times
                continue
            self._counts[sort] += times
            if not self.is_too_varied:
                self.words.add(word)
            if sort == "number":
                self.has_marks |= "." in word or "," in word
                self.has_units |= numbers.has_unit(cell)

    @property
    def is_too_varied(self) -> bool:
        """Whether it has more different values than a column of categories may."""
        return len(self.words) > MOST_CATEGORIES

    def kind(self, *, skip_bad: bool) -> Kind:
        """With `skip_bad`, a column that is half numbers is one of numbers with bad cells."""
        counts, different = self._counts, len(self.words)
        if not (total := counts.total()):
            return Kind.NOTHING
        texts = total - counts["number"]
        is_a_scale = different <= min(_FEW_CATEGORIES, total / 5) and texts > 1  # 1, 2 and "3+"
        if texts <= total * (0.5 if skip_bad else 0 if is_a_scale else _MOST_SLIPS):
            return Kind.NUMBERS
        if 2 * counts["date"] > total:
            return Kind.DATES
        rarely_repeats = different > total * (0.5 if different > _FEW_CATEGORIES else 0.9)
        if rarely_repeats or different > _MOST_CATEGORIES_UNASKED:
            return Kind.TEXT if 2 * counts["phrase"] > total else Kind.IDENTIFIERS
        return Kind.CATEGORIES

    def numbers_rows(self, name: str) -> bool:
        """Whether a column of numbers only tells the rows apart, by its name and its values."""
        distinct = self.is_too_varied or len(self.words) == self._counts.total()
        return bool(_ID.search(name)) and distinct and not any(map(_FRACTION.search, self.words))


@functools.lru_cache(2**14)
def _sort_of(cell: Cell) -> str:
    if numbers.is_missing(cell):
        return "missing"
    if numbers.is_number(cell):
        return "number"
    word = str(cell).strip()
    return "date" if _DATE.match(word) else "phrase" if " " in word else "word"
