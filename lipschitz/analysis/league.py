"""The order of some arms over several data sets, whose scores are not on one scale."""

import pandas as pd

from lipschitz.analysis import failures
from lipschitz.analysis.comparison import Comparison

_MOST_DATA_SETS = 4


def is_league(study: Comparison) -> bool:
    """Whether several arms are compared on a few data sets, with one condition for each."""
    few = 1 < len(study.conditions) <= _MOST_DATA_SETS
    return few and bool(study.data_names) and len(_shared_costs(study).columns) > 1


def standings(study: Comparison) -> pd.DataFrame:
    """Returns a row for each arm that has results on all data sets, from the best on.

    The columns are its "rank" among those arms on one seed and data set, on average; its numbers of
    "runs" and of those that "failed"; and its "time" over the quickest arm's, likewise on average.
    An arm that "copies" on any data set comes last.
    """
    ranks = _shared_costs(study).rank(axis=1).groupby("condition").mean().mean()
    done = study.runs[(study.runs["status"] == "done") & study.runs["arm"].isin(ranks.index)]
    seconds = done.groupby(["arm", "condition"])["train_seconds"].median().unstack()
    table = pd.DataFrame({"rank": ranks, "time": (seconds / seconds.min()).mean(axis=1)})
    counts = failures.counts(study, study.runs)[["failed", "runs"]]
    table["copies"] = [any(study.copies(c, arm) for c in study.conditions) for arm in table.index]
    return table.join(counts).sort_values(["copies", "rank"], kind="stable")


def _shared_costs(study: Comparison) -> pd.DataFrame:
    """Returns the costs by condition and seed, with a column an arm, where all arms have one."""
    arms = [x for x in study.arms if all(len(study.cell(c, x)) for c in study.conditions)]
    costs = study.runs.pivot(index=["condition", "seed"], columns="arm", values="cost")
    shared = costs[arms].dropna()
    return shared if len(shared) else pd.DataFrame()
