"""The training rows in which rules are looked for."""

import dataclasses
import functools

import numpy as np

from lipschitz.data.columns import Column


@dataclasses.dataclass(frozen=True, kw_only=True)
class Evidence:
    """Some training rows, in a random order.

    Attributes:
        rows: A rule must hold on all of these.
        groups: Each row's group. Copies, and the rows of one person, share one.
        columns: The encoding of each column that is searched, by its place.
    """

    rows: np.ndarray
    groups: np.ndarray
    columns: dict[int, Column]

    @functools.cached_property
    def independent(self) -> np.ndarray:
        """The first row of each group. Only these count against chance."""
        firsts = np.unique(self.groups, return_index=True)[1]
        if len(firsts) == len(self.rows):
            return self.rows
        return np.asfortranarray(self.rows[np.sort(firsts)])

    @property
    def categorical(self) -> list[int]:
        """The places of the columns of categories."""
        return [place for place, column in self.columns.items() if column.categories]

    @property
    def numeric(self) -> list[int]:
        """The places of the columns of numbers."""
        return [place for place, column in self.columns.items() if not column.categories]
