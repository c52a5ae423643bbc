"""The order of some arms over several data sets, whose scores are not on one scale."""

import dataclasses

import pandas as pd

from lipschitz.analysis import failures
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.failures import Failures

_MOST_DATA_SETS = 4


@dataclasses.dataclass(frozen=True, kw_only=True)
class Place:
    """An arm's place in the league.

    Attributes:
        rank: Among the league's arms on one seed and data set, on average.
        time: Its training time over the quickest arm's, likewise on average.
        failures: Over all data sets.
        copies: Whether it replays the training set of any.
    """

    arm: str
    rank: float
    time: float
    failures: Failures
    copies: bool


def is_league(study: Comparison) -> bool:
    """Whether several arms are compared on a few data sets, with one condition for each."""
    few = 1 < len(study.conditions) <= _MOST_DATA_SETS
    return few and bool(study.data_names) and len(_shared_costs(study).columns) > 1


def standings(study: Comparison) -> list[Place]:
    """Returns the arms that have results on all data sets, from the best on. Copiers come last."""
    ranks = _shared_costs(study).rank(axis=1).groupby("condition").mean().mean()
    done = study.runs[(study.runs["status"] == "done") & study.runs["arm"].isin(ranks.index)]
    seconds = done.groupby(["arm", "condition"])["train_seconds"].median().unstack()
    times = (seconds / seconds.min()).mean(axis=1).reindex(ranks.index)
    failed = failures.by_arm(study, study.runs)
    places = [
        Place(
            arm=arm,
            rank=ranks[arm],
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
