"""The order of some arms over several data sets, whose scores are not on one scale."""

import dataclasses

import pandas as pd

from lipschitz.analysis import failures, splits, statistics
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.failures import Failures

_MOST_DATA_SETS = 4


@dataclasses.dataclass(frozen=True, kw_only=True)
class Place:
    """An arm's place in the league.

    Attributes:
        rank: Among the league's arms on one seed and data set, on average.
        rank_interval: The 95% interval of that, in which a seed counts once.
        time: Its training time over the quickest arm's, likewise on average.
        failures: Over all data sets.
        copies: Whether it replays the training set of any.
    """

    arm: str
    rank: float
    rank_interval: tuple[float, float]
    time: float
    failures: Failures
    copies: bool


def is_league(study: Comparison) -> bool:
    """Whether several arms are compared on a few data sets, with one condition for each."""
    few = 1 < len(study.conditions) <= _MOST_DATA_SETS
    return few and bool(study.data_names) and len(_shared_costs(study).columns) > 1


def standings(study: Comparison) -> list[Place]:
    """Returns the arms that have results on all data sets, from the best on. Copiers come last."""
    each = _shared_costs(study).rank(axis=1)
    if each.empty:
        return []
    ranks = each.groupby("condition").mean().mean()
    by_seed = each.groupby("seed").mean()
    overlap = max(splits.overlap(study, condition) for condition in study.conditions)

    def interval(arm: str) -> tuple[float, float]:
        value, low, high = statistics.mean(by_seed[arm].to_numpy(), overlap)
        return max(ranks[arm] + low - value, 1), min(ranks[arm] + high - value, len(ranks))

    done = study.runs[(study.runs["status"] == "done") & study.runs["arm"].isin(ranks.index)]
    seconds = done.groupby(["arm", "condition"])["train_seconds"].median().unstack()
    times = (seconds / seconds.min()).mean(axis=1).reindex(ranks.index)
    failed = failures.by_arm(study, study.runs)
    places = [
        Place(
            arm=arm,
            rank=ranks[arm],
            rank_interval=interval(arm),
            time=times[arm],
            failures=failed[arm],
            copies=any(study.copies(condition, arm) for condition in study.conditions),
        )
        for arm in study.arms
        if arm in ranks.index
    ]
    return sorted(places, key=lambda place: (place.copies, place.rank))


def _shared_costs(study: Comparison) -> pd.DataFrame:
    """Returns the costs by condition and seed, with a column an arm, where all arms have one."""
    arms = [x for x in study.arms if all(len(study.cell(c, x)) for c in study.conditions)]
    costs = study.runs.pivot(index=["condition", "seed"], columns="arm", values="cost")
    shared = costs[arms].dropna()
    return shared if len(shared) else pd.DataFrame()
