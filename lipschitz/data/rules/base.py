"""What every kind of rule can do.

A rule names its columns by their places in `rows`, an array in the table's own units in which a
category is its number, and a missing or special cell is a NaN. `with_label` adds two columns after
the table's own: the label as a category, and the number that its class spells.
"""

import abc
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

LABEL = -2
LABEL_AS_NUMBER = -1


def class_numbers(classes: Sequence[str]) -> np.ndarray:
    """Returns the number that each class spells, or NaN for all if any is not a number."""
    try:
        numbers = np.array(classes, float)
    except ValueError:
        return np.full(len(classes), np.nan)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def with_label(rows: np.ndarray, labels: np.ndarray | None, classes: Sequence[str]) -> np.ndarray:
    """Returns a table's rows as rules take them. Without labels or classes, the label is NaN."""
    extended = np.full((len(rows), rows.shape[1] + 2), np.nan)
    extended[:, :LABEL] = rows
    if labels is not None and classes:
        extended[:, LABEL] = labels
        extended[:, LABEL_AS_NUMBER] = class_numbers(classes)[labels]
    return extended


def is_label(place: int) -> bool:
    """Whether a column is given to the generator, and so can never be computed."""
    return place in (LABEL, LABEL_AS_NUMBER)


class Heading(NamedTuple):
    """What a rule needs to speak of a column."""

    name: str
    categories: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rule(abc.ABC):
    """Something that is true of every training row."""

    @abc.abstractmethod
    def broken(self, rows: np.ndarray) -> np.ndarray:
        """Returns, for each row, whether it contradicts the rule."""

    @abc.abstractmethod
    def in_words(self, headings: Sequence[Heading]) -> str:
        """Returns a sentence without its full stop."""

    def surviving(self, rows: np.ndarray) -> Self | None:
        """Returns as much of the rule as these rows leave standing."""
        return None if self.broken(rows).any() else self


@dataclasses.dataclass(frozen=True, kw_only=True)
class Formula(Rule):
    """A rule by which one column can be computed from others.

    Attributes:
        target: The column that follows.
        sources: Those from which it follows.
        is_left_out: Whether the networks do without the target. If the formula is silent on many
            rows, they keep it, and the formula replaces their value wherever it has one.
    """

    target: int
    sources: tuple[int, ...]
    is_left_out: bool

    @abc.abstractmethod
    def compute(self, rows: np.ndarray) -> np.ndarray:
        """Returns the target's values."""
