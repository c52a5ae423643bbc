"""Drawings of runs that several chapters use."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting import style

MOST_SEEDS = 30  # that are drawn a line each
_DRAWABLE = 1e30  # a run on its way to infinity would overflow the axis's arithmetic


def history(study: Comparison, run: str, column: str) -> pd.Series:
    """Returns the part of a logged value that can be drawn."""
    values = study.history(run, column)
    if len(values) > 4:  # the untrained generator's score would flatten all that follows
        values = values.drop(0, errors="ignore")
    return values[values.abs() < _DRAWABLE]


def seed_curves(
    panel: Axes, study: Comparison, condition: str, arm: str, column: str, dotted: bool = False
) -> None:
    """Draws a line for each seed. A cross ends the line of a run that diverged."""
    colour = style.colour(study.arms, arm)
    for run in study.cell(condition, arm).head(MOST_SEEDS).itertuples():
        values = history(study, run.run, column)
        dot = "." if len(values) == 1 else ""
        panel.plot(
            values.index,
            values,
            color=colour,
            lw=0.7,
            alpha=0.75,
            marker=dot,
            ls=":" if dotted else "-",
        )
        if run.status == "diverged" and len(values):
            panel.plot(values.index[-1], values.iloc[-1], "x", color=colour, markersize=5)
    panel.locator_params(axis="x", nbins=4, integer=True)


def median_curve(panel: Axes, study: Comparison, condition: str, arm: str, pace: float = 1) -> None:
    """Draws the median of the study's measure over seeds, in a band from the least to the most.

    The steps are multiplied by `pace`.
    """
    runs = study.cell(condition, arm)["run"]
    if runs.empty:
        return
    curves = pd.concat([history(study, run, study.key) for run in runs], axis=1).sort_index()
    curves.index = curves.index * pace
    median = curves.fillna(study.measure.sign * math.inf).median(axis=1)
    colour = style.colour(study.arms, arm)
    panel.fill_between(curves.index, curves.min(axis=1), curves.max(axis=1), fc=colour, alpha=0.18)
    # Each arm marks other steps, so that a line that another one covers can still be followed.
    every = max(len(median) // 5, len(study.arms))
    marker, marked = style.marker(study.arms, arm), (study.arms.index(arm), every)
    panel.plot(
        median[np.isfinite(median)], color=colour, mew=0, ms=4.5, marker=marker, markevery=marked
    )


def final_values(
    panel: Axes, study: Comparison, arm: str, runs: pd.DataFrame, x: np.ndarray, alpha: float = 0.85
) -> None:
    """Draws a marker for each run at `x`. One with no score is a cross on the worse edge."""
    done = ((runs["status"] == "done") & runs[study.key].notna()).to_numpy()
    colour, marker = style.colour(study.arms, arm), style.marker(study.arms, arm)
    panel.plot(x[done], runs[study.key][done], marker, color=colour, alpha=alpha, mew=0, ms=4.5)
    edge = np.full((~done).sum(), float(study.measure.lower_is_better))
    across = panel.get_xaxis_transform()
    (crosses,) = panel.plot(x[~done], edge, "x", color=colour, ms=5, transform=across)
    crosses.set(clip_on=False, in_layout=False)


def floor_line(panel: Axes, floor: float, look: dict[str, Any] = style.REFERENCE) -> None:
    """Draws what real data scores, or another level, if that is known."""
    if math.isfinite(floor):
        panel.axhline(floor, **look)
        panel.update_datalim([(0, floor)], updatex=False)


def scale_for_measure(panel: Axes, study: Comparison, typical: float = 0) -> None:
    """Makes the vertical axis logarithmic for a distance, whose small values matter most.

    Values of the size `typical` stay readable. By default that is the median of what is drawn.
    """
    low, high = panel.yaxis.get_data_interval()
    if study.key == "w1" and 0 < 3 * low < high:
        style.logarithmic(panel)
    elif study.key == "w1_debiased":
        size = typical if 0 < typical < math.inf else _median_drawn(panel)
        style.logarithmic_if_large(panel, size)


def _median_drawn(panel: Axes) -> float:
    """Returns the median of the positive values in a panel, or infinity if there are none."""
    drawn = np.concatenate([np.zeros(0), *(np.asarray(x.get_ydata(), float) for x in panel.lines)])
    drawn = drawn[drawn > 0]
    return float(np.median(drawn)) if len(drawn) else math.inf


def has_curve(study: Comparison, condition: str, column: str) -> bool:
    """Whether a logged value makes a line in some run, and is not the same everywhere."""
    runs = study.runs.loc[study.runs["condition"] == condition, "run"]
    curves = [history(study, run, column) for run in runs]
    return any(len(curve) > 1 for curve in curves) and pd.concat(curves).nunique() > 1
