"""A data set, its three splits, and the interface of a source."""

import abc
import dataclasses
import functools
import hashlib
from collections.abc import Callable, Sequence

import numpy as np

from lipschitz.data import storage
from lipschitz.data.space import Classes, Space
from lipschitz.data.splitting import Splitting, split_rows
from lipschitz.data.storage import Examples
from lipschitz.errors import InputError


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
    all_labels: np.ndarray | None = None

    @functools.cached_property
    def labels(self) -> np.ndarray:
        """The class of each row. Without classes, all are 0."""
        return np.zeros(len(self), int) if self.all_labels is None else self.all_labels[self.rows]

    @functools.cached_property
    def without_repeats(self) -> "Split":
        """The same split with only the first of any equal examples."""
        fingerprints = storage.fingerprints(self.examples)[self.rows]
        firsts = np.unique(fingerprints, return_index=True)[1]
        return dataclasses.replace(self, rows=self.rows[np.sort(firsts)])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | np.ndarray) -> np.ndarray:
        rows = self.rows[index]
        return self.space.to_network(self.examples[rows], rows)


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    """Examples with what is known about them.

    Attributes:
        name: For the report.
        examples: In their own units, [count, *space.shape].
        space: Their shape and scaling.
        labels: Each example's place in `space.classes`, if there are classes.
        groups: Each example's group, if some must stay in one split, as copies must.
        splitting: Whether each seed has its own training and test examples, as `seeds` gives them.
        draw: For data without end: gives as many new examples for a seed.
        rows: Those of each split, if they are not the first deal's.
        is_public: Whether it is a published data set, whose examples a study may keep and show.
        modes: The mixture's components, if the data is a known mixture.
        notes: How a file was understood.
        skipped: What was left out of it, which a run prints and its report repeats.
        warnings: What may be wrong with it, for a report's first page.
    """

    name: str
    examples: Examples
    space: Space
    labels: np.ndarray | None = None
    groups: np.ndarray | None = None
    splitting: Splitting = Splitting.FIXED
    draw: Callable[[int], np.ndarray] | None = None
    rows: dict[str, np.ndarray] | None = None
    is_public: bool = False
    modes: Modes | None = None
    notes: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def with_labels(
        self, labels: np.ndarray, values: Sequence[str], name: str = "label", place: int = 0
    ) -> "Dataset":
        """Returns the same examples as conditional data. `space.Classes` explains the arguments."""
        train = labels[self.splits["train"].rows]
        counts = np.bincount(train, minlength=len(values))
        if np.count_nonzero(counts) < 2:
            raise InputError(f"All training examples have the same {name}. Leave the label out.")
        shares = tuple((counts / len(train)).tolist())
        classes = Classes(name=name, place=place, values=tuple(values), shares=shares)
        space = dataclasses.replace(self.space, classes=classes)
        return dataclasses.replace(self, labels=labels, space=space)

    @functools.cached_property
    def splits(self) -> dict[str, Split]:
        """The splits "train", "validation" and "test"."""
        rows = self.rows or split_rows(len(self.examples), self.groups)
        return {name: Split(self.examples, rows[name], self.space, self.labels) for name in rows}

    @functools.cached_property
    def digest(self) -> str:
        """A hash of the content, for a run's identity.

        It names each part that counts, so a new field of `Space` leaves stored runs valid.
        """
        space = self.space
        units = (space.kind, space.shape, space.offset, space.scale, space.columns)
        digest = hashlib.sha256(repr(units).encode())
        for column in space.encodings:
            values = (column.categories, column.missing, column.missing_share, column.decimals)
            digest.update(repr((*values, column.bounds, column.levels, column.quantiles)).encode())
            for special in column.specials:
                digest.update(repr((special.text, special.is_high, special.share)).encode())
        if space.classes and self.labels is not None:
            digest.update(repr((space.classes.name, space.classes.values)).encode())
            digest.update(self.labels.astype("<i8").tobytes())
        # Checks change no weights, but a run stores them for its samples and is scored by them.
        for rule in (*space.rules.formulas, *space.rules.checks):
            digest.update(repr((type(rule).__name__, dataclasses.astuple(rule))).encode())
        if self.groups is not None:
            digest.update(self.groups.astype("<i8").tobytes())
        if self.splitting is not Splitting.FIXED:
            digest.update(self.splitting.encode())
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
