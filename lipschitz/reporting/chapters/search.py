"""What a sweep shows beyond its winner: what a smaller budget would find, and where it works."""

import functools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.trials import expected_best
from lipschitz.reporting import rows
from lipschitz.reporting.chapters.selection import Shown
from lipschitz.reporting.document import Figure
from lipschitz.reporting.drawings import tuning
from lipschitz.reporting.drawings.marks import Element

_MOST_MAPS = 9


def figures(study: Comparison, shown: Shown, trials: pd.DataFrame) -> Iterator[Figure]:
    """Takes the rows of `trials.tried` in one condition."""
    if not np.isfinite(trials["cost"]).any():
        return
    groups = {arm: own for arm in study.arms if len(own := trials[trials["arm"] == arm])}
    if any(len(own) > 1 for own in groups.values()):
        yield _expected_best(study, shown, groups)
    planes = {arm: plane for arm, own in groups.items() if (plane := _plane(own)) is not None}
    if planes:
        yield _heat_maps(study, shown, dict(list(planes.items())[:_MOST_MAPS]), trials["cost"])


def _expected_best(study: Comparison, shown: Shown, groups: dict[str, pd.DataFrame]) -> Figure:
    tables = []
    for arm, own in groups.items():
        best = expected_best(study, own)
        best = best[np.isfinite(best)]
        tables.append(rows.part(arm, Element.CURVE, tried=best.index, value=best))
    draw = functools.partial(tuning.expected_best, arms=study.arms, measure=study.measure)
    caption = (
        f"The best validation {study.measure.label} that so many of these settings would have "
        "found, on average. Where lines cross, the winner depends on the budget. A line starts "
        "once its settings cannot all be ones that diverged."
    )
    return Figure(f"expected_best{shown.suffix}", rows.joined(tables), draw, caption + shown.where)


def _plane(trials: pd.DataFrame) -> pd.Series | None:
    """Returns the best cost at each pair of values of the two numbers that vary most."""
    swept = pd.DataFrame(list(trials["swept"])).select_dtypes("number").dropna(axis=1)
    keys = sorted(swept.columns, key=lambda key: -swept[key].nunique())[:2]
    if len(keys) < 2 or swept[keys[1]].nunique() < 2:
        return None
    return swept[keys].assign(cost=trials["cost"].to_numpy()).groupby(keys)["cost"].min()


def _heat_maps(
    study: Comparison, shown: Shown, planes: dict[str, pd.Series], costs: pd.Series
) -> Figure:
    sign = study.measure.sign
    data = rows.joined(
        rows.part(
            arm,
            Element.TRIAL,
            x_setting=plane.index.names[0],
            y_setting=plane.index.names[1],
            x=plane.index.get_level_values(0),
            y=plane.index.get_level_values(1),
            value=sign * plane.where(np.isfinite(plane)).to_numpy(),
        )
        for arm, plane in planes.items()
    )
    # The worst settings are left out of the range, or they would use up the colours.
    ends = list(sign * np.quantile(costs[np.isfinite(costs)], [0, 0.75]))
    draw = functools.partial(tuning.heat_maps, measure=study.measure, ends=ends)
    caption = (
        f"The median validation {study.measure.label} over two swept values, at the best of any "
        "others. Bright is better; the worst quarter of the settings shares the darkest colour. "
        "The ring marks the best, and a cross a setting with no score."
    )
    return Figure(f"heat_maps{shown.suffix}", data, draw, caption + shown.where)
