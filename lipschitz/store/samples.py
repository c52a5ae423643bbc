"""Writes generated examples to a file that the user names."""

import contextlib
import functools
import io
import itertools
import math
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from lipschitz.data import specials
from lipschitz.data.columns import Column
from lipschitz.data.space import Classes, Space
from lipschitz.data.spelling import Spelling
from lipschitz.errors import InputError
from lipschitz.store import files, outputs
from lipschitz.terminal import say
from lipschitz.text import listing, size

_MOST_VALUES_IN_A_PICTURE = 2**25


class Samples(NamedTuple):
    """Generated examples in the data's own units, and each one's place among the classes."""

    examples: np.ndarray
    labels: np.ndarray


def as_bytes(images: np.ndarray, space: Space) -> np.ndarray:
    """Returns images as brightnesses from 0 to 255, [images, height, width, channels]."""
    return np.clip((space.to_network(images) + 1) * 127.5, 0, 255).round().astype(np.uint8)


def tiled(pixels: np.ndarray, columns: int) -> np.ndarray:
    """Lays such images out in a grid with white lines between, as [height, width, channels]."""
    rows = math.ceil(len(pixels) / columns)
    padding = [(0, rows * columns - len(pixels)), (0, 1), (0, 1), (0, 0)]
    pixels = np.pad(pixels, padding, constant_values=255)
    _, height, width, channels = pixels.shape
    grid = pixels.reshape(rows, columns, height, width, channels).swapaxes(1, 2)
    return grid.reshape(rows * height, columns * width, channels)[:-1, :-1]


def write_samples(path: Path, chunks: Iterator[Samples], count: int, space: Space) -> None:
    """Writes an array, a table with a row an example, or a picture, as the suffix says.

    Args:
        path: The file. An array's labels go beside it, into NAME.labels.csv.
        chunks: The examples, some at a time. Only a picture needs them all in memory.
        count: How many there are in all.
        space: Their shape and column names.
    """
    if (suffix := path.suffix.lower()) == ".png":
        return _write_picture(path, (chunk.examples for chunk in chunks), count, space)
    if suffix == ".npy" and any(space.categorical):
        raise InputError(f"{path} cannot hold this table's categories. Write .csv instead.")
    first = next(chunks)
    if suffix == ".csv":
        writers = {path: functools.partial(_csv, space)}
    else:
        writers = {path: functools.partial(_npy, count, space)}
        _note_lost_words(path, space)
    _require_room(path, count, len(writers[path](first, False)) * count // len(first.labels))
    with contextlib.ExitStack() as stack:
        if suffix == ".npy" and space.classes:
            labels = stack.enter_context(outputs.labels_file(path).replacing())
            writers[labels] = functools.partial(_labels, space.classes)
        opened = {stack.enter_context(files.replacing(x)): encode for x, encode in writers.items()}
        for chunk in itertools.chain([first], chunks):
            for file, encode in opened.items():
                file.write(encode(chunk, chunk is first))


def as_table(drawn: Samples, space: Space) -> pd.DataFrame:
    """Returns a row for each example, with its label.

    Categories, and special values that are words, are as the data spells them.
    """
    table = _unlabelled(drawn, space)
    return _labelled(table, drawn, space)


def _unlabelled(drawn: Samples, space: Space) -> pd.DataFrame:
    table = pd.DataFrame(drawn.examples.reshape(len(drawn.labels), -1))
    for place, column in enumerate(space.encodings):
        table[place] = _cells(column, drawn.examples[:, place])
    return table


def _cells(column: Column, values: np.ndarray) -> pd.Series:
    if column.categories:
        return pd.Series(np.array(column.categories, object)[values.astype(int)])
    cells = pd.Series(column.untagged(values))
    words = {tag: x.text for tag, x in enumerate(column.specials, 1) if x.number is None}
    has_whole_codes = all(x.number is None or x.number.is_integer() for x in column.specials)
    if column.decimals == 0 and has_whole_codes and np.abs(column.bounds or 0).max() < 2**53:
        cells = cells.astype("Int64" if words or column.missing is not None else "int64")
    return _with_words(cells, values, words)


def _with_words(cells: pd.Series, values: np.ndarray, words: dict[int, str]) -> pd.Series:
    """Puts each of `words` where `values` has its tag."""
    tags = specials.tags(values)
    for tag, word in words.items():
        cells = cells.astype(object).mask(tags == tag, word)
    return cells


def _labelled(table: pd.DataFrame, drawn: Samples, space: Space) -> pd.DataFrame:
    table.columns = space.column_names
    if classes := space.classes:
        words = np.array(classes.values, object)[drawn.labels]
        table.insert(classes.place, classes.name, words, allow_duplicates=True)
    return table


def _csv(space: Space, drawn: Samples, is_first: bool) -> bytes:
    table = _unlabelled(drawn, space)
    described = itertools.zip_longest(space.encodings, space.spellings)
    for place, (column, spelling) in enumerate(described):
        column = column or Column()
        values = drawn.examples[:, place]
        if spelling and spelling != Spelling():
            table[place] = spelling.written(values, column.decimals)
        words = {tag: special.text for tag, special in column.tagged_specials.items()}
        table[place] = _with_words(table[place], values, words)
    return files.as_csv(_labelled(table, drawn, space), header=is_first).encode()


def _npy(count: int, space: Space, drawn: Samples, is_first: bool) -> bytes:
    examples = space.untagged(drawn.examples)
    header = io.BytesIO()
    if is_first:
        shape = (count, *space.shape)
        layout = {"descr": examples.dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(header, layout)
    return header.getvalue() + examples.tobytes()


def _note_lost_words(path: Path, space: Space) -> None:
    words = [x.text for column in space.encodings for x in column.specials if x.number is None]
    if words:
        names = listing(map(repr, dict.fromkeys(words)))
        say(f"Note: {path} holds only numbers, so it has NaN for {names}. A .csv file keeps them.")


def _labels(classes: Classes, drawn: Samples, is_first: bool) -> bytes:
    table = pd.DataFrame({classes.name: np.array(classes.values, object)[drawn.labels]})
    return files.as_csv(table, header=is_first).encode()


def _require_room(path: Path, count: int, needed: int) -> None:
    if needed > (free := shutil.disk_usage(path.absolute().parent).free):
        raise InputError(
            f"{count:,} examples would take about {size(needed)} in {path}, and its disk has "
            f"{size(free)} free. Ask for fewer, or write to another disk."
        )


def _write_picture(path: Path, chunks: Iterator[np.ndarray], count: int, space: Space) -> None:
    are_images = space.kind == "image" and space.network_shape[-1] <= 4
    if not are_images and (space.shape != (2,) or any(space.categorical)):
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
            grid = tiled(as_bytes(examples, space), math.ceil(math.sqrt(count)))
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
