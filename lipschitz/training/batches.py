"""The order in which training examples are used."""

import functools
import math

import numpy as np

from lipschitz.data.base import Split
from lipschitz.data.known import KnownPair
from lipschitz.training.randomness import stream_number

_MOST_VALUES_SCALED_ONCE = 2**22


class Batches:
    """An endless row of shuffled epochs, cut into global batches.

    A batch may straddle two epochs, so none is short and no example is skipped. Any batch can be
    computed from its number alone, so a resumed run has no iterator to restore.
    """

    def __init__(self, split: Split, *, seed: int, size: int) -> None:
        small = len(split) * math.prod(split.space.shape) <= _MOST_VALUES_SCALED_ONCE
        self._examples = functools.partial(split[:].take, axis=0) if small else split.__getitem__
        self._length, self._seed, self._size = len(split), seed, size
        self._order = functools.lru_cache(maxsize=1)(self._shuffle)

    def take(self, first: int, count: int) -> np.ndarray:
        """Returns `count` batches from number `first` on, [count, size, ...]."""
        start, stop, length = first * self._size, (first + count) * self._size, self._length
        rows = [
            self._order(epoch)[max(start - epoch * length, 0) : stop - epoch * length]
            for epoch in range(start // length, (stop - 1) // length + 1)
        ]
        examples = self._examples(np.concatenate(rows))
        return examples.reshape(count, self._size, *examples.shape[1:])

    def _shuffle(self, epoch: int) -> np.ndarray:
        random = np.random.RandomState([self._seed, stream_number("order"), epoch])
        return random.permutation(self._length)


class PairBatches:
    """Fresh and independent draws from both sides of a known pair, as `Batches` gives them."""

    def __init__(self, pair: KnownPair, *, seed: int, size: int) -> None:
        self._pair, self._seed, self._size = pair, seed, size

    def take(self, first: int, count: int) -> np.ndarray:
        """Returns [count, size, 2, ...], where the third axis holds a real and a fake example."""
        return np.stack([self._batch(number) for number in range(first, first + count)])

    def _batch(self, number: int) -> np.ndarray:
        random = np.random.RandomState([self._seed, stream_number("pair"), number])
        real = self._pair.sample(self._seed, random, self._size).real
        # Were a fake example left beside its own destination, the interpolates would lie on the
        # optimal rays, which a GAN's never do.
        fake = self._pair.sample(self._seed, random, self._size).fake
        return np.stack([real, fake], axis=1).astype(np.float32)
