"""The numbers of a paper's table: each arm's estimates, beside the baselines."""

import math
from collections.abc import Sequence

import pandas as pd

from lipschitz.analysis import contenders, estimates, outcomes
from lipschitz.analysis.baselines import Baselines
from lipschitz.analysis.comparison import Comparison
from lipschitz.errors import InputError, suggestion
from lipschitz.measures import Measure
from lipschitz.store import baselines
from lipschitz.text import listing


def chosen_measures(study: Comparison, names: str | Sequence[str] | None) -> list[Measure]:
    """Returns the measures with these columns or labels; by default the one that ranks."""
    if names is None:
        return [study.measure]
    present = [x for x in study.scored.values() if x.name in study.runs]
    known = {x.label: x for x in present} | {x.name: x for x in present}
    return _looked_up(names, known, "measure", [x.name for x in present])


def chosen_arms(study: Comparison, names: str | Sequence[str] | None) -> list[str]:
    """Returns the arms and baselines with these names or labels; by default all of them."""
    if names is None:
        return list(dict.fromkeys([*contenders.order(study), *study.arms, *baselines.ALL]))
    scopes = {getattr(arm, "scope", arm): arm for arm in study.arms}
    known = {name: name for name in (*baselines.ALL, *study.arms)} | scopes
    return _looked_up(names, known, "arm or baseline", [*scopes, *baselines.ALL])


def numbers(study: Comparison, measures: Sequence[Measure], arms: Sequence[str]) -> pd.DataFrame:
    """Returns a row for each condition and each arm or baseline that has results in it.

    A measure has four columns: its own, and those that end in "_low", "_high" and "_bold".
    """
    columns = ["condition", "arm"]
    for measure in measures:
        columns += [measure.name + ending for ending in ("", "_low", "_high", "_bold")]
    rows = []
    for condition in study.conditions:
        for name in arms if study.ranking(condition) else ():
            cells = [_cell(study, condition, name, measure) for measure in measures]
            if not all(math.isnan(value) for value, *_ in cells):
                rows.append([condition, str(name), *(x for cell in cells for x in cell)])
    return pd.DataFrame(rows, columns=columns)


def _cell(
    study: Comparison, condition: str, name: str, measure: Measure
) -> tuple[float, float, float, bool]:
    if name not in study.arms:
        if name == baselines.REAL:
            return study.floor(condition, measure.name), math.nan, math.nan, False
        return Baselines(study).value(condition, name, measure.name), math.nan, math.nan, False
    value, low, high = estimates.score(study, condition, name, measure.name)
    if math.isnan(value):
        return math.nan, math.nan, math.nan, False
    can_stand_out = measure.ranks and condition not in study.mixed
    is_bold = can_stand_out and name in outcomes.standouts(study, condition, measure.name)
    return value, low, high, is_bold


def _looked_up(names: str | Sequence[str], known: dict, kind: str, choices: list[str]) -> list:
    wanted = [names] if isinstance(names, str) else list(names)
    if not wanted:
        raise InputError(f"The table needs at least one {kind}. Choose from {listing(choices)}.")
    for name in wanted:
        if name not in known:
            fix = suggestion(str(name), choices)
            raise InputError(f"This study has no {kind} {name!r}. {fix}")
    return list(dict.fromkeys(known[name] for name in wanted))
