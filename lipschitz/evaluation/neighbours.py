"""Each example's nearest training examples, which show whether a generator copies."""

from collections.abc import Iterator

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.neighbors import NearestNeighbors

from lipschitz.data.base import Split
from lipschitz.data.storage import fingerprints, rows_a_block
from lipschitz.evaluation.two_sample import as_rows, tie_for

_COPY_RATIO = 1 / 3


def nearest(examples: np.ndarray, train: Split) -> tuple[np.ndarray, np.ndarray]:
    """Returns, for each example, its neighbour's place in the split and the distance to it."""
    queries = examples.reshape(len(examples), -1).astype(np.float32)
    places, distances = np.zeros(len(queries), int), np.full(len(queries), np.inf)
    for start, block in _blocks(train, examples.shape[1:]):
        found, gaps = pairwise_distances_argmin_min(queries, block)
        closer = gaps < distances
        places[closer], distances[closer] = start + found[closer], gaps[closer]
    return places, distances


def copy_share(examples: np.ndarray, train: Split | np.ndarray) -> float:
    """Returns the share of examples that copy a training example.

    A copy is at most a third as far from its nearest training example as from the second nearest
    (Yoon et al. 2023). By chance, a ninth of all points in a plane are, and almost no images.
    An example that the training split repeats counts once, or it would be its own second nearest.
    """
    train = _without_repeats(train)
    queries = as_rows(examples)
    two_nearest = np.full((len(queries), 2), np.inf)
    for _, block in _blocks(train, examples.shape[1:]):
        search = NearestNeighbors(n_neighbors=min(2, len(block))).fit(as_rows(block))
        two_nearest = np.sort(np.hstack([two_nearest, search.kneighbors(queries)[0]]))[:, :2]
    first, second = two_nearest.T
    return float((first <= _COPY_RATIO * second + tie_for(as_rows(block))).mean())


def _without_repeats(train: Split | np.ndarray) -> Split | np.ndarray:
    if isinstance(train, Split):
        return train.without_repeats
    return train[np.unique(fingerprints(train), return_index=True)[1]]


def _blocks(train: Split | np.ndarray, shape: tuple[int, ...]) -> Iterator[tuple[int, np.ndarray]]:
    size = rows_a_block(shape)
    for start in range(0, len(train), size):
        block = train[start : start + size]
        yield start, block.reshape(len(block), -1)
