"""Finds the special values in a column of numbers: words such as `<0.5`, and codes such as -999."""

import dataclasses
import re

import numpy as np

from lipschitz.data import storage
from lipschitz.data.columns import Column
from lipschitz.data.files import numbers
from lipschitz.data.files.base import Content
from lipschitz.data.files.numbers import Cell
from lipschitz.data.specials import Special, tagged

MOST_WORDS = 8  # in a column
_AMOUNT = r"[$\u00a3\u20ac]?-?[\d.,]*\d(?:e[-+]?\d+)? ?[%\u20ac]?"
_BELOW = re.compile(
    rf"(<=?|\u2264|under|below|less than) ?{_AMOUNT}|{_AMOUNT} (or|and) (less|fewer|under)", re.I
)
_ABOVE = re.compile(
    rf"(>=?|\u2265|over|above|more than) ?{_AMOUNT}|{_AMOUNT}( ?\+| (or|and) (more|over|older))",
    re.I,
)
_NO_NUMBER = re.compile(
    r"[-*.?#_/x\u2013\u2014\u2026]+|#[a-z/0]+[!?]|unknown|missing|refused|suppressed|withheld|"
    r"redacted|anonymous|trace|n\.? ?[ad]\.?|[<>] ?(lod|loq|dl)|bdl|don.?t know|no (data|answer)|"
    r"not (known|available|applicable|detected|stated|given|measured|recorded|reported)",
    re.I,
)
_RUNS = [digit * length for digit in "789" for length in range(2, 10)]
_NINES = ["9" * length for length in range(1, 9)]
_MAGNITUDES = [
    *_RUNS,
    *(nines + last for nines in _NINES for last in "678"),
    *(nines + fraction for nines in _NINES[1:] for fraction in (".9", ".99")),
]
CODES = frozenset({-1.0, -7.0, -8.0, -9.0, *(x * float(y) for x in (1, -1) for y in _MAGNITUDES)})
_FEWEST_OTHERS = 5  # different numbers, beside which a small code can be told from a scale's end
_LARGE_CODE = 99


def is_limit(word: str) -> bool:
    """Whether a word stands for all numbers beyond some limit, as `<0.5` and `90+` do."""
    return bool(_BELOW.fullmatch(word) or _ABOVE.fullmatch(word))


def says_no_value(word: str) -> bool:
    """Whether a word is one of the usual ways to say that a value is not known, or not given."""
    return numbers.is_missing(word) or bool(_NO_NUMBER.fullmatch(word))


def is_customary(cell: Cell) -> bool:
    """Whether a cell is one of the usual ways to say that there is no number, or no exact one."""
    word = numbers.as_category(cell)
    return says_no_value(word) or is_limit(word)


def is_special(word: str, times: int) -> bool:
    """Whether a word among numbers is kept as itself. One that stands once may be a slip."""
    if times == 1:
        return says_no_value(word)
    return is_customary(word) or not re.search(r"[\d@]", word)


def of_word(word: str) -> Special:
    """Returns a word as a special value."""
    return Special(text=word, is_high=bool(_ABOVE.fullmatch(word)))


def with_codes(content: Content) -> Content:
    """Returns a table in which numbers such as -999 are special values, where they stand apart."""
    examples = content.examples
    columns = list(content.kinds or [Column()] * examples.shape[1])
    low = high = np.full(len(columns), np.nan)
    for block in storage.blocks(examples):
        low = np.fmin(low, np.fmin.reduce(block))
        high = np.fmax(high, np.fmax.reduce(block))
    replaced = []
    for place, column in enumerate(columns):
        if column.categories or not CODES.intersection([low[place], high[place]]):
            continue
        values = np.concatenate([x[:, place].astype(np.float64) for x in storage.blocks(examples)])
        codes = _codes(values[~np.isnan(values)])
        for tag, code in enumerate(codes, len(column.specials) + 1):
            replaced.append((place, code.number, tagged(tag)))
        columns[place] = dataclasses.replace(column, specials=(*column.specials, *codes))
    if not replaced:
        return content

    def recoded(block: np.ndarray) -> np.ndarray:
        block = block.astype(np.float64)
        for place, number, stand_in in replaced:
            block[block[:, place] == number, place] = stand_in
        return block

    examples = storage.collect(map(recoded, storage.blocks(examples)))
    return dataclasses.replace(content, examples=examples, kinds=tuple(columns))


def _codes(known: np.ndarray) -> list[Special]:
    """Returns the most values at either end of a column that look like codes, and stand apart."""
    values, counts = np.unique(known, return_counts=True)
    # A value that only one row has may well be real, unless it is one like -999.
    suspect = np.isin(values, list(CODES)) & ((counts > 1) | (values <= -999))
    if suspect.all():
        return []
    start = int(suspect.argmin())
    stop = len(values) - int(suspect[::-1].argmin())
    # A suspect that lies close to the other values is one of them, and widens their range.
    while True:
        if start > 0 and not _stands_apart(values[start - 1], values[start:stop]):
            start -= 1
        elif stop < len(values) and not _stands_apart(values[stop], values[start:stop]):
            stop += 1
        else:
            break
    return [
        Special(text=numbers.as_word(code), number=code, is_high=bool(code > values[start]))
        for code in [*values[:start].tolist(), *values[stop:].tolist()]
    ]


def _stands_apart(code: float, others: np.ndarray) -> bool:
    if len(others) < (2 if abs(code) >= _LARGE_CODE else _FEWEST_OTHERS):
        return False
    if code < 0 <= others[0]:
        is_next_step = code + 1 == others[0] and np.array_equal(others, others.round())
        return not is_next_step
    return bool(max(others[0] - code, code - others[-1]) > np.ptp(others))
