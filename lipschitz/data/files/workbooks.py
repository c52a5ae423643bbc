"""An .xlsx file, as rows of cells."""

import contextlib
import itertools
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path

from lipschitz.data.files import numbers
from lipschitz.data.files.base import Options, require_modest_unpacking
from lipschitz.data.files.grids import SAMPLE_ROWS, Grid, Row, as_cell
from lipschitz.errors import InputError, suggestion


def workbook_grid(path: Path, options: Options) -> Grid:
    """Opens a sheet of an .xlsx file. A formula gives the value that was saved with it."""
    import openpyxl

    @contextlib.contextmanager
    def workbook() -> Iterator[openpyxl.Workbook]:
        try:
            with zipfile.ZipFile(path) as archive:
                require_modest_unpacking(path, sum(item.file_size for item in archive.infolist()))
            with path.open("rb") as file:
                with warnings.catch_warnings(action="ignore"):  # of styles, which are not read
                    book = openpyxl.load_workbook(file, read_only=True, data_only=True)
                yield book
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx or .csv."
            ) from None

    def rows(name: str) -> Iterator[Row]:
        with workbook() as book:
            book[name].reset_dimensions()  # some programs save a wrong size
            for number, values in enumerate(book[name].iter_rows(values_only=True), 1):
                cells = [as_cell(value) for value in values]
                if not all(map(numbers.is_blank, cells)):
                    yield number, cells

    with workbook() as book:
        names = [sheet.title for sheet in book.worksheets]
        visible = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if options.part is None:
        names = [name for name in visible if any(rows(name))] or names[:1]
        tables = [name for name in names if _has_numbers(rows(name))] or names[:1]
        if len(tables) > 1:
            raise InputError(
                f"{path} has numbers on the sheets {', '.join(tables)}. "
                f"Choose one, as in FileData.part = {tables[0]!r}."
            )
    elif options.part not in names:
        raise InputError(f"{path} has no sheet {options.part}. {suggestion(options.part, names)}")
    sheet = options.part or tables[0]
    return Grid(lambda: rows(sheet), f"Read the sheet {sheet}.")


def _has_numbers(rows: Iterator[Row]) -> bool:
    sample = itertools.islice(rows, SAMPLE_ROWS)
    return sum(any(map(numbers.is_number, cells)) for _, cells in sample) > 2
