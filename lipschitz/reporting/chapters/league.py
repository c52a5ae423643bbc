"""Page one of a comparison on several data sets: the arms in their pooled order."""

import functools

import pandas as pd

from lipschitz.analysis import league
from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting import rows
from lipschitz.reporting.chapters import constants
from lipschitz.reporting.document import Figure, Table
from lipschitz.reporting.drawings import scores


def figure(study: Comparison) -> Figure:
    """Draws each seed's final score, with a row for each arm and a panel for each data set."""
    order = [place.arm for place in league.standings(study)]
    data = rows.scores(study, study.conditions)
    draw = functools.partial(scores.league, order=order, arms=study.arms, measure=study.measure)
    caption = (
        f"Each seed's final {study.measure.label}, with a bar at the median. "
        f"{'Lower' if study.measure.lower_is_better else 'Higher'} is better. Each panel has its "
        "own scale."
    )
    if study.runs[study.key].isna().any():
        caption += " A cross on the edge is a run that diverged, or has no score."
    return Figure("summary", data, draw, caption)


def table(study: Comparison) -> Table:
    """Returns each arm's rank, failures and cost, and on each data set its score and bracket."""
    standings = league.standings(study)
    places = pd.DataFrame(
        {
            "Mean rank": [x.rank for x in standings],
            "Failed runs": [f"{x.failures.failed} of {x.failures.runs}" for x in standings],
            "Time": [x.time for x in standings],
        },
        index=[x.arm for x in standings],
    )
    for condition in study.conditions:
        places[f"Score: {study.title(condition)}"] = [
            study.median(condition, x) for x in places.index
        ]
    for condition in study.conditions:
        if any(brackets := [constants.in_words(study, condition, arm) for arm in places.index]):
            places[f"Constant: {study.title(condition)}"] = brackets
    caption = (
        "The arms in their pooled order. Time is that of training, over the quickest arm's. The "
        f"score is the median final {study.measure.label}, and the constant is the median "
        "critic's Lipschitz constant."
    )
    return Table("league", places.rename_axis("Arm").reset_index(), caption)
