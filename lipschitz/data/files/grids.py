"""Text tables and workbooks, as rows of cells. What the cells mean is settled elsewhere."""

import codecs
import collections
import contextlib
import csv
import dataclasses
import itertools
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from lipschitz.data.files import numbers
from lipschitz.data.files.base import Options, require_modest_unpacking
from lipschitz.data.files.numbers import Cell
from lipschitz.errors import InputError, suggestion

SAMPLE_ROWS = 100
_DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
_LONGEST_LINE = 2**23
_MARKED = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}

Row = tuple[int, Sequence[Cell]]  # its number in the file, from 1, and its cells


@dataclasses.dataclass(frozen=True)
class Grid:
    """A table. Each call of `rows` reads the rows that are not blank, from the top."""

    rows: Callable[[], Iterator[Row]]
    note: str
    delimiter: str = ""


def text_grid(path: Path, options: Options) -> Grid:
    """Opens a CSV or TSV file."""
    encoding = options.encoding or _encoding(path)

    def lines() -> Iterator[str]:
        try:
            with path.open(encoding=encoding, newline="") as file:
                while line := file.readline(_LONGEST_LINE):
                    if len(line) == _LONGEST_LINE:
                        raise InputError(f"{path} has a line of over {_LONGEST_LINE:,} characters.")
                    yield line.lstrip("\ufeff").rstrip("\x1a")
        except (UnicodeError, LookupError) as error:
            raise InputError(
                f"{path} is not text in {encoding} ({error}). Save it as UTF-8, or name its "
                "encoding with FileData.encoding."
            ) from None

    def rows(delimiter: str, strict: bool = False) -> Iterator[Row]:
        # Unless it is strict, a stray quote swallows the rows that follow it.
        reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=strict)
        done = 0
        try:
            for cells in reader:
                if "".join(cells).strip() and not (reader.line_num == 1 and declared):
                    yield reader.line_num, cells
                done = reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{path}, row {done + 1}: {error}. Remove the stray quote, or close it."
            ) from None

    declared = re.fullmatch(r'"?sep=([,;\t|])"?\s*', next(lines(), ""))  # Excel's own convention
    delimiter = options.delimiter or (declared[1] if declared else _delimiter(path, rows))
    note = f"Read as {encoding} text, with {_DELIMITERS[delimiter]} between fields."
    return Grid(lambda: rows(delimiter, strict=True), note, delimiter)


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(4096)
        for name, marks in _MARKED.items():
            if start.startswith(marks):
                return name
        even, odd = start[::2].count(0), start[1::2].count(0)
        if max(even, odd) > len(start) / 4 > 4 * min(even, odd):
            return "utf-16-be" if even > odd else "utf-16-le"
        if even or odd:
            raise InputError(f"{path} is not a text file. If it is a workbook, name it .xlsx.")
        decoder = codecs.getincrementaldecoder("utf-8")()
        try:
            for chunk in itertools.chain([start], iter(lambda: file.read(2**20), b"")):
                decoder.decode(chunk)
            decoder.decode(b"", final=True)
        except UnicodeDecodeError:
            return "windows-1252"
    return "utf-8"


def _delimiter(path: Path, rows: Callable[[str], Iterator[Row]]) -> str:
    """Returns the delimiter that turns the greatest share of the cells into numbers."""
    samples = {}
    # Spaces also group thousands, so they are never guessed.
    for delimiter in list(_DELIMITERS)[:-1]:
        with contextlib.suppress(InputError):
            samples[delimiter] = [
                cells for _, cells in itertools.islice(rows(delimiter), SAMPLE_ROWS)
            ]

    def merit(delimiter: str) -> tuple[bool, float]:
        sample = samples[delimiter]
        widths = collections.Counter(map(len, reversed(sample)))
        cells = [
            x for row in sample[len(sample) // 2 :] for x in row[:50] if not numbers.is_missing(x)
        ]
        split = bool(sample) and widths.most_common(1)[0][0] > 1
        return split, sum(map(numbers.is_number, cells)) / max(len(cells), 1)

    best = max(samples, key=merit, default=",")
    if best == "," and (sample := samples.get(",")):
        _refuse_if_one_column(path, sample)
    if samples and merit(best)[0]:
        return best
    fields = [str(row[0]).split() for row in samples.get(";", [])[-5:]]
    if fields and all(len(row) > 1 and all(map(numbers.is_number, row)) for row in fields):
        raise InputError(
            f"{path}: {' '.join(fields[-1][:8])} can be read two ways. Bind FileData.delimiter = "
            "' ' for several columns, or ';' for one number with spaces between its thousands."
        )
    return ";"


def _refuse_if_one_column(path: Path, sample: list[Sequence[Cell]]) -> None:
    """Under a line with no comma, "1,5" may be two columns or one with a decimal comma."""
    body = list(itertools.dropwhile(lambda row: not numbers.is_number(row[0]), sample))
    above = sample[: len(sample) - len(body)]
    joined = [",".join(map(str, row)) for row in body]
    whole = all(numbers.parse(text, ",") is not None and "." not in text for text in joined)
    uneven = len(set(map(len, body))) > 1
    if (
        body
        and whole
        and any("," in text for text in joined)
        and (len(above[-1]) == 1 if above else uneven)
    ):
        raise InputError(
            f"{path}: {next(text for text in joined if ',' in text)} can be read two ways. Bind "
            "FileData.delimiter = ';' for one column with decimal commas, or ',' for two columns."
        )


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
                cells = [_cell(value) for value in values]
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


def _cell(value: object) -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    return "" if value is None else str(value)
