"""Page one: the answer, one table and one figure."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lipschitz.analysis import faults
from lipschitz.analysis.comparison import Comparison, brief
from lipschitz.reporting import plots, style, verdict
from lipschitz.reporting.caveats import caveats
from lipschitz.reporting.chapters import aggregation
from lipschitz.reporting.document import Block, Figure, Paragraph, Points, Table
from lipschitz.text import count, listing

MOST_ROWS = 10
_MOST_ACROSS = 6
_MOST_COLUMNS = 24


def subtitle(study: Comparison) -> str:
    """Returns the study's size in one line."""
    runs = [run for run in study.manifest.runs if run.phase == "confirm"] or study.manifest.runs
    data = dict.fromkeys(data.name for data in study.data)
    steps = sorted({run.steps for run in runs})
    parts = [
        f"Data: {listing(data)}" if data else "",
        count(len(study.arms), "arm"),
        count(len(study.conditions), "condition") if len(study.conditions) > 1 else "",
        count(len({run.seed for run in runs}), "seed"),
        (f"{steps[0]:,} to " if len(steps) > 1 else "") + count(steps[-1], "step"),
    ]
    return " \N{MIDDLE DOT} ".join(filter(None, parts))


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields the first page."""
    if study.manifest.description:
        yield Paragraph(study.manifest.description)
    yield Points(verdict.answer(study))
    yield from (Paragraph(text, warning=True) for text in caveats(study))
    if study.runs.empty:
        return
    if effects := faults.effects(study):
        yield aggregation.effect_figure(study, effects)
    elif len(study.conditions) == 1:
        yield _arms_table(study, study.conditions[0])
        yield _arms_figure(study, study.conditions[0])
    else:
        yield _conditions_table(study)
        yield _conditions_figure(study)


def _floor_sentence(study: Comparison) -> str:
    sizes = {scoring.examples for scoring in study.scorings} - {0}
    size = f"{sizes.pop():,}" if len(sizes) == 1 else "equally many"
    sentences = []
    if study.key == "w1":
        sentences.append(
            f"W1 is the exact Wasserstein-1 distance between {size} generated and held-out "
            "examples."
        )
    if _has_floor(study):
        sentences.append(
            "The floor is what as many training examples score: a perfect generator's result."
        )
    return " ".join(sentences)


def _has_floor(study: Comparison) -> bool:
    return any(math.isfinite(study.floor(condition)) for condition in study.conditions)


def _floor_names(study: Comparison) -> tuple[str, str]:
    """Returns the floor's entry in a legend, and the sentence on which way is better."""
    if _has_floor(study):
        return "floor (real data)", "Closer to the dashed floor is better."
    return "", f"{'Lower' if study.measure.lower_is_better else 'Higher'} is better."


def _arms_table(study: Comparison, condition: str) -> Table:
    rows = []
    for arm in study.manifest.arms:
        runs = study.cell(condition, arm.name)
        done = runs[runs["status"] == "done"]
        values = study.measure.sign * runs["cost"].sort_values()
        median = study.median(condition, arm.name)
        floor = done.get(f"{study.key}_floor", pd.Series(dtype=float)).median()
        rows.append(
            {
                "Arm": arm.name,
                "Settings": brief(
                    arm.constraint | study.chosen(condition, arm.name) | arm.differences
                ),
                "Median": median,
                "Best": values.iloc[0] if len(values) else math.nan,
                "Worst": values.iloc[-1] if len(values) else math.nan,
                "Floor": floor,
                "Ratio": median / floor if floor > 0 else math.nan,
                "Diverged": f"{len(runs) - len(done)} of {len(runs)}",
                "Seconds": done["train_seconds"].median(),
            }
        )
    ratio = "the ratio of its median to the floor, " if _has_floor(study) else ""
    caption = (
        f"Final {study.measure.label} over seeds, {ratio}and the median time that a run spent in "
        f"training steps. {_floor_sentence(study)}"
    )
    return Table("summary", pd.DataFrame(rows).dropna(axis=1, how="all"), caption, MOST_ROWS + 2)


