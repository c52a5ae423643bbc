"""An .xlsx file, as rows of cells."""

import contextlib
import functools
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path

from lipschitz.data.files import numbers
from lipschitz.data.files.base import Options, require_modest_unpacking
from lipschitz.data.files.grids import SAMPLE_ROWS, Grid, Row, as_cell
from lipschitz.data.files.numbers import Cell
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
            for number, stored in enumerate(book[name].iter_rows(), 1):
                cells = [_shown(as_cell(cell.value), cell.number_format) for cell in stored]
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


def _shown(cell: Cell, number_format: str | None) -> Cell:
    """Returns a number with the leading zeros or the currency that its format gives it."""
    if isinstance(cell, str) or not number_format:
        return cell
    if re.fullmatch("00+", number_format) and cell.is_integer() and cell >= 0:
        return f"{cell:0{len(number_format)}.0f}"
    if form := _money_form(number_format, cell < 0):
        return numbers.Amount(cell, form)
    return cell


@functools.lru_cache(256)
def _money_form(number_format: str, is_negative: bool) -> str:
    """Returns the form, such as "(${})", that a format gives to an amount; or "" for no amount."""
    sections = number_format.split(";")
    has_own_section = is_negative and len(sections) > 1
    # A currency may stand in brackets with its country, and other brackets hold colours.
    section = re.sub(r"\[\$([^]-]*)[^]]*\]|\[.*?\]", r"\1", sections[1 if has_own_section else 0])
    form = re.sub(r"[#0?][#0?.,]*", numbers.BARE, re.sub(r'[_*].|["\\]', "", section), count=1)
    form = form.strip()
    if is_negative and numbers.sign_of(form) > 0:
        form = f"-{form}"
    return form if numbers.sign_of(form) and numbers.unit_of(form) not in ("", "%") else ""


def _has_numbers(rows: Iterator[Row]) -> bool:
    sample = itertools.islice(rows, SAMPLE_ROWS)
    return sum(any(map(numbers.is_number, cells)) for _, cells in sample) > 2
