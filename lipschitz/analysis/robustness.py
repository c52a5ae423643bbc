"""The share of an arm's settings that work, which says how much it depends on being tuned."""

import dataclasses
import math

import numpy as np
import pandas as pd
from scipy import stats

from lipschitz.analysis import failures, stability, statistics
from lipschitz.analysis.baselines import Baselines
from lipschitz.analysis.comparison import Comparison, remembered
from lipschitz.analysis.trials import first_runs, stopped_runs, tried


@dataclasses.dataclass(frozen=True, kw_only=True)
class WorkingShare:
    """What became of the settings with which an arm's search began, in one condition.

    Attributes:
        threshold: The value of the study's measure that a setting has to reach.
        tried: The number of those settings.
        working: Those that reached it, and did not fail.
        unknown: Those that halving stopped short of it, and that might have reached it later.
        stopped: All that halving stopped early.
        diverged: Those that diverged on at least half of their seeds.
        collapsed: Likewise, of the settings that were trained to the end.
        dead: Likewise those whose critic died.
        failed: Those that did any of the three.
    """

    condition: str
    arm: str
    threshold: float
    tried: int
    working: int
    unknown: int
    stopped: int = 0
    diverged: int = 0
    collapsed: int = 0
    dead: int = 0
    failed: int = 0

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper and Pearson's, widened to hold however the unknown ones would have ended."""
        level = 1 - statistics.LEVEL
        fewest = stats.binomtest(self.working, self.tried).proportion_ci(level)
        most = stats.binomtest(self.working + self.unknown, self.tried).proportion_ci(level)
        return fewest.low, most.high


@remembered
def working_shares(study: Comparison) -> list[WorkingShare]:
    """Returns a share for each arm and condition that has been tuned, and has a threshold."""
    if tried(study).empty:
        return []
    baselines = Baselines(study)
    trials = _first_trials(study)
    shares = []
    for condition in study.conditions:
        limit = stability.trial_threshold(study, baselines, condition)
        for arm in study.arms:
            own = trials[(trials["condition"] == condition) & (trials["arm"] == arm)]
            if own.empty or math.isnan(limit):
                continue
            works = (own["cost"] <= limit) & ~own["failed"]
            # A collapse may pass as training goes on. A divergence or a dead critic does not.
            unknown = own["stopped"] & ~works & ~own["diverged"] & ~own["dead"]
            collapsed = own["collapsed"] & ~own["stopped"]
            shares.append(
                WorkingShare(
                    condition=condition,
                    arm=arm,
                    threshold=study.measure.sign * limit,
                    tried=len(own),
                    working=int(works.sum()),
                    unknown=int(unknown.sum()),
                    stopped=int(own["stopped"].sum()),
                    diverged=int(own["diverged"].sum()),
                    collapsed=int(collapsed.sum()),
                    dead=int(own["dead"].sum()),
                    failed=int((own["diverged"] | collapsed | own["dead"]).sum()),
                )
            )
    return shares


def are_mostly_unknown(shares: list[WorkingShare]) -> bool:
    """Whether halving has left so little known that the shares cannot compare arms."""
    return 2 * sum(share.unknown for share in shares) > sum(share.tried for share in shares)


def _first_trials(study: Comparison) -> pd.DataFrame:
    """Returns a row for each first setting: its median cost, and what half its seeds came to."""
    runs = first_runs(study)
    ended = failures.outcomes(study, runs)
    runs = runs.assign(stopped=runs["run"].isin(stopped_runs(study)), **ended)
    trials = runs.groupby(["condition", "arm", "point"], sort=False).agg(
        cost=("cost", lambda costs: np.median(costs)),
        stopped=("stopped", "any"),
        **{kind: (kind, lambda seeds: seeds.mean() >= 0.5) for kind in ended},
    )
    return trials.reset_index()
