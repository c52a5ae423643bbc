"""Finds a table's header and its first row of data."""

import collections
import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lipschitz.data.files import identifiers, numbers, special_values, subheaders
from lipschitz.data.files.base import MOST_COLUMNS, Options
from lipschitz.data.files.grids import SAMPLE_ROWS, Grid, Row
from lipschitz.data.files.numbers import Cell
from lipschitz.errors import InputError
from lipschitz.text import count, short

_MOST_SUBHEADERS = 3


@dataclasses.dataclass(frozen=True, kw_only=True)
class Layout:
    """Where the data stands.

    Attributes:
        first_row: The number in the file of the first row of data.
        names: One for each field of a row, which is "" where the header has none.
        least_fields: Those up to the last that is in use. A row may lack the others.
        header: The number of the row that gives the names, or 0.
        skipped: Notes on what was left out.
    """

    first_row: int
    names: list[str]
    least_fields: int
    header: int
    skipped: list[str]


def used_width(cells: Sequence[Cell]) -> int:
    """Returns a row's length without the blank cells at its end."""
    return next((n for n in range(len(cells), 0, -1) if not numbers.is_blank(cells[n - 1])), 0)


def find_layout(path: Path, grid: Grid, options: Options) -> Layout:
    """Reads the top of the table."""
    sample = []
    for row in itertools.islice(grid.rows(), SAMPLE_ROWS + (options.header or 0)):
        if len(row[1]) > MOST_COLUMNS:
            raise InputError(
                f"{path}, row {row[0]}: there are over {MOST_COLUMNS:,} columns. "
                "An example is a row; if yours are columns, transpose the table."
            )
        sample.append(row)
    if not sample:
        raise InputError(f"{path} is empty. Give it a row for each example.")
    body = [cells for _, cells in sample[len(sample) // 2 :]]
    if grid.delimiter:
        fields = collections.Counter(map(len, body)).most_common(1)[0][0]
    else:  # a workbook does not store the blank cells at the end of a row
        fields = max(map(used_width, body))
    width = max(used_width(cells) for cells in body if len(cells) == fields or not grid.delimiter)
    header: Row | None
    below: list[Row] = []
    if grid.is_typed:
        header, start = sample[0], 2
    else:
        sample = _with_row_labels(sample, width) if grid.delimiter else sample
        columns = _Columns(body, width)
        header, start = _header(path, sample, columns, options.header)
        below = _subheaders(sample, columns, start) if header else []
        start = below[-1][0] + 1 if below else start
    names = [numbers.as_word(cell) for cell in header[1]] if header else []
    used = [used_width(cells) for number, cells in sample if number >= start]
    fields = max(fields, used_width(names), *(() if grid.delimiter else used))
    names_row = header[0] if header else 0
    skipped = []
    if titles := sum(number < (names_row or start) for number, _ in sample):
        skipped.append(f"Skipped {count(titles, 'row')} above the table, as a title.")
    if below:
        skipped.append(f"Skipped {count(len(below), 'row')} below the names, as units or notes.")
    return Layout(
        first_row=start,
        names=(names + [""] * fields)[:fields],
        least_fields=max(width, used_width(names)),
        header=names_row,
        skipped=skipped,
    )


class _Columns:
    """What the lower half of the sample says of a table's columns.

    Attributes:
        numeric: The places of those that mostly hold numbers.
    """

    def __init__(self, body: list[Sequence[Cell]], width: int) -> None:
        self.body, self.width = body, width
        self.numeric = [place for place in range(width) if self._is_numeric(place)]

    def _is_numeric(self, place: int) -> bool:
        cells = [cell for row in self.body for cell in row[place : place + 1]]
        others = [cell for cell in cells if not numbers.is_number(cell)]
        words = [cell for cell in others if not special_values.is_customary(cell)]
        return len(cells) - len(others) >= max(len(words), 1)

    def numeric_cells(self, row: Row) -> list[Cell]:
        return [row[1][place] if place < len(row[1]) else "" for place in self.numeric]

    def has_number(self, row: Row) -> bool:
        return any(map(numbers.is_number, self.numeric_cells(row)))

    def is_title(self, row: Row) -> bool:
        """Whether a row has only its first cell, and that is no number."""
        return used_width(row[1]) == 1 < self.width and not self.has_number(row)

    def is_wordy(self, row: Row) -> bool:
        """Whether a row has words, and no number, where the table has numbers."""
        cells = self.numeric_cells(row)
        are_special = all(map(special_values.is_customary, cells))
        return not (self.has_number(row) or are_special or self.is_title(row))

    def names_all(self, row: Row) -> bool:
        """Whether no column of numbers lacks a name in a row, other than one of row labels."""
        return not any(map(numbers.is_blank, self.numeric_cells(row)[len(self.numeric) > 1 :]))


def _with_row_labels(sample: list[Row], width: int) -> list[Row]:
    """R gives its column of row labels no field in the header. This adds a blank one."""
    for index, ((number, cells), (_, below)) in enumerate(itertools.pairwise(sample)):
        if any(map(numbers.is_number, below)):
            wordy = not any(numbers.is_number(cell) or numbers.is_blank(cell) for cell in cells)
            if wordy and 1 < len(cells) == width - 1:
                return [*sample[:index], (number, ["", *cells]), *sample[index + 1 :]]
            break
    return sample


def _header(
    path: Path, sample: list[Row], columns: _Columns, given: int | None
) -> tuple[Row | None, int]:
    """Returns the row of names, if there is one, and the number of the first row of data."""
    if given:
        header = next((row for row in sample if row[0] == given), None)
        if header is None:
            raise InputError(f"{path}: row {given} is empty, so it cannot be FileData.header.")
        return header, given + 1
    rows = list(itertools.dropwhile(columns.is_title, sample)) or sample
    if given is None and (header := _row_of_names(path, rows, columns)):
        return header, header[0] + 1
    first = next((row for row in rows if not columns.is_wordy(row)), rows[0])
    below = [columns.numeric_cells(row) for row in rows if row[0] >= first[0]]
    if given is None and columns.numeric and _may_be_names(below) and not _recurs(rows, columns):
        raise InputError(
            f"{path}: row {first[0]} counts upward unlike the rest, as years or pandas's 0, 1, ... "
            f"do. Bind FileData.header = {first[0]} if it is names, or 0 if it is data."
        )
    return None, first[0]


def _row_of_names(path: Path, rows: list[Row], columns: _Columns) -> Row | None:
    if not columns.numeric:  # then names are words that stand nowhere below them
        has_identifier = any(identifiers.is_unmistakable(str(cell)) for cell in rows[0][1])
        return None if has_identifier or _recurs(rows, columns) else rows[0]

    def is_data(row: Row) -> bool:
        cells = columns.numeric_cells(row)[len(columns.numeric) > 2 :]
        return columns.has_number(row) and not any(map(numbers.is_blank, cells))

    top = list(itertools.takewhile(lambda row: not is_data(row), rows))
    wordy = [row for row in top if columns.is_wordy(row)]
    whole = [row for row in wordy if columns.names_all(row)]
    if whole:
        return _first_of_touching(path, whole, columns)
    if wordy:
        return wordy[-1]
    return rows[0] if _is_a_scale(rows, columns) else None


def _first_of_touching(path: Path, rows: list[Row], columns: _Columns) -> Row:
    """Of the last rows that touch, the first full one has the names, and the next have units."""

    def filled(row: Row) -> int:
        return sum(not numbers.is_blank(cell) for cell in row[1][1:])

    touching = [rows[-1]]
    for row in reversed(rows[:-1]):
        number, cells = touching[0]
        line_breaks = sum(str(cell).count("\n") for cell in cells)
        if row[0] + 1 + line_breaks < number:
            break
        touching.insert(0, row)
    names = max(touching, key=filled)
    for other in touching[touching.index(names) + 1 :][:1]:
        is_as_full = filled(other) == filled(names) and not numbers.is_blank(other[1][0])
        may_be_data = any(map(special_values.is_customary, columns.numeric_cells(other)))
        may_be_data |= not _is_new(other, columns.body, columns)
        if is_as_full and not may_be_data and not subheaders.explains(names[1], other[1]):
            raise InputError(
                f"{path}: rows {names[0]} and {other[0]} could both be the names. Bind "
                f"FileData.header = {names[0]} or {other[0]}, and the other row is skipped."
            )
    return names


def _subheaders(sample: list[Row], columns: _Columns, start: int) -> list[Row]:
    """Returns the rows of units, or of longer names, that stand from row `start` on."""

    def has_no_data(row: Row) -> bool:
        return columns.is_wordy(row) or subheaders.is_dashes(row[1])

    rows = [row for row in sample if row[0] >= start]
    top = list(itertools.takewhile(has_no_data, rows[:_MOST_SUBHEADERS]))
    below = [cells for _, cells in rows[len(top) :]]
    return list(itertools.takewhile(lambda row: _is_new(row, below, columns), top))


def _is_new(row: Row, below: list[Sequence[Cell]], columns: _Columns) -> bool:
    """Whether a row's words stand nowhere below it. If one does, the row is data."""
    # With one column of numbers, a slip in it would be all that marks the row, so all count.
    places = columns.numeric if len(columns.numeric) > 1 else range(columns.width)

    def words(cells: Sequence[Cell]) -> set[tuple[int, str]]:
        present = (place for place in places if place < len(cells))
        return {(n, numbers.as_word(cells[n])) for n in present if not numbers.is_blank(cells[n])}

    own = words(row[1])
    return all(own.isdisjoint(words(cells)) for cells in below)


def _recurs(rows: list[Row], columns: _Columns) -> bool:
    """Whether a word of the first row stands again in its column."""
    first, *others = ([numbers.as_word(x) for x in cells] for _, cells in rows)
    words = {(n, x) for n, x in enumerate(first) if x and n not in columns.numeric}
    return any(words.intersection(enumerate(row)) for row in others)


def _is_a_scale(rows: list[Row], columns: _Columns) -> bool:
    """Whether the first row is a word and then rising numbers, such as wavelengths or years.

    Each of those must lie well outside the values below it.
    """
    if not 1 < len(columns.numeric) < columns.width or len(rows) < 3:
        return False
    cells = (columns.numeric_cells(row) for row in rows)
    first, *others = np.array([list(map(numbers.either_way, row)) for row in cells])
    low, high = np.fmin.reduce(others), np.fmax.reduce(others)
    apart = np.maximum(low - first, first - high) > high - low
    return bool((np.diff(first) > 0).all() and apart.all())


def _may_be_names(rows: list[list[Cell]]) -> bool:
    """Whether the first row is whole numbers that rise, in a way that the other rows are not."""

    def steps(cells: list[Cell]) -> set[int] | None:
        texts = [short(cell).strip() for cell in cells]
        if not all(text.isdecimal() and len(text) < 10 for text in texts):
            return None
        return {second - first for first, second in itertools.pairwise(map(int, texts))}

    first, *others = map(steps, rows)
    if first is None or min(first, default=1) < 1 or not (first or short(rows[0][0]) == "0"):
        return False
    even = (
        len(first) == 1 and (len(rows[0]) > 2 or short(rows[0][0]) == "0") and first not in others
    )
    return even or all(other is None for other in others)
