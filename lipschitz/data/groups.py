"""Finds the examples that must stay on one side of a split: copies, and the rows of one person.

Equal rows are not always copies. In a table of a few categories or of counts they are equal by
chance, and to keep those together would hide whole modes from training. So equal examples count as
copies only where independent columns would rarely have made them equal.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse, special
from scipy.sparse import csgraph

from lipschitz.data import storage
from lipschitz.data.storage import Examples

_RARELY = 0.05  # the number of twins that chance gives an example, below which one is suspect
_LEVEL = 0.01  # of the test that there are more suspects than chance gives
_RAREST_CATEGORY = 0.1  # categories often follow from each other, so none counts as rarer
_MOST_COPIES = 20  # an example with more copies than this,
_SHARE_OF_A_MODE = 0.02  # and a greater share of the data than this, is a mode of it
_FEWEST_DIFFERENT = 10  # with fewer different examples, each is a mode
_MOST_ROWS = 20_000  # from which each column's distribution is taken,
_MOST_VALUES = 2**22  # in all,
_MOST_COLUMNS = 1024  # and in a row


def find_groups(
    examples: Examples, identifiers: Sequence[np.ndarray] = (), categorical: Sequence[bool] = ()
) -> np.ndarray | None:
    """Returns each example's group, numbered from 0; or None if each example stands alone.

    Args:
        examples: All of them.
        identifiers: For each column that names a person or the like, a code for each example.
            Examples with one code belong together, unless it is -1.
        categorical: For a table, whether each column holds categories.
    """
    count = len(examples)
    links = []
    for codes in [*identifiers, _copies(examples, categorical)]:
        rows = np.flatnonzero(codes >= 0)
        _, firsts, places = np.unique(codes[rows], return_index=True, return_inverse=True)
        links.append([rows, rows[firsts][places]])
    rows, partners = np.concatenate(links, axis=1)
    if np.array_equal(rows, partners):
        return None
    graph = sparse.coo_array((np.ones(len(rows), bool), (rows, partners)), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)[1]


def _copies(examples: Examples, categorical: Sequence[bool]) -> np.ndarray:
    """Returns a code that an example shares with its copies, or -1 if it has none."""
    alone = np.full(len(examples), -1, np.int8)
    fingerprints = storage.fingerprints(examples)
    if np.diff(np.sort(fingerprints)).all():
        return alone
    _, firsts, codes, sizes = np.unique(
        fingerprints, return_index=True, return_inverse=True, return_counts=True
    )
    if len(firsts) < _FEWEST_DIFFERENT:
        return alone
    chance = _Chance(examples, np.sort(firsts), categorical)
    suspect = (sizes > 1) & (sizes <= max(_MOST_COPIES, _SHARE_OF_A_MODE * len(examples)))
    suspect[suspect] = chance.twins(firsts[suspect]) < _RARELY
    if not suspect.any() or special.pdtrc(suspect.sum() - 1, chance.suspects()) > _LEVEL:
        return alone
    return np.where(suspect[codes], codes, -1)


class _Chance:
    """How often independent columns would make two of the different examples equal."""

    def __init__(
        self, examples: Examples, different: np.ndarray, categorical: Sequence[bool]
    ) -> None:
        """`different` has the row of one example of each value."""
        self._examples = examples
        self._count = len(different)
        width = examples[:1].size
        self._columns = np.unique(np.linspace(0, width - 1, _MOST_COLUMNS).round().astype(int))
        most = min(_MOST_ROWS, _MOST_VALUES // len(self._columns))
        self._sample = self._values(np.random.RandomState(0).permutation(different)[:most])
        self._sorted = np.sort(self._sample, axis=0).T.copy()
        self._least_shares = np.full(len(self._columns), 1 / len(self._sample))
        if any(categorical):
            self._least_shares[np.array(categorical)[self._columns]] = _RAREST_CATEGORY

    def twins(self, rows: np.ndarray) -> np.ndarray:
        """Returns, for each of some rows, how many others would be expected to equal it."""
        size = _MOST_VALUES // len(self._columns)
        parts = [self._twins(self._values(rows[n : n + size])) for n in range(0, len(rows), size)]
        return np.concatenate([np.zeros(0), *parts])

    def suspects(self) -> float:
        """Returns how many examples would be expected to have a twin that is suspect."""
        twins = self._twins(self._sample)
        return float(np.mean(twins * (twins < _RARELY)) * self._count / 2)

    def _twins(self, values: np.ndarray) -> np.ndarray:
        twins = np.full(len(values), float(self._count))
        for known, column, least in zip(self._sorted, values.T, self._least_shares, strict=True):
            equal = np.searchsorted(known, column, "right") - np.searchsorted(known, column)
            twins *= np.maximum(equal / len(known), least)
        return twins

    def _values(self, rows: np.ndarray) -> np.ndarray:
        size = storage.rows_a_block(self._examples.shape[1:])
        blocks = (self._examples[rows[n : n + size]] for n in range(0, len(rows), size))
        return np.concatenate([x.reshape(len(x), -1)[:, self._columns] for x in blocks])
