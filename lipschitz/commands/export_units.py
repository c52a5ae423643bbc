"""`Space.to_data` and `Space.to_network` in plain Keras, for exported networks."""

import numpy as np
from keras import KerasTensor as Tensor
from keras import layers, ops
from scipy import special

from lipschitz.commands import export_formulas
from lipschitz.commands.export_formulas import Cells
from lipschitz.data.columns import Column
from lipschitz.data.rules.exclusion import Exclusion
from lipschitz.data.space import Space
from lipschitz.data.specials import tagged

_STEEPEST = 1e6  # a jump becomes a ramp of this slope
_FARTHEST = 1e30  # stands for an infinite score, which a saved model cannot hold


def row_shape(space: Space) -> tuple[int, ...]:
    """Returns the shape of an example as an exported generator gives it, and a critic takes it.

    A special value that is a word is NaN there. So each column that has several such words adds one
    more value to the end of the row: the word's place among them from 1, or 0 for none.
    """
    if not space.encodings:
        return space.shape
    return (space.shape[0] + len(_word_places(space)),)


def key(space: Space) -> dict[str, object]:
    """Returns what the numbers in an exported network's rows stand for."""
    columns = []
    word_places = _word_places(space)
    for place, (name, column) in enumerate(zip(space.column_names, space.encodings, strict=False)):
        entry: dict[str, object] = {"name": name, "categories": column.categories or None}
        if column.specials:
            entry["codes"] = [x.number for x in column.specials if x.number is not None]
            entry["words"] = [column.tagged_specials[tag].text for tag in _word_tags(column)]
            entry["which_word"] = word_places.get(place)
        columns.append(entry)
    label = space.classes and {"name": space.classes.name, "classes": space.classes.values}
    content: dict[str, object] = {"columns": columns, "label": label}
    if space.rules:
        content["rules_not_enforced"] = unenforced_rules(space)
        content["excluded_pairs"] = [_excluded_pairs(x, space) for x in space.rules.exclusions]
    return content


def _excluded_pairs(rule: Exclusion, space: Space) -> dict[str, object]:
    """Returns all the pairs of a rule, of which its words name only a few."""
    first = space.headings[rule.first]
    second = space.headings[rule.second]
    pairs = [(first.categories[x], second.categories[y]) for x, y in rule.pairs]
    return {"columns": (first.name, second.name), "pairs": pairs}


def unenforced_rules(space: Space) -> list[str]:
    """Returns, in words, the rules that an exported generator's rows may break."""
    return [rule.in_words(space.headings) for rule in space.rules.unenforced]


def _word_tags(column: Column) -> list[int]:
    return [tag for tag, value in column.tagged_specials.items() if value.number is None]


def _word_places(space: Space) -> dict[int, int]:
    """Returns, for each column with several words, the place in a row that tells them apart."""
    places = [n for n, column in enumerate(space.encodings) if len(_word_tags(column)) > 1]
    return {place: extra for extra, place in enumerate(places, len(space.encodings))}


def to_data(x: Tensor, space: Space, dtype: str, labels: Tensor | None = None) -> Tensor:
    """Returns the data's own units, in `row_shape`. A category is its number."""
    if not space.encodings:
        return _rescaled(layers.Reshape(space.shape, dtype=dtype)(x), space.scale, space.offset)
    cells = {place: _decoded(x[:, span], place, space) for place, _, span in space.modelled}
    cells = export_formulas.completed(cells, labels, space)
    columns = [_with_specials(cells[n], column) for n, column in enumerate(space.encodings)]
    for place in _word_places(space):
        which_word = ops.zeros_like(cells[place].numbers)
        for number, tag in enumerate(_word_tags(space.encodings[place]), 1):
            which_word += number * cells[place].specials.get(tag, 0)
        columns.append(which_word)
    return ops.concatenate(columns, axis=1)


def _decoded(x: Tensor, place: int, space: Space) -> Cells:
    """Returns a column from its values in the networks."""
    column = space.encodings[place]
    if column.categories:
        return Cells(ops.cast(ops.argmax(x, axis=1, keepdims=True), x.dtype), {})
    if column.levels:
        values = _interpolated(x, column.scores, np.array(column.quantiles))
    else:
        values = _rescaled(x, space.scale[place], space.offset[place])
    values = values if column.bounds is None else ops.clip(values, *column.bounds)
    values = values if column.decimals is None else ops.round(values, column.decimals)
    return Cells(values, {tag: _is_special(x, column, tag) for tag in column.tagged_specials})


def _with_specials(cells: Cells, column: Column) -> Tensor:
    """Returns a code as its number, and any other special value as NaN."""
    values = cells.numbers
    for tag, value in column.tagged_specials.items():
        if (chosen := cells.specials.get(tag)) is None:
            continue
        if value.number is None:
            values += 0 * ops.sqrt(-chosen)  # a saved model cannot hold a NaN as a constant
        else:
            values = values * (1 - chosen) + value.number * chosen
    return values


def _is_special(scores: Tensor, column: Column, tag: int) -> Tensor:
    """Returns 1 where a score stands for a special value, and else 0."""
    low, high = special.ndtri(column.special_shares[tag]).clip(-_FARTHEST, _FARTHEST).tolist()
    return ops.cast(ops.logical_and(scores >= low, scores < high), scores.dtype)


def to_network(x: Tensor, space: Space, dtype: str) -> Tensor:
    """Undoes that. A value that many rows have goes to the middle of their ranks."""
    scale = np.where(np.equal(space.scale, 0), 1, space.scale)
    word_places = _word_places(space)
    table = x[:, : space.shape[0]] if word_places else x
    scaled = _rescaled(_rescaled(table, 1, np.negative(space.offset)), 1 / scale, 0)
    if not space.encodings:
        return layers.Reshape(space.network_shape, dtype=dtype)(scaled)
    columns = []
    for place, column, _ in space.modelled:
        if column.categories:
            codes = ops.cast(x[:, place], "int32")
            columns.append(ops.one_hot(codes, column.width, dtype=dtype))
        elif column.levels:
            extra = word_places.get(place)
            which_word = None if extra is None else x[:, extra : extra + 1]
            columns.append(_scores(x[:, place : place + 1], which_word, column))
        else:
            columns.append(scaled[:, place : place + 1])
    return ops.concatenate(columns, axis=1)


def _scores(values: Tensor, which_word: Tensor | None, column: Column) -> Tensor:
    def middle(tag: int) -> float:
        return float(column.to_scores(np.array([tagged(tag)]), np.array(0.5))[0])

    knots = np.unique(column.quantiles)
    scores = _interpolated(ops.nan_to_num(values), knots, column.to_scores(knots, np.array(0.5)))
    first_word, *other_words = _word_tags(column) or [0]
    scores = ops.where(ops.isnan(values), middle(first_word), scores)
    for number, tag in enumerate(other_words, 2):
        scores = ops.where(ops.equal(which_word, number), middle(tag), scores)
    for tag, value in column.tagged_specials.items():
        if value.number is not None:
            scores = ops.where(ops.equal(values, value.number), middle(tag), scores)
    return scores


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
