"""A table's formulas in plain Keras, for an exported generator."""

from typing import NamedTuple

import numpy as np
from keras import KerasTensor as Tensor
from keras import layers, ops

from lipschitz.data import specials
from lipschitz.data.rules import calculation, lookup
from lipschitz.data.rules.base import LABEL, LABEL_AS_NUMBER, class_numbers
from lipschitz.data.rules.calculation import Calculation
from lipschitz.data.rules.lookup import Lookup
from lipschitz.data.space import Space

_SAME_KEY = 1e-6  # the relative distance, since single precision moves a rounded number


class Cells(NamedTuple):
    """A column without NaNs, which would spread through any choice between two values.

    Attributes:
        numbers: [batch, 1]. They mean nothing where a cell is special.
        specials: By its tag, 1 where a cell has a special value, and else 0.
    """

    numbers: Tensor
    specials: dict[int, Tensor]

    @property
    def is_number(self) -> Tensor:
        """1 where a cell is not special, and else 0."""
        return ops.ones_like(self.numbers) - sum(self.specials.values())


def completed(columns: dict[int, Cells], labels: Tensor | None, space: Space) -> dict[int, Cells]:
    """Returns the generated columns, by their places, with every formula's target computed."""
    columns = dict(columns)
    if space.classes:
        numbers = class_numbers(space.classes.values)
        columns[LABEL] = Cells(_picked(labels, np.arange(len(numbers))), {})
        columns[LABEL_AS_NUMBER] = Cells(
            _picked(labels, np.nan_to_num(numbers)), {0: _picked(labels, np.isnan(numbers))}
        )
    for formula in space.rules.formulas:
        if isinstance(formula, Lookup):
            columns[formula.target] = _looked_up(formula, columns)
        elif isinstance(formula, Calculation):
            columns[formula.target] = _calculated(formula, columns)
    return columns


def _calculated(rule: Calculation, columns: dict[int, Cells]) -> Cells:
    first = columns[rule.sources[0]]
    last = columns[rule.sources[-1]]
    numbers = calculation.result(rule.operation, first.numbers, last.numbers)
    if rule.decimals is not None:
        numbers = ops.round(numbers, rule.decimals)
    applies = first.is_number * last.is_number
    if rule.is_left_out:
        return Cells(numbers, {0: 1 - applies})
    generated = columns[rule.target]
    return Cells(applies * numbers + (1 - applies) * generated.numbers, generated.specials)


def _looked_up(rule: Lookup, columns: dict[int, Cells]) -> Cells:
    chosen = _chosen_keys(rule, columns[rule.sources[0]])
    values = np.array([lookup.as_cell(value) for value in rule.values])
    tags = specials.tags(values)
    numbers = _picked(chosen, np.nan_to_num(values))
    found = {tag: _picked(chosen, tags == tag) for tag in set(tags.tolist()) - {specials.NUMBER}}
    if rule.is_left_out:
        return Cells(numbers, found)
    generated = columns[rule.target]
    is_unlisted = 1 - ops.sum(chosen, axis=1, keepdims=True)
    for tag, is_special in generated.specials.items():
        found[tag] = is_unlisted * is_special + found.get(tag, 0)
    return Cells(numbers + is_unlisted * generated.numbers, found)


def _chosen_keys(rule: Lookup, source: Cells) -> Tensor:
    """Returns the key of each row, one-hot, or zeros where the table has none to give."""
    keys = np.array([lookup.as_cell(key) for key in rule.keys])
    never = ops.zeros_like(source.numbers)
    # Special values come first among the keys.
    parts = [source.specials.get(tag, never) for tag in specials.tags(keys[np.isnan(keys)])]
    if len(numbers := keys[~np.isnan(keys)]):
        ones = np.ones((1, len(numbers)))
        above_key = _affine(source.numbers, ones, -numbers)
        place = ops.argmin(ops.abs(above_key), axis=1)
        nearest = ops.one_hot(place, len(numbers), dtype=never.dtype)
        if not rule.is_left_out:
            below_reach = _affine(source.numbers, -ones, rule.reaches[~np.isnan(keys)])
            inside = ops.max(ops.minimum(above_key, below_reach), axis=1, keepdims=True)
            nearest *= ops.cast(inside >= -_SAME_KEY * ops.abs(source.numbers), never.dtype)
        parts.append(nearest * source.is_number)
    return ops.concatenate(parts, axis=1)


def _picked(one_hot: Tensor, values: np.ndarray) -> Tensor:
    """Returns the value that each row picks, [batch, 1]."""
    return _affine(one_hot, values[:, np.newaxis].astype(float), np.zeros(1))


def _affine(x: Tensor, kernel: np.ndarray, bias: np.ndarray) -> Tensor:
    layer = layers.Dense(len(bias), trainable=False, dtype=x.dtype)
    outputs = layer(x)
    layer.set_weights([kernel, bias])
    return outputs