def _arms_figure(study: Comparison, condition: str) -> Figure:
    figure = style.canvas(2.9)
    curves, finals = figure.subplots(1, 2, width_ratios=[3, 2])
    seeds = sorted(study.runs["seed"].unique())
    offsets = pd.Series(np.linspace(-0.2, 0.2, len(seeds)) * (len(seeds) > 1), seeds)
    for position, arm in enumerate(study.arms):
        plots.median_curve(curves, study, condition, arm)
        runs = study.cell(condition, arm)
        plots.final_values(finals, study, arm, runs, position + offsets[runs["seed"]].to_numpy())
        if math.isfinite(median := study.median(condition, arm)):
            colour = style.colour(study.arms, arm)
            finals.plot([position - 0.32, position + 0.32], [median] * 2, color=colour, lw=0.8)
    for panel in (curves, finals):
        plots.floor_line(panel, study.floor(condition))
        plots.scale_for_measure(panel, study)
    label, crowded = study.measure.label, sum(map(len, study.arms)) > 32
    curves.set(xlabel="step", ylabel=label, title="During training")
    finals.set(xlabel="arm", ylabel=f"final {label}", title="At the end, seed by seed")
    finals.set_xlim(-0.5, len(study.arms) - 0.5)
    slant = style.SLANTED if crowded else {}
    finals.set_xticks(range(len(study.arms)), list(map(style.wrapped, study.arms)), **slant)
    floor, better = _floor_names(study)
    style.legend(figure, study.arms, floor)
    caption = (
        f"Left: the median {label} over seeds, in a band from the lowest seed to the highest. "
    )
    caption += "Right: each"
    if study.without_curve(study.key):
        curves.remove()
        finals.set_subplotspec(figure.add_gridspec()[0])
        caption = "Each"
    caption += " seed's final value, in the same order for every arm, with a bar at the median. "
    return Figure("summary", figure, caption + better + _crosses(study))


def _conditions_table(study: Comparison) -> Table:
    rows = [
        [
            study.title(condition),
            *(study.median(condition, arm) for arm in study.arms),
            study.floor(condition),
            study.winner(condition) or "cannot tell",
        ]
        for condition in study.conditions
    ]
    table = pd.DataFrame(rows, columns=["Condition", *study.arms, "Floor", "Clear winner"])
    table = table if _has_floor(study) else table.drop(columns="Floor")
    caption = f"Median final {study.measure.label} over seeds. {_floor_sentence(study)}"
    if len(study.arms) > _MOST_ACROSS >= len(table):  # too wide for the page, so turn it
        medians = np.array([row[1 : len(study.arms) + 2] for row in rows]).T
        turned = pd.DataFrame(medians, [*study.arms, "(real data)"], list(table["Condition"]))
        turned = turned.dropna(how="all").rename_axis("Arm").reset_index()
        return Table("summary", turned, caption, MOST_ROWS + 3)
    return Table(
        "summary", table if len(study.arms) > 1 else table.iloc[:, :-1], caption, MOST_ROWS
    )


def _conditions_figure(study: Comparison) -> Figure:
    conditions = study.conditions[:_MOST_COLUMNS]
    figure = style.canvas(3.3 if len(conditions) > _MOST_ACROSS else 2.7)
    # Other floors mean other data, whose scores have another scale.
    floors = set(filter(math.isfinite, map(study.floor, conditions)))
    apart = len(floors) > 1 and len(conditions) <= _MOST_ACROSS
    groups = [[condition] for condition in conditions] if apart else [conditions]
    axes = list(figure.subplots(1, len(groups), squeeze=False).flat)
    for panel, group in zip(axes, groups, strict=True):
        _draw_conditions(panel, study, group, len(conditions))
    style.label(axes, "condition", f"final {study.measure.label}")
    floor, better = _floor_names(study)
    style.legend(figure, study.arms, floor)
    caption = (
        f"Each marker is one seed's final {study.measure.label}. {better} "
        f"Compare arms within a condition.{_crosses(study)}"
    )
    if len(conditions) < len(study.conditions):
        caption += f" These are the first {len(conditions)} of {len(study.conditions)} conditions."
    return Figure("summary", figure, caption)


def _draw_conditions(panel: Axes, study: Comparison, conditions: list[str], across: int) -> None:
    """`across` is the number of conditions that share the figure's width."""
    offsets = np.linspace(-0.4, 0.4, len(study.arms) + 2)[1:-1]
    for position, condition in enumerate(conditions):
        for arm, offset in zip(study.arms, offsets, strict=True):
            runs = study.cell(condition, arm)
            plots.final_values(panel, study, arm, runs, np.full(len(runs), position + offset))
        panel.plot(
            [position - 0.45, position + 0.45], [study.floor(condition)] * 2, **style.REFERENCE
        )
        if position % 2:
            panel.axvspan(position - 0.5, position + 0.5, color=style.STRIPE, zorder=0, lw=0)
    plots.scale_for_measure(panel, study)
    crowded = across > _MOST_ACROSS
    titles = [style.wrapped(study.title(c), 40 if crowded else 100 // across) for c in conditions]
    panel.tick_params(axis="x", labelsize=6 if crowded else 7)
    panel.set_xticks(range(len(conditions)), titles, **(style.SLANTED if crowded else {}))
    panel.set_xlim(-0.5, len(conditions) - 0.5)


def _crosses(study: Comparison) -> str:
    diverged = (study.runs["status"] == "diverged").any()
    return " A cross on the edge is a run that diverged." if diverged else ""
