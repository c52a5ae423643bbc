"""Page one's figures of the scores: over training, over a numeric condition, or by condition."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lipschitz.analysis.axis import Axis
from lipschitz.analysis.baselines import Baselines
from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting import plots, style
from lipschitz.reporting.document import Figure, number
from lipschitz.text import short

MOST_PANELS = 6
_MOST_COLUMNS = 24
_MOST_ARMS_IN_WORDS = 4
_MOST_TICKS = 8


def over_training(study: Comparison) -> Figure:
    """Draws a lone condition: the median curves, and each seed's final value."""
    (condition,), figure, label = study.conditions, style.canvas(2.3), study.measure.label
    caption = "Each"
    if study.without_curve(study.key):
        finals = figure.subplots()
    else:
        curves, finals = figure.subplots(1, 2, width_ratios=[3, 2])
        for arm in study.arms:
            plots.median_curve(curves, study, condition, arm)
        curves.set(xlabel="step", ylabel=label, title="During training")
        caption = (
            f"Left: the median {label}, in a band from the lowest seed to the highest. Right: each"
        )
    seeds = sorted(study.runs["seed"].unique())
    offsets = pd.Series(np.linspace(-0.2, 0.2, len(seeds)) * (len(seeds) > 1), seeds)
    for position, arm in enumerate(study.arms):
        runs = study.cell(condition, arm)
        plots.final_values(finals, study, arm, runs, position + offsets[runs["seed"]].to_numpy())
        if math.isfinite(median := study.median(condition, arm)):
            colour = style.colour(study.arms, arm)
            finals.plot([position - 0.32, position + 0.32], [median] * 2, color=colour, lw=0.8)
    levels = _levels(study)
    for panel in figure.axes:
        plots.floor_line(panel, levels.loc[condition, "floor"])
        plots.floor_line(panel, levels.loc[condition, "baseline"], style.BASELINE)
        plots.scale_for_measure(panel, study)
    finals.set(ylabel=f"final {label}", title="At the end, seed by seed")
    finals.set_xlim(-0.5, len(study.arms) - 0.5)
    slant = style.SLANTED if sum(map(len, study.arms)) > 32 else {}
    finals.set_xticks(range(len(study.arms)), list(map(style.wrapped, study.arms)), **slant)
    return _finished(
        study, finals, levels, f"{caption} seed's final value, with a bar at the median."
    )


def over_axis(study: Comparison, axis: Axis) -> Figure:
    """Draws each arm's final score against a numeric condition."""
    lone, levels = len(axis.curves) == 1, _levels(study)
    axes = [style.canvas(2.5, 5.4).subplots()] if lone else style.panels(len(axis.curves), 2.1, 3)
    for panel, (title, curve) in zip(axes, axis.curves.items(), strict=True):
        x = np.array(list(curve.values()), float)
        for arm in study.arms:
            for condition, value in curve.items():
                runs = study.cell(condition, arm)
                plots.final_values(panel, study, arm, runs, np.full(len(runs), value), alpha=0.4)
            medians = np.array([study.median(condition, arm) for condition in curve])
            medians[np.isinf(medians)] = np.nan
            panel.plot(x, medians, color=style.colour(study.arms, arm))
        panel.plot(x, levels.loc[list(curve), "floor"], **style.REFERENCE)
        panel.plot(x, levels.loc[list(curve), "baseline"], **style.BASELINE)
        plots.scale_for_measure(panel, study)
        if 0 < 8 * x[0] <= x[-1]:
            style.logarithmic(panel, which="x")
        if len(x) <= _MOST_TICKS:
            panel.set_xticks(x, list(map(style.plain_tick, x)))
        panel.set_title(style.wrapped(title))
    style.label(axes, axis.name, f"final {study.measure.label}")
    caption = (
        f"The final {study.measure.label} against {axis.name}. A marker is one seed, and a line "
        "joins an arm's medians."
    )
    return _finished(study, axes[0], levels, caption)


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
    opening = f"Figure 1 shows each arm's {study.measure.label} against {axis.name}."
    where = f" under {title}" if title else ""
    return opening + f" By the median{where}, {'; '.join(spans)}." * bool(spans)


def by_condition(study: Comparison) -> Figure | None:
    """Draws each seed in each condition. Other data has another scale, and so its own panel."""
    conditions = [c for c in study.conditions if study.ranking(c)][:_MOST_COLUMNS]
    groups: dict[str, list[str]] = {}
    for condition in conditions:
        groups.setdefault(study.problem(condition), []).append(condition)
    if len(groups) > MOST_PANELS:
        return None
    figure, levels = style.canvas(3.0 if len(conditions) > MOST_PANELS else 2.4), _levels(study)
    widths = list(map(len, groups.values()))
    axes = list(figure.subplots(1, len(groups), squeeze=False, width_ratios=widths).flat)
    for panel, group in zip(axes, groups.values(), strict=True):
        _draw_conditions(panel, study, levels.loc[group], len(conditions))
    style.label(axes, "", f"final {study.measure.label}")
    caption = f"Each marker is one seed's final {study.measure.label}, in one condition."
    if len(conditions) < len(study.conditions):
        caption += f" These are {len(conditions)} of the {len(study.conditions)} conditions."
    return _finished(study, axes[0], levels, caption)


def _draw_conditions(panel: Axes, study: Comparison, levels: pd.DataFrame, across: int) -> None:
    """`across` is the number of conditions that share the figure's width."""
    offsets = np.linspace(-0.4, 0.4, len(study.arms) + 2)[1:-1]
    for position, (condition, floor, baseline) in enumerate(levels.itertuples()):
        for arm, offset in zip(study.arms, offsets, strict=True):
            runs = study.cell(condition, arm)
            plots.final_values(panel, study, arm, runs, np.full(len(runs), position + offset))
        ends = [position - 0.45, position + 0.45]
        panel.plot(ends, [floor] * 2, **style.REFERENCE)
        panel.plot(ends, [baseline] * 2, **style.BASELINE)
        if position % 2:
            panel.axvspan(position - 0.5, position + 0.5, color=style.STRIPE, zorder=0, lw=0)
    plots.scale_for_measure(panel, study)
    crowded = across > MOST_PANELS
    titles = [style.wrapped(study.title(c), 40 if crowded else 100 // across) for c in levels.index]
    panel.tick_params(axis="x", labelsize=6 if crowded else 7)
    panel.set_xticks(range(len(titles)), titles, **(style.SLANTED if crowded else {}))
    panel.set_xlim(-0.5, len(titles) - 0.5)


def _levels(study: Comparison) -> pd.DataFrame:
    """Returns the "floor" and the best fitted "baseline" of each condition."""
    baselines = Baselines(study)
    rows = [(study.floor(c), baselines.value(c, baselines.best(c) or "")) for c in study.conditions]
    return pd.DataFrame(rows, study.conditions, ["floor", "baseline"])


def _finished(study: Comparison, panel: Axes, levels: pd.DataFrame, caption: str) -> Figure:
    """Adds the legend, and to the caption how the figure is read."""
    figure, known = style.figure_of([panel]), levels.notna().any()
    names = ("real data" * int(known["floor"]), "best fitted baseline" * int(known["baseline"]))
    style.legend(figure, study.arms, *names)
    caption += f" {'Lower' if study.measure.lower_is_better else 'Higher'} is better."
    if study.runs[study.key].isna().any():
        caption += " A cross on the edge is a run that diverged, or has no score."
    return Figure("summary", figure, caption)
