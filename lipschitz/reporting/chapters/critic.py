"""What each constraint does to the critic: its values, its weights and its gradients by layer."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting import plots, style
from lipschitz.reporting.chapters import real_data
from lipschitz.reporting.chapters.selection import MedianRun, Shown, median_runs, selection_note
from lipschitz.reporting.document import Block, Figure, Heading
from lipschitz.store.records import WRAPPED


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields up to three figures for each condition."""
    if chosen := median_runs(study):
        yield Heading("Inside the critic")
        yield from selection_note(study)
    for shown, medians in chosen:
        if all("surface" in median.arrays for median in medians):
            yield surfaces(shown, medians)
        yield weights(study, shown, medians)
        if any(len(median.arrays["layer_gradient_norms"]) > 1 for median in medians):
            yield layers(study, shown)


def surfaces(shown: Shown, medians: list[MedianRun]) -> Figure:
    """Draws the values of each arm's median critic over the plane."""
    axes = style.square_panels(len(medians), margin=0.45, sharex=True, sharey=True)
    figure = style.figure_of(axes)
    for panel, median in zip(axes, medians, strict=True):
        values, (low, high) = median.arrays["surface"], median.arrays["surface_corners"]
        x, y = np.linspace(low, high, len(values)).T
        contours = panel.contourf(x, y, values - values.min(), 14, cmap="cividis")
        real_data.draw(panel, median, "white", 400, ms=2)
        panel.set_title(median.title)
        bar = figure.colorbar(contours, cax=panel.inset_axes((1.03, 0, 0.04, 1)), format="%.3g")
        bar.ax.tick_params(labelsize=6)
    style.label(axes, *map(style.wrapped, medians[0].space.column_names))
    caption = (
        "The final critic's value above its lowest in the picture, for each arm's median seed, "
        "with real data in white. Bright is what the critic takes for real, and the generator "
        "is pushed that way. Close contours mean a steep critic; each panel has its own scale."
    )
    caption += real_data.caption(medians)
    return Figure(
        f"surfaces{shown.suffix}", figure, caption + shown.where, grids(medians, "surface")
    )


def grids(medians: list[MedianRun], name: str) -> pd.DataFrame:
    """Returns a row for each point of the grid at which each median run took some values."""
    tables = []
    for median in medians:
        values, (low, high) = median.arrays[name], median.arrays["surface_corners"]
        x, y = np.meshgrid(*np.linspace(low, high, len(values)).T)
        columns = {"x": x, "y": y, "value": values}
        numbers = {key: grid.ravel().astype(np.float32) for key, grid in columns.items()}
        tables.append(pd.DataFrame({"series": str(median.arm)} | numbers))
    return pd.concat(tables)


def weights(study: Comparison, shown: Shown, medians: list[MedianRun]) -> Figure:
    """Draws a histogram of each arm's median critic."""
    axes = style.panels(len(medians), 1.6)
    for panel, median in zip(axes, medians, strict=True):
        counts, edges = median.arrays["weight_counts"], median.arrays["weight_edges"]
        colour = style.colour(study.arms, median.arm)
        panel.stairs(100 * counts / counts.sum(), edges, fill=True, color=colour)
        panel.set_title(median.title)
        panel.locator_params(axis="x", nbins=3, symmetric=True)
    style.label(axes, "weight", "share of weights (%)")
    caption = (
        "The final weights of the critic's kernels, for each arm's median seed. Each panel spans "
        "its own weights. Piles at both ends are weights that a limit holds back."
    )
    return Figure(f"weights{shown.suffix}", style.figure_of(axes), caption + shown.where)


def layers(study: Comparison, shown: Shown) -> Figure:
    """Draws the norm of each run's gradient against the layer."""
    figure = style.canvas(2.4, 5.6)
    panel = figure.subplots()
    for arm in study.arms:
        runs = study.cell(shown.condition, arm)
        colour, marker = style.colour(study.arms, arm), style.marker(study.arms, arm)
        for run in runs.loc[runs["status"] == "done", "run"].head(plots.MOST_SEEDS):
            norms = study.snapshot(run)["layer_gradient_norms"]
            panel.plot(norms, color=colour, marker=marker, lw=0.7, alpha=0.7, mew=0)
    style.logarithmic(panel)
    panel.locator_params(axis="x", integer=True)
    panel.set(xlabel="hidden layer (0 is the input)", ylabel="gradient norm")
    style.legend(figure, study.arms)
    caption = (
        "The mean norm of the final critic's gradient with respect to each layer's activations, "
        "at real examples, one line a seed. The gradient travels from right to left: a line that "
        "keeps falling or rising on the way is a gradient that vanishes or explodes with depth."
    )
    if any(study.record(run).no_bound == WRAPPED for run in study.runs["run"]):
        caption += " Where a constraint wraps the critic, they are those of the network inside."
    return Figure(f"layer_gradients{shown.suffix}", figure, caption + shown.where)
