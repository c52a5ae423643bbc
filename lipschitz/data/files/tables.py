"""Reads a table in two passes: the first finds what each column holds, and the second converts."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from lipschitz.data import storage
from lipschitz.data.files import columnar, delimited, numbers, workbooks
from lipschitz.data.files.base import Content, Labels, Options, Skipped
from lipschitz.data.files.grids import Grid, Row
from lipschitz.data.files.layout import find_layout, used_width
from lipschitz.data.files.numbers import Cell
from lipschitz.data.files.selection import Field, Selection
from lipschitz.data.files.survey import Survey
from lipschitz.errors import InputError
from lipschitz.text import count

_CELLS_AT_ONCE = 50_000
_FEWEST_ROWS_AT_ONCE = 16
_LONGEST_FOOTER = 20
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum)\s*:?\s*", re.IGNORECASE)


def read_text(path: Path, options: Options) -> Content:
    """Reads CSV or TSV."""
    return _Table(path, delimited.text_grid(path, options), options).read()


def read_workbook(path: Path, options: Options) -> Content:
    """Reads .xlsx."""
    return _Table(path, workbooks.workbook_grid(path, options), options).read()


def read_columnar(path: Path, options: Options) -> Content:
    """Reads Parquet or Feather."""
    return _Table(path, columnar.columnar_grid(path, options), options).read()


class _Table:
    def __init__(self, path: Path, grid: Grid, options: Options) -> None:
        self._path, self._grid, self._options = path, grid, options
        self._layout, self._footer = find_layout(path, grid, options), list[Row]()
        surveys = [Survey() for _ in self._layout.names]
        for _, columns in self._batches(Skipped(options, "row")):
            for survey, cells in zip(surveys, columns, strict=True):
                survey.add(cells)
        self._selection = Selection(path, grid, self._layout, surveys, options)
        self._mark = options.decimal or self._find_mark()

    def read(self) -> Content:
        used, label = self._selection.used, self._selection.label
        bad_rows, row_numbers, labels = Skipped(self._options, "row"), [], []
        modelled = np.array([field is not label for field in used])

        def blocks() -> Iterator[np.ndarray]:
            for rows, columns in self._batches(bad_rows):
                kept, values = self._convert(rows, columns, bad_rows)
                row_numbers.append(kept)
                labels.append(values[:, ~modelled].ravel().astype(int))
                yield np.ascontiguousarray(values[:, modelled])

        examples, header = storage.collect(blocks()), self._layout.header
        rows = np.concatenate(row_numbers)
        notes = [self._grid.note, *["The decimal mark is a comma."] * (self._mark == ",")]
        notes += [f"The names are in row {header}." if header else "There is no row of names."]
        skipped = [*self._layout.skipped, *self._selection.skipped, *self._gaps(rows, bad_rows)]
        if self._footer:
            skipped.append(f"Skipped {count(len(self._footer), 'row')} below the table, as notes.")
        return Content(
            examples=examples,
            columns=tuple(field.name for field in used if field is not label),
            kinds=tuple(column for field, column in used.items() if field is not label),
            row_numbers=rows,
            labels=self._labels(np.concatenate(labels)),
            notes=(*notes, *self._selection.unit_notes()),
            skipped=(*skipped, *bad_rows.notes()),
        )

    def _labels(self, codes: np.ndarray) -> Labels | None:
        used, label = self._selection.used, self._selection.label
        if label is None:
            return None
        return Labels(codes, used[label].categories, label.name, list(used).index(label))

    def _gaps(self, rows: np.ndarray, bad_rows: Skipped) -> list[str]:
        """In a lone column, an empty row may be a lost value."""
        lone = self._layout.least_fields == 1 and len(rows)
        gaps = rows[-1] - rows[0] + 1 - len(rows) - bad_rows.count if lone else 0
        return [f"Skipped {count(gaps, 'empty row')} between the values."] if gaps > 0 else []

    def _rows(self) -> Iterator[Row]:
        """Yields the rows of data. Totals and notes at the very end are kept apart."""
        self._footer = []
        for row in self._grid.rows():
            if row[0] < self._layout.first_row:
                continue
            if len(self._footer) < _LONGEST_FOOTER and self._may_be_footer(row[1]):
                self._footer.append(row)
                continue
            if self._footer:
                yield from self._footer
                self._footer = []
            yield row

    def _may_be_footer(self, cells: Sequence[Cell]) -> bool:
        if self._grid.is_typed or self._layout.least_fields < 2:
            return False
        is_lone = (len(cells) < 2 or cells[1] == "") and used_width(cells) == 1
        is_note = is_lone and " " in str(cells[0]).strip() and not numbers.is_number(cells[0])
        return is_note or bool(_TOTAL.fullmatch(str(cells[0])))

    def _batches(self, bad_rows: Skipped) -> Iterator[tuple[np.ndarray, list[Sequence[Cell]]]]:
        """Yields the numbers of some rows that are not ragged, and their cells by column."""
        fields = len(self._layout.names)
        rows = (x if len(x[1]) == fields else self._fitted(*x, bad_rows) for x in self._rows())
        whole, size = filter(None, rows), max(_CELLS_AT_ONCE // fields, _FEWEST_ROWS_AT_ONCE)
        while batch := list(itertools.islice(whole, size)):
            row_numbers, cells = zip(*batch, strict=True)
            yield np.array(row_numbers), list(zip(*cells, strict=True))

    def _fitted(self, number: int, cells: Sequence[Cell], bad_rows: Skipped) -> Row | None:
        """Returns a row with blank cells added or removed at its end, unless it is ragged."""
        fields, least = len(self._layout.names), self._layout.least_fields
        if used_width(cells) <= fields and (len(cells) >= least or not self._grid.delimiter):
            return number, [*cells[:fields], *[""] * (fields - len(cells))]
        found = count(used_width(cells) if len(cells) > fields else len(cells), "field")
        bad_rows.add(f"{self._path}, row {number}: it has {found}, where the table has {least}")
        return None

    def _find_mark(self) -> str:
        """Goes by the first number that only one mark can explain."""
        used, doubt = self._selection.used.items(), None
        fields = [
            field for field, column in used if field.survey.has_marks and not column.categories
        ]
        for number, cells in self._rows() if fields and not self._grid.is_typed else ():
            for field in fields:
                cell = cells[field.place] if field.place < len(cells) else ""
                if not isinstance(cell, str) or ("." not in cell and "," not in cell):
                    continue
                point, comma = (numbers.parse(cell, mark) for mark in numbers.MARKS)
                if (point is None) != (comma is None):
                    return "," if point is None else "."
                if point != comma:
                    if self._grid.delimiter == "," and "," not in cell:
                        return "."  # no program writes 1.234 for 1234 between commas
                    doubt = doubt or (
                        f"{self._path}, row {number}, column {field.name!r}: {cell.strip()} can be "
                        f"read two ways. Bind FileData.decimal = '.' for {point:g}, "
                        f"or ',' for {comma:g}."
                    )
        if doubt:
            raise InputError(doubt)
        return "."

    def _convert(
        self, rows: np.ndarray, columns: list[Sequence[Cell]], bad_rows: Skipped
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the numbers and the values of those rows that have no bad cell."""
        values = np.column_stack([self._values(x, columns[x.place]) for x in self._selection.used])
        bad, fields = np.isinf(values), list(self._selection.used)
        for row in np.flatnonzero(bad.any(axis=1)):
            field = fields[bad[row].argmax()]
            problem, fix = self._problem(rows[row], field, columns[field.place][row])
            bad_rows.add(f"{self._path}, row {rows[row]}, column {field.name!r}: {problem}", fix)
        return rows[~bad.any(axis=1)], values[~bad.any(axis=1)]

    def _values(self, field: Field, cells: Sequence[Cell]) -> np.ndarray:
        """Returns a column's values, with NaN for a missing number and infinity for a bad cell."""
        column = self._selection.used[field]
        if column.categories:
            codes = {word: float(code) for code, word in enumerate(column.categories)}
            known = {cell: codes.get(numbers.as_category(cell), np.inf) for cell in set(cells)}
        elif (plain := numbers.plain_numbers(cells, self._mark)) is not None:
            return plain
        else:
            gap = np.inf if column.missing is None else np.nan
            parsed = ((cell, numbers.parse(cell, self._mark)) for cell in set(cells))
            known = {
                cell: value if value is not None else gap if numbers.is_missing(cell) else np.inf
                for cell, value in parsed
            }
        return np.array([known[cell] for cell in cells])

    def _problem(self, number: int, field: Field, cell: Cell) -> tuple[str, str]:
        """Returns what is wrong with a cell, and the fix."""
        if numbers.is_missing(cell):
            return "the value is missing", "Fill it in"
        if numbers.is_number(cell):
            problem = f"{cell} does not have the table's decimal mark, {self._mark!r}"
            return problem, "Use one mark, name it with FileData.decimal"
        fix = "Mend it"
        if number == self._layout.first_row and not self._layout.header:
            fix = f"If this row is the names, bind FileData.header = {number}. Else mend it"
        elif not field.survey.is_too_varied:
            fix += f", take the column for categories with {self._selection.as_categories(field)}"
        return f"{str(cell).strip()[:40]!r} is not a finite number", fix
