"""Drawings of logged values over training."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lipschitz.measures import Measure
from lipschitz.reporting import style
from lipschitz.reporting.drawings import marks
from lipschitz.reporting.drawings.marks import Element


def grid(
    data: pd.DataFrame,
    *,
    arms: Sequence[str],
    labels: Mapping[str, str],
    logarithmic: Collection[str],
    shares_scale: bool,
) -> Figure:
    """Draws a column for each arm's `panel`, and a row for each `quantity` in `labels`."""
    shown = data["panel"].unique()
    width = min(0.6 + 2.6 * len(shown), style.WIDTH)
    figure = style.canvas(min(0.8 + len(labels), 8), width)
    # These figures have the most panels, and this engine measures each of them once, not twice.
    figure.set_layout_engine("tight", pad=0.4)
    sharing: Any = "row" if shares_scale else "none"
    axes = figure.subplots(len(labels), len(shown), squeeze=False, sharex="col", sharey=sharing)
    cells = dict(marks.each(data, ["quantity", "panel"]))
    for row, (quantity, label) in zip(axes, labels.items(), strict=True):
        for panel, arm in zip(row, shown, strict=True):
            own = cells.get((quantity, arm), data.iloc[:0])
            if not shares_scale and own["value"].nunique() == 1:
                _say_constant(panel, own["value"].iloc[0])
            else:
                marks.seed_curves(panel, own, arms)
                marks.levels(panel, own)
                panel.locator_params(axis="y", nbins=4)
        row[0].set_ylabel(style.wrapped(label, 16))
        if quantity in logarithmic:
            style.logarithmic(*row)
    for top, bottom, arm in zip(axes[0], axes[-1], shown, strict=True):
        top.set_title(style.wrapped(arm))
        bottom.set_xlabel("step")
        bottom.locator_params(axis="x", nbins=2 if len(shown) > 3 else 4)
    figure.align_ylabels()
    return figure


def _say_constant(panel: Axes, value: float) -> None:
    """Puts words in place of a level line, such as the penalty of an arm that has none."""
    panel.set_yticks([])
    panel.text(0.5, 0.5, f"always {value:g}", ha="center", transform=panel.transAxes)


def by_arm(
    data: pd.DataFrame, *, arms: Sequence[str], label: str, logarithmic: bool = False
) -> Figure:
    """Draws a `panel` for each arm, all on one scale."""
    axes = style.panels(data["panel"].nunique(), 1.6, sharey=True)
    for panel, (title, own) in zip(axes, marks.each(data, "panel"), strict=True):
        marks.seed_curves(panel, own, arms)
        marks.levels(panel, own)
        panel.set_title(style.wrapped(title))
    if logarithmic:
        style.logarithmic(*axes)
    style.label(axes, "step", label)
    return style.figure_of(axes)


def by_condition(data: pd.DataFrame, *, arms: Sequence[str], measure: Measure) -> Figure:
    """Draws a panel for each condition, with the runs of all arms."""
    count = data["condition"].nunique()
    axes = style.panels(count, 1.35 if count > 3 else 2.2, most_columns=3)
    for panel, (title, own) in zip(axes, marks.each(data, "condition"), strict=True):
        marks.seed_curves(panel, own, arms)
        marks.levels(panel, own)
        marks.scale_for_measure(panel, measure)
        panel.set_title(style.wrapped(title, 38), size=7)
    style.label(axes, "step", measure.label)
    marks.legend(style.figure_of(axes), data, arms)
    return style.figure_of(axes)


def against_time(data: pd.DataFrame, *, arms: Sequence[str], measure: Measure) -> Figure:
    """Draws each condition's median curves against their `seconds`."""
    count = data["condition"].nunique()
    axes = [style.canvas(2.4, 5).subplots()] if count == 1 else style.panels(count, 1.8, 3)
    for panel, (title, own) in zip(axes, marks.each(data, "condition"), strict=True):
        marks.median_curves(panel, own, arms, x="seconds")
        marks.levels(panel, own)
        marks.scale_for_measure(panel, measure)
        panel.set_title(style.wrapped(title, 38), size=7)
    style.label(axes, "seconds of training", measure.label)
    marks.legend(style.figure_of(axes), data, arms)
    return style.figure_of(axes)


def phase_portrait(data: pd.DataFrame, *, arms: Sequence[str], labels: Sequence[str]) -> Figure:
    """Draws each arm's path in the plane of `theta` and `psi`."""
    paths = marks.of(data, Element.CURVE)
    axes = style.square_panels(paths["series"].nunique(), sharex=True, sharey=True)
    for panel, (arm, path) in zip(axes, marks.each(paths, "series"), strict=True):
        theta, psi = path[["theta", "psi"]].to_numpy().T
        look = style.of(arms, arm)
        panel.plot(theta, psi, ".-", lw=0.5, ms=2, mew=0, **look)
        panel.plot(theta[:1], psi[:1], "o", mfc="white", ms=4, **look)
        panel.plot([0], [0], "+", color="black", ms=7, mew=0.8)
        panel.set_title(style.wrapped(arm))
    style.label(axes, *labels)
    return style.figure_of(axes)
