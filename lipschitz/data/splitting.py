"""Deals the examples out to the training, validation and test splits."""

import enum

import numpy as np

from lipschitz.errors import InputError

_HELD_OUT_SHARE = 5  # validation and test each take one example in this many,
_MOST_HELD_OUT = 10_000  # up to this number
_FEWEST_EXAMPLES = 2 * _HELD_OUT_SHARE
_FEWEST_HELD_OUT = 2


class Splitting(enum.StrEnum):
    """Which examples a run is trained and tested on."""

    FIXED = "fixed"  # the same for every seed
    BY_SEED = "by seed"  # each seed divides all that is not for validation
    FRESH = "fresh"  # each seed draws new ones, from a source that has no end


def split_rows(count: int, groups: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """Returns the row numbers of each split, shuffled. This deal depends on no seed.

    Args:
        count: The number of examples.
        groups: Each example's group, numbered from 0 with no gap. A group stays in one split.
    """
    if count < _FEWEST_EXAMPLES:
        raise InputError(
            f"The data has too few examples ({count}) to hold any out for validation and test. "
            f"Give at least {_FEWEST_EXAMPLES}."
        )
    test, rest = _held_out(_shuffled(count), groups, _first_deal(groups), count, later=2)
    validation, train = _held_out(rest, groups, _first_deal(groups), count, later=1)
    if groups is not None:
        _require_balance(len(train), len(validation), len(test), int(groups.max()) + 1)
    return {"train": train, "validation": validation, "test": test}


def split_again(
    count: int, groups: np.ndarray | None, validation: np.ndarray, seed: int
) -> dict[str, np.ndarray]:
    """Returns the same, with all but the `validation` rows dealt as a seed decides."""
    random = np.random.RandomState([seed, count])
    pool = random.permutation(np.setdiff1d(np.arange(count), validation))
    order = None if groups is None else random.permutation(groups.max() + 1)
    test, train = _held_out(pool, groups, order, count, later=1)
    return {"train": train, "validation": validation, "test": test}


def _shuffled(count: int) -> np.ndarray:
    # NumPy promises that RandomState, unlike Generator, draws the same in every release.
    return np.random.RandomState(0).permutation(count)


def _first_deal(groups: np.ndarray | None) -> np.ndarray | None:
    return None if groups is None else _shuffled(groups.max() + 1)


def _held_out(
    rows: np.ndarray, groups: np.ndarray | None, order: np.ndarray | None, count: int, later: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns those of some shuffled rows that make one held-out split, and the rest.

    Args:
        rows: To take from.
        groups: Each example's, if there are groups.
        order: In which the groups are taken.
        count: The number of all examples.
        later: How many splits have yet to get a group from the rest.
    """
    wanted = min(count // _HELD_OUT_SHARE, _MOST_HELD_OUT)
    if groups is None or order is None:
        return rows[:wanted], rows[wanted:]
    sizes = np.bincount(groups[rows], minlength=len(order))
    waiting = order[sizes[order] > 0]
    # A group that alone would overfill the split is the last to be taken for it.
    waiting = waiting[np.argsort(np.maximum(sizes[waiting], wanted), kind="stable")]
    totals = np.cumsum([0, *sizes[waiting[:-later]]])
    # Of two totals that are equally near, the larger is taken.
    misses = np.where(totals < _FEWEST_HELD_OUT, np.inf, np.abs(totals - wanted - 0.25))
    is_taken = np.isin(groups[rows], waiting[: misses.argmin()])
    return rows[is_taken], rows[~is_taken]


def _require_balance(train: int, validation: int, test: int, groups: int) -> None:
    if min(validation, test) < _FEWEST_HELD_OUT or train < max(validation, test):
        raise InputError(
            f"Copies of an example, and the rows of one identifier, stay in one split. They make "
            f"{groups:,} groups here, which would leave {train:,} examples for training, "
            f"{validation:,} for validation and {test:,} for the test. Give more different "
            "examples, or name a finer column with FileData.group."
        )
