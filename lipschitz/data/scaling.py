"""Learns a data set's scaling from its training split."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from lipschitz.data import pooling, storage
from lipschitz.data.base import Dataset, DataSource
from lipschitz.data.groups import find_groups
from lipschitz.data.space import Space
from lipschitz.data.splitting import split_rows
from lipschitz.data.storage import Examples
from lipschitz.errors import InputError


def as_dataset(source: DataSource) -> Dataset:
    """Loads a source. A bare array holds images if its examples have two or three axes."""
    loaded, name = source.load(), type(source).__name__
    if isinstance(loaded, Dataset):
        return loaded
    examples = np.asarray(loaded)
    if examples.ndim < 2 or examples.dtype.kind not in "biuf" or not np.isfinite(examples).all():
        raise InputError(
            f"{name}.load must return an array of finite numbers, [count, ...].", "Training.data"
        )
    groups = find_groups(examples)
    space = learn_space(examples, groups, images=examples.ndim in (3, 4))
    return Dataset(name=name, examples=examples, space=space, groups=groups)


def learn_space(
    examples: Examples, groups: np.ndarray | None, *, images: bool, columns: tuple[str, ...] = ()
) -> Space:
    """Maps images to [-1, 1], and each column of anything else to mean 0 and deviation 1."""
    shape = tuple(examples.shape[1:])
    train = split_rows(len(examples), groups)["train"]
    if not images:
        return standardised(Space(kind="table", shape=shape, columns=columns), examples, train)
    _, low, high = _means_and_ends(examples, train)
    least, most = _pixel_range(examples.dtype, float(low.min()), float(high.max()))
    middle = (most + least) / 2
    return Space(kind="image", shape=shape, offset=(middle,), scale=((most - least) / 2,))


def standardised(space: Space, examples: Examples, train: np.ndarray) -> Space:
    """Returns a space in which each column of the rows `train` has mean 0 and deviation 1."""
    mean, low, high = _means_and_ends(examples, train)
    mean = np.where(low == high, low, mean)
    squares = sum(np.square(block - mean).sum(axis=0) for block in _rows(examples, train))
    deviation = np.sqrt(squares / (len(train) * math.prod(examples.shape[1:-1])))
    return dataclasses.replace(space, offset=tuple(mean.tolist()), scale=tuple(deviation.tolist()))


def _rows(examples: Examples, train: np.ndarray) -> Iterator[np.ndarray]:
    """Yields the values of some examples in blocks, as rows along the last axis."""
    is_training = np.zeros(len(examples), bool)
    is_training[train] = True
    start = 0
    for block in storage.blocks(examples):
        chosen = is_training[start : start + len(block)]
        start += len(block)
        if chosen.any():
            yield block[chosen].reshape(-1, examples.shape[-1]).astype(np.float64)


def _means_and_ends(examples: Examples, train: np.ndarray) -> tuple[np.ndarray, ...]:
    """Returns the mean, the least and the greatest value at each place along the last axis."""
    count = 0
    total = np.zeros(examples.shape[-1])
    low = np.full_like(total, np.inf)
    high = np.full_like(total, -np.inf)
    for block in _rows(examples, train):
        count += len(block)
        total += block.sum(axis=0)
        low = np.minimum(low, block.min(axis=0))
        high = np.maximum(high, block.max(axis=0))
    if max(-low.min(), high.max()) > 1e100:
        raise InputError("The data has values beyond 1e100, which cannot be scaled. Rescale it.")
    return total / count, low, high


def _pixel_range(dtype: np.dtype, low: float, high: float) -> tuple[float, float]:
    """Returns round values for black and white. The darkest pixel may be one image's alone."""
    # Bytes keep their whole range, unless they clearly have a smaller one, such as 0 to 16.
    if dtype == np.uint8 and high > 127:
        return 0, 255
    low, high = pooling.rounded_range(low, high)
    if dtype.kind in "iu":
        return max(low, np.iinfo(dtype).min), min(high, np.iinfo(dtype).max)
    return low, high
