"""Drawings of the final critics: their values, slopes, weights and gradients."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colors
from matplotlib.figure import Figure

from lipschitz.reporting import style, svg
from lipschitz.reporting.drawings import marks
from lipschitz.reporting.drawings.marks import Element
from lipschitz.reporting.drawings.samples import real_plane

_EXTREME = 4  # Slopes beyond this factor from the aim share the darkest colours.


def _grid(data: pd.DataFrame) -> tuple[str, np.ndarray]:
    """Returns a panel's arm, and its square grids of `x`, `y` and `value`."""
    cells = marks.of(data, Element.CRITIC)
    side = math.isqrt(len(cells))
    grids = cells[["x", "y", "value"]].to_numpy(float).T.reshape(3, side, side)
    return cells["series"].iloc[0], grids


def surfaces(data: pd.DataFrame, *, labels: Sequence[str]) -> Figure:
    """Draws the contours of each panel's values, above their lowest."""
    axes = style.square_panels(data["panel"].nunique(), margin=0.45, sharex=True, sharey=True)
    figure = style.figure_of(axes)
    for panel, (title, own) in zip(axes, marks.each(data, "panel"), strict=True):
        arm, (x, y, values) = _grid(own)
        contours = panel.contourf(x, y, values - values.min(), 14, cmap="cividis")
        contours.set_gid(svg.tag(arm))
        real_plane(panel, own, "white", ms=2)
        panel.set_title(style.wrapped(title))
        bar = figure.colorbar(contours, cax=panel.inset_axes((1.03, 0, 0.04, 1)), format="%.3g")
        bar.ax.tick_params(labelsize=6)
    style.label(axes, *map(style.wrapped, labels))
    return figure


def slope_map(data: pd.DataFrame, *, labels: Sequence[str]) -> Figure:
    """Draws each panel's slopes, as multiples of their `unit`."""
    axes = style.square_panels(data["panel"].nunique(), margin=0.2, sharex=True, sharey=True)
    scale = colors.LogNorm(1 / _EXTREME, _EXTREME)
    for panel, (title, own) in zip(axes, marks.each(data, "panel"), strict=True):
        arm, (x, y, slopes) = _grid(own)
        shades = np.clip(slopes / own["unit"].max(), 1 / _EXTREME, _EXTREME)
        extent = (x.min(), x.max(), y.min(), y.max())
        image = panel.imshow(shades, "RdBu_r", scale, aspect="auto", origin="lower", extent=extent)
        image.set_gid(svg.tag(arm))
        real_plane(panel, own, "black", ms=1.5)
        panel.set_title(style.wrapped(title))
    style.label(axes, *map(style.wrapped, labels))
    figure = style.figure_of(axes)
    bar = figure.colorbar(image, ax=axes, label="relative slope", extend="both", shrink=0.8)
    ticks = [1 / _EXTREME, 0.5, 1, 2, _EXTREME]
    bar.set_ticks(ticks, labels=list(map(style.plain_tick, ticks)))
    bar.minorticks_off()
    return figure


def weights(data: pd.DataFrame, *, arms: Sequence[str]) -> Figure:
    """Draws each panel's `percent` in the bins from `low` to `high`."""
    axes = style.panels(data["panel"].nunique(), 1.6)
    for panel, (title, own) in zip(axes, marks.each(data, "panel"), strict=True):
        edges = np.append(own["low"], own["high"].iloc[-1])
        panel.stairs(own["percent"], edges, fill=True, **style.of(arms, own["series"].iloc[0]))
        panel.set_title(style.wrapped(title))
        panel.locator_params(axis="x", nbins=3, symmetric=True)
    style.label(axes, "weight", "share of weights (%)")
    return style.figure_of(axes)


def layers(data: pd.DataFrame, *, arms: Sequence[str]) -> Figure:
    """Draws each run's `value` against the `layer`."""
    figure = style.canvas(2.4, 5.6)
    panel = figure.subplots()
    for (arm, run), own in marks.each(data, ["series", "run"]):
        look = style.of(arms, arm, name=run)
        look |= {"marker": style.marker(arms, arm), "mew": 0, "lw": 0.7, "alpha": 0.7}
        panel.plot(own["layer"].to_numpy(), own["value"].to_numpy(), **look)
    style.logarithmic(panel)
    panel.locator_params(axis="x", integer=True)
    panel.set(xlabel="hidden layer (0 is the input)", ylabel="gradient norm")
    marks.legend(figure, data, arms)
    return figure


def slopes(data: pd.DataFrame, *, arms: Sequence[str]) -> Figure:
    """Draws each panel's slopes by the kind of `point`, with a bar at their median."""
    axes = style.panels(data["panel"].nunique(), 1.5)
    for panel, (title, own) in zip(axes, marks.each(data, "panel"), strict=True):
        look = style.of(arms, own["series"].iloc[0])
        for position, (_, point) in enumerate(marks.each(own, "point")):
            values = marks.of(point, Element.CRITIC)["value"].to_numpy()
            places = position + marks.spread(len(values), 0.25)
            panel.plot(places, values, ".", ms=2, mew=0, alpha=0.6, **look)
            for median in marks.of(point, Element.MEDIAN)["value"]:
                ends = [position - 0.35, position + 0.35]
                panel.plot(ends, [median] * 2, "k", lw=0.8, gid=look["gid"])
        panel.set_xticks(range(own["point"].nunique()), own["point"].unique())
        panel.yaxis.set_major_formatter(style.plain_tick)  # A shared exponent would hit the title.
        panel.set_title(style.wrapped(title))
    style.label(axes, "point", "gradient norm")
    return style.figure_of(axes)
