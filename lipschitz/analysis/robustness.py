"""The share of an arm's settings that work, which says how much it depends on being tuned."""

import dataclasses
import math

import numpy as np
import pandas as pd
from scipy import stats

from lipschitz.analysis import failures, stability, statistics
from lipschitz.analysis.baselines import Baselines
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.trials import stopped_runs, tried


@dataclasses.dataclass(frozen=True, kw_only=True)
class WorkingShare:
    """What became of the settings with which an arm's search began, in one condition.

    Attributes:
        threshold: The value of the study's measure that a setting has to reach.
        tried: The number of those settings.
        working: Those that reached it, and did not fail.
        unknown: Those that halving stopped short of it, and that might have reached it later.
    """

    condition: str
    arm: str
    threshold: float
    tried: int
    working: int
    unknown: int

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper and Pearson's, widened to hold however the unknown ones would have ended."""
        level = 1 - statistics.LEVEL
        fewest = stats.binomtest(self.working, self.tried).proportion_ci(level)
        most = stats.binomtest(self.working + self.unknown, self.tried).proportion_ci(level)
        return fewest.low, most.high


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
            unknown = own["stopped"] & ~works & ~own["ruined"]
            shares.append(
                WorkingShare(
                    condition=condition,
                    arm=arm,
                    threshold=study.measure.sign * limit,
                    tried=len(own),
                    working=int(works.sum()),
                    unknown=int(unknown.sum()),
                )
            )
    return shares


def _first_trials(study: Comparison) -> pd.DataFrame:
    """Returns a row for each first setting: its median cost, and what half its seeds came to."""
    points = _first_points(study)
    runs = study.ended[study.ended["run"].isin(points.keys())]
    ended = failures.outcomes(study, runs)
    runs = runs.assign(
        point=runs["run"].map(points),
        stopped=runs["run"].isin(stopped_runs(study)),
        failed=ended["failed"],
        ruined=ended["diverged"] | ended["dead"],
    )
    trials = runs.groupby(["condition", "arm", "point"], sort=False).agg(
        cost=("cost", lambda costs: np.median(costs)),
        stopped=("stopped", "any"),
        failed=("failed", lambda failed: failed.mean() >= 0.5),
        ruined=("ruined", lambda ruined: ruined.mean() >= 0.5),
    )
    return trials.reset_index()


def _first_points(study: Comparison) -> dict[str, str]:
    """Returns the sweep point of each tuning run, apart from the runs that widening added.

    Those lie near the best setting, so they would flatter the arm.
    """
    trials = (run for run in study.manifest.runs if run.phase == "tune")
    return {run.run: repr(run.swept) for run in trials if not run.is_widened}
