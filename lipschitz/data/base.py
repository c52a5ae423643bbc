"""A data set, its three splits, and the interface of a source."""

import abc
import dataclasses
import functools
import hashlib

import numpy as np

from lipschitz.data import storage
from lipschitz.data.space import Space
from lipschitz.data.storage import Examples
from lipschitz.errors import InputError

_HELD_OUT_SHARE = 5  # validation and test each take one example in this many,
_MOST_HELD_OUT = 10_000  # up to this number
_FEWEST_EXAMPLES = 2 * _HELD_OUT_SHARE


@dataclasses.dataclass(frozen=True)
class Modes:
    """The centres, [modes, dimensions], and the shared sigma of a mixture of Gaussians."""

    centres: np.ndarray
    sigma: float


@dataclasses.dataclass(frozen=True)
class Split:
    """Some rows of an array, in a shuffled order. Indexing returns them in the networks' units."""

    examples: Examples
    rows: np.ndarray
    space: Space

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | np.ndarray) -> np.ndarray:
        return self.space.to_network(self.examples[self.rows[index]])


def split_rows(count: int) -> dict[str, np.ndarray]:
    """Deals row numbers out to the splits. The deal depends on `count` alone, never on a seed."""
    if count < _FEWEST_EXAMPLES:
        raise InputError(
            f"The data has too few examples ({count}) to hold any out for validation and test. "
            f"Give at least {_FEWEST_EXAMPLES}."
        )
    held_out = min(count // _HELD_OUT_SHARE, _MOST_HELD_OUT)
    # NumPy promises that RandomState, unlike Generator, draws the same in every release.
    test, validation, train = np.split(
        np.random.RandomState(0).permutation(count), [held_out, 2 * held_out]
    )
    return {"train": train, "validation": validation, "test": test}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Dataset:
    """Examples with what is known about them.

    Attributes:
        name: For the report.
        examples: In their own units, [count, *space.shape].
        space: Their shape and scaling.
        modes: The mixture's components, if the data is a known mixture.
        notes: How a file was understood.
        skipped: What was left out of it, which a run prints and its report repeats.
    """

    name: str
    examples: Examples
    space: Space
    modes: Modes | None = None
    notes: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()

    @functools.cached_property
    def splits(self) -> dict[str, Split]:
        """The splits "train", "validation" and "test"."""
        rows = split_rows(len(self.examples))
        return {name: Split(self.examples, rows[name], self.space) for name in rows}

    @functools.cached_property
    def digest(self) -> str:
        """A hash of the content, for a run's identity.

        It names each part that counts, so a new field of `Space` leaves stored runs valid.
        """
        space = self.space
        units = (space.kind, space.shape, space.offset, space.scale, space.columns)
        digest = hashlib.sha256(repr(units).encode())
        for block in storage.blocks(self.examples):
            digest.update(block.tobytes())
        return digest.hexdigest()


class DataSource(abc.ABC):
    """What `Training.data` is bound to. Constructing one is cheap; `load` does the work.

    Example:
        >>> class Circle(DataSource):
        ...     def load(self):
        ...         angles = np.linspace(0, 2 * np.pi, 5000)
        ...         return np.stack([np.cos(angles), np.sin(angles)], axis=1)
        >>> Circle().load().shape
        (5000, 2)
    """

    @abc.abstractmethod
    def load(self) -> Dataset | np.ndarray:
        """Returns the same data on every call. A bare array is split and scaled for you."""
