"""What every reader is given and returns, and the limits that all of them keep."""

import dataclasses
import math
from pathlib import Path
from typing import Annotated

import numpy as np

from lipschitz.data.columns import Column
from lipschitz.data.storage import Examples
from lipschitz.effects import Affects, Neutral
from lipschitz.errors import InputError, require_at_least, require_choice
from lipschitz.text import short

MOST_COLUMNS = 100_000
MOST_CATEGORIES = 1000  # in a column, or classes
MOST_PIXELS = 150_000_000  # of an image file
MOST_VALUES = 2**24  # of one example
MOST_UNPACKED_BYTES = 2**38
MOST_INFLATION = 500  # of a packed file that unpacks to more than 1 GiB; real data stays under 50


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """How to read a file. None means that the reader works it out, or refuses to.

    Attributes:
        columns: A table's columns to use, by name or by number from 1.
        exclude: Columns to leave out, likewise.
        categorical: Columns to take for categories, whatever they hold.
        label: Makes the study conditional. It is a table's column, an .npz file's array, "folder"
            for images in subfolders, or True for the labels of IDX files and CIFAR-10's batches.
        scaling: For a table's numbers: "standard", "ranks", or None for what suits each column.
        header: The number of a table's row of names, from 1; or 0 for none.
        delimiter: What separates the fields of a text table.
        decimal: A table's decimal mark, "." or ",".
        encoding: A text table's encoding.
        part: A workbook's sheet, or an .npz file's array, by name.
        images: Whether an array holds images.
        size: (height, width) to which images in a folder are scaled and cropped about the centre.
        skip_bad: Whether to leave out, and count, rows and images that cannot be read, and
            rows with a missing cell.
    """

    columns: list[str | int] | None = None
    exclude: Annotated[list[str | int] | None, Neutral(None)] = None
    categorical: Annotated[list[str | int] | None, Neutral(None)] = None
    label: Annotated[str | int | bool | None, Neutral(None)] = None
    scaling: Annotated[str | None, Affects.TRACE] = None  # it counts through the data's digest
    header: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    part: str | None = None
    images: bool | None = None
    size: list[int] | None = None
    skip_bad: bool = False

    def __post_init__(self) -> None:
        require_at_least(0, self, "header")
        require_choice((None, "standard", "ranks"), self, "scaling")
        require_choice((None, ".", ","), self, "decimal")
        require_choice((None, ",", ";", "\t", "|", " "), self, "delimiter")
        if self.columns is not None and not 0 < len(self.columns) == len(set(self.columns)):
            raise InputError("FileData.columns must name each column once.", "FileData.columns")
        if self.size is not None and (len(self.size) != 2 or min(self.size) < 1):
            raise InputError("FileData.size must be (height, width).", "FileData.size")


@dataclasses.dataclass(frozen=True)
class Labels:
    """Each example's place among the classes `values`, and their column's name and place."""

    codes: np.ndarray
    values: tuple[str, ...]
    name: str = "label"
    place: int = 0

    @classmethod
    def of(cls, labels: np.ndarray) -> "Labels":
        """Takes each example's class, as a number or as text."""
        values, codes = np.unique(labels, return_inverse=True)
        if len(values) > MOST_CATEGORIES:
            raise InputError(
                f"The label has {len(values):,} classes, and the limit is {MOST_CATEGORIES:,}.",
                "FileData.label",
            )
        return cls(codes.ravel(), tuple(map(short, values.tolist())))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Content:
    """Examples as a file holds them, with notes on how it was read and what was skipped.

    Attributes:
        kinds: For a table's columns: their categories, or how they spell a missing number.
        row_numbers: Each example's in a table's file.
    """

    examples: Examples
    images: bool = False
    columns: tuple[str, ...] = ()
    kinds: tuple[Column, ...] = ()
    row_numbers: np.ndarray | None = None
    labels: Labels | None = None
    notes: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()

    def skipping(self, note: str) -> "Content":
        """Returns the same content, with one more note on what was left out."""
        return dataclasses.replace(self, skipped=(*self.skipped, note))


class Skipped:
    """Refuses a bad row or image, or counts it if the user has said to skip those."""

    def __init__(self, options: Options, noun: str) -> None:
        self._allowed, self._noun = options.skip_bad, noun
        self.count, self._first = 0, ""

    def add(self, problem: str, fix: str = "Mend it") -> None:
        """`problem` names the place and what is wrong there."""
        if not self._allowed:
            raise InputError(
                f"{problem}. {fix}, or leave such {self._noun}s out with FileData.skip_bad = True."
            )
        self.count, self._first = self.count + 1, self._first or problem

    def notes(self) -> tuple[str, ...]:
        """Returns a note if anything was skipped."""
        many = f"{self.count:,} bad {self._noun}s; the first is" if self.count > 1 else "one:"
        return (f"Skipped {many} {self._first}.",) if self.count else ()


def require_modest_example(path: Path, shape: tuple[int, ...], fix: str) -> None:
    """Checks the size of one example."""
    if not 0 < math.prod(shape) <= MOST_VALUES:
        raise InputError(
            f"{path}: an example has the shape {shape}, and must hold from 1 to {MOST_VALUES:,} "
            f"values. {fix}"
        )


def require_modest_unpacking(path: Path, size: int) -> None:
    """Checks, before a packed file is unpacked, the size that it claims."""
    if size > min(MOST_UNPACKED_BYTES, max(2**30, MOST_INFLATION * path.stat().st_size)):
        raise InputError(
            f"{path} would unpack to {size / 2**30:,.1f} GiB. The limits are "
            f"{MOST_UNPACKED_BYTES // 2**30} GiB, and {MOST_INFLATION} times the packed size. "
            "If the data is real, save it unpacked, as .npy or .csv."
        )
