"""What tuning has tried, and where that left an arm with nothing to confirm."""

import collections
from typing import NamedTuple

import numpy as np
import pandas as pd

from lipschitz.analysis import statistics
from lipschitz.analysis.comparison import Comparison, remembered


class Cell(NamedTuple):
    """An arm in a condition."""

    condition: str
    arm: str


@remembered
def tried(study: Comparison) -> pd.DataFrame:
    """Returns a row for each setting that tuning has tried, with its median cost over the seeds.

    That of a trial which halving has `stopped` is from fewer `steps`, and so is not comparable.
    """
    runs = study.ended[study.ended["phase"] == "tune"]
    points = {run.run: run.swept for run in study.manifest.runs}
    runs = runs.assign(point=[repr(points[run]) for run in runs["run"]])
    trials = runs.groupby(["condition", "arm", "point"], sort=False).agg(
        run=("run", "first"),
        cost=("cost", lambda costs: np.median(costs)),
        diverged=("status", lambda statuses: (statuses == "diverged").sum()),
    )
    planned = [study.results.runs[run].planned for run in trials["run"]]
    return trials.reset_index().assign(
        swept=[run.swept for run in planned],
        steps=[run.steps for run in planned],
        stopped=np.array([run.is_cut_short for run in planned], bool),
    )


def first_runs(study: Comparison) -> pd.DataFrame:
    """Returns the ended tuning runs, each with its sweep "point", but for those of widening.

    Those lie near the best setting, so they would flatter an arm.
    """
    planned = (run for run in study.manifest.runs if run.phase == "tune")
    points = {run.run: repr(run.swept) for run in planned if not run.is_widened}
    runs = study.ended[study.ended["run"].isin(points.keys())]
    return runs.assign(point=runs["run"].map(points))


@remembered
def whole_runs(study: Comparison) -> pd.DataFrame:
    """Returns those of `first_runs` whose arm was tuned without halving.

    Only there are the runs that reach the end a fair sample of an arm's settings.
    """
    runs = first_runs(study)
    is_stopped = runs["run"].isin(stopped_runs(study))
    return runs[~is_stopped.groupby([runs["condition"], runs["arm"]]).transform("any")]


def stopped_runs(study: Comparison) -> set[str]:
    """Returns the tuning runs that successive halving has not lengthened to the end."""
    return {run.run for run in study.manifest.runs if run.is_cut_short}


def expected_best(study: Comparison, trials: pd.DataFrame) -> pd.Series:
    """Returns the mean best value that 1, 2, ... of some rows of `tried` would have found."""
    best = statistics.expected_best(trials["cost"].to_numpy())
    return study.measure.sign * pd.Series(best, np.arange(len(best)) + 1)


@remembered
def unchosen(study: Comparison) -> list[Cell]:
    """Returns the arms whose tuning has ended with no whole trial that has a score."""
    planned = collections.defaultdict(list)
    for run in study.manifest.runs:
        planned[Cell(run.condition, run.arm)].append(run)
    costs = dict(zip(study.ended["run"], study.ended["cost"], strict=True))
    found = []
    for cell, runs in planned.items():
        if all(run.phase == "tune" and run.run in costs for run in runs):
            finalists = [costs[run.run] for run in runs if not run.is_cut_short]
            if finalists and np.isinf(finalists).all():
                found.append(cell)
    return found
