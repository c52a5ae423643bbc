"""Writes generated examples to a file that the user names."""

import io
import math
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from lipschitz.data.space import Space
from lipschitz.errors import InputError
from lipschitz.store import files
from lipschitz.terminal import say
from lipschitz.text import size

SUFFIXES = (".npy", ".csv", ".png")
_MOST_VALUES_IN_A_PICTURE = 2**25


def require_writable(path: Path, suffixes: tuple[str, ...]) -> None:
    """Checks an output file's name before any work is done for it."""
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InputError(f"Cannot write {path}. Name a file that ends in {' or '.join(suffixes)}.")
    if not path.absolute().parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Make it first.")


def mosaic(images: np.ndarray, space: Space, columns: int) -> np.ndarray:
    """Lays images out in a grid with white lines between, as bytes [height, width, channels]."""
    pixels = np.clip((space.to_network(images) + 1) * 127.5, 0, 255).round().astype(np.uint8)
    rows = math.ceil(len(pixels) / columns)
    padding = [(0, rows * columns - len(pixels)), (0, 1), (0, 1), (0, 0)]
    pixels = np.pad(pixels, padding, constant_values=255)
    _, height, width, channels = pixels.shape
    grid = pixels.reshape(rows, columns, height, width, channels).swapaxes(1, 2)
    return grid.reshape(rows * height, columns * width, channels)[:-1, :-1]


def write_samples(path: Path, chunks: Iterator[np.ndarray], count: int, space: Space) -> None:
    """Writes an array, a table with a row an example, or a picture, as the suffix says.

    Args:
        path: The file.
        chunks: The examples, some at a time. Only a picture needs them all in memory.
        count: How many there are in all.
        space: Their shape and column names.
    """
    if path.suffix.lower() == ".png":
        return _write_picture(path, chunks, count, space)
    first = next(chunks)
    if path.suffix.lower() == ".npy":
        layout = np.lib.format.header_data_from_array_1_0(first) | {"shape": (count, *space.shape)}
        np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), layout)
        header, encode = buffer.getvalue(), np.ndarray.tobytes
    else:
        header = files.as_csv(pd.DataFrame(columns=space.column_names)).encode()
        encode = _csv_rows
    beginning = encode(first)
    _require_room(path, count, len(beginning) * count // len(first))
    with files.replacing(path) as file:
        file.write(header + beginning)
        file.writelines(map(encode, chunks))


def as_table(examples: np.ndarray, space: Space) -> pd.DataFrame:
    """Returns a row for each example."""
    return pd.DataFrame(examples.reshape(len(examples), -1), columns=space.column_names)


def _csv_rows(examples: np.ndarray) -> bytes:
    return files.as_csv(pd.DataFrame(examples.reshape(len(examples), -1)), header=False).encode()


def _require_room(path: Path, count: int, needed: int) -> None:
    if needed > (free := shutil.disk_usage(path.absolute().parent).free):
        raise InputError(
            f"{count:,} examples would take about {size(needed)} in {path}, and its disk has "
            f"{size(free)} free. Ask for fewer, or write to another disk."
        )


def _write_picture(path: Path, chunks: Iterator[np.ndarray], count: int, space: Space) -> None:
    are_images = space.kind == "image" and space.network_shape[-1] <= 4
    if not are_images and space.shape != (2,):
        raise InputError(
            f"Examples of shape {space.shape} make no picture. Write .csv or .npy instead."
        )
    if count > (most := max(_MOST_VALUES_IN_A_PICTURE // math.prod(space.shape), 1)):
        raise InputError(
            f"A picture holds at most {most:,} of these examples. Ask for fewer, or write .npy."
        )
    examples = np.concatenate(list(chunks))
    with files.replacing(path) as file:
        if are_images:
            grid = mosaic(examples, space, math.ceil(math.sqrt(count)))
            Image.fromarray(grid[..., 0] if grid.shape[-1] == 1 else grid).save(file, "png")
        else:
            _scatter(examples, space.column_names, file)


def _scatter(points: np.ndarray, names: list[str], file: io.BufferedWriter) -> None:
    from matplotlib.figure import Figure

    from lipschitz import fonts

    with fonts.covering("".join(names)) as missing:
        figure = Figure(layout="constrained")
        axes = figure.subplots()
        axes.scatter(points[:, 0], points[:, 1], s=4, linewidths=0)
        axes.set_xlabel(names[0], parse_math=False)
        axes.set_ylabel(names[1], parse_math=False)
        figure.savefig(file, format="png", dpi=200)
    if missing:
        say(f"Note: {fonts.note(missing)}")
