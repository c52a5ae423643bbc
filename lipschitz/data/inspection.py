"""Warns of what is probably wrong with some data, though it can be trained on."""

import unicodedata
from collections.abc import Iterator

import numpy as np

from lipschitz.data import encoding, storage
from lipschitz.data.base import Dataset

_WILD = 100  # times as far from the median as nearly all other values
_UNEQUAL_CHANNELS = 100
_MOST_WARNINGS = 5


def warnings(dataset: Dataset, row_numbers: np.ndarray | None) -> tuple[str, ...]:
    """They are stored with a study, so none quotes a value. `row_numbers` are a table file's."""
    first = dataset.examples[:1]
    if all(
        np.array_equal(x, np.broadcast_to(first, x.shape), True)
        for x in storage.blocks(dataset.examples)
    ):
        return (
            "All examples are the same, so there is nothing to learn. Check how they were saved.",
        )
    if not dataset.space.is_table:
        return tuple(_of_channels(dataset))
    found = [*_of_columns(dataset, row_numbers), *_of_categories(dataset)]
    if len(found) > _MOST_WARNINGS:
        found[_MOST_WARNINGS:] = [f"So it is with {len(found) - _MOST_WARNINGS:,} more columns."]
    return tuple(found)


def _of_channels(dataset: Dataset) -> Iterator[str]:
    """A picture's columns, or its colours, vary about as much as each other."""
    space, block = dataset.space, next(storage.blocks(dataset.examples))
    deviations = block.reshape(-1, space.shape[-1]).std(axis=0, dtype=np.float64)
    varied = deviations[deviations > 0]
    typical = np.median(np.sort(varied)[:-1]) if len(varied) > 1 else np.inf  # margins hardly vary
    if space.kind == "image" and deviations.max() > _UNEQUAL_CHANNELS * typical:
        remedy = "bind FileData.images = False" if len(space.shape) == 2 else "rescale them"
        yield (
            "The examples are taken for images, with one scale, but along their last axis the "
            f"deviations run from {varied.min():.2g} to {varied.max():.2g}. If those are different "
            f"quantities, {remedy}."
        )


def _of_columns(dataset: Dataset, row_numbers: np.ndarray | None) -> Iterator[str]:
    space, sample = dataset.space, encoding.training_rows(dataset.examples, dataset.groups)
    extremes, rows = _extremes(dataset)
    for place, name in enumerate(space.column_names):
        known = sample[~np.isnan(sample[:, place]), place]
        if space.categorical[place] or len(known) < 2:
            continue
        middle = np.median(known)
        usual = np.quantile(np.abs(known - middle), 0.99, method="lower")
        for value, row in zip(extremes[:, place], rows[:, place], strict=True):
            if abs(value - middle) > _WILD * usual > 0:
                where = f"At index {row}" if row_numbers is None else f"In row {row_numbers[row]}"
                yield (
                    f"{where}, the column {name!r} has a value that lies over {_WILD} times as far "
                    "from the median as nearly all others. If that is a slip, mend it."
                )


def _of_categories(dataset: Dataset) -> Iterator[str]:
    """Single letters are passed over, since "A" and "a" are often meant to differ."""
    for name, column in zip(dataset.space.column_names, dataset.space.encodings, strict=False):
        words = [unicodedata.normalize("NFKC", x).casefold().rstrip(".") for x in column.categories]
        longer = [word for word in words if len(word) > 1]
        if len(set(longer)) < len(longer):
            yield (
                f"In the column {name!r}, some categories differ only in the case or the width of "
                "their letters, or in a full stop. If they mean the same, spell them alike."
            )


def _extremes(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Returns each column's least and greatest value, [2, columns], and their rows."""
    signs, width = np.array([[-1], [1]]), dataset.space.shape[0]
    best, rows, start = np.full((2, width), -np.inf), np.zeros((2, width), int), 0
    for block in storage.blocks(dataset.examples):
        signed = np.nan_to_num(signs[..., np.newaxis] * block.astype(np.float64), nan=-np.inf)
        better = signed.max(axis=1) > best
        rows = np.where(better, start + signed.argmax(axis=1), rows)
        best, start = np.maximum(best, signed.max(axis=1)), start + len(block)
    return signs * best, rows
