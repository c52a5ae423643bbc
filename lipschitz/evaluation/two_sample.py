"""Measures that need only a sample of real examples and one of generated examples."""

import functools
import math

import numpy as np
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import NearestNeighbors

from lipschitz.data.matching import cheapest, match

MOST_EXAMPLES = 20_000  # the table of distances alone then takes 3 GB
MOST_DRAWS = 16

_FEWEST_DRAWS = 4
_NEIGHBOURS = 5
_EXAMPLES_WANTED = 6000
# Distances come from matrix products, which leave equal examples about 1e-8 of their size apart.
_TIE = 1e-6


def w1(first: np.ndarray, second: np.ndarray) -> float:
    """Returns the exact Euclidean Wasserstein-1 distance between two sets of equal size."""
    return float(match(first, second)[1].mean())


def draws_wanted(size: int) -> int:
    """Returns over how many generated samples of this size the debiased W1 is averaged."""
    return min(max(_EXAMPLES_WANTED // size, _FEWEST_DRAWS), MOST_DRAWS)


class DebiasedW1:
    """W1 between real and generated examples, less what W1 is within each of the two.

    With the real sample split into halves a and a', and a generated one into b and b', it is

        (W1(a, b) + W1(a', b') - W1(a, a') - W1(b, b')) / 2.

    If both come from one distribution, its expectation is 0 at any sample size. A generator that
    blurs or collapses lowers W1(b, b'), and so pays for that. The idea is the minibatch energy
    distance of Salimans et al. (2018).
    """

    def __init__(self, real: np.ndarray, fewest_splits: int = _FEWEST_DRAWS) -> None:
        """The value is a mean over at least `fewest_splits` ways to halve the samples."""
        self._real = as_rows(real)
        self._fewest_splits = fewest_splits
        self._within_real = functools.cache(lambda split: _w1(*_halves(self._real, split)))

    def __call__(self, generated: np.ndarray) -> float:
        """Averages over each whole sample of the real one's size that `generated` holds."""
        size = len(self._real)
        draws, values = len(generated) // size, []
        for split in range(max(draws, self._fewest_splits)):
            sample = as_rows(generated[split % draws * size :][:size])
            real, other_real = _halves(self._real, split)
            # Split otherwise than the real sample, whose order the generated one may follow.
            fake, other_fake = _halves(sample, split + MOST_DRAWS)
            between = _w1(real, fake) + _w1(other_real, other_fake)
            values.append((between - self._within_real(split) - _w1(fake, other_fake)) / 2)
        return float(np.mean(values))


def neighbour_scores(real: np.ndarray, generated: np.ndarray) -> dict[str, float]:
    """Returns both nearest-neighbour accuracies, density and coverage, for samples of equal size.

    An accuracy is the share of one side's examples whose nearest other example is on the same side,
    with a tie as a half (Xu et al. 2018). Around each real example lies a ball that reaches to its
    fifth real neighbour. Coverage is the share of the balls that hold a generated example, and
    density the mean number of balls that one lies in, over five (Naeem et al. 2020).
    """
    real, generated = as_rows(real), as_rows(generated)
    centre = real.mean(axis=0)
    real, generated = real - centre, generated - centre
    tie, neighbours = tie_for(real), min(_NEIGHBOURS, len(real) - 1)
    among_real = NearestNeighbors(n_neighbors=neighbours).fit(real).kneighbors()[0]
    among_generated = NearestNeighbors(n_neighbors=1).fit(generated).kneighbors()[0]
    across = euclidean_distances(real, generated)
    inside = across <= among_real[:, -1:] + tie

    def accuracy(own: np.ndarray, other: np.ndarray) -> float:
        return float(np.where(np.abs(own - other) <= tie, 0.5, own < other).mean())

    return {
        "nn_accuracy_real": accuracy(among_real[:, 0], across.min(axis=1)),
        "nn_accuracy_generated": accuracy(among_generated[:, 0], across.min(axis=0)),
        "density": float(inside.sum(axis=0).mean() / neighbours),
        "coverage": float(inside.any(axis=1).mean()),
    }


def as_rows(examples: np.ndarray) -> np.ndarray:
    """Returns each example as one row of float64."""
    return examples.reshape(len(examples), -1).astype(np.float64)


def tie_for(rows: np.ndarray) -> float:
    """Returns the difference below which two distances between such rows count as equal."""
    return _TIE * math.sqrt(np.square(rows).sum(axis=1).mean())


def _halves(rows: np.ndarray, split: int) -> tuple[np.ndarray, np.ndarray]:
    order, half = _order(len(rows), split), len(rows) // 2
    return rows[order[:half]], rows[order[half : 2 * half]]


@functools.lru_cache(128)
def _order(count: int, split: int) -> np.ndarray:
    return np.random.RandomState(split).permutation(count)


def _w1(first: np.ndarray, second: np.ndarray) -> float:
    """Like `w1`, with distances from matrix products: much faster, and exact to eight digits."""
    centre = first.mean(axis=0)
    first, second = first - centre, second - centre
    squares = np.square(first).sum(axis=1, keepdims=True) + np.square(second).sum(axis=1)
    costs = np.sqrt(np.maximum(squares - 2 * first @ second.T, 0))
    return float(costs[np.arange(len(costs)), cheapest(costs)].mean())
