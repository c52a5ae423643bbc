"""Reads a table in two passes: the first finds what each column holds, and the second converts."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from lipschitz.data import storage
from lipschitz.data.encoding import MOST_FITTED_COLUMNS
from lipschitz.data.files import (
    columnar,
    delimited,
    grouping,
    lone_categories,
    numbers,
    units,
    workbooks,
)
from lipschitz.data.files.base import Content, Labels, Options, Skipped
from lipschitz.data.files.grids import Grid, Row
from lipschitz.data.files.layout import find_layout, used_width
from lipschitz.data.files.numbers import Cell
from lipschitz.data.files.selection import Field, Selection
from lipschitz.data.files.survey import Survey
from lipschitz.data.specials import tagged
from lipschitz.data.spelling import Spelling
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
        self._path = path
        self._grid = grid
        self._options = options
        self._layout = find_layout(path, grid, options)
        self._footer: list[Row] = []
        self._repeated_headers = 0
        names = enumerate(self._layout.names)
        surveys = [Survey(name, is_text=place in grid.text) for place, name in names]
        for _, columns in self._batches(Skipped(options, "row")):
            for survey, cells in zip(surveys, columns, strict=True):
                survey.add(cells)
        self._selection = Selection(path, grid, self._layout, surveys, options)
        self._mark = options.decimal or self._find_mark()

    def read(self) -> Content:
        selection = self._selection
        fields = [field for field in selection.used if field is not selection.label]
        modelled = np.array([field is not selection.label for field in selection.used])
        bad_rows = Skipped(self._options, "row")
        keys = grouping.Keys(selection)
        row_numbers = []
        labels = []

        def blocks() -> Iterator[np.ndarray]:
            for rows, columns in self._batches(bad_rows):
                kept, values = self._convert(rows, columns, bad_rows)
                keys.add(columns, kept)
                row_numbers.append(rows[kept])
                labels.append(values[:, ~modelled].ravel().astype(int))
                yield np.ascontiguousarray(values[:, modelled])

        examples = storage.collect(blocks())
        rows = np.concatenate(row_numbers)
        people = keys.repeating()
        to_group = {} if self._options.group is False else people
        groups, group_notes = grouping.chosen(to_group, selection.group)
        content = Content(
            examples=examples,
            columns=tuple(field.name for field in fields),
            kinds=tuple(selection.used[field] for field in fields),
            spellings=self._spellings(fields),
            groups=groups,
            row_numbers=rows,
            labels=self._labels(np.concatenate(labels)),
            notes=(*self._notes(), *bad_rows.first()),
            skipped=(*self._skipped(rows, bad_rows), *group_notes, *bad_rows.counted()),
        )
        return lone_categories.concealed(content, selection, people.values())

    def _notes(self) -> Iterator[str]:
        yield self._grid.note
        if self._mark == ",":
            yield "The decimal mark is a comma."
        header = self._layout.header
        yield f"The names are in row {header}." if header else "There is no row of names."

    def _skipped(self, rows: np.ndarray, bad_rows: Skipped) -> Iterator[str]:
        yield from self._layout.skipped
        yield from self._selection.skipped
        yield from self._gaps(rows, bad_rows)
        if self._repeated_headers:
            yield f"Skipped {count(self._repeated_headers, 'row')} in which the names stand again."
        if self._footer:
            yield f"Skipped {count(len(self._footer), 'row')} below the table, as notes."

    def _spellings(self, fields: list[Field]) -> tuple[Spelling, ...]:
        if len(fields) > MOST_FITTED_COLUMNS:
            return ()
        spellings = []
        for field in fields:
            if self._selection.used[field].categories:
                spellings.append(Spelling())
            else:
                spellings.append(units.spelling_of(field.survey, self._mark))
        return tuple(spellings)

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
        self._repeated_headers = 0
        names = self._layout.names
        may_repeat = self._layout.header and not self._grid.is_typed and len(set(names)) > 1
        for row in self._grid.rows():
            if row[0] < self._layout.first_row:
                continue
            if may_repeat and row[1][0] == names[0] and list(map(numbers.as_word, row[1])) == names:
                self._repeated_headers += 1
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
                    if units.is_english_money(numbers.split(cell)[0]):
                        return "."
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
        """Returns whether each row has no bad cell, and the values of those rows."""
        values = np.column_stack([self._values(x, columns[x.place]) for x in self._selection.used])
        bad = np.isinf(values)
        fields = list(self._selection.used)
        for row in np.flatnonzero(bad.any(axis=1)):
            field = fields[bad[row].argmax()]
            problem, fix = self._problem(rows[row], field, columns[field.place][row])
            bad_rows.add(f"{self._path}, row {rows[row]}, column {field.name!r}: {problem}", fix)
        kept = ~bad.any(axis=1)
        return kept, values[kept]

    def _values(self, field: Field, cells: Sequence[Cell]) -> np.ndarray:
        """Returns a column's values, with a NaN for a special one and infinity for a bad cell."""
        column = self._selection.used[field]
        if column.categories:
            codes = {word: float(code) for code, word in enumerate(column.categories)}
            known = {cell: codes.get(numbers.as_category(cell), np.inf) for cell in set(cells)}
        elif (plain := numbers.plain_numbers(cells, self._mark)) is not None:
            return plain
        else:
            known = {cell: self._number(field, cell) for cell in set(cells)}
        return np.array([known[cell] for cell in cells])

    def _number(self, field: Field, cell: Cell) -> float:
        if (value := numbers.parse(cell, self._mark)) is not None:
            return value
        column = self._selection.used[field]
        word = numbers.as_category(cell)
        for tag, special in enumerate(column.specials, 1):
            if word == special.text:
                return tagged(tag)
        is_missing = numbers.is_missing(word) or word in field.survey.lone_limits
        return np.nan if is_missing and column.missing is not None else np.inf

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
