"""What a sweep shows beyond its winner: what a smaller budget would find, and where it works."""

from collections.abc import Iterator
from typing import Any

import matplotlib.colors
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.trials import expected_best
from lipschitz.reporting import plots, style
from lipschitz.reporting.chapters.selection import Shown
from lipschitz.reporting.document import Figure

_MOST_MAPS = 9
_MOST_TICKS = 8
_COLOURS = "viridis_r"


def figures(study: Comparison, shown: Shown, trials: pd.DataFrame) -> Iterator[Figure]:
    """Takes the rows of `trials.tried` in one condition."""
    groups = {arm: rows for arm in study.arms if len(rows := trials[trials["arm"] == arm])}
    if any(len(rows) > 1 for rows in groups.values()):
        yield _expected_best(study, shown, groups)
    planes = {arm: plane for arm, rows in groups.items() if (plane := _plane(rows)) is not None}
    if planes and np.isfinite(trials["cost"]).any():
        yield _heat_maps(study, shown, dict(list(planes.items())[:_MOST_MAPS]), trials["cost"])


def _expected_best(study: Comparison, shown: Shown, groups: dict[str, pd.DataFrame]) -> Figure:
    figure = style.canvas(2.2, 4.6)
    panel = figure.subplots()
    for arm, rows in groups.items():
        best = expected_best(study, rows)
        panel.plot(
            best[np.isfinite(best)],
            color=style.colour(study.arms, arm),
            marker=style.marker(study.arms, arm),
            markevery=len(rows) // 20 + 1,
            mew=0,
        )
    plots.scale_for_measure(panel, study)
    panel.locator_params(axis="x", integer=True)
    panel.set(xlabel="settings tried", ylabel=f"expected best {study.measure.label}")
    style.legend(figure, study.arms, only=groups)
    caption = (
        f"The best validation {study.measure.label} that so many of these settings would have "
        "found, on average. Where lines cross, the winner depends on the budget. A line starts "
        "once its settings cannot all be ones that diverged."
    )
    return Figure(f"expected_best{shown.suffix}", figure, caption + shown.where)


def _plane(trials: pd.DataFrame) -> pd.Series | None:
    """Returns the best cost at each pair of values of the two numbers that vary most."""
    swept = pd.DataFrame(list(trials["swept"])).select_dtypes("number").dropna(axis=1)
    keys = sorted(swept.columns, key=lambda key: -swept[key].nunique())[:2]
    if len(keys) < 2 or swept[keys[1]].nunique() < 2:
        return None
    return swept[keys].assign(cost=trials["cost"].to_numpy()).groupby(keys)["cost"].min()


def _heat_maps(
    study: Comparison, shown: Shown, planes: dict[str, pd.Series], costs: pd.Series
) -> Figure:
    sign, finite = study.measure.sign, costs[np.isfinite(costs)]
    ends = sorted(sign * np.quantile(finite, [0, 0.75]))  # failures would use up the colours
    colours = ScalarMappable(
        matplotlib.colors.Normalize(*ends), _COLOURS if sign > 0 else _COLOURS.removesuffix("_r")
    )
    axes = style.panels(len(planes), 2.1, most_columns=3)
    for panel, (arm, plane) in zip(axes, planes.items(), strict=True):
        _draw_plane(panel, plane, sign, colours)
        x, y = (style.wrapped(key, 34) for key in plane.index.names)
        panel.set(title=style.wrapped(arm), xlabel=x, ylabel=y)
    figure = style.figure_of(axes)
    worse = "max" if sign > 0 else "min"
    figure.colorbar(colours, ax=axes, label=study.measure.label, extend=worse, pad=0.02)
    caption = (
        f"The median validation {study.measure.label} over two swept values, at the best of any "
        "others. Bright is better; the worst quarter of the settings shares the darkest colour. "
        "The ring marks the best, and a cross a setting with no score."
    )
    return Figure(f"heat_maps{shown.suffix}", figure, caption + shown.where)


def _draw_plane(panel: Axes, plane: pd.Series, sign: int, colours: ScalarMappable) -> None:
    costs, grid = plane.to_numpy(), plane.unstack(0)
    x, y = (plane.index.get_level_values(level).to_numpy(float) for level in (0, 1))
    look: dict[str, Any] = {"cmap": colours.cmap, "norm": colours.norm}
    if 2 * len(plane) > grid.size:  # a grid, though some of it may not have run yet
        x, y = grid.columns.get_indexer(x), grid.index.get_indexer(y)
        panel.pcolormesh(*map(np.arange, grid.shape[::-1]), sign * grid.to_numpy(), **look)
        for axis, values in ((panel.xaxis, grid.columns), (panel.yaxis, grid.index)):
            places = range(0, len(values), len(values) // _MOST_TICKS + 1)
            axis.set_ticks(places, [style.plain_tick(values[place]) for place in places])
        panel.tick_params(axis="x", labelrotation=45)
    else:
        panel.scatter(x, y, 55, sign * costs, linewidths=0, **look)
        for which, values in (("x", x), ("y", y)):
            if 0 < 8 * values.min() < values.max():
                style.logarithmic(panel, which=which)
    lost = ~np.isfinite(costs)
    panel.plot(x[lost], y[lost], "x", color="black", ms=5)
    if not lost.all():
        best = costs.argmin()
        panel.plot(x[best], y[best], "o", mfc="none", mec="black", ms=10, mew=0.9)
