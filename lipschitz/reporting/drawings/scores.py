"""Drawings of the final scores, from the rows of `rows.scores`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lipschitz.measures import Measure
from lipschitz.reporting import style, svg
from lipschitz.reporting.drawings import marks
from lipschitz.reporting.drawings.marks import Element

_MOST_TICKS = 8
_MOST_UNCROWDED = 6  # conditions side by side


def over_training(data: pd.DataFrame, *, arms: Sequence[str], measure: Measure) -> Figure:
    """Draws the median curves, if there are any, beside each seed's final value."""
    figure = style.canvas(2.3)
    if marks.of(data, Element.MEDIAN_CURVE).empty:
        finals = figure.subplots()
    else:
        curves, finals = figure.subplots(1, 2, width_ratios=[3, 2])
        marks.median_curves(curves, data, arms)
        curves.set(xlabel="step", ylabel=measure.label, title="During training")
    seeds = sorted(data["seed"].dropna().unique())
    offsets = dict(zip(seeds, marks.spread(len(seeds)), strict=True))
    for arm, own in marks.each(marks.of(data, Element.FINAL), "series"):
        places = [arms.index(arm) + offsets[seed] for seed in own["seed"]]
        marks.markers(finals, own, places, arms, measure)
    for median in marks.of(data, Element.MEDIAN).itertuples():
        ends = arms.index(median.series) + np.array([-0.32, 0.32])
        finals.plot(ends, [median.value] * 2, lw=0.8, **style.of(arms, median.series))
    for panel in figure.axes:
        marks.levels(panel, data)
        marks.scale_for_measure(panel, measure)
    finals.set(ylabel=f"final {measure.label}", title="At the end, seed by seed")
    finals.set_xlim(-0.5, len(arms) - 0.5)
    slant = style.SLANTED if sum(map(len, arms)) > 32 else {}
    finals.set_xticks(range(len(arms)), list(map(style.wrapped, arms)), **slant)
    marks.legend(figure, data, arms)
    return figure


def over_axis(data: pd.DataFrame, *, arms: Sequence[str], measure: Measure, name: str) -> Figure:
    """Draws the scores against `x`, which is the setting called `name`."""
    count = data["panel"].nunique()
    axes = [style.canvas(2.5, 5.4).subplots()] if count == 1 else style.panels(count, 2.1, 3)
    for panel, (title, own) in zip(axes, marks.each(data, "panel"), strict=True):
        x = np.unique(own["x"])
        for _, finals in marks.each(marks.of(own, Element.FINAL), "series"):
            marks.markers(panel, finals, finals["x"], arms, measure, alpha=0.4)
        lines = marks.of(own, Element.MEDIAN, *marks.LEVEL_LOOKS)
        for (series, element), line in marks.each(lines, ["series", "element"]):
            look = marks.LEVEL_LOOKS.get(element) or style.of(arms, series)
            panel.plot(x, line.set_index("x")["value"].reindex(x).to_numpy(), **look)
        marks.scale_for_measure(panel, measure)
        if 0 < 8 * x[0] <= x[-1]:
            style.logarithmic(panel, which="x")
        if len(x) <= _MOST_TICKS:
            panel.set_xticks(x, list(map(style.plain_tick, x)))
        panel.set_title(style.wrapped(title))
    style.label(axes, name, f"final {measure.label}")
    marks.legend(style.figure_of(axes), data, arms)
    return style.figure_of(axes)


def by_condition(data: pd.DataFrame, *, arms: Sequence[str], measure: Measure) -> Figure:
    """Draws the conditions of each `panel` side by side."""
    widths = data.groupby("panel", sort=False)["condition"].nunique()
    figure = style.canvas(3.0 if widths.sum() > _MOST_UNCROWDED else 2.4)
    axes = list(figure.subplots(1, len(widths), squeeze=False, width_ratios=list(widths)).flat)
    for panel, (_, own) in zip(axes, marks.each(data, "panel"), strict=True):
        _conditions(panel, own, arms, measure, across=widths.sum())
    style.label(axes, "", f"final {measure.label}")
    marks.legend(figure, data, arms)
    return figure


def _conditions(
    panel: Axes, data: pd.DataFrame, arms: Sequence[str], measure: Measure, across: int
) -> None:
    """`across` is the number of conditions that share the figure's width."""
    offsets = np.linspace(-0.4, 0.4, len(arms) + 2)[1:-1]
    crowded = across > _MOST_UNCROWDED
    titles = []
    for position, (title, own) in enumerate(marks.each(data, "condition")):
        titles.append(style.wrapped(title, 40 if crowded else 100 // across))
        for arm, finals in marks.each(marks.of(own, Element.FINAL), "series"):
            marks.markers(panel, finals, position + offsets[arms.index(arm)], arms, measure)
        for level in marks.of(own, *marks.LEVEL_LOOKS).itertuples():
            ends = [position - 0.45, position + 0.45]
            panel.plot(ends, [level.value] * 2, **marks.LEVEL_LOOKS[level.element])
        if position % 2:
            panel.axvspan(position - 0.5, position + 0.5, color=style.STRIPE, zorder=0, lw=0)
    marks.scale_for_measure(panel, measure)
    panel.tick_params(axis="x", labelsize=6 if crowded else 7)
    panel.set_xticks(range(len(titles)), titles, **(style.SLANTED if crowded else {}))
    panel.set_xlim(-0.5, len(titles) - 0.5)


def league(
    data: pd.DataFrame, *, order: Sequence[str], arms: Sequence[str], measure: Measure
) -> Figure:
    """Draws a panel for each condition, and in it a row for each arm of `order`."""
    axes = style.panels(data["condition"].nunique(), 0.75 + 0.19 * len(order), sharey=True)
    for panel, (title, own) in zip(axes, marks.each(data, "condition"), strict=True):
        seeds_by_row(panel, own, order, arms, measure)
        panel.set_title(style.wrapped(title))
        panel.set_xlabel(style.with_scale(f"final {measure.label}", panel))
    marks.legend(style.figure_of(axes), marks.of(data, *marks.LEVEL_LOOKS), arms)
    return style.figure_of(axes)


def seeds_by_row(
    panel: Axes, data: pd.DataFrame, order: Sequence[str], arms: Sequence[str], measure: Measure
) -> None:
    """Draws the scores of one condition sideways, with a row for each arm of `order`."""
    finals = marks.of(data, Element.FINAL)
    medians = marks.of(data, Element.MEDIAN)
    for row, arm in enumerate(order):
        own = finals[finals["series"] == arm]
        places = row + marks.spread(len(own))
        marks.markers(panel, own, places, arms, measure, sideways=True, alpha=0.7)
        for median in medians.loc[medians["series"] == arm, "value"]:
            panel.plot([median] * 2, [row - 0.4, row + 0.4], "k", lw=0.9, gid=svg.tag(arm))
    marks.levels(panel, data, sideways=True)
    style.logarithmic_if_large(panel, finals["value"][finals["value"] > 0].quantile(0.25), "x")
    style.striped_rows(panel, list(map(style.wrapped, order)))
