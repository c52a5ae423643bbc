"""What each constraint does to the critic: its values, its weights and its gradients by layer."""

import functools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting import rows
from lipschitz.reporting.chapters import real_data
from lipschitz.reporting.chapters.selection import MedianRun, Shown, median_runs, selection_note
from lipschitz.reporting.document import Block, Figure, Heading
from lipschitz.reporting.drawings import critic as drawings
from lipschitz.reporting.drawings.marks import Element
from lipschitz.store.records import WRAPPED

MOST_REAL_POINTS = 400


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
    tables = [grid(median, "surface") for median in medians]
    tables += [real_data.in_plane(median, MOST_REAL_POINTS) for median in medians]
    caption = (
        "The final critic's value above its lowest in the picture, for each arm's median seed, "
        "with real data in white. Bright is what the critic takes for real, and the generator "
        "is pushed that way. Close contours mean a steep critic; each panel has its own scale."
    )
    caption += real_data.caption(medians)
    draw = functools.partial(drawings.surfaces, labels=medians[0].space.column_names)
    return Figure(f"surfaces{shown.suffix}", rows.joined(tables), draw, caption + shown.where)


def grid(median: MedianRun, name: str) -> pd.DataFrame:
    """Returns a row for each point of the grid at which a run took some values."""
    values = median.arrays[name]
    low, high = median.arrays["surface_corners"]
    x, y = np.meshgrid(*np.linspace(low, high, len(values)).T)
    numbers = {"x": x.ravel(), "y": y.ravel(), "value": values.ravel()}
    return rows.part(median.arm, Element.CRITIC, panel=median.title, **numbers)


def weights(study: Comparison, shown: Shown, medians: list[MedianRun]) -> Figure:
    """Draws a histogram of each arm's median critic."""
    tables = []
    for median in medians:
        counts = median.arrays["weight_counts"]
        edges = median.arrays["weight_edges"]
        bins = {"low": edges[:-1], "high": edges[1:], "percent": 100 * counts / counts.sum()}
        tables.append(rows.part(median.arm, Element.CRITIC, panel=median.title, **bins))
    caption = (
        "The final weights of the critic's kernels, for each arm's median seed. Each panel spans "
        "its own weights. Piles at both ends are weights that a limit holds back."
    )
    draw = functools.partial(drawings.weights, arms=study.arms)
    return Figure(f"weights{shown.suffix}", rows.joined(tables), draw, caption + shown.where)


def layers(study: Comparison, shown: Shown) -> Figure:
    """Draws the norm of each run's gradient against the layer."""
    tables = []
    for arm in study.arms:
        runs = study.cell(shown.condition, arm)
        for run in runs.loc[runs["status"] == "done", "run"].head(rows.MOST_SEEDS):
            norms = study.snapshot(run)["layer_gradient_norms"]
            line = {"run": rows.run_name(study, run), "layer": range(len(norms)), "value": norms}
            tables.append(rows.part(arm, Element.CURVE, **line))
    caption = (
        "The mean norm of the final critic's gradient with respect to each layer's activations, "
        "at real examples, one line a seed. The gradient travels from right to left: a line that "
        "keeps falling or rising on the way is a gradient that vanishes or explodes with depth."
    )
    if any(study.record(run).no_bound == WRAPPED for run in study.runs["run"]):
        caption += " Where a constraint wraps the critic, they are those of the network inside."
    draw = functools.partial(drawings.layers, arms=study.arms)
    name = f"layer_gradients{shown.suffix}"
    return Figure(name, rows.joined(tables), draw, caption + shown.where)
