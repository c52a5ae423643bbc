"""Numbers as people write them, with a decimal point or a decimal comma."""

import functools
import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

MARKS = (".", ",")
BARE = "{}"  # the form of a number that has nothing around its digits
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", ".", "<na>", "nat"}
_PLAIN = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\u202f": " ", "\u2019": "'"}
)
_UNITS = "$\u00a3\u00a5\u20ac\u20b9%"
_UNIT = re.compile(f" *([{_UNITS}]) *")
_PARTS = re.compile(rf"([-+( {_UNITS[:-1]}]*)([\d.,](?:.*[\d.,])?)([-) {_UNITS}]*)", re.ASCII)
_SIGNS = {"{}": 1, "+{}": 1, "-{}": -1, "{}-": -1, "({})": -1}
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def _digits(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}([{group} '])\d{{3}}(?:\1\d{{3}})*"
    return re.compile(rf"(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?", re.ASCII)


_DIGITS = {".": _digits(".", ","), ",": _digits(",", ".")}

Cell = str | float  # a workbook's numbers are numbers already


class Amount(float):
    """A workbook's number, with the form in which it is shown, such as "${}"."""

    form: str

    def __new__(cls, value: float, form: str) -> "Amount":
        """Takes the number with its sign."""
        amount = super().__new__(cls, value)
        amount.form = form
        return amount


def split(text: str) -> tuple[str, str]:
    """Returns a number's form and its digits: "$({})" and "12.50". Other text has neither."""
    parts = _PARTS.fullmatch(text.translate(_PLAIN).strip())
    if not parts:
        return "", ""
    return parts[1] + BARE + parts[3], parts[2]


@functools.lru_cache(256)
def sign_of(form: str) -> int:
    """Returns 1 or -1, or 0 if no number has this form. Brackets mean a negative amount."""
    return _SIGNS.get(_UNIT.sub("", form, count=1), 0)


def unit_of(form: str) -> str:
    """Returns a form's sign for a currency or for per cent, or "" if it has none."""
    found = _UNIT.search(form)
    return found[1] if found else ""


def parse(cell: Cell, mark: str) -> float | None:
    """Returns the finite number that a cell holds under a decimal mark, if it holds one."""
    if not isinstance(cell, str):
        return cell if math.isfinite(cell) else None
    return _parse_text(cell, mark)


@functools.lru_cache(2**14)
def _parse_text(text: str, mark: str) -> float | None:
    form, digits = split(text)
    if not sign_of(form) or not _DIGITS[mark].fullmatch(digits):
        return None
    value = sign_of(form) * float(digits.translate(_TO_PYTHON[mark]))
    return value if math.isfinite(value) else None


def either_way(cell: Cell) -> float:
    """Returns a cell's number under the first mark that explains it, or else NaN."""
    for mark in MARKS:
        if (value := parse(cell, mark)) is not None:
            return value
    return math.nan


def is_number(cell: Cell) -> bool:
    """Whether a cell is a number under either mark."""
    return not math.isnan(either_way(cell))


def plain_numbers(cells: Sequence[Cell], mark: str) -> np.ndarray | None:
    """Returns what `parse` would, many times faster, if all cells are simply written numbers."""
    text = "\0".join(map(str, cells))
    if "_" in text or not text.isascii() or (mark == "," and "." in text):
        return None
    try:
        values = np.array(list(map(float, text.replace(mark, ".").split("\0"))))
    except ValueError:
        return None
    return values if len(values) == len(cells) and np.isfinite(values).all() else None


def as_word(cell: Cell) -> str:
    """Returns a cell as text."""
    return cell.strip() if isinstance(cell, str) else repr(cell).removesuffix(".0")


def as_category(cell: Cell) -> str:
    """Returns the same, but cells that look alike on a screen become one."""
    word = as_word(cell)
    if word.isascii():
        return word
    return unicodedata.normalize("NFC", word).replace("\N{NO-BREAK SPACE}", " ")


def is_blank(cell: Cell) -> bool:
    """Whether a cell holds nothing but space."""
    return isinstance(cell, str) and not cell.strip()


def is_missing(cell: Cell) -> bool:
    """Whether a cell is blank, or says that it has no value."""
    return isinstance(cell, str) and cell.strip().lower() in MISSING
