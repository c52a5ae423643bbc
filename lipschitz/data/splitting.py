"""Deals the examples out to the training, validation and test splits."""

import numpy as np

from lipschitz.errors import InputError

_HELD_OUT_SHARE = 5  # validation and test each take one example in this many,
_MOST_HELD_OUT = 10_000  # up to this number
_FEWEST_EXAMPLES = 2 * _HELD_OUT_SHARE
_FEWEST_HELD_OUT = 2
_NAMES = ("test", "validation", "train")


def split_rows(count: int, groups: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """Returns the row numbers of each split, shuffled. The deal never depends on a seed.

    Args:
        count: The number of examples.
        groups: Each example's group, numbered from 0 with no gap. A group stays in one split.
    """
    if count < _FEWEST_EXAMPLES:
        raise InputError(
            f"The data has too few examples ({count}) to hold any out for validation and test. "
            f"Give at least {_FEWEST_EXAMPLES}."
        )
    held_out = min(count // _HELD_OUT_SHARE, _MOST_HELD_OUT)
    rows = _shuffled(count)
    if groups is None:
        test, validation, train = np.split(rows, [held_out, 2 * held_out])
    else:
        sides = _sides(np.bincount(groups), held_out)[groups[rows]]
        test, validation, train = (rows[sides == side] for side in range(len(_NAMES)))
        _require_balance(len(train), len(validation), len(test), int(groups.max()) + 1)
    return {"train": train, "validation": validation, "test": test}


def _shuffled(count: int) -> np.ndarray:
    # NumPy promises that RandomState, unlike Generator, draws the same in every release.
    return np.random.RandomState(0).permutation(count)


def _sides(sizes: np.ndarray, held_out: int) -> np.ndarray:
    """Returns, for each group, the place in `_NAMES` of its split."""
    waiting = _shuffled(len(sizes))
    # A group that alone would overfill a held-out split is the last to be taken for one.
    waiting = waiting[np.argsort(np.maximum(sizes[waiting], held_out), kind="stable")]
    sides = np.full(len(sizes), _NAMES.index("train"))
    for side, later_splits in enumerate([2, 1]):
        totals = np.cumsum(sizes[waiting[:-later_splits]])
        if len(totals):
            # Of two totals that are equally near, the larger is taken.
            taken = np.abs(totals - held_out - 0.25).argmin() + 1
            sides[waiting[:taken]] = side
            waiting = waiting[taken:]
    return sides


def _require_balance(train: int, validation: int, test: int, groups: int) -> None:
    if min(validation, test) < _FEWEST_HELD_OUT or train < max(validation, test):
        raise InputError(
            f"Copies of an example, and the rows of one identifier, stay in one split. They make "
            f"{groups:,} groups here, which would leave {train:,} examples for training, "
            f"{validation:,} for validation and {test:,} for the test. Give more different "
            "examples, or name a finer column with FileData.group."
        )
