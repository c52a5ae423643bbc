"""Chooses how each column of a table is encoded, from its training split."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import special

from lipschitz.data import storage
from lipschitz.data.base import split_rows
from lipschitz.data.columns import Column
from lipschitz.data.space import Space
from lipschitz.data.storage import Examples
from lipschitz.errors import InputError

MOST_FITTED_COLUMNS = 1000  # a wider table of plain numbers gets the standard scaling
MOST_WIDTH = 10_000  # of an encoded row
_MOST_ROWS, _MOST_VALUES = 100_000, 2**24  # that are looked at
_MOST_DECIMALS = 6
_MOST_SPIKES = 256
_KNOTS = 129
_UNSEEN = 0.1  # rows, for a category that the training split lacks


def training_rows(examples: Examples) -> np.ndarray:
    """Returns the training split, or of a large one a random part, as float64."""
    most = min(_MOST_ROWS, _MOST_VALUES // examples.shape[1])
    chosen = np.zeros(len(examples), bool)
    chosen[split_rows(len(examples))["train"][:most]] = True
    ends, parts = np.zeros(2, int), []
    for block in storage.blocks(examples):
        ends = ends[1] + np.array([0, len(block)])
        parts.append(block[chosen[slice(*ends)]].astype(np.float64))
    return np.concatenate(parts)


def learn_table(
    examples: Examples, names: tuple[str, ...], columns: Sequence[Column], scaling: str | None
) -> Space:
    """Returns a table's space.

    Args:
        examples: The whole table.
        names: Its columns'.
        columns: What the reader knows of each: its categories, or how it spells a missing number.
        scaling: "standard", "ranks", or None for what suits each column.
    """
    if (width := sum(column.width for column in columns)) > MOST_WIDTH:
        raise InputError(
            f"With a value for each category, a row has {width:,} values, and the limit is "
            f"{MOST_WIDTH:,}. Leave some columns out with FileData.exclude."
        )
    encodings, offsets, scales = [], [], []
    for column, values in zip(columns, training_rows(examples).T, strict=True):
        known = (
            np.zeros(1)
            if column.categories or np.isnan(values).all()
            else values[~np.isnan(values)]
        )
        if np.abs(known).max() > 1e100:
            raise InputError(
                "The data has values beyond 1e100, which cannot be scaled. Rescale it."
            )
        offsets.append(float(known.mean() if np.ptp(known) else known[0]))
        scales.append(float(known.std() if np.ptp(known) else 0))
        encodings.append(
            _counted(column, values)
            if column.categories
            else _fitted(column, values, known, scaling)
        )
    return Space(
        kind="table",
        shape=(len(columns),),
        offset=tuple(offsets),
        scale=tuple(scales),
        columns=names,
        encodings=tuple(encodings),
    )


def _counted(column: Column, values: np.ndarray) -> Column:
    counts = np.bincount(values.astype(int), minlength=column.width) + _UNSEEN
    return dataclasses.replace(column, shares=tuple((counts / counts.sum()).tolist()))


def _fitted(column: Column, values: np.ndarray, known: np.ndarray, scaling: str | None) -> Column:
    if scaling == "standard" and column.missing is None:
        return column
    exact = (n for n in range(_MOST_DECIMALS + 1) if np.array_equal(known.round(n), known))
    bounds = float(known.min()), float(known.max())
    column = dataclasses.replace(column, decimals=next(exact, None), bounds=bounds)
    constant = bounds[0] == bounds[1]
    if column.missing is None and (constant or (scaling is None and _is_smooth(column, known))):
        return column
    missing_share = float(np.isnan(values).mean())
    levels, quantiles = _quantile_function(known)
    return dataclasses.replace(
        column,
        missing_share=missing_share,
        levels=tuple((missing_share + (1 - missing_share) * levels).tolist()),
        quantiles=tuple(quantiles.tolist()),
    )


def _is_smooth(column: Column, known: np.ndarray) -> bool:
    """Whether a column has no whole numbers, spike, long tail or pile at a bound."""
    scores = (known - known.mean()) / known.std()
    commonest = np.unique(known, return_counts=True)[1].max()
    has_spike = commonest > max(0.05 * len(known), 2)
    has_tail = abs(np.mean(scores**3)) > 0.75 or np.abs(scores).max() > 6
    return not (column.decimals == 0 or has_spike or has_tail)


def _quantile_function(known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns shares and the values at them, between which the quantile function is a line."""
    values, counts = np.unique(known, return_counts=True)
    upper = np.cumsum(counts) / len(known)
    lower = np.append(0, upper[:-1])
    is_discrete = len(values) <= min(_MOST_SPIKES, len(known) / 4)
    spikes = is_discrete | (counts >= max(len(known) / _MOST_SPIKES, 2))
    # Evenly spaced in normal scores, so that the tails get their share of the knots.
    reach = special.ndtri(1 - 0.5 / len(known))
    kept = spikes | np.roll(spikes, 1) | np.roll(spikes, -1)
    kept[np.searchsorted(upper, special.ndtr(np.linspace(-reach, reach, _KNOTS)))] = True
    ends = np.where(spikes, [lower, upper], (lower + upper) / 2).T
    used = np.column_stack([kept, kept & spikes])
    return ends[used], np.column_stack([values, values])[used]
