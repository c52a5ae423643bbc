"""What a table's column holds, from one pass over all its cells."""

import collections
import enum
import functools
import re
from collections.abc import Sequence

from lipschitz.data.files import identifiers, numbers, special_values
from lipschitz.data.files.base import MOST_CATEGORIES
from lipschitz.data.files.numbers import Cell

_MOST_CATEGORIES_UNASKED = 300
_FEW_CATEGORIES = 20
_LONGEST_SCALE_WITH_NAMES = 30  # such as the chromosomes 1 to 22, X and Y
_FEWEST_NUMBERS = 5  # different ones, beside which a word is a special value
_MOST_SLIPS = 0.1  # as a share of a column of numbers; with more text, it is a column of text
_SPOT_CHECK = 16  # of a column that is clearly text, one cell in this many is looked at
_EXAMPLES_OF_A_FORM = 20
_MONTH = (
    "(jan(uary?)?|feb(ruary?)?|mar(ch)?|apr(il)?|may|jun[ei]?|jul[yi]?|aug(ust)?|sep(t|tember)?|"
    "oct(ober)?|nov(ember)?|dec(ember)?)"
)
_DATE = re.compile(
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?|[0-3]?\d([-/.])[0-3]?\d\3(\d\d){{1,2}})(T|(?!\w|\.\d))|"
    rf"\d{{4}}-(0\d|1[0-2])$|\d\d?:[0-5]\d(?!\d)|\d\d?\W+{_MONTH}\b|{_MONTH}\W+\d",
    re.IGNORECASE,
)
_PADDED = re.compile(r"\0 *0\d")


class Kind(enum.StrEnum):
    """What a column is taken for. The first two are modelled."""

    NUMBERS = "numbers"
    CATEGORIES = "categories"
    IDENTIFIERS = "identifiers"
    TEXT = "free text"
    VARIED = "too many different values"
    DATES = "dates or times"
    NOTHING = "no values"


