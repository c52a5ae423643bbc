"""Writes files so that a reader, or a crash, never meets half of one."""

import contextlib
import hashlib
import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np
import pandas as pd

from lipschitz.errors import InputError, naming
from lipschitz.stopping import Cleanup
from lipschitz.text import spreadsheet_safe

_PARTIAL = re.compile(r"\..*\.\d+\.partial(\.\w+)?")
_NPZ_DAMAGE = (zipfile.BadZipFile, ValueError, EOFError, OSError, RuntimeError, zlib.error)


class DamagedError(InputError):
    """A file of a study is not whole."""

    @classmethod
    def of(cls, path: Path) -> "DamagedError":
        """Returns the error for a file."""
        return cls(f"{path} is damaged. Run the study again, which rebuilds it.")


@contextlib.contextmanager
def replacing_path(path: Path) -> Iterator[Path]:
    """Yields a path whose file takes the place of `path` once the block has ended well."""
    partial = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix.lower()}")
    with Cleanup(lambda: partial.unlink(missing_ok=True)), naming(path):
        yield partial
        partial.replace(path)


def is_partial(path: Path) -> bool:
    """Whether a file is one that `replacing_path` has not finished."""
    return bool(_PARTIAL.fullmatch(path.name))


def remove_partial(folder: Path, pattern: str = "") -> None:
    """Removes what a kill left unfinished in a folder, or in those below it that match."""
    for leftover in filter(is_partial, folder.glob(f"{pattern}.*")):
        leftover.unlink(missing_ok=True)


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


def text_or_nothing(path: Path) -> str:
    """Returns the text of a file that may be damaged, or "" if it is missing."""
    return path.read_bytes().decode(errors="replace") if path.is_file() else ""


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
    except (msgspec.DecodeError, UnicodeError):
        raise DamagedError.of(path) from None


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Writes a CSV file."""
    write_text(path, as_csv(table))


def as_csv(table: pd.DataFrame, *, header: bool = True) -> str:
    """Returns CSV in which no text can run as a spreadsheet formula."""
    safe = table.rename(columns=spreadsheet_safe)
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, table.iloc[:, position].map(spreadsheet_safe))
    return safe.to_csv(index=False, header=header, lineterminator="\n")


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Writes an .npz file."""
    with replacing(path) as file:
        np.savez(file, **cast(Any, arrays))


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Reads a whole .npz file, whose checksums are then verified."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return dict(arrays)
    except _NPZ_DAMAGE:
        raise DamagedError.of(path) from None


def within(path: Path) -> list[Path]:
    """Returns a file, or all the files below a folder."""
    return [x for x in [path, *sorted(path.rglob("*"))] if x.is_file()]


def digests(path: Path) -> list[str]:
    """Returns the SHA-256 of each file that is `within` a path."""
    found = []
    for member in within(path):
        with member.open("rb") as file:
            found.append(hashlib.file_digest(file, "sha256").hexdigest())
    return found
