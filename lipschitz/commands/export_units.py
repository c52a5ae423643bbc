"""`Space.to_data` and `Space.to_network` in plain Keras, for exported networks."""

import numpy as np
from keras import KerasTensor as Tensor
from keras import layers, ops
from scipy import special

from lipschitz.data.columns import Column
from lipschitz.data.space import Space

_STEEPEST = 1e6  # a jump becomes a ramp of this slope


def to_data(x: Tensor, space: Space, dtype: str) -> Tensor:
    """Returns the data's own units. A category is its number, and a missing value is NaN."""
    if not space.encodings:
        return _rescaled(layers.Reshape(space.shape, dtype=dtype)(x), space.scale, space.offset)
    columns = []
    for place, (column, span) in enumerate(zip(space.encodings, space.spans, strict=True)):
        if column.categories:
            columns.append(ops.cast(ops.argmax(x[:, span], axis=1, keepdims=True), dtype))
            continue
        if column.levels:
            values = _interpolated(x[:, span], column.scores, np.array(column.quantiles))
        else:
            values = _rescaled(x[:, span], space.scale[place], space.offset[place])
        values = values if column.bounds is None else ops.clip(values, *column.bounds)
        values = values if column.decimals is None else ops.round(values, column.decimals)
        if column.missing_share:
            values += 0 * ops.sqrt(x[:, span] - column.missing_below)  # NaN below that score
        columns.append(values)
    return ops.concatenate(columns, axis=1)


def to_network(x: Tensor, space: Space, dtype: str) -> Tensor:
    """Undoes that. A value that many rows have goes to the middle of their ranks."""
    scale = np.where(np.equal(space.scale, 0), 1, space.scale)
    scaled = _rescaled(_rescaled(x, 1, np.negative(space.offset)), 1 / scale, 0)
    if not space.encodings:
        return layers.Reshape(space.network_shape, dtype=dtype)(scaled)
    columns = []
    for place, column in enumerate(space.encodings):
        if column.categories:
            codes = ops.cast(x[:, place], "int32")
            columns.append(ops.one_hot(codes, column.width, dtype=dtype))
        elif column.levels:
            columns.append(_scores(x[:, place : place + 1], column))
        else:
            columns.append(scaled[:, place : place + 1])
    return ops.concatenate(columns, axis=1)


def _scores(values: Tensor, column: Column) -> Tensor:
    knots = np.unique(column.quantiles)
    scores = _interpolated(ops.nan_to_num(values), knots, column.to_scores(knots, np.array(0.5)))
    missing = float(special.ndtri(max(column.missing_share / 2, 1e-7)))
    return ops.where(ops.isnan(values), missing, scores)


def _interpolated(x: Tensor, knots: np.ndarray, heights: np.ndarray) -> Tensor:
    """Returns `np.interp(x, knots, heights)` for [batch, 1], as a sum of ramps."""
    if len(knots) == 1:
        return _rescaled(x, 0, heights[0])
    slopes = 1 / np.maximum(np.diff(knots), np.ptp(knots) / _STEEPEST or 1)
    ramps = layers.Dense(len(slopes), trainable=False, dtype=x.dtype)
    total = layers.Dense(1, trainable=False, dtype=x.dtype)
    outputs = total(ops.clip(ramps(x), 0, 1))
    ramps.set_weights([slopes[np.newaxis], -slopes * knots[:-1]])
    total.set_weights([np.diff(heights)[:, np.newaxis], heights[:1]])
    return outputs


def _rescaled(x: Tensor, factor: object, shift: object) -> Tensor:
    arrays = map(np.asarray, (factor, shift))
    return layers.Rescaling(
        *(y.item() if y.size == 1 else y.tolist() for y in arrays), dtype=x.dtype
    )(x)
