"""What a run learns from: examples to generate, or both sides of a known pair."""

import abc
import functools
import math
import zlib
from typing import NotRequired, TypedDict

import numpy as np

from lipschitz.data import seeds
from lipschitz.data.base import Dataset, DataSource
from lipschitz.data.known import KnownPair
from lipschitz.data.splitting import Splitting

_MOST_VALUES_SCALED_ONCE = 2**22


class Batch(TypedDict):
    """Examples in the networks' units.

    Where `fake` is given, no generator is needed. `labels` are one-hot, and hold for a real example
    and for the generated one that is paired with it.
    """

    real: np.ndarray
    fake: NotRequired[np.ndarray]
    labels: NotRequired[np.ndarray]


class Task(abc.ABC):
    """Gives a run its batches. The scorers say for which kind of task they are.

    Any batch can be computed from its number alone, so a resumed run has no iterator to restore.
    """

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    def for_seed(self, seed: int) -> "Task":
        """Returns the task whose `dataset` has the splits of one seed."""
        return self

    @abc.abstractmethod
    def batches(self, seed: int, size: int, numbers: range) -> Batch:
        """Returns the training batches with these numbers, stacked: [batches, size, ...]."""

    @abc.abstractmethod
    def held_out(self, seed: int, split: str, count: int) -> Batch:
        """Returns up to `count` examples that training never sees."""

    @abc.abstractmethod
    def probes(self, seed: int, split: str, count: int) -> Batch:
        """Returns up to `count` examples like those of training, at which to look at the critic."""


class Generation(Task):
    """A generator learns a data set, from an endless row of shuffled epochs.

    A batch may straddle two epochs, so none is short and no example is skipped.
    """

    def __init__(self, dataset: Dataset, seed: int | None = None) -> None:
        """`seed` is given if the data already has the splits of that seed."""
        super().__init__(dataset)
        self._seed = seed
        self._train = dataset.splits["train"]
        self._order = functools.lru_cache(maxsize=1)(self._shuffle)

    def for_seed(self, seed: int) -> "Generation":
        if self.dataset.splitting is Splitting.FIXED or self._seed is not None:
            return self
        return _of_one_seed(self.dataset, seed)

    def batches(self, seed: int, size: int, numbers: range) -> Batch:
        if (own := self.for_seed(seed)) is not self:
            return own.batches(seed, size, numbers)
        start, stop, length = numbers.start * size, numbers.stop * size, len(self._train)
        epochs = range(start // length, (stop - 1) // length + 1)
        rows = np.concatenate(
            [self._order(seed, n)[max(start - n * length, 0) : stop - n * length] for n in epochs]
        )
        examples = self._train[rows] if self._scaled is None else self._scaled.take(rows, axis=0)
        labels = self._train.labels[rows].reshape(len(numbers), size)
        return self._batch(examples.reshape(*labels.shape, *examples.shape[1:]), labels)

    def held_out(self, seed: int, split: str, count: int) -> Batch:
        held_out = self.for_seed(seed).dataset.splits[split]
        return self._batch(held_out[:count], held_out.labels[:count])

    def probes(self, seed: int, split: str, count: int) -> Batch:
        train = self.for_seed(seed).dataset.splits["train"]
        return self._batch(train[:count], train.labels[:count])

    def _batch(self, real: np.ndarray, labels: np.ndarray) -> Batch:
        space = self.dataset.space
        return {"real": real, "labels": space.one_hot(labels)} if space.classes else {"real": real}

    @functools.cached_property
    def _scaled(self) -> np.ndarray | None:
        """The whole training split in the networks' units, if it is small."""
        values = len(self._train) * math.prod(self.dataset.space.network_shape)
        return self._train[:] if values <= _MOST_VALUES_SCALED_ONCE else None

    def _shuffle(self, seed: int, epoch: int) -> np.ndarray:
        return _random(seed, "order", epoch).permutation(len(self._train))


@functools.lru_cache(maxsize=2)
def _of_one_seed(dataset: Dataset, seed: int) -> Generation:
    """A seed's runs follow each other, and each one's trainer and scorers share this."""
    return Generation(seeds.for_seed(dataset, seed), seed)


class Estimation(Task):
    """A critic alone estimates W1 between the sides of a known pair, from fresh draws of each."""

    def __init__(self, dataset: Dataset, pair: KnownPair) -> None:
        super().__init__(dataset)
        self.pair = pair
        held_out = functools.partial(pair.held_out, is_fresh=dataset.splitting is Splitting.FRESH)
        self.transport = functools.lru_cache(maxsize=1)(held_out)

    def batches(self, seed: int, size: int, numbers: range) -> Batch:
        real, fake = [], []
        for number in numbers:
            # Two draws: a fake example beside its own destination would put the interpolates on
            # the optimal rays, where those of a GAN never lie.
            random = _random(seed, "pair", number)
            real.append(self.pair.sample(seed, random, size).real)
            fake.append(self.pair.sample(seed, random, size).fake)
        return {"real": np.array(real, np.float32), "fake": np.array(fake, np.float32)}

    def held_out(self, seed: int, split: str, count: int) -> Batch:
        real, fake, _ = self.transport(seed, split)
        return {"real": real[:count], "fake": fake[:count]}

    def probes(self, seed: int, split: str, count: int) -> Batch:
        real, fake, _ = self.transport(seed, split)
        return {"real": real[:count], "fake": fake[-count:]}  # unmatched, as in training


def task_for(source: DataSource, dataset: Dataset) -> Task:
    """Returns the task that a source sets, given the data that it loaded."""
    return Estimation(dataset, source) if isinstance(source, KnownPair) else Generation(dataset)


def _random(seed: int, stream: str, number: int) -> np.random.RandomState:
    return np.random.RandomState([seed, zlib.crc32(stream.encode()), number])
