"""Which of the swept settings matters most to an arm's score."""

import dataclasses

import pandas as pd

from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.trials import tried, whole_runs

_GROUPS = 4  # into which the values of a number are sorted
_FEWEST_TRIALS = 16


@dataclasses.dataclass(frozen=True, kw_only=True)
class Importance:
    """The `share` of the variance of the trials' ranks that one setting explains by itself."""

    condition: str
    arm: str
    setting: str
    share: float


def importances(study: Comparison) -> list[Importance]:
    """Returns those of each search without halving that is large enough, from the largest on."""
    trials = tried(study)
    if trials.empty:
        return []
    trials = trials[trials["run"].isin(whole_runs(study)["run"])]
    found = []
    for (condition, arm), own in trials.groupby(["condition", "arm"], sort=False):
        if len(own) < _FEWEST_TRIALS or own["cost"].nunique() < 2:
            continue
        swept = pd.DataFrame(list(own["swept"]), own.index)
        shares = {key: explained_share(own["cost"], swept[key]) for key in swept}
        for key in sorted(shares, key=lambda key: -shares[key]):
            found.append(Importance(condition=condition, arm=arm, setting=key, share=shares[key]))
    return found


def explained_share(costs: pd.Series, values: pd.Series) -> float:
    """Returns Kelley's epsilon squared of the costs' ranks, which is about 0 for mere chance."""
    groups = values.map(repr)
    if groups.nunique() > _GROUPS and pd.api.types.is_numeric_dtype(values):
        groups = pd.qcut(values, _GROUPS, labels=False, duplicates="drop").fillna(-1)
    freedom = len(costs) - groups.nunique()
    if not freedom:
        return 0.0
    ranks = costs.rank()
    residuals = ranks - ranks.groupby(groups).transform("mean")
    return max(float(1 - (residuals**2).sum() / freedom / ranks.var()), 0.0)
