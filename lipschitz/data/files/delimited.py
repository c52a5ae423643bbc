"""A text table, as rows of cells."""

import collections
import contextlib
import csv
import gzip
import itertools
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from lipschitz.data.files import numbers
from lipschitz.data.files.base import Options, require_modest_unpacking
from lipschitz.data.files.grids import SAMPLE_ROWS, Grid, Row
from lipschitz.data.files.numbers import Cell
from lipschitz.decoding import as_text
from lipschitz.errors import InputError

# From the one that is least likely to stand inside a field.
_DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_LONGEST_LINE = 2**23
_OTHER_ENCODING = " If its text looks garbled, name its own encoding: FileData.encoding = 'cp1251'."

Sample = list[Sequence[Cell]]


def text_grid(path: Path, options: Options) -> Grid:
    """Opens a CSV or TSV file, which may be gzipped."""
    with _text(path, options.encoding) as file:
        encoding = file.encoding.replace("_", "-")

    def lines() -> Iterator[str]:
        with _text(path, encoding) as file:
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), "")):
                if number % 4096 == 0 and isinstance(file.buffer, gzip.GzipFile):
                    require_modest_unpacking(path, file.buffer.tell())
                if len(line) == _LONGEST_LINE:
                    raise InputError(f"{path} has a line of over {_LONGEST_LINE:,} characters.")
                if "\0" in line:
                    raise UnicodeError("it has zero bytes")
                # Files that were joined have a mark at each seam, and old ones one at their end.
                yield line.lstrip("\ufeff").rstrip("\x1a")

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
    if encoding == "cp1252" and not options.encoding:
        note += _OTHER_ENCODING
    return Grid(lambda: rows(delimiter, strict=True), note, delimiter)


@contextlib.contextmanager
def _text(path: Path, encoding: str | None) -> Iterator[Any]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as raw, as_text(raw, encoding) as file:
            yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is damaged, or is not what its name says: {error}") from None
    except (UnicodeError, LookupError) as error:
        kind = f"text in {encoding}" if encoding else "a text file"
        raise InputError(
            f"{path} is not {kind} ({error}). If it is a workbook, name it .xlsx, and if it is "
            "gzipped, .csv.gz. If it is text, save it as UTF-8, or name its encoding with "
            "FileData.encoding."
        ) from None


def _delimiter(path: Path, rows: Callable[[str], Iterator[Row]]) -> str:
    """Returns the first delimiter that cuts the rows alike, and if any does, into some numbers."""
    samples: dict[str, Sample] = {}
    for delimiter in _DELIMITERS:
        with contextlib.suppress(InputError):
            samples[delimiter] = [x for _, x in itertools.islice(rows(delimiter), SAMPLE_ROWS)]

    def merit(delimiter: str) -> tuple[bool, bool, bool]:
        body = samples[delimiter][len(samples[delimiter]) // 2 :] or [[]]
        ((width, alike),) = collections.Counter(map(len, reversed(body))).most_common(1)
        numeric = sum(any(map(numbers.is_number, row[:50])) for row in body)
        return width > 1, width > 1 and 2 * numeric >= len(body), alike >= 0.8 * len(body)

    # Spaces also group thousands and part words, so they are the last resort.
    best = max((x for x in samples if x != " "), key=merit, default=",")
    if best in samples and merit(best)[0]:
        if best == ",":
            _refuse_if_one_column(path, samples[best])
        return best
    _refuse_if_one_column(path, samples.get(",", []))
    if " " not in samples or not all(merit(" ")):
        return ";"
    lines = [str(row[0]).strip() for row in samples.get(";", [])[-5:]]
    if all(map(numbers.is_number, lines)):
        raise InputError(
            f"{path}: {lines[-1]} can be read two ways. Bind FileData.delimiter = ' ' for several "
            "columns, or ';' for one number with spaces between its thousands."
        )
    return " "


def _refuse_if_one_column(path: Path, sample: Sample) -> None:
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
