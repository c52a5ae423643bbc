"""For a study about a diagnostic: page one's figure of it, whose caption says what it shows."""

import dataclasses
from collections.abc import Callable

import numpy as np
import pandas as pd

from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting.chapters import critic, dirac, slopes
from lipschitz.reporting.chapters.selection import median_runs
from lipschitz.reporting.document import Figure, number
from lipschitz.text import listing


def leading(study: Comparison) -> Figure | None:
    """Draws `Study.diagnostic` in the first condition that is shown, if its runs have it."""
    if not (chosen := median_runs(study)):
        return None
    shown, medians = chosen[0]
    cells = {x.arm: study.cell(shown.condition, x.arm).query("status == 'done'") for x in medians}

    def each(describe: Callable[[pd.DataFrame], str]) -> str:
        return listing(f"{describe(runs)} for {arm}" for arm, runs in cells.items())

    def arrays(runs: pd.DataFrame, name: str) -> np.ndarray:
        return np.array([study.snapshot(run)[name] for run in runs["run"]])

    def by_layer(runs: pd.DataFrame) -> str:
        norms = np.median(arrays(runs, "layer_gradient_norms"), axis=0)
        return f"from {number(norms[-1], 2)} to {number(norms[0], 2)}"

    def bracket(runs: pd.DataFrame) -> str:
        ends = runs.reindex(columns=["lipschitz_lower", "lipschitz_upper"]).median().fillna(np.inf)
        return " to ".join(number(end, 2) for end in ends)

    match study.manifest.diagnostic:
        case "layer_gradients":
            figure = critic.layers(study, shown)
            finding = (
                "the norm of the critic's gradient, layer by layer. On its way from the last "
                f"hidden layer back to the input, it goes {each(by_layer)}"
            )
        case "weights":
            figure = critic.weights(study, shown, medians)
            shares = each(lambda runs: f"{runs['critic_weights_at_limit'].median():.0%}")
            finding = f"the critics' weights. The share within 5% of the largest is {shares}"
        case "surfaces" if all("surface" in median.arrays for median in medians):
            figure = critic.surfaces(shown, medians)
            steepness = each(lambda runs: number(np.median(arrays(runs, "slopes")[:, 0]), 2))
            finding = (
                "each critic's value over the plane. Over all seeds, the median slope at real "
                f"points is {steepness}"
            )
        case "bracket":
            figure = slopes.brackets(study, shown)
            finding = f"bounds on each critic's Lipschitz constant. They end at {each(bracket)}"
        case "phase_portrait" if set(dirac.COLUMNS) <= set(study.logged_columns(shown.condition)):
            figure, finding = dirac.portrait(study, shown, medians)
        case _:
            return None
    caption = f"This shows {finding}. {figure.caption}"
    return dataclasses.replace(figure, name="summary", caption=caption)
