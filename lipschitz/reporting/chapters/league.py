"""Page one of a comparison on several data sets: the arms in their pooled order."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lipschitz.analysis import league
from lipschitz.analysis.baselines import Baselines
from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting import style
from lipschitz.reporting.chapters import constants
from lipschitz.reporting.document import Figure, Table


def figure(study: Comparison) -> Figure:
    """Draws each seed's final score, with a row for each arm and a panel for each data set."""
    order = [place.arm for place in league.standings(study)]
    baselines = Baselines(study)
    axes = style.panels(len(study.conditions), 0.75 + 0.19 * len(order), sharey=True)
    for panel, condition in zip(axes, study.conditions, strict=True):
        for row, arm in enumerate(order):
            _draw_seeds(panel, study, condition, arm, row)
        baseline = baselines.value(condition, baselines.best(condition) or "")
        for level, look in ((study.floor(condition), style.REFERENCE), (baseline, style.BASELINE)):
            if math.isfinite(level):
                panel.axvline(level, **look)
        scores = study.runs.loc[study.runs["condition"] == condition, study.key]
        style.logarithmic_if_large(panel, scores[scores > 0].quantile(0.25), "x")
        panel.set(title=style.wrapped(study.title(condition)), ylim=(len(order) - 0.5, -0.5))
        panel.set_yticks(range(len(order)), list(map(style.wrapped, order)))
    style.label(axes, f"final {study.measure.label}", "")
    style.legend(style.figure_of(axes), [], "real data", "best fitted baseline" * bool(baselines))
    caption = (
        f"Each seed's final {study.measure.label}, with a bar at the median. "
        f"{'Lower' if study.measure.lower_is_better else 'Higher'} is better. Each panel has its "
        "own scale."
    )
    if study.runs[study.key].isna().any():
        caption += " A cross on the edge is a run that diverged, or has no score."
    return Figure("summary", style.figure_of(axes), caption, _seeds(study))


def table(study: Comparison) -> Table:
    """Returns each arm's rank, failures and cost, and on each data set its score and bracket."""
    standings = league.standings(study)
    rows = pd.DataFrame(
        {
            "Mean rank": [x.rank for x in standings],
            "Failed runs": [f"{x.failures.failed} of {x.failures.runs}" for x in standings],
            "Time": [x.time for x in standings],
        },
        index=[x.arm for x in standings],
    )
    for condition in study.conditions:
        rows[f"Score: {study.title(condition)}"] = [study.median(condition, x) for x in rows.index]
    for condition in study.conditions:
        if any(brackets := [constants.in_words(study, condition, arm) for arm in rows.index]):
            rows[f"Constant: {study.title(condition)}"] = brackets
    caption = (
        "The arms in their pooled order. Time is that of training, over the quickest arm's. The "
        f"score is the median final {study.measure.label}, and the constant is the median "
        "critic's Lipschitz constant."
    )
    return Table("league", rows.rename_axis("Arm").reset_index(), caption)


def _draw_seeds(panel: Axes, study: Comparison, condition: str, arm: str, row: int) -> None:
    scores = study.cell(condition, arm)[study.key].to_numpy(float)
    places = row + np.linspace(-0.2, 0.2, len(scores)) * (len(scores) > 1)
    colour, lost = style.colour(study.arms, arm), np.isnan(scores)
    panel.plot(scores, places, style.marker(study.arms, arm), color=colour, alpha=0.7, mew=0)
    edge = np.full(lost.sum(), float(study.measure.lower_is_better))
    (crosses,) = panel.plot(
        edge, places[lost], "x", color=colour, transform=panel.get_yaxis_transform()
    )
    crosses.set(clip_on=False, in_layout=False)
    if math.isfinite(median := study.median(condition, arm)):
        panel.plot([median] * 2, [row - 0.4, row + 0.4], color="black", lw=0.9)
    if row % 2:
        panel.axhspan(row - 0.5, row + 0.5, color=style.STRIPE, zorder=0, lw=0)


def _seeds(study: Comparison) -> pd.DataFrame:
    runs = study.runs.assign(data=study.runs["condition"].map(study.title))
    return runs[["data", "arm", "seed", study.key]]
