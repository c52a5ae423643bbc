"""Reads a table's numbers."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from lipschitz.data import storage
from lipschitz.data.files import grids, numbers
from lipschitz.data.files.base import Content, Options, Skipped
from lipschitz.data.files.grids import Grid, Row
from lipschitz.data.files.layout import find_layout, used_width
from lipschitz.errors import InputError
from lipschitz.text import count

_CELLS_AT_ONCE = 50_000


def read_text(path: Path, options: Options) -> Content:
    """Reads CSV or TSV."""
    return _Table(path, grids.text_grid(path, options), options).read()


def read_workbook(path: Path, options: Options) -> Content:
    """Reads .xlsx."""
    return _Table(path, grids.workbook_grid(path, options), options).read()


class _Table:
    def __init__(self, path: Path, grid: Grid, options: Options) -> None:
        self._path, self._grid = path, grid
        self._layout = find_layout(path, grid, options)
        self._skipped = Skipped(options, "row")
        self._mark = options.decimal or self._find_mark()

    def read(self) -> Content:
        rows, size = self._rows(), _CELLS_AT_ONCE // self._layout.width + 1
        batches = iter(lambda: list(itertools.islice(rows, size)), [])
        examples = storage.collect(map(self._convert, batches))
        mark = ["The decimal mark is a comma."] * (self._mark == ",")
        header, names = self._layout.header, tuple(self._layout.columns.values())
        note = f"The names are in row {header}." if header else "There is no row of names."
        skipped = (*self._layout.skipped, *self._skipped.notes())
        if len(names) == self._layout.width == 1:  # where a gap may be a lost value
            places = [number for number, _ in self._rows()]
            if gaps := places and places[-1] - places[0] + 1 - len(places):
                skipped += (f"Skipped {count(gaps, 'empty row')} between the values.",)
        notes = (self._grid.note, *mark, note)
        return Content(examples=examples, columns=names, notes=notes, skipped=skipped)

    def _rows(self) -> Iterator[Row]:
        return itertools.dropwhile(lambda row: row[0] < self._layout.first_row, self._grid.rows())

    def _find_mark(self) -> str:
        """Goes by the first number that only one mark can explain."""
        doubt = None
        for number, cells in self._rows():
            for place, name in self._layout.columns.items():
                cell = cells[place] if place < len(cells) else ""
                if not isinstance(cell, str) or ("." not in cell and "," not in cell):
                    continue
                point, comma = (numbers.parse(cell, mark) for mark in numbers.MARKS)
                if (point is None) != (comma is None):
                    return "," if point is None else "."
                if point != comma:
                    if self._grid.delimiter == "," and "," not in cell:
                        return "."  # no program writes 1.234 for 1234 between commas
                    doubt = doubt or (
                        f"{self._path}, row {number}, column {name!r}: {cell.strip()} can be read "
                        f"two ways. Bind FileData.decimal = '.' for {point:g}, "
                        f"or ',' for {comma:g}."
                    )
        if doubt:
            raise InputError(doubt)
        return "."

    def _convert(self, rows: list[Row]) -> np.ndarray:
        if (quick := self._convert_quickly(rows)) is not None:
            return quick
        good = [values for row in rows if (values := self._convert_row(*row))]
        return np.array(good, np.float64).reshape(-1, len(self._layout.columns))

    def _convert_quickly(self, rows: list[Row]) -> np.ndarray | None:
        """Returns the values if all rows are whole and all numbers are plain."""
        width, places = self._layout.width, list(self._layout.columns)
        if any(len(cells) != width and used_width(cells) != width for _, cells in rows):
            return None
        text = "\0".join([str(cells[place]) for _, cells in rows for place in places])
        if "_" in text or not text.isascii() or (self._mark == "," and "." in text):
            return None
        try:
            values = np.array(list(map(float, text.replace(self._mark, ".").split("\0"))))
            return values.reshape(len(rows), len(places)) if np.isfinite(values).all() else None
        except ValueError:
            return None

    def _convert_row(self, number: int, cells: Sequence[numbers.Cell]) -> list[float]:
        """Returns a row's values, or none if it is bad and may be skipped."""
        where, width = f"{self._path}, row {number}", self._layout.width
        # A workbook does not store the blank cells at the end of a row.
        if used_width(cells) > width or (len(cells) < width and self._grid.delimiter):
            fields = used_width(cells) if len(cells) > width else len(cells)
            self._skipped.add(f"{where}: it has {fields} fields, where the table has {width}")
            return []
        values = []
        for place, name in self._layout.columns.items():
            cell = cells[place] if place < len(cells) else ""
            if (value := numbers.parse(cell, self._mark)) is not None:
                values.append(value)
                continue
            problem, fix = f"{str(cell).strip()[:40]!r} is not a finite number", "Mend it"
            if numbers.is_missing(cell):
                problem, fix = (
                    "the value is missing",
                    "Fill it in, drop the column with FileData.columns",
                )
            elif numbers.is_number(cell):
                problem = f"{cell} does not have the table's decimal mark, {self._mark!r}"
                fix = "Use one mark, name it with FileData.decimal"
            elif number == self._layout.first_row and not self._layout.header:
                fix = f"If this row is the names, bind FileData.header = {number}. Else mend it"
            self._skipped.add(f"{where}, column {name!r}: {problem}", fix)
            return []
        return values
