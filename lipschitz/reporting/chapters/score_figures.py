"""Page one's figures of the scores: over training, over a numeric condition, or by condition."""

import functools
from collections.abc import Callable

import pandas as pd

from lipschitz.analysis.axis import Axis
from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting import rows
from lipschitz.reporting.document import Figure, number
from lipschitz.reporting.drawings import scores
from lipschitz.reporting.drawings.marks import Element
from lipschitz.text import short

MOST_PANELS = 6
_MOST_COLUMNS = 24
_MOST_ARMS_IN_WORDS = 4


def over_training(study: Comparison) -> Figure:
    """Draws a lone condition: the median curves, and each seed's final value."""
    (condition,) = study.conditions
    tables = [rows.scores(study, [condition]).drop(columns="condition")]
    caption = "Each"
    if not study.without_curve(study.key):
        tables.append(rows.median_curves(study, condition, study.arms))
        caption = (
            f"Left: the median {study.measure.label}, in a band from the lowest seed to the "
            "highest. Right: each"
        )
    caption += " seed's final value, with a bar at the median."
    return _finished(study, rows.joined(tables), scores.over_training, caption)


def over_axis(study: Comparison, axis: Axis) -> Figure:
    """Draws each arm's final score against a numeric condition."""
    tables = []
    for title, curve in axis.curves.items():
        values = {study.title(condition): value for condition, value in curve.items()}
        table = rows.scores(study, curve)
        tables.append(table.assign(panel=title, x=table["condition"].map(values)))
    caption = (
        f"The final {study.measure.label} against {axis.name}. A marker is one seed, and a line "
        "joins an arm's medians."
    )
    draw = functools.partial(scores.over_axis, name=axis.name)
    return _finished(study, rows.joined(tables), draw, caption)


def axis_finding(study: Comparison, axis: Axis) -> str:
    """Says where on the first curve each arm does best, and where worst."""
    title, curve = next(iter(axis.curves.items()))
    spans = []
    for arm in study.arms[:_MOST_ARMS_IN_WORDS]:
        medians = {x: study.median(c, arm) for c, x in curve.items() if arm in study.ranking(c)}
        if medians:
            order = sorted(medians, key=medians.__getitem__)[:: study.measure.sign]
            best, worst = (f"{short(x)} ({number(medians[x])})" for x in (order[0], order[-1]))
            spans.append(f"{arm} is best at {best} and worst at {worst}")
    where = f" under {title}" if title else ""
    if not spans:
        return ""
    return f"By the median {study.measure.label} against {axis.name}{where}, {'; '.join(spans)}."


def by_condition(study: Comparison) -> Figure | None:
    """Draws each seed in each condition. Other data has another scale, and so its own panel."""
    conditions = [c for c in study.conditions if study.ranking(c)][:_MOST_COLUMNS]
    groups: dict[str, list[str]] = {}
    for condition in conditions:
        groups.setdefault(study.problem(condition), []).append(condition)
    if len(groups) > MOST_PANELS:
        return None
    data = rows.joined(
        rows.scores(study, group).assign(panel=number)
        for number, group in enumerate(groups.values(), 1)
    )
    data = data[data["element"] != Element.MEDIAN]
    caption = f"Each marker is one seed's final {study.measure.label}, in one condition."
    if len(conditions) < len(study.conditions):
        caption += f" These are {len(conditions)} of the {len(study.conditions)} conditions."
    return _finished(study, data, scores.by_condition, caption)


def _finished(study: Comparison, data: pd.DataFrame, draw: Callable, caption: str) -> Figure:
    """Adds to the caption how the figure is read."""
    draw = functools.partial(draw, arms=study.arms, measure=study.measure)
    caption += f" {'Lower' if study.measure.lower_is_better else 'Higher'} is better."
    if study.runs[study.key].isna().any():
        caption += " A cross on the edge is a run that diverged, or has no score."
    return Figure("summary", data, draw, caption)
