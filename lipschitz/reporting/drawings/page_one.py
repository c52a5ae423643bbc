"""The drawings of page one, which has no type smaller than 8 points."""

import enum
import math
from collections.abc import Callable, Mapping, Sequence

import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from lipschitz.measures import Measure
from lipschitz.reporting import style, svg
from lipschitz.reporting.drawings import aggregation, marks, samples, scores
from lipschitz.reporting.drawings.marks import Element

_SMALLEST_TYPE = 8  # points
_OSCILLATION = Measure("oscillation", "oscillation")
_ROWS_OF_IMAGES = 3


class Question(enum.StrEnum):
    """What a panel of the overview answers."""

    QUALITY = "quality"
    STABILITY = "stability"
    AGGREGATION = "wrong aggregation"


def legible(data: pd.DataFrame, *, draw: Callable[[pd.DataFrame], Figure]) -> Figure:
    """Draws a figure, and enlarges its smallest type."""
    figure = draw(data)
    for panel in figure.axes:
        panel.tick_params(labelsize=_SMALLEST_TYPE)
    for text in figure.findobj(Text):
        text.set_fontsize(max(float(text.get_fontsize()), _SMALLEST_TYPE))
    return figure


def overview(
    data: pd.DataFrame,
    *,
    order: Sequence[str],
    arms: Sequence[str],
    measure: Measure,
    is_relative: bool,
) -> Figure:
    """Draws a panel for each question that the data has, and for quality one in each condition."""
    quality, steadiness, faults = (data[data["panel"] == x.value] for x in Question)
    conditions = list(marks.each(quality, "condition"))
    fault_names = list(faults["fault"].unique()) if len(faults) else []
    height = 1.0 + max(0.25 * min(len(order), 4), 0.155 * len(order), 0.27 * len(fault_names))
    figure = style.canvas(height)
    count = len(conditions) + bool(len(steadiness)) + bool(len(faults))
    axes = iter(figure.subplots(1, count, squeeze=False).flat)

    for title, own in conditions:
        panel = next(axes)
        scores.seeds_by_row(panel, own, order, arms, measure)
        panel.set_title(style.wrapped(title, 22) if len(conditions) > 1 else "Quality")
        panel.set_xlabel(style.with_scale(measure.label, panel))
    if len(steadiness):
        panel = next(axes)
        scores.seeds_by_row(panel, steadiness, order, arms, _OSCILLATION)
        panel.set_xscale("linear")
        panel.autoscale(axis="x")
        panel.set_title("Stability")
        panel.set_xlabel("relative oscillation" if len(conditions) > 1 else "oscillation")
    for panel in figure.axes[1 : len(conditions) + bool(len(steadiness))]:
        panel.tick_params(labelleft=False)
    if len(faults):
        panel = next(axes)
        aggregation.fault_panel(
            panel, faults, fault_names, arms, measure, 10 if is_relative else 0.1
        )
        # In this figure a dashed line is real data, so the line of no change is solid.
        panel.lines[0].set(linestyle="-", color=style.REAL, linewidth=0.5)
        panel.set_title(style.with_scale("Wrong aggregation", panel))
        panel.set_xlabel(f"change in {measure.label}{' (%)' if is_relative else ''}")

    for panel in figure.axes:
        _few_ticks(panel, 3 if count > 2 else 5)
    levels = set(quality["element"])
    reference = "real data" if Element.REFERENCE in levels else ""
    baseline = "best simple model" if Element.BASELINE in levels else ""
    style.legend(figure, arms, reference, baseline, only=[])
    return figure


def _few_ticks(panel: Axes, most: int) -> None:
    """Narrow panels have no room for more."""
    low, high = panel.get_xlim()
    if panel.get_xscale() == "linear":
        panel.xaxis.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 5, 10]))
    ticks = [tick for tick in panel.get_xticks() if low <= tick <= high]
    stride = math.ceil(len(ticks) / most) or 1
    # The largest is kept, or a logarithmic axis would look linear, and its far values small.
    panel.xaxis.set_major_locator(ticker.FixedLocator(sorted(ticks[::-stride])))
    panel.xaxis.set_major_formatter(style.plain_tick)


def best_samples(data: pd.DataFrame, *, arms: Sequence[str], shapes: Mapping[str, tuple]) -> Figure:
    """Draws each `panel` as images, if it has a shape, or as points or as one column's bins."""
    panels = list(marks.each(data, "panel"))
    figure = style.canvas(1.3, min(3.2 * len(panels), style.WIDTH))
    figure.set_layout_engine("constrained", wspace=0.08)
    axes = figure.subplots(1, len(panels), squeeze=False).flat
    for panel, (title, own) in zip(axes, panels, strict=True):
        generated = marks.of(own, Element.GENERATED)
        arm = generated["series"].iloc[0] if len(generated) else ""
        if title in shapes:
            across = math.ceil(len(own) / _ROWS_OF_IMAGES)
            samples.image_panel(panel, own, shapes[title], across, svg.tag(arm))
            panel.set_xticks([])
        elif "percent" in own and own["percent"].notna().any():
            _column_panel(panel, own, arms)
        else:
            look = style.of(arms, arm) | {"ms": 2.5, "mew": 0, "alpha": 0.6}
            panel.plot(generated["x"].to_numpy(), generated["y"].to_numpy(), ".", **look)
            samples.real_plane(panel, own, style.REAL, ms=2.5, alpha=0.6)
            panel.set(box_aspect=1, xticks=[])
        panel.set(yticks=[], title=style.clipped(title, 100 // len(panels)))
    return figure


def _column_panel(panel: Axes, data: pd.DataFrame, arms: Sequence[str]) -> None:
    """There is room for a few ticks, but not for the names of categories."""
    samples.marginal_panel(panel, data, arms)
    if data["category"].notna().any():
        panel.set(xticks=[], xlabel="categories")
    else:
        _few_ticks(panel, 3)
