"""Numbers as people write them, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Sequence

import numpy as np

MARKS = (".", ",")
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", ".", "<na>", "nat"}
_PLAIN = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\u202f": " ", "\u2019": "'"}
)


def _form(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}([{group} '])\d{{3}}(?:\1\d{{3}})*"
    return re.compile(
        rf"[+-]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?", re.ASCII
    )


_FORMS = {".": _form(".", ","), ",": _form(",", ".")}
# A currency's sign before or after a number, or a per cent sign after it.
_UNIT = re.compile(
    r"^[$\u00a3\u00a5\u20ac\u20b9] ?|(?<=^-)[$\u00a3\u00a5\u20ac\u20b9]| ?[%$\u00a3\u20ac]$"
)
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}

Cell = str | float  # a workbook's numbers are numbers already


def parse(cell: Cell, mark: str) -> float | None:
    """Returns the finite number that a cell holds under a decimal mark, if it holds one."""
    if isinstance(cell, str):
        text = _UNIT.sub("", cell.translate(_PLAIN).strip())
        if not _FORMS[mark].fullmatch(text):
            return None
        cell = float(text.translate(_TO_PYTHON[mark]))
    return cell if math.isfinite(cell) else None


def is_number(cell: Cell) -> bool:
    """Whether a cell is a number under either mark."""
    return any(parse(cell, mark) is not None for mark in MARKS)


def has_unit(cell: Cell) -> bool:
    """Whether a number has a currency's sign or a per cent sign, which `parse` drops."""
    return isinstance(cell, str) and bool(_UNIT.search(cell.translate(_PLAIN).strip()))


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
    """Returns the same, but cells that differ only in their kind of space become one."""
    return as_word(cell).replace("\N{NO-BREAK SPACE}", " ")


def is_blank(cell: Cell) -> bool:
    """Whether a cell holds nothing but space."""
    return isinstance(cell, str) and not cell.strip()


def is_missing(cell: Cell) -> bool:
    """Whether a cell is blank, or says that it has no value."""
    return isinstance(cell, str) and cell.strip().lower() in _MISSING
