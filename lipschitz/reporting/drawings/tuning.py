"""Drawings of a search over settings."""

from collections.abc import Sequence
from typing import Any

import matplotlib.colors
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from lipschitz.measures import Measure
from lipschitz.reporting import style, svg
from lipschitz.reporting.drawings import marks
from lipschitz.reporting.drawings.marks import Element
from lipschitz.text import short

_MOST_IN_A_GRID = 12  # values of one setting
_MOST_TICKS = 8
_RING: dict[str, Any] = {"marker": "o", "mfc": "none", "mec": "black", "mew": 0.8}


def sensitivity(data: pd.DataFrame, *, arms: Sequence[str], measure: Measure) -> Figure:
    """Draws each trial's `value` against `x`, with a panel for each arm and `setting`."""
    groups = dict(marks.each(data, ["series", "setting"]))
    settings = data.groupby("series")["setting"].nunique()
    axes = style.panels(len(groups), 1.6, most_columns=3, sharey=True)
    for panel, ((arm, _), own) in zip(axes, groups.items(), strict=True):
        _trials(panel, own, arms, measure, is_alone=settings[arm] == 1)
    marks.scale_for_measure(axes[0], measure, typical=data["value"].quantile(0.1))
    style.label(axes, "", measure.label)
    for panel, (arm, setting) in zip(axes, groups, strict=True):
        panel.set(title=style.wrapped(arm), xlabel=style.wrapped(setting, 34))
    return style.figure_of(axes)


def _trials(
    panel: Axes, data: pd.DataFrame, arms: Sequence[str], measure: Measure, *, is_alone: bool
) -> None:
    """`is_alone` says that the arm's search varies nothing else."""
    arm = data["series"].iloc[0]
    numeric = all(type(value) in (int, float) for value in data["x"])
    codes, names = pd.factorize(pd.Series([short(value) for value in data["x"]]))
    data = data.assign(x=np.array(data["x"] if numeric else codes, float))
    early = marks.of(data, Element.STOPPED)
    look = style.of(arms, arm, each=early["run"])
    look |= {"mfc": "none", "ms": 2.5, "mew": 0.4}
    panel.plot(early["x"].to_numpy(), early["value"].to_numpy(), style.marker(arms, arm), **look)
    whole = marks.of(data, Element.TRIAL)
    marks.markers(panel, whole, whole["x"], arms, measure)

    best = (measure.sign * whole["value"]).groupby(whole["x"]).min().dropna()
    # Where few trials share a value, the other settings would scatter the line.
    if is_alone or len(names) < min(len(data), _MOST_IN_A_GRID):
        panel.plot(measure.sign * best, lw=0.8, zorder=1, **style.of(arms, arm))
    if len(best):
        panel.plot(best.idxmin(), measure.sign * best.min(), ms=8, gid=svg.tag(arm), **_RING)

    if not numeric:
        panel.set_xticks(range(len(names)), [style.wrapped(name, 14) for name in names])
        panel.set_xlim(-0.5, len(names) - 0.5)
        return
    values = np.unique(data["x"])
    if 0 < 8 * values[0] < values[-1]:
        style.logarithmic(panel, which="x")
    if len(values) <= 5:
        panel.set_xticks(values, [f"{value:g}" for value in values])


def expected_best(data: pd.DataFrame, *, arms: Sequence[str], measure: Measure) -> Figure:
    """Draws each arm's `value` against the number of settings `tried`."""
    figure = style.canvas(2.2, 4.6)
    panel = figure.subplots()
    for arm, own in marks.each(data, "series"):
        look = style.of(arms, arm)
        look |= {"marker": style.marker(arms, arm), "mew": 0, "markevery": len(own) // 20 + 1}
        panel.plot(own["tried"], own["value"], **look)
    marks.scale_for_measure(panel, measure)
    panel.locator_params(axis="x", integer=True)
    panel.set(xlabel="settings tried", ylabel=f"expected best {measure.label}")
    marks.legend(figure, data, arms)
    return figure


def heat_maps(data: pd.DataFrame, *, measure: Measure, ends: Sequence[float]) -> Figure:
    """Draws each arm's `value` over `x` and `y`, in colours that span the two `ends`."""
    shades = "viridis_r" if measure.lower_is_better else "viridis"
    colours = ScalarMappable(matplotlib.colors.Normalize(min(ends), max(ends)), shades)
    axes = style.panels(data["series"].nunique(), 2.1, most_columns=3)
    for panel, (arm, own) in zip(axes, marks.each(data, "series"), strict=True):
        _plane(panel, own, measure, colours, svg.tag(arm))
        panel.set_title(style.wrapped(arm))
        panel.set_xlabel(style.wrapped(own["x_setting"].iloc[0], 34))
        panel.set_ylabel(style.wrapped(own["y_setting"].iloc[0], 34))
    figure = style.figure_of(axes)
    worse = "max" if measure.lower_is_better else "min"
    figure.colorbar(colours, ax=axes, label=measure.label, extend=worse, pad=0.02)
    return figure


def _plane(
    panel: Axes, data: pd.DataFrame, measure: Measure, colours: ScalarMappable, tag: str
) -> None:
    x, y, values = data[["x", "y", "value"]].to_numpy(float).T
    grid = data.pivot(index="y", columns="x", values="value")
    look: dict[str, Any] = {"cmap": colours.cmap, "norm": colours.norm, "gid": tag}
    if 2 * len(data) > grid.size:  # It is a grid, though some of it may not have run yet.
        x = grid.columns.get_indexer(x)
        y = grid.index.get_indexer(y)
        panel.pcolormesh(*map(np.arange, grid.shape[::-1]), grid.to_numpy(), **look)
        for axis, ticks in ((panel.xaxis, grid.columns), (panel.yaxis, grid.index)):
            places = range(0, len(ticks), len(ticks) // _MOST_TICKS + 1)
            axis.set_ticks(places, [style.plain_tick(ticks[place]) for place in places])
        panel.tick_params(axis="x", labelrotation=45)
    else:
        panel.scatter(x, y, 55, values, linewidths=0, **look)
        for which, swept in (("x", x), ("y", y)):
            if 0 < 8 * swept.min() < swept.max():
                style.logarithmic(panel, which=which)
    lost = np.isnan(values)
    panel.plot(x[lost], y[lost], "x", color="black", ms=5, gid=tag)
    if not lost.all():
        best = np.nanargmin(measure.sign * values)
        panel.plot(x[best], y[best], ms=10, gid=tag, **_RING)


def working_shares(data: pd.DataFrame, *, arms: Sequence[str]) -> Figure:
    """Draws each share as a `value` from `low` to `high`, and beyond it the share `unknown`."""
    order = list(data["series"].unique())
    height = 0.6 + 0.2 * len(order)
    axes = style.panels(data["condition"].nunique(), height, 3, sharex=True, sharey=True)
    for panel, (title, own) in zip(axes, marks.each(data, "condition"), strict=True):
        for share in own.itertuples():
            row = order.index(share.series)
            look = style.of(arms, share.series)
            panel.plot([share.low, share.high], [row, row], lw=0.9, **look)
            if share.unknown:
                ends = [share.value, share.value + share.unknown]
                panel.plot(ends, [row, row], lw=5, alpha=0.3, solid_capstyle="butt", **look)
            panel.plot(share.value, row, style.marker(arms, share.series), mew=0, **look)
        style.striped_rows(panel, [style.clipped(arm, 28) for arm in order])
        panel.set_xlim(-0.03, 1.03)
        panel.set_title(style.wrapped(title, 38), size=7)
    style.label(axes, "share of settings that work", "")
    return style.figure_of(axes)
