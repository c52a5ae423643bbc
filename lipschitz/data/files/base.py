"""What every reader is given and returns, and the limits that all of them keep."""

import dataclasses
import math
from pathlib import Path
from typing import Annotated

import numpy as np

from lipschitz.data import storage
from lipschitz.data.columns import Column
from lipschitz.data.spelling import Spelling
from lipschitz.data.storage import Examples
from lipschitz.effects import Affects, Neutral
from lipschitz.errors import InputError, require_at_least, require_choice
from lipschitz.text import count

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
        group: What marks the examples that stay in one split. It is a table's column, an .npz
            file's array, or "folder" for images in subfolders. False means that nothing does, and
            None that a table's identifiers do.
        scaling: For a table's numbers: "standard", "ranks", or None for what suits each column.
        rules: Whether to find the rules between a table's columns, and make samples obey them.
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
    group: Annotated[str | int | bool | None, Neutral(None)] = None
    scaling: Annotated[str | None, Affects.TRACE] = None  # it counts through the data's digest
    rules: Annotated[bool, Affects.TRACE] = True  # so does this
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
        return cls(codes.ravel(), tuple(map(_class_name, values)))


def _class_name(value: np.generic) -> str:
    """NumPy prints a float in the fewest digits that tell it from all others of its type."""
    if isinstance(value, np.floating):
        return str(value + 0).removesuffix(".0")
    return str(value.item())


@dataclasses.dataclass(frozen=True, kw_only=True)
class Content:
    """Examples as a file holds them, with notes on how it was read and what was skipped.

    Attributes:
        kinds: For a table's columns: their categories, or their special values.
        spellings: For each of those, how the file writes its numbers; or none for any.
        groups: For each column whose equal values stay in one split, a code for each example,
            which is -1 for a missing cell.
        notes: For the terminal alone, so they may quote the file.
        skipped: Notes that are stored with a study, and so hold no cell and no image's name.
        row_numbers: Each example's in a table's file.
    """

    examples: Examples
    images: bool = False
    columns: tuple[str, ...] = ()
    kinds: tuple[Column, ...] = ()
    spellings: tuple[Spelling, ...] = ()
    groups: tuple[np.ndarray, ...] = ()
    row_numbers: np.ndarray | None = None
    labels: Labels | None = None
    notes: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()

    def skipping(self, note: str) -> "Content":
        """Returns the same content, with one more note on what was left out."""
        return dataclasses.replace(self, skipped=(*self.skipped, note))

    def without_column(self, place: int) -> "Content":
        """Returns the same table without one of its columns."""

        def rest(items: tuple) -> tuple:
            return items[:place] + items[place + 1 :]

        labels = self.labels
        if labels and labels.place > place:
            labels = dataclasses.replace(labels, place=labels.place - 1)
        blocks = (np.delete(block, place, axis=1) for block in storage.blocks(self.examples))
        return dataclasses.replace(
            self,
            examples=storage.collect(blocks),
            columns=rest(self.columns),
            kinds=rest(self.kinds),
            spellings=rest(self.spellings),
            labels=labels,
        )


class Skipped:
    """Refuses a bad row or image, or counts it if the user has said to skip those."""

    def __init__(self, options: Options, noun: str) -> None:
        self.count = 0
        self._allowed = options.skip_bad
        self._noun = noun
        self._first = ""

    def add(self, problem: str, fix: str = "Mend it") -> None:
        """`problem` names the place and what is wrong there."""
        if not self._allowed:
            raise InputError(
                f"{problem}. {fix}, or leave such {self._noun}s out with FileData.skip_bad = True."
            )
        self.count += 1
        self._first = self._first or problem

    def counted(self) -> tuple[str, ...]:
        """Returns a note for `Content.skipped`, if anything was skipped."""
        return (f"Skipped {count(self.count, f'bad {self._noun}')}.",) if self.count else ()

    def first(self) -> tuple[str, ...]:
        """Returns a note for `Content.notes`, which may quote a cell or name a private file."""
        return (f"The first bad {self._noun} is {self._first}.",) if self.count else ()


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
