"""Parquet and Feather files, as rows of cells."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

from lipschitz.data.files.base import Options
from lipschitz.data.files.grids import Grid, Row, as_cell
from lipschitz.errors import InputError

_ROWS_AT_ONCE = 2**14


def columnar_grid(path: Path, options: Options) -> Grid:
    """Opens a file. An unnamed index that pandas saved with it is left out."""
    import pyarrow
    from pyarrow import dataset

    kind = "Parquet" if path.suffix.lower() in (".parquet", ".pq") else "Feather"

    @contextlib.contextmanager
    def reading() -> Iterator[None]:
        try:
            yield
        except (pyarrow.ArrowException, OSError) as error:
            raise InputError(f"{path} cannot be read as {kind} ({error}). Save it again.") from None

    with reading():
        table = dataset.dataset(str(path.absolute()), format=kind.lower())
    fields = [field for field in table.schema if not field.name.startswith("__index_level_")]
    names = [field.name for field in fields]

    def records() -> Iterator[tuple]:
        with reading():
            for batch in table.to_batches(columns=names, batch_size=_ROWS_AT_ONCE):
                columns = (map(as_cell, column.to_pylist()) for column in batch.columns)
                yield from zip(*columns, strict=True)

    def rows() -> Iterator[Row]:
        return enumerate(itertools.chain([names], records()), 1)

    def places(*tests: Callable[[pyarrow.DataType], bool]) -> frozenset[int]:
        return frozenset(n for n, x in enumerate(fields) if any(test(x.type) for test in tests))

    types = pyarrow.types
    return Grid(
        rows,
        f"Read as {kind}.",
        is_typed=True,
        categorical=places(types.is_dictionary),
        text=places(types.is_string, types.is_large_string, types.is_string_view),
    )
