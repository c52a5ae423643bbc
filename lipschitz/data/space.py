"""The shape and units of one example."""

import dataclasses
from typing import Literal

import numpy as np

from lipschitz.data.columns import Column
from lipschitz.data.rules.base import LABEL, Heading, with_label
from lipschitz.data.rules.collection import Rules
from lipschitz.data.spelling import Spelling


@dataclasses.dataclass(frozen=True, kw_only=True)
class Classes:
    """The labels of conditional data.

    Attributes:
        name: Of the column that holds them.
        place: That column's among the others, from 0.
        values: Each class as the file spells it. A label is a place in this list.
        shares: Of the training split.
    """

    name: str
    place: int
    values: tuple[str, ...]
    shares: tuple[float, ...]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Space:
    """Converts between the data's own units and the networks': own = offset + scale * network.

    Attributes:
        kind: "table" for rows of numbers; "image" for pictures, which networks see in [-1, 1].
        shape: Of one example, as the data has it, without its label.
        offset: One value for all, or one for each place along the last axis.
        scale: Likewise. Zero marks a constant column.
        columns: A table's column names.
        encodings: For each of those, how it differs from that plain scaling; or none for any.
        spellings: For each of those, how its file writes numbers; or none for any.
        classes: The labels, if each example has one.
        rules: What holds between a table's columns. A table that has any also has `encodings`.
        is_pooled: Whether its bounds and quantiles give no single example's value away.
    """

    kind: Literal["table", "image"]
    shape: tuple[int, ...]
    offset: tuple[float, ...] = (0.0,)
    scale: tuple[float, ...] = (1.0,)
    columns: tuple[str, ...] = ()
    encodings: tuple[Column, ...] = ()
    spellings: tuple[Spelling, ...] = dataclasses.field(default=(), compare=False)
    classes: Classes | None = None
    rules: Rules = Rules()
    is_pooled: bool = True

    @property
    def column_names(self) -> list[str]:
        """A name for each value of an example: the table's own, or else "x_ROW_COLUMN"."""
        places = np.ndindex(self.shape)
        return list(self.columns) or ["_".join(map(str, ["x", *place])) for place in places]

    @property
    def is_table(self) -> bool:
        """Whether an example is one row."""
        return self.kind == "table" and len(self.shape) == 1

    @property
    def is_plane(self) -> bool:
        """Whether an example is a point in a plane that is only shifted and stretched."""
        bent = any(column.categories or column.levels for column in self.encodings)
        return self.shape == (2,) and not bent and not self.classes and not self.rules.formulas

    @property
    def network_shape(self) -> tuple[int, ...]:
        """The shape that networks see, in which an image always has a channel axis."""
        if self.encodings:
            return (self.spans[-1].stop,)
        return (*self.shape, 1) if self.kind == "image" and len(self.shape) == 2 else self.shape

    @property
    def modelled(self) -> list[tuple[int, Column, slice]]:
        """The place, the encoding and the values in the networks, of each column that they see."""
        left_out = self.rules.left_out
        modelled = []
        start = 0
        for place, column in enumerate(self.encodings):
            if place not in left_out:
                modelled.append((place, column, slice(start, start + column.width)))
                start += column.width
        return modelled

    @property
    def spans(self) -> list[slice]:
        """For each of `modelled`, its values among those that the networks see."""
        return [span for _, _, span in self.modelled]

    @property
    def one_hot_spans(self) -> list[slice]:
        """Those of `spans` that hold categories."""
        return [span for _, column, span in self.modelled if column.categories]

    @property
    def prior_logits(self) -> np.ndarray:
        """What is added to a generator's outputs, so that zeros give each category its share.

        A generator would otherwise spend most of its training on making rare categories rare.
        """
        return np.concatenate([np.log(x.shares or np.ones(x.width)) for _, x, _ in self.modelled])

    @property
    def categorical(self) -> list[bool]:
        """For each of `column_names`, whether it holds categories."""
        return [bool(x.categories) for x in self.encodings] or [False] * len(self.column_names)

    @property
    def class_count(self) -> int:
        """The number of classes, which is 0 without labels."""
        return len(self.classes.values) if self.classes else 0

    @property
    def headings(self) -> list[Heading]:
        """What the rules need to speak of each column that `with_label` returns."""
        columns = zip(self.column_names, self.encodings, strict=True)
        headings = [Heading(name, column.categories) for name, column in columns]
        if self.classes:
            headings += [Heading(self.classes.name, self.classes.values)] * 2
        return headings

    def with_label(self, rows: np.ndarray, labels: np.ndarray | None) -> np.ndarray:
        """Returns a table's rows as its rules take them."""
        return with_label(rows, labels, self.classes.values if self.classes else ())

    def one_hot(self, labels: np.ndarray) -> np.ndarray:
        """Returns labels as the networks see them, [..., classes]."""
        return (labels[..., np.newaxis] == np.arange(self.class_count)).astype(np.float32)

    def to_network(self, examples: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Scales examples for the networks, as float32. Their row numbers break ties in ranks."""
        scale = np.where(np.equal(self.scale, 0), 1, self.scale)
        scaled = (examples - np.asarray(self.offset)) / scale
        if not self.encodings:
            return scaled.astype(np.float32).reshape(-1, *self.network_shape)
        encoded = np.zeros((len(examples), *self.network_shape), np.float32)
        rows = np.arange(len(examples)) if rows is None else rows
        for place, column, span in self.modelled:
            values = examples[:, place].astype(np.float64)
            if column.categories:
                encoded[np.arange(len(values)), span.start + values.astype(int)] = 1
            elif column.levels:
                encoded[:, span.start] = column.to_scores(values, _spread(rows, place))
            else:
                encoded[:, span.start] = scaled[:, place]
        return encoded

    def to_data(self, examples: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray:
        """Returns generated examples in the data's own units and shape, with formulas applied.

        Without `labels`, a column that follows from the label keeps its generated value.
        """
        if not self.encodings:
            return self.unscaled(examples)
        decoded = np.empty((len(examples), *self.shape))
        for place, column, span in self.modelled:
            values = examples[:, span.start].astype(np.float64)
            if column.categories:
                decoded[:, place] = examples[:, span].argmax(axis=1)
            elif column.levels:
                decoded[:, place] = column.from_scores(values)
            else:
                decoded[:, place] = column.valid(self.offset[place] + self.scale[place] * values)
        if not self.rules.formulas:
            return decoded
        return self.rules.completed(self.with_label(decoded, labels))[:, :LABEL].copy()

    def untagged(self, examples: np.ndarray) -> np.ndarray:
        """Returns what `to_data` gave as a user's array holds it, with codes such as -999."""
        if not any(column.specials for column in self.encodings):
            return examples
        columns = zip(self.encodings, examples.T, strict=True)
        return np.column_stack([column.untagged(values) for column, values in columns])

    def unscaled(self, examples: np.ndarray) -> np.ndarray:
        """Undoes the plain scaling, and no more."""
        return examples.reshape(-1, *self.shape) * np.asarray(self.scale) + np.asarray(self.offset)


def _spread(rows: np.ndarray, column: int) -> np.ndarray:
    """Returns a uniform value that depends on a cell's place alone, by SplitMix64's finaliser."""
    x = (rows.astype(np.uint64) << np.uint64(20)) + np.uint64(column + 1)
    for factor, shift in (
        (0x9E3779B97F4A7C15, 30),
        (0xBF58476D1CE4E5B9, 27),
        (0x94D049BB133111EB, 31),
    ):
        x *= np.uint64(factor)
        x ^= x >> np.uint64(shift)
    return ((x >> np.uint64(12)) + 0.5) / 2**52
