"""Finds a table's header, its first row of data and the columns to use."""

import collections
import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path

from lipschitz.data.files import numbers
from lipschitz.data.files.base import MOST_COLUMNS, Options
from lipschitz.data.files.grids import SAMPLE_ROWS, Grid, Row
from lipschitz.data.files.numbers import Cell
from lipschitz.errors import InputError, suggestion
from lipschitz.text import count, short


@dataclasses.dataclass(frozen=True, kw_only=True)
class Layout:
    """Where the data stands.

    Attributes:
        first_row: The number in the file of the first row of data.
        width: The fields in a row, up to the last that is in use.
        columns: The names of the columns to read, by their place in a row.
        header: The number of the row that gives those names, or 0.
        skipped: Notes on what was left out.
    """

    first_row: int
    width: int
    columns: dict[int, str]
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
    width = collections.Counter(map(used_width, body)).most_common(1)[0][0]

    sample = _with_row_labels(sample, width) if grid.delimiter else sample

    def share_of_numbers(place: int) -> float:
        cells = [
            row[place] for row in body if place < len(row) and not numbers.is_missing(row[place])
        ]
        return sum(map(numbers.is_number, cells)) / len(cells) if cells else -1

    shares = list(map(share_of_numbers, range(width)))
    numeric = [place for place in range(width) if shares[place] >= 0.5]
    if not numeric:
        raise InputError(
            f"{path} has no column of numbers; row {sample[-1][0]} starts with "
            f"{str(sample[-1][1][0])[:40]!r}. If that is several fields, bind FileData.delimiter."
        )
    header, start = _header(path, sample, numeric, options.header)
    names = [short(cell).strip() for cell in header[1]] if header else []
    width = max(width, used_width(names))
    names += [""] * (width - len(names))
    data = [cells for number, cells in sample if number >= start]
    blank = [
        place
        for place in range(width)
        if not names[place]
        and all(numbers.is_blank(x) for row in data for x in row[place : place + 1])
    ]
    places = [place for place in range(width) if place not in blank]
    labelled = {place: names[place] or f"column {n}" for n, place in enumerate(places, 1)}

    names_row, skipped = header[0] if header else 0, []
    if titles := sum(number < (names_row or start) for number, _ in sample):
        skipped.append(f"Skipped {count(titles, 'row')} above the table, as a title.")
    if options.columns:
        chosen = _chosen(path, labelled, options.columns)
    elif header and len(places) > 1 and not names[places[0]]:
        chosen = places[1:]
        skipped.append("Skipped the first column, which has no name, as row labels.")
    else:
        chosen = places
    for place in chosen:
        if place < len(shares) and 0 <= shares[place] < 0.5:
            number, cells = next(
                (n, row)
                for n, row in sample
                if n >= start and place < len(row) and not numbers.is_number(row[place])
            )
            hint = (
                "" if header else f" If row {start} is the names, bind FileData.header = {start}."
            )
            others = [labelled[x] for x in chosen if x in numeric]
            raise InputError(
                f"{path}, row {number}: the column {labelled[place]!r} holds text, such as "
                f"{str(cells[place])[:40]!r}. Choose columns of numbers, as in FileData.columns = "
                f"{others[:8] or [labelled[x] for x in numeric[:8] if x in labelled]}.{hint}"
            )
    columns = {place: labelled[place] for place in chosen}
    return Layout(first_row=start, width=width, columns=columns, header=names_row, skipped=skipped)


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
    path: Path, sample: list[Row], numeric: list[int], given: int | None
) -> tuple[Row | None, int]:
    """Returns the row of names, if there is one, and the number of the first row of data."""

    def cells_of(row: Row) -> list[Cell]:
        return [row[1][place] if place < len(row[1]) else "" for place in numeric]

    def has_number(row: Row) -> bool:
        return any(map(numbers.is_number, cells_of(row)))

    def is_full(row: Row) -> bool:  # a column of row labels may have no name
        first = 1 if len(numeric) > 2 else 0
        return not any(map(numbers.is_blank, cells_of(row)[first:]))

    def is_names(row: Row) -> bool:
        unnamed = sum(map(numbers.is_blank, cells_of(row)))
        wordy = not has_number(row) and not all(map(numbers.is_missing, cells_of(row)))
        return wordy and (
            not unnamed or (unnamed == 1 < len(numeric) and numbers.is_blank(cells_of(row)[0]))
        )

    if given:
        header = next((row for row in sample if row[0] == given), None)
        if header is None:
            raise InputError(f"{path}: row {given} is empty, so it cannot be FileData.header.")
        return header, given + 1
    top = list(itertools.takewhile(lambda row: not (has_number(row) and is_full(row)), sample))
    candidates = [row for row in top if is_names(row)] if given is None else []
    if len(numeric) > 1 and len(candidates) > 1 and candidates[-2][0] + 1 == candidates[-1][0]:
        raise InputError(
            f"{path}: rows {candidates[-2][0]} and {candidates[-1][0]} could both be the names. "
            f"Remove one, or skip all above the second with FileData.header = {candidates[-1][0]}."
        )
    if candidates:
        return candidates[-1], candidates[-1][0] + 1
    first = next(
        row for row in sample if has_number(row) or all(map(numbers.is_missing, cells_of(row)))
    )
    if given is None and _may_be_names([cells_of(row) for row in sample if row[0] >= first[0]]):
        raise InputError(
            f"{path}: row {first[0]} counts upward unlike the rest, as years or pandas's 0, 1, ... "
            f"do. Bind FileData.header = {first[0]} if it is names, or 0 if it is data."
        )
    return None, first[0]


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


def _chosen(path: Path, names: dict[int, str], wanted: list[str | int]) -> list[int]:
    places = []
    for item in wanted:
        found = [x for n, (x, name) in enumerate(names.items(), 1) if item in (n, name)]
        if not found:
            fix = suggestion(str(item), list(names.values())[:200])
            raise InputError(f"{path} has no column {item!r}. {fix}", "FileData.columns")
        if len(found) > 1 or found[0] in places:
            raise InputError(
                f"{path}: {item!r} does not pick one new column. Give numbers, from 1.",
                "FileData.columns",
            )
        places += found
    return places
