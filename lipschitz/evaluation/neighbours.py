"""Each example's nearest training examples, which show whether a generator copies."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.neighbors import NearestNeighbors

from lipschitz.data.base import Split
from lipschitz.data.storage import fingerprints, rows_a_block
from lipschitz.evaluation.two_sample import as_rows, tie_for
from lipschitz.measures import CLOSENESS, CLOSENESS_LIMIT

_COPY_RATIO = 1 / 3
_MOST_SETS = 3  # of training examples, over which the closeness is averaged
_SHARE_OF_THE_WAY = 0.8
_DEVIATIONS = 2.5
_FEW_COLUMNS = 8  # up to which a tree finds neighbours sooner than all the distances do


def nearest(examples: np.ndarray, train: Split) -> tuple[np.ndarray, np.ndarray]:
    """Returns, for each example, its neighbour's place in the split and the distance to it."""
    queries = examples.reshape(len(examples), -1).astype(np.float32)
    return _nearest_among(queries, train, 0, len(train))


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
        distances = _to_two_nearest(queries, as_rows(block))
        two_nearest = np.sort(np.hstack([two_nearest, distances]))[:, :2]
    first, second = two_nearest.T
    return float((first <= _COPY_RATIO * second + tie_for(as_rows(block))).mean())


def train_closeness(
    examples: np.ndarray, train: Split | np.ndarray, held_out: Split | np.ndarray
) -> dict[str, float]:
    """Returns the share of examples that are nearer to a training example than to a held-out one.

    The two sets have one size, and a tie counts as a half, so it is 0.5 without copying. A copy's
    source is in the training set only as often as that holds it, so a copier of three times as many
    examples as are held out scores 2/3. The limit that comes with it lies four fifths of the way
    from 0.5 to a copier's score, or beyond what chance gives if that is further. If chance reaches
    further than a copier does, the score can show nothing, and the limit is 1.
    """
    size = min(len(train), len(held_out))
    queries = as_rows(examples)
    held_out_places, to_held_out = _nearest_among(queries, held_out, 0, size)
    tie = tie_for(queries)
    shares = []
    variances = []
    for start in range(0, min(len(train) - size + 1, _MOST_SETS * size), size):
        train_places, to_train = _nearest_among(queries, train, start, size)
        is_tie = np.abs(to_train - to_held_out) <= tie
        shares.append(np.where(is_tie, 0.5, to_train < to_held_out).mean())
        # By chance, each neighbour is in either set, and takes all of its queries there with it.
        neighbours = np.where(to_train < to_held_out, size + train_places, held_out_places)
        variances.append(np.square(np.bincount(neighbours[~is_tie]) / len(queries)).sum() / 4)
    # Half of that variance comes from the held-out set, which is the same for all training sets.
    chance = math.sqrt(np.mean(variances) * (1 + 1 / len(shares)) / 2)
    excess_of_a_copier = size / len(train) / 2
    reach_of_chance = _DEVIATIONS * chance
    if reach_of_chance > excess_of_a_copier:
        limit = 1.0
    else:
        limit = 0.5 + max(_SHARE_OF_THE_WAY * excess_of_a_copier, reach_of_chance)
    return {CLOSENESS: float(np.mean(shares)), CLOSENESS_LIMIT: limit}


def _nearest_among(
    queries: np.ndarray, examples: Split | np.ndarray, start: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each query's nearest of `count` examples from `start` on, and the distance to it."""
    places = np.zeros(len(queries), int)
    distances = np.full(len(queries), np.inf)
    step = rows_a_block(queries.shape[1:])
    for first in range(0, count, step):
        block = examples[start + first : start + min(first + step, count)]
        block = block.reshape(len(block), -1).astype(queries.dtype)
        if block.shape[1] <= _FEW_COLUMNS:
            gaps, found = _tree(block).query(queries)
        else:
            found, gaps = pairwise_distances_argmin_min(queries, block)
        is_closer = gaps < distances
        places[is_closer] = first + found[is_closer]
        distances[is_closer] = gaps[is_closer]
    return places, distances


def _to_two_nearest(queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    if rows.shape[1] <= _FEW_COLUMNS:
        return _tree(rows).query(queries, 2)[0]
    return NearestNeighbors(n_neighbors=min(2, len(rows))).fit(rows).kneighbors(queries)[0]


def _tree(rows: np.ndarray) -> KDTree:
    """It serves one search, so it is built quickly, and not well."""
    return KDTree(rows, leafsize=64, balanced_tree=False, compact_nodes=False)


def _without_repeats(train: Split | np.ndarray) -> Split | np.ndarray:
    if isinstance(train, Split):
        return train.without_repeats
    return train[np.unique(fingerprints(train), return_index=True)[1]]


def _blocks(train: Split | np.ndarray, shape: tuple[int, ...]) -> Iterator[tuple[int, np.ndarray]]:
    size = rows_a_block(shape)
    for start in range(0, len(train), size):
        block = train[start : start + size]
        yield start, block.reshape(len(block), -1)
