"""Drawings of what a convention of aggregation does to one update, and to training."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lipschitz.measures import Measure
from lipschitz.reporting import style
from lipschitz.reporting.drawings import marks


def fault_effects(
    data: pd.DataFrame, *, arms: Sequence[str], measure: Measure, label: str, small: float
) -> Figure:
    """Draws each seed's change, with a row for each `fault`. Changes up to `small` are linear."""
    faults = list(data["fault"].unique())
    height = 0.9 + 0.33 * len(faults)
    axes = style.panels(data["panel"].nunique(), height, most_columns=3, sharey=True)
    for panel, (setting, own) in zip(axes, marks.each(data, "panel"), strict=True):
        fault_panel(panel, own, faults, arms, measure, small)
        panel.set_title(style.wrapped(setting))
    style.label(axes, label, "")
    style.legend(style.figure_of(axes), arms, "right aggregation")
    return style.figure_of(axes)


def fault_panel(
    panel: Axes,
    data: pd.DataFrame,
    faults: Sequence[str],
    arms: Sequence[str],
    measure: Measure,
    small: float,
) -> None:
    """Draws one panel of `fault_effects`."""
    offsets = np.linspace(-0.5, 0.5, len(arms) + 2)[1:-1]
    panel.axvline(0, **style.REFERENCE)
    for (fault, arm), own in marks.each(data, ["fault", "series"]):
        place = faults.index(fault) + offsets[arms.index(arm)]
        marks.markers(panel, own, place, arms, measure, sideways=True, alpha=0.7)
    if max(map(abs, panel.get_xlim())) > 10 * small:
        panel.set_xscale("symlog", linthresh=small)
        panel.xaxis.set_major_formatter(style.plain_tick)
    style.striped_rows(panel, faults)


def audit_factors(data: pd.DataFrame, *, arms: Sequence[str], labels: Mapping[str, str]) -> Figure:
    """Draws each column in `labels` against the `replicas`, with a row for each `panel`."""
    count = data["panel"].nunique()
    figure = style.canvas(1.0 + 0.7 * count)
    grid = figure.subplots(count, len(labels), squeeze=False, sharex=True, sharey="col")
    for panels, (name, group) in zip(grid, marks.each(data, "panel"), strict=True):
        for panel, column in zip(panels, labels, strict=True):
            panel.axhline(1, **style.REFERENCE)
            for order, (arm, own) in enumerate(marks.each(group, "series")):
                look = style.of(arms, arm) | {"marker": style.marker(arms, arm)}
                size = max(6 - 1.7 * order, 2)  # Each is smaller, so that equal values all show.
                panel.plot(own["replicas"], own[column], ms=size, lw=0.7, mew=0, **look)
        panels[0].set_ylabel(style.wrapped(name, 20), rotation=0, ha="right", va="center", size=6.5)
    replicas = sorted(data["replicas"].unique())
    for top, bottom, (column, label) in zip(grid[0], grid[-1], labels.items(), strict=True):
        top.set(title=label, xscale="log")
        top.set_xticks(replicas, list(map(str, replicas)))
        top.xaxis.set_minor_locator(ticker.NullLocator())
        bottom.set_xlabel("replicas")
        _scale_factor(top, data[column])
    style.legend(figure, arms, "one device")
    return figure


def _scale_factor(panel: Axes, factors: pd.Series) -> None:
    if factors.name == "gradient_cosine":
        reach = 1 - min(factors.min(), 0.9)
        panel.set_ylim(1 - 1.15 * reach, 1 + 0.2 * reach)
    elif factors.notna().any():
        low = min([1, *factors[factors > 0]])
        high = max(factors.max(), 1)
        panel.set(yscale="log", ylim=(low / 2, high * 2))
        ticks = sorted({1, *(x for x in (low, high) if not 0.4 < x < 2.5)})
        panel.set_yticks(ticks, [f"{tick:.2g}" for tick in ticks])
        panel.yaxis.set_minor_locator(ticker.NullLocator())
