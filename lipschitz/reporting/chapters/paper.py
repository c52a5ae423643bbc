"""The table for a paper: each arm's estimate with its interval, beside the baselines."""

import math

import pandas as pd

from lipschitz.analysis import estimates
from lipschitz.analysis.baselines import Baselines
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.outcomes import outcome
from lipschitz.reporting.document import Table, number
from lipschitz.store.baselines import FITTED

_MOST_ACROSS = 4


def main_table(study: Comparison) -> Table:
    """Returns a row for each arm and baseline, and a column for each condition, if they are few."""
    baselines, lone = Baselines(study), len(study.conditions) == 1
    conditions = [condition for condition in study.conditions if study.ranking(condition)]
    arms = study.ranking(conditions[0]) if lone else study.arms
    cells: dict[str, dict[str, str]] = {}
    for condition in conditions:
        cells[condition] = {
            **{
                arm: _text(*estimates.score(study, condition, arm))
                for arm in study.ranking(condition)
            },
            **{
                f"({x})": number(y)
                for x in FITTED
                if math.isfinite(y := baselines.value(condition, x))
            },
        }
        if math.isfinite(floor := study.floor(condition)):
            cells[condition]["(real data)"] = number(floor)
    names = list(dict.fromkeys([*arms, *(name for x in cells.values() for name in x)]))
    caption = (
        f"The final {study.measure.label}: the mean without the best and the worst quarter of the "
        "seeds, with its 95% interval. A bold arm beats another, and is beaten by none. "
        "Two arms can differ although their intervals overlap, as the tests pair them."
    )
    rows: list[tuple[str, ...]]
    if len(conditions) > _MOST_ACROSS:
        keys = [(condition, name) for condition in conditions for name in cells[condition]]
        rows = [(study.title(c), str(name), cells[c][name]) for c, name in keys]
        bold = {(n, 2) for n, (c, name) in enumerate(keys) if name in outcome(study, c).standouts}
        columns = ["Condition", "Arm", study.measure.label]
    else:
        rows = [(str(x), *(cells[c].get(x, "") for c in conditions)) for x in names]
        places = (
            (c, n, arm) for n, c in enumerate(conditions, 1) for arm in outcome(study, c).standouts
        )
        bold = {(names.index(arm), column) for _, column, arm in places}
        columns = ["Arm", *([study.measure.label] if lone else map(study.title, conditions))]
    return Table("main", pd.DataFrame(rows, columns=columns), caption, bold=frozenset(bold))


def _text(value: float, low: float, high: float) -> str:
    known = not (math.isnan(low) or math.isnan(high)) and math.isfinite(value)
    return f"{number(value)} ({number(low)} to {number(high)})" if known else number(value)
