"""What `compare` makes of its data: how gin names it, and which networks suit it."""

import dataclasses
import hashlib
import io
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lipschitz.config.syntax import render
from lipschitz.data.base import Dataset
from lipschitz.errors import InputError, near_miss
from lipschitz.store import files

# The shipped data that has a generator to compare, with the setting that gives it classes.
SHIPPED = {
    "digits": "Digits.label",
    "fashion_mnist": "FashionMnist.label",
    "eight_gaussians": None,
    "twenty_five_gaussians": None,
    "swiss_roll": None,
}
SOURCES = ("FileData", "Digits", "FashionMnist")
_MOST_VALUES_OF_A_SMALL_IMAGE = 256
_MOST_OF_FEW_IMAGES = 10_000


@dataclasses.dataclass(frozen=True)
class Data:
    """The data of a comparison, as gin has it: shipped blocks to include, and bindings."""

    blocks: list[str]
    lines: list[str]


def default_folder(data: object) -> Path:
    """Returns out/NAME, where the name is that of the data without its suffixes."""
    name = Path(data).resolve().name if isinstance(data, str | Path) else ""
    return Path("out", name.lstrip(".").partition(".")[0] or "data")


def named(data: str | Path, label: object) -> Data:
    """Returns a file, a folder or a shipped data set."""
    if not isinstance(label, str | int | None):
        raise InputError("The label of a file is a column's name or number, or True.")
    path = Path(data).expanduser()
    if path.exists():
        lines = [f"FileData.path = {render(path.absolute())}"]
        if label is not None and label is not False:
            lines.append(f"FileData.label = {render(label)}")
        return Data([], lines)
    if str(data) not in SHIPPED:
        beside = [str(path.with_name(other.name)) for other in path.parent.glob("*")]
        fix = near_miss(str(data), [*SHIPPED, *beside]) or f"Those are: {', '.join(SHIPPED)}."
        raise InputError(f"{data} is no file or folder, and no shipped data set. {fix}")
    blocks = [f"data/{data}.gin"]
    if label is None or label is False:
        return Data(blocks, [])
    if not (setting := SHIPPED[str(data)]):
        raise InputError(f"{data} has no classes. Leave the label out.")
    return Data(blocks, [f"{setting} = True"])


def design_for(dataset: Dataset, *, may_tune_augmentation: bool) -> str:
    """Returns the shipped block whose networks, batch size and measure suit some data."""
    space = dataset.space
    if space.is_plane:
        return "designs/plane.gin"
    if space.kind != "image":
        return "designs/table.gin"
    if math.prod(space.shape) <= _MOST_VALUES_OF_A_SMALL_IMAGE:
        return "designs/small_images.gin"
    if may_tune_augmentation and len(dataset.examples) <= _MOST_OF_FEW_IMAGES:
        return "designs/few_images.gin"
    return "designs/images.gin"


class Saved:
    """Data from memory, as a file beside the study's folder, which holds no real example itself.

    Its name comes from its content, so it replaces nothing, and the same data finds it again.

    Attributes:
        label: What `FileData.label` is for that file.
    """

    def __init__(self, data: object, label: Any, folder: Path) -> None:
        buffer = io.BytesIO()
        if isinstance(data, pd.DataFrame):
            suffix = ".parquet"
            self.label = _write_table(buffer, data, label)
        else:
            suffix = ".npy" if label is None else ".npz"
            self.label = _write_array(buffer, data, label)
        self._content = buffer.getvalue()
        digest = hashlib.sha256(self._content).hexdigest()[:8]
        self.path = folder.with_name(f"{folder.name}.{digest}{suffix}")
        self.is_new = not self.path.exists()

    def write(self) -> None:
        """Writes the file, unless it is there."""
        if self.is_new:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with files.replacing(self.path) as file:
                file.write(self._content)


def _write_table(file: io.BytesIO, table: pd.DataFrame, label: Any) -> str | None:
    table = table.rename(columns=str)
    if label is not None and np.ndim(label):
        name = str(getattr(label, "name", None) or "label")
        labels = _one_for_each(label, len(table))
        # A label that was computed from a column has that column's name, and must not replace it.
        while name in table and not np.array_equal(table[name], labels):
            name += "_label"
        table = table.assign(**{name: labels})
        label = name
    try:
        table.to_parquet(file, index=False)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(
            f"The DataFrame cannot be saved as a table ({error}). Give each column a name of its "
            "own and values of one type, or save it with to_csv and name that file."
        ) from None
    return None if label is None else str(label)


def _write_array(file: io.BytesIO, data: Any, label: Any) -> str | None:
    examples = np.asarray(data)
    if examples.dtype.kind not in "buif" or examples.ndim == 0:
        raise InputError(
            f"The data is a {type(data).__name__} of {examples.dtype}. Give an array of numbers, "
            "a DataFrame, a path or the name of a shipped data set."
        )
    if label is None:
        np.save(file, examples)
        return None
    labels = _one_for_each(label, len(examples))
    np.savez(
        file, examples=examples, label=labels.astype(str) if labels.dtype == object else labels
    )
    return "label"


def _one_for_each(label: Any, count: int) -> np.ndarray:
    labels = np.asarray(label)
    if labels.shape != (count,):
        raise InputError(
            f"The labels have the shape {labels.shape}. Give one for each of {count:,} examples."
        )
    return labels
