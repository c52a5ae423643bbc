"""The rows of data that several figures are drawn from.

A row's `series` is an arm or a reference, and its `element` says what kind of mark it is.
"""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd

from lipschitz.analysis.baselines import Baselines
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.labels import brief
from lipschitz.reporting.drawings.marks import Element

MOST_SEEDS = 30  # that are drawn a line each
REAL_DATA = "real data"
_DRAWABLE = 1e30  # A run on its way to infinity would overflow the axis's arithmetic.
_LEADING_COLUMNS = ["panel", "condition", "series", "element", "run", "seed", "step"]


def joined(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Returns one table, with the columns that say what a row is before those with its numbers."""
    given = list(tables)
    table = pd.concat([x for x in given if len(x)] or [pd.DataFrame()], ignore_index=True)
    columns = dict.fromkeys(["series", "element", *(name for x in given for name in x.columns)])
    leading = [name for name in _LEADING_COLUMNS if name in columns]
    table = table.reindex(columns=list(dict.fromkeys([*leading, *columns])))
    return table.astype({name: "Int64" for name in ("seed", "step") if name in table})


def part(series: str, element: Element, **columns: object) -> pd.DataFrame:
    """Returns the rows of one mark. At least one of the columns is a sequence."""
    return pd.DataFrame({"series": str(series), "element": element.value, **columns})


def level(series: str, value: float, element: Element = Element.REFERENCE) -> pd.DataFrame:
    """Returns the row of a level line, or no row if its value is unknown."""
    return part(series, element, value=[value] if math.isfinite(value) else [])


def run_name(study: Comparison, run: str, *, with_seed: bool = True) -> str:
    """Returns what a run is called in the figures and in the list of runs."""
    planned = study.results.runs[run].planned
    words = [planned.arm]
    if len(study.conditions) > 1:
        words.append(study.title(planned.condition))
    if planned.phase == "tune":
        words.append(f"trial of {brief(planned.swept)}")
    if with_seed:
        words.append(f"seed {planned.seed}")
    return ", ".join(words)


def history(study: Comparison, run: str, column: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns the steps and the values of a logged column, as far as they can be drawn."""
    log = study.log(run)
    if column not in log:
        return np.zeros(0, int), np.zeros(0)
    steps = log.index.to_numpy()
    values = log[column].to_numpy(float)
    kept = np.abs(values) < _DRAWABLE
    if np.count_nonzero(~np.isnan(values)) > 4:
        kept &= steps > 0  # The untrained generator's score would flatten all that follows.
    return steps[kept], values[kept]


def has_curve(study: Comparison, condition: str, column: str) -> bool:
    """Whether a logged value makes a line in some run, and is not the same everywhere."""
    has_line = False
    seen: set[float] = set()
    for run in study.runs.loc[study.runs["condition"] == condition, "run"]:
        _, values = history(study, run, column)
        has_line |= len(values) > 1
        seen.update(values)
        if has_line and len(seen) > 1:
            return True
    return False


def curves(
    study: Comparison,
    condition: str,
    arms: Iterable[str],
    column: str,
    element: Element = Element.CURVE,
) -> pd.DataFrame:
    """Returns a logged `value` by `step` for each seed, and the last one again if it diverged."""
    found: list[tuple] = []
    for arm in arms:
        runs = study.cell(condition, arm).head(MOST_SEEDS)
        for run, seed, status in zip(runs["run"], runs["seed"], runs["status"], strict=True):
            name = run_name(study, run)
            points = list(zip(*history(study, run, column), strict=True))
            found += [(str(arm), element.value, name, seed, *point) for point in points]
            if status == "diverged" and points:
                found.append((str(arm), Element.DIVERGED.value, name, seed, *points[-1]))
    return pd.DataFrame(found, columns=["series", "element", "run", "seed", "step", "value"])


def median_curves(study: Comparison, condition: str, arms: Iterable[str]) -> pd.DataFrame:
    """Returns the study's measure by step: its median `value`, and its `low` and `high` ends."""
    tables = []
    for arm in arms:
        histories = [history(study, run, study.key) for run in study.cell(condition, arm)["run"]]
        if not histories:
            continue
        seeds = pd.concat([pd.Series(values, steps) for steps, values in histories], axis=1)
        seeds = seeds.sort_index()
        median = seeds.fillna(study.measure.sign * math.inf).median(axis=1)
        tables.append(
            part(
                arm,
                Element.MEDIAN_CURVE,
                step=seeds.index,
                value=median.where(np.isfinite(median)),
                low=seeds.min(axis=1),
                high=seeds.max(axis=1),
            )
        )
    return joined(tables)


def scores(study: Comparison, conditions: Iterable[str]) -> pd.DataFrame:
    """Returns each seed's final `value`, each arm's median, and the levels to judge them by.

    The value is empty for a run that diverged, or has no score.
    """
    baselines = Baselines(study)
    tables = []
    for condition in conditions:
        own = []
        for arm in study.arms:
            runs = study.cell(condition, arm)
            final = part(
                arm,
                Element.FINAL,
                run=[run_name(study, run) for run in runs["run"]],
                seed=runs["seed"],
                value=runs[study.key].where(runs["status"] == "done"),
            )
            own += [final, level(arm, study.median(condition, arm), Element.MEDIAN)]
        best = baselines.value(condition, baselines.best(condition) or "")
        own.append(level(REAL_DATA, study.floor(condition)))
        own.append(level("best fitted baseline", best, Element.BASELINE))
        tables += [table.assign(condition=study.title(condition)) for table in own]
    return joined(tables)