class Survey:
    """Counts a column's cells. Its memory does not grow with their number.

    Attributes:
        words: The number of each cell that is not missing, until there are too many for categories.
        texts: The same for those that are no numbers.
        missing: The number of each spelling of a missing cell.
        forms: Some numbers of each form, which is what stands around their digits.
        has_marks: Whether a number has a point or a comma.
    """

    def __init__(self, name: str, *, is_text: bool = False) -> None:
        """`is_text` says that the file stores the column as text, so that digits are no numbers."""
        self.words = collections.Counter[str]()
        self.texts = collections.Counter[str]()
        self.missing = collections.Counter[str]()
        self.forms = collections.defaultdict[str, list[str]](list)
        self.has_marks = False
        self._name = name
        self._is_text = is_text
        self._has_leading_zeros = False
        self._sorts = collections.Counter[str]()

    def add(self, cells: Sequence[Cell]) -> None:
        """Counts some more cells."""
        only_bare_so_far = self.forms.keys() <= {numbers.BARE, "-{}", "+{}"}
        if (
            self.is_too_varied
            and only_bare_so_far
            and numbers.plain_numbers(cells, ".") is not None
        ):
            text = "\0" + "\0".join(map(str, cells))
            self._sorts["number"] += len(cells)
            self.has_marks |= "." in text
            self._has_leading_zeros |= not self.has_marks and bool(_PADDED.search(text))
            return
        step = 1
        if len(self.texts) > MOST_CATEGORIES and 4 * self._sorts["number"] < self._sorts.total():
            step = _SPOT_CHECK
        for cell, times in collections.Counter(cells[::step]).items():
            self._count(cell, times * step)

    def _count(self, cell: Cell, times: int) -> None:
        word, sort, form = _read(cell)
        if sort == "missing":
            self.missing[word] += times
            return
        self._sorts[sort] += times
        if isinstance(cell, numbers.Amount):
            form = cell.form
        if len(self.words) <= MOST_CATEGORIES:
            self.words[word] += times
        if sort != "number":
            if len(self.texts) <= MOST_CATEGORIES:
                self.texts[word] += times
            return
        self.has_marks |= "." in word or "," in word
        self._has_leading_zeros |= word[0] == "0" and word[1:2].isdigit()
        if len(examples := self.forms[form]) < _EXAMPLES_OF_A_FORM and word not in examples:
            examples.append(word)

    @property
    def is_too_varied(self) -> bool:
        """Whether it has more different values than a column of categories may."""
        return len(self.words) > MOST_CATEGORIES

    @functools.cached_property
    def has_identifiers(self) -> bool:
        """Whether its values say who, or which, a row is about."""
        are_dates = 2 * self._sorts["date"] > self._sorts.total()
        return not are_dates and identifiers.are_identifiers(self._name, self.words)

    @property
    def is_mostly_numbers(self) -> bool:
        """Whether at least half its cells could be read as numbers."""
        return not self._is_text and 2 * self._sorts["number"] >= self._sorts.total()

    @functools.cached_property
    def special_words(self) -> list[str]:
        """The words that are special values if this is a column of numbers. Limits come last."""
        found = [
            word
            for word, times in self.texts.items()
            if word != self._name and special_values.is_special(word, times)
        ]
        found = [
            x for x in found if special_values.is_limit(x) or not identifiers.mentions_someone(x)
        ]
        if len(found) > special_values.MOST_WORDS or not self._has_numbers_for(len(found)):
            return []
        return sorted(found, key=lambda word: (special_values.is_limit(word), word))

    @functools.cached_property
    def lone_limits(self) -> set[str]:
        """The words such as `>250113` that only one row has, and that must not be stored."""
        if not self._has_numbers_for(0):
            return set()
        return {x for x, times in self.texts.items() if times == 1 and special_values.is_limit(x)}

    def _has_numbers_for(self, specials: int) -> bool:
        """Whether there are clearly more different numbers than special values."""
        different = len(self.words.keys() - self.texts.keys())
        return different >= max(_FEWEST_NUMBERS, 2 * specials)

    def holds_numbers(self, *, skip_bad: bool) -> bool:
        """With `skip_bad`, a column that is half numbers is one of numbers with bad cells."""
        total = self._sorts.total()
        are_codes = self._has_leading_zeros and not self.has_marks
        are_list_marks = self.forms.keys() == {"({})"} and not self.has_marks  # (1), (2) and (3)
        are_grades = "{}-" in self.forms and self._is_a_scale() and not self.has_marks  # 2 and 2-
        if self._is_text or are_codes or are_list_marks or are_grades or not self._sorts["number"]:
            return False
        texts = total - self._sorts["number"]
        if texts > 1 and self._is_a_scale():
            return skip_bad and 2 * texts <= total
        slips = texts - sum(self.texts[word] for word in [*self.special_words, *self.lone_limits])
        return slips <= (slips + self._sorts["number"]) * (0.5 if skip_bad else _MOST_SLIPS)

    def _is_a_scale(self) -> bool:
        """Whether it has a few values that recur, such as 1, 2 and "3+"."""
        has_names = not all(map(special_values.is_customary, self.texts))
        longest = _LONGEST_SCALE_WITH_NAMES if has_names else _FEW_CATEGORIES
        return len(self.words) <= min(longest, self._sorts.total() / 5)

    def kind(self, *, skip_bad: bool) -> Kind:
        """Returns what the column is taken for, unless the user says otherwise."""
        total = self._sorts.total()
        if not total:
            return Kind.NOTHING
        if self.has_identifiers:
            return Kind.IDENTIFIERS
        if self.holds_numbers(skip_bad=skip_bad):
            return Kind.NUMBERS
        if 2 * self._sorts["date"] > total:
            return Kind.DATES
        different = len(self.words)
        rarely_repeats = different > total * (0.5 if different > _FEW_CATEGORIES else 0.9)
        if rarely_repeats or different > _MOST_CATEGORIES_UNASKED:
            return Kind.TEXT if 2 * self._sorts["phrase"] > total else Kind.VARIED
        return Kind.CATEGORIES


@functools.lru_cache(2**14)
def _read(cell: Cell) -> tuple[str, str, str]:
    """Returns a cell as a word, its sort, and its form if it is a number."""
    word = numbers.as_category(cell)
    if numbers.is_missing(cell):
        return word, "missing", ""
    if numbers.is_number(cell):
        return word, "number", numbers.split(word)[0]
    if _DATE.match(word):
        return word, "date", ""
    return word, "phrase" if " " in word else "word", ""
