"""The share of an arm's settings that work, which says how much it depends on being tuned."""

import dataclasses
import functools
import itertools
import math
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from lipschitz.analysis import failures, stability, statistics
from lipschitz.analysis.baselines import Baselines
from lipschitz.analysis.comparison import Comparison
from lipschitz.store.study_folder import StudyFolder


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
    if study.trials.empty:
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
        stopped=runs["run"].isin(study.stopped),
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
    first_round = functools.cache(_first_round)
    points = {}
    for name, run in study.results.runs.items():
        # In a report that joins studies, only a run's own study has kept the order of its plan.
        path = run.folder.path
        if run.planned.phase == "tune" and path.name in first_round(path.parents[1]):
            points[name] = repr(run.planned.swept)
    return points


def _first_round(study: Path) -> set[str]:
    """Returns the folder names of the tuning runs with which a study began.

    A plan lists its trials round by round, and within a round arm by arm. So the points of an arm's
    first unbroken stretch are those of its first round.
    """
    runs = [run for run in StudyFolder(study).manifest().runs if run.phase == "tune"]
    first: dict[tuple[str, str], list[dict]] = {}
    for cell, stretch in itertools.groupby(runs, lambda run: (run.condition, run.arm)):
        first.setdefault(cell, [run.swept for run in stretch])
    return {Path(run.run).name for run in runs if run.swept in first[run.condition, run.arm]}
