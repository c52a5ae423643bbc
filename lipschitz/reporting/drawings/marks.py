"""The marks that several drawings share. A mark is chosen by its element, never by its name."""

import enum
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lipschitz.measures import Measure
from lipschitz.reporting import style


class Element(enum.StrEnum):
    """What a row of a figure's data stands for."""

    CURVE = "curve"
    UPPER_BOUND = "upper bound"
    DIVERGED = "diverged"
    MEDIAN_CURVE = "median curve"
    FINAL = "final"
    MEDIAN = "median"
    TRIAL = "trial"
    STOPPED = "stopped trial"
    GENERATED = "generated"
    CRITIC = "critic"
    SHARE = "share"
    # The series of the rest is no arm.
    REAL = "real"
    REFERENCE = "reference"
    BASELINE = "baseline"


LEVEL_LOOKS = {Element.REFERENCE: style.REFERENCE, Element.BASELINE: style.BASELINE}


def of(data: pd.DataFrame, *elements: Element) -> pd.DataFrame:
    """Returns the rows of some elements."""
    return data[data["element"].isin([element.value for element in elements])]


def each(data: pd.DataFrame, by: str | list[str]) -> Iterator[tuple[Any, pd.DataFrame]]:
    """Yields each value of a column, or of several, with its rows, in the order of the data."""
    return iter(data.groupby(by, sort=False)) if len(data) else iter(())


def seed_curves(panel: Axes, data: pd.DataFrame, arms: Sequence[str]) -> None:
    """Draws a line for each run. A cross ends the line of a run that diverged."""
    shown = of(data, Element.CURVE, Element.UPPER_BOUND, Element.DIVERGED)
    for (arm, element, run), own in each(shown, ["series", "element", "run"]):
        look = style.of(arms, arm, name=run)
        if element == Element.DIVERGED:
            look |= {"marker": "x", "markersize": 5, "linestyle": "none"}
        else:
            look |= {"linewidth": 0.7, "alpha": 0.75, "marker": "." if len(own) == 1 else ""}
            look["linestyle"] = ":" if element == Element.UPPER_BOUND else "-"
        panel.plot(own["step"].to_numpy(float), own["value"].to_numpy(float), **look)
    panel.locator_params(axis="x", nbins=4, integer=True)


def median_curves(panel: Axes, data: pd.DataFrame, arms: Sequence[str], x: str = "step") -> None:
    """Draws each arm's median against the column `x`, in a band from the least to the most."""
    for arm, own in each(of(data, Element.MEDIAN_CURVE), "series"):
        look = style.of(arms, arm)
        places, median, low, high = own[[x, "value", "low", "high"]].to_numpy(float).T
        panel.fill_between(places, low, high, alpha=0.18, linewidth=0, **look)
        # Each arm marks other steps, so that a line that another one covers can still be followed.
        marked = (arms.index(arm), max(len(own) // 5, len(arms)))
        marker = style.marker(arms, arm)
        panel.plot(places, median, mew=0, ms=4.5, marker=marker, markevery=marked, **look)


def markers(
    panel: Axes,
    data: pd.DataFrame,
    places: Any,
    arms: Sequence[str],
    measure: Measure,
    *,
    sideways: bool = False,
    alpha: float = 0.85,
) -> None:
    """Draws a marker for each row of one arm. One with no score is a cross on the worse edge.

    Args:
        panel: Where to draw.
        data: Rows with a `value`, and the name of their `run`.
        places: Each row's position on the other axis, or one position for all.
        arms: All of the study's.
        measure: Says which edge is the worse one.
        sideways: Whether values run along the horizontal axis.
        alpha: The markers' opacity.
    """
    if data.empty:
        return
    arm = data["series"].iloc[0]
    names = data["run"].to_numpy()
    values = data["value"].to_numpy(float)
    places = np.broadcast_to(places, len(data))
    known = np.isfinite(values)
    order = -1 if sideways else 1

    points = (places[known], values[known])[::order]
    look = style.of(arms, arm, each=names[known])
    panel.plot(*points, style.marker(arms, arm), alpha=alpha, mew=0, ms=4.5, **look)
    if not known.all():
        edge = np.full(np.count_nonzero(~known), float(measure.lower_is_better))
        along = panel.get_yaxis_transform() if sideways else panel.get_xaxis_transform()
        look = style.of(arms, arm, each=names[~known]) | {"clip_on": False, "in_layout": False}
        panel.plot(*(places[~known], edge)[::order], "x", ms=5, transform=along, **look)


def spread(count: int, reach: float = 0.2) -> np.ndarray:
    """Returns even offsets around 0, which keep markers apart."""
    return np.linspace(-reach, reach, count) if count > 1 else np.zeros(count)


def levels(panel: Axes, data: pd.DataFrame, *, sideways: bool = False) -> None:
    """Draws a line across the panel at each reference and baseline."""
    for row in of(data, *LEVEL_LOOKS).itertuples():
        look = LEVEL_LOOKS[Element(row.element)]
        if sideways:
            panel.axvline(row.value, **look)
        else:
            panel.axhline(row.value, **look)
        point = (row.value, row.value)
        panel.update_datalim([point], updatex=sideways, updatey=not sideways)


def legend(figure: Figure, data: pd.DataFrame, arms: Sequence[str]) -> None:
    """Names the arms and the levels that the data has."""
    reference, baseline = (next(iter(of(data, x)["series"]), "") for x in LEVEL_LOOKS)
    drawn = set(data["series"].drop(of(data, Element.REAL, *LEVEL_LOOKS).index))
    style.legend(figure, arms, reference, baseline, only=[arm for arm in arms if arm in drawn])


def scale_for_measure(panel: Axes, measure: Measure, typical: float = 0) -> None:
    """Makes the vertical axis logarithmic for a distance, whose small values matter most.

    Values of the size `typical` stay readable. By default that is the median of what is drawn.
    """
    low, high = panel.yaxis.get_data_interval()
    if measure.name == "w1" and 0 < 3 * low < high:
        style.logarithmic(panel)
    elif measure.name == "w1_debiased":
        size = typical if 0 < typical < math.inf else _median_drawn(panel)
        style.logarithmic_if_large(panel, size)


def _median_drawn(panel: Axes) -> float:
    """Returns the median of the positive values in a panel, or infinity if there are none."""
    drawn = np.concatenate([np.zeros(0), *(np.asarray(x.get_ydata(), float) for x in panel.lines)])
    drawn = drawn[drawn > 0]
    return float(np.median(drawn)) if len(drawn) else math.inf
