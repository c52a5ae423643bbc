"""Finds the number that a study's conditions vary, over which its results make curves."""

import dataclasses
from typing import Any

from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.labels import brief


@dataclasses.dataclass(frozen=True)
class Axis:
    """A numeric condition.

    Attributes:
        name: Its binding; or the parameter's name, if several bindings move together.
        curves: By the rest of the condition in words, each condition's value, in rising order.
    """

    name: str
    curves: dict[str, dict[str, float]]


def numeric_axis(study: Comparison) -> Axis | None:
    """Returns the number with the most values that every condition sets, if it makes curves."""
    conditions = study.manifest.conditions
    keys = dict.fromkeys(key for values in conditions.values() for key in values)
    columns = {key: [values.get(key) for values in conditions.values()] for key in keys}
    varied = {key: values for key, values in columns.items() if _distinct(values) > 1}
    numeric = [key for key, x in varied.items() if all(type(v) in (int, float) for v in x)]
    if not numeric:
        return None
    key = max(numeric, key=lambda key: (_distinct(varied[key]), "/" not in key))
    together = [other for other in numeric if varied[other] == varied[key]]
    rest = [other for other in varied if other not in together and "/" not in other]
    curves: dict[str, dict[str, float]] = {}
    for condition in sorted(conditions, key=lambda condition: conditions[condition][key]):
        values = conditions[condition]
        title = brief({other: values[other] for other in rest if other in values})
        curves.setdefault(title, {})[condition] = values[key]
    if any(not 1 < len(curve) == len(set(curve.values())) for curve in curves.values()):
        return None
    return Axis(key if len(together) == 1 else key.rpartition(".")[2].replace("_", " "), curves)


def _distinct(values: list[Any]) -> int:
    return len(set(map(repr, values)))
