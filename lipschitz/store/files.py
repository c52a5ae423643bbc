"""Writes files so that a reader, or a crash, never meets half of one."""

import contextlib
import io
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np
import pandas as pd

from lipschitz.errors import InputError
from lipschitz.text import spreadsheet_safe

PARTIAL = ".partial"


@contextlib.contextmanager
def replacing_path(path: Path) -> Iterator[Path]:
    """Yields a path whose file takes the place of `path` once the block has ended well."""
    partial = path.with_name(f".{path.stem}.{os.getpid()}{PARTIAL}{path.suffix.lower()}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[io.BufferedWriter]:
    """Like `replacing_path`, but yields the open file, and makes sure that it reaches the disk."""
    with replacing_path(path) as partial, partial.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8."""
    with replacing(path) as file:
        file.write(text.encode())


def write_texts(folder: Path, texts: Mapping[str, str]) -> None:
    """Writes files by their paths below `folder`, and makes the folders on the way."""
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_text(folder / name, text)


def write_json(path: Path, value: object) -> None:
    """Writes dataclasses and plain values as strict JSON, in which NaN and infinity are null."""
    write_text(path, msgspec.json.format(msgspec.json.encode(value), indent=1).decode() + "\n")


def read_json(path: Path, kind: Any = Any) -> Any:
    """Reads what `write_json` wrote, as the type `kind`."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"{path} is damaged ({error}). Restore it from a copy.") from None


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Writes CSV in which no text can run as a spreadsheet formula."""
    safe = table.rename(columns=spreadsheet_safe)
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, table.iloc[:, position].map(spreadsheet_safe))
    write_text(path, safe.to_csv(index=False, lineterminator="\n"))


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Writes an .npz file."""
    with replacing(path) as file:
        np.savez(file, **cast(Any, arrays))


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Reads a whole .npz file, whose checksums are then verified."""
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)
