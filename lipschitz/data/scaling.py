"""Learns a data set's scaling from its training split."""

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
    shape, width = tuple(examples.shape[1:]), examples.shape[-1]
    training = np.zeros(len(examples), bool)
    training[split_rows(len(examples), groups)["train"]] = True

    def rows() -> Iterator[np.ndarray]:
        start = 0
        for block in storage.blocks(examples):
            chosen, start = training[start : start + len(block)], start + len(block)
            if chosen.any():
                yield block[chosen].reshape(-1, width).astype(np.float64)

    count, total, low, high = 0, np.zeros(width), np.full(width, np.inf), np.full(width, -np.inf)
    for block in rows():
        count, total = count + len(block), total + block.sum(axis=0)
        low, high = np.minimum(low, block.min(axis=0)), np.maximum(high, block.max(axis=0))
    if max(-low.min(), high.max()) > 1e100:
        raise InputError("The data has values beyond 1e100, which cannot be scaled. Rescale it.")
    if images:
        least, most = _pixel_range(examples.dtype, float(low.min()), float(high.max()))
        middle = (most + least) / 2
        return Space(kind="image", shape=shape, offset=(middle,), scale=((most - least) / 2,))
    mean = np.where(low == high, low, total / count)
    deviation = np.sqrt(sum(np.square(block - mean).sum(axis=0) for block in rows()) / count)
    offset, scale = tuple(mean.tolist()), tuple(deviation.tolist())
    return Space(kind="table", shape=shape, offset=offset, scale=scale, columns=columns)


def _pixel_range(dtype: np.dtype, low: float, high: float) -> tuple[float, float]:
    """Returns round values for black and white. The darkest pixel may be one image's alone."""
    # Bytes keep their whole range, unless they clearly have a smaller one, such as 0 to 16.
    if dtype == np.uint8 and high > 127:
        return 0, 255
    low, high = pooling.rounded_range(low, high)
    if dtype.kind in "iu":
        return max(low, np.iinfo(dtype).min), min(high, np.iinfo(dtype).max)
    return low, high
