"""Chooses how each column of a table is encoded, from its training split."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from lipschitz.data import pooling, specials, storage
from lipschitz.data.columns import Column
from lipschitz.data.space import Space
from lipschitz.data.splitting import split_rows
from lipschitz.data.storage import Examples
from lipschitz.errors import InputError

MOST_FITTED_COLUMNS = 1000  # a wider table of plain numbers gets the standard scaling
MOST_WIDTH = 10_000  # of an encoded row
_MOST_ROWS, _MOST_VALUES = 100_000, 2**24  # that are looked at
_MOST_DECIMALS = 6
_BOUNDED = "bounded"  # the standard scaling, with samples kept in range and rounded
_UNSEEN = 0.1  # rows, for a category that the training split lacks


def training_rows(examples: Examples, groups: np.ndarray | None = None) -> np.ndarray:
    """Returns the training split, or of a large one a random part, as float64."""
    train = split_rows(len(examples), groups)["train"]
    return _values(examples, _looked_at(examples, train))


def _looked_at(examples: Examples, train: np.ndarray) -> np.ndarray:
    """Returns, for each example, whether a scaling is learnt from it."""
    most = min(_MOST_ROWS, _MOST_VALUES // examples.shape[1])
    chosen = np.zeros(len(examples), bool)
    chosen[train[:most]] = True
    return chosen


def _values(examples: Examples, chosen: np.ndarray) -> np.ndarray:
    parts = []
    start = 0
    for block in storage.blocks(examples):
        parts.append(block[chosen[start : start + len(block)]].astype(np.float64))
        start += len(block)
    return np.concatenate(parts)


def learn_table(
    examples: Examples,
    groups: np.ndarray | None,
    names: tuple[str, ...],
    columns: Sequence[Column],
    scaling: str | None,
) -> Space:
    """Returns a table's space.

    Args:
        examples: The whole table.
        groups: Each row's group, if some belong together.
        names: Its columns'.
        columns: What the reader knows of each: its categories, or its special values.
        scaling: "standard", "ranks", or None for what suits each column.
    """
    if (width := sum(column.width for column in columns)) > MOST_WIDTH:
        raise InputError(
            f"With a value for each category, a row has {width:,} values, and the limit is "
            f"{MOST_WIDTH:,}. Leave some columns out with FileData.exclude."
        )
    unscaled = Space(kind="table", shape=(len(columns),), columns=names, encodings=tuple(columns))
    train = split_rows(len(examples), groups)["train"]
    return _learnt(unscaled, examples, groups, train, [scaling] * len(columns))


def learn_again(
    space: Space, examples: Examples, groups: np.ndarray | None, train: np.ndarray
) -> Space:
    """Returns a space with the numbers of other training rows. Each column keeps its kind."""
    scalings = []
    for column in space.encodings:
        if column.levels:
            scalings.append("ranks")
        else:
            scalings.append(_BOUNDED if column.bounds else "standard")
    return _learnt(space, examples, groups, train, scalings)


def _learnt(
    space: Space,
    examples: Examples,
    groups: np.ndarray | None,
    train: np.ndarray,
    scalings: Sequence[str | None],
) -> Space:
    chosen = _looked_at(examples, train)
    row_groups = None if groups is None else groups[chosen]
    encodings = []
    moments = []
    columns = zip(space.encodings, _values(examples, chosen).T, scalings, strict=True)
    for column, values, scaling in columns:
        if column.categories:
            # Shares that it has are a part of the traced step, and so they stay.
            encodings.append(column if column.shares else _counted(column, values))
            moments.append((0.0, 0.0))
            continue
        if np.abs(_known(values)).max() > 1e100:
            raise InputError(
                "The data has values beyond 1e100, which cannot be scaled. Rescale it."
            )
        encodings.append(_fitted(column, values, row_groups, scaling))
        moments.append(_moments(encodings[-1], _known(values)))
    offsets, scales = zip(*moments, strict=True)
    return dataclasses.replace(space, offset=offsets, scale=scales, encodings=tuple(encodings))


def decimals_of(values: np.ndarray) -> int | None:
    """Returns the fewest decimals to which all of a column's numbers are rounded, if they are."""
    known = _known(values)
    exact = (n for n in range(_MOST_DECIMALS + 1) if np.array_equal(known.round(n), known))
    return next(exact, None)


def _known(values: np.ndarray) -> np.ndarray:
    """Returns the numbers that are not missing, or a zero if all are."""
    known = values[~np.isnan(values)]
    return known if len(known) else np.zeros(1)


def _moments(column: Column, known: np.ndarray) -> tuple[float, float]:
    """Returns a column's offset and scale."""
    is_constant = not np.ptp(known)
    mean = float(known[0] if is_constant else known.mean())
    deviation = 0.0 if is_constant else float(known.std())
    if column.bounds and column.bounds[0] == column.bounds[1]:
        # Too few of its values differ from the rest to be pooled, and its mean would betray them.
        return column.bounds[0], pooling.one_digit(deviation)
    return mean, deviation


def _counted(column: Column, values: np.ndarray) -> Column:
    counts = np.bincount(values.astype(int), minlength=column.width) + _UNSEEN
    return dataclasses.replace(column, shares=tuple((counts / counts.sum()).tolist()))


def _fitted(
    column: Column, values: np.ndarray, groups: np.ndarray | None, scaling: str | None
) -> Column:
    if scaling == "standard" and not column.tagged_specials:
        return column
    is_known = ~np.isnan(values)
    known = _known(values)
    if groups is not None:
        groups = groups[is_known] if is_known.any() else None
    levels, quantiles = pooling.quantile_function(known, groups)
    bounds = float(quantiles[0]), float(quantiles[-1])
    column = dataclasses.replace(column, decimals=decimals_of(values), bounds=bounds)
    is_plain = bounds[0] == bounds[1] or scaling == _BOUNDED
    if not column.tagged_specials and (is_plain or (scaling is None and _is_smooth(column, known))):
        return dataclasses.replace(column, levels=(), quantiles=())
    column = _with_special_shares(column, values)
    below = sum(x.share for x in column.tagged_specials.values() if not x.is_high)
    above = sum(x.share for x in column.specials if x.is_high)
    return dataclasses.replace(
        column,
        levels=tuple((below + (1 - below - above) * levels).tolist()),
        quantiles=tuple(quantiles.tolist()),
    )


def _with_special_shares(column: Column, values: np.ndarray) -> Column:
    tags = specials.tags(values)
    counted = tuple(
        dataclasses.replace(special, share=float(np.mean(tags == tag)))
        for tag, special in enumerate(column.specials, 1)
    )
    return dataclasses.replace(column, missing_share=float(np.mean(tags == 0)), specials=counted)


def _is_smooth(column: Column, known: np.ndarray) -> bool:
    """Whether a column has no whole numbers, spike, long tail or pile at a bound."""
    scores = (known - known.mean()) / known.std()
    commonest = np.unique(known, return_counts=True)[1].max()
    has_spike = commonest > max(0.05 * len(known), 2)
    has_tail = abs(np.mean(scores**3)) > 0.75 or np.abs(scores).max() > 6
    return not (column.decimals == 0 or has_spike or has_tail)
