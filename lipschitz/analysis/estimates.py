"""An arm's typical results over its seeds."""

import dataclasses
import math

import pandas as pd

from lipschitz.analysis import aims, splits, statistics
from lipschitz.analysis.comparison import Comparison


@dataclasses.dataclass(frozen=True, kw_only=True)
class Slopes:
    """How steep an arm's final critics are: medians over seeds, each NaN if it is not known.

    Attributes:
        aim: The Lipschitz constant that the constraint aims at.
        near_data: The mean slope between real and generated examples.
        lower: The steepest slope that a search found.
        upper: A certified bound.
        ratio: Of that bound to the steepest slope.
        exact: The constant within the box that holds the data.
        steep_share: The share of that box in which the slope exceeds the aim.
    """

    aim: float
    near_data: float
    lower: float
    upper: float
    ratio: float
    exact: float
    steep_share: float


def score(
    study: Comparison, condition: str, arm: str, key: str | None = None
) -> statistics.Estimate:
    """Returns the interquartile mean of a measure, by default the study's, with its interval."""
    measure = study.scored[key or study.key]
    costs = measure.sign * study.finals(condition, arm, measure.name).to_numpy()
    cost = statistics.interquartile_mean(costs, splits.overlap(study, condition))
    value, *ends = (measure.sign * x for x in cost)
    return statistics.Estimate(value, *sorted(ends)).within(*measure.bounds)


def slopes(study: Comparison, condition: str, arm: str) -> Slopes:
    """Returns how steep an arm's final critics are."""
    runs = study.cell(condition, arm)
    aim = aims.of_arm(study, condition, arm)
    lower = study.diagnostic(runs, "lipschitz_lower")
    upper = study.diagnostic(runs, "lipschitz_upper")
    steep_share = _median(study.diagnostic(runs, "lipschitz_steep_share"))
    return Slopes(
        aim=aim,
        near_data=_median(study.diagnostic(runs, "input_gradient_norm")),
        lower=_median(lower),
        upper=_median(upper),
        ratio=_median(upper / lower.where(lower > 0)),
        exact=_median(study.diagnostic(runs, "lipschitz_exact")),
        steep_share=math.nan if math.isnan(aim) else steep_share,
    )


def seconds(study: Comparison, condition: str, arm: str) -> float:
    """Returns the median time that an arm's finished runs spent in training steps."""
    runs = study.cell(condition, arm)
    return _median(runs.loc[runs["status"] == "done", "train_seconds"])


def _median(values: pd.Series) -> float:
    return float(values.median()) if values.notna().any() else math.nan
