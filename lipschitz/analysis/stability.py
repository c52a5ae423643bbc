"""How steadily each arm trains. docs/reports.md defines the measures; a diverged run is worst."""

import math
from typing import Any

import numpy as np
import pandas as pd

from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.statistics import middle_half

COLLAPSED_REACH = 0.5
_SHARE_OF_THE_WAY = 0.9
_FEWEST_EVALUATIONS = 3


def relapse(costs: np.ndarray) -> float:
    """Returns how much worse the last cost is than the best."""
    return float(costs[-1] - costs.min()) if len(costs) >= _FEWEST_EVALUATIONS else math.nan


def oscillation(costs: np.ndarray) -> float:
    """Returns the mean move between the later half's evaluations, less what the trend explains."""
    moves = np.diff(costs[len(costs) // 2 :])
    if len(moves) < _FEWEST_EVALUATIONS - 1:
        return math.nan
    return float(np.abs(moves).mean() - abs(moves.mean()))


def spike(log: pd.DataFrame) -> float:
    """Returns the largest ratio of one critic gradient's norm to the mean of its interval.

    The first interval is left out: there, the gradients of every run fall from a high start.
    """
    norms = log.reindex(columns=["critic_gradient_norm_max", "critic_gradient_norm"]).dropna()
    peaks, means = norms.to_numpy()[1:].T
    return float((peaks[means > 0] / means[means > 0]).max()) if (means > 0).any() else math.nan


def threshold(study: Comparison, condition: str) -> float:
    """Returns the cost that is good enough: the user's, or most of the way to the best arm's."""
    sign, arms = study.measure.sign, study.ranking(condition)
    if study.manifest.threshold is not None:
        return sign * study.manifest.threshold
    starts = [study.history(run, study.key).get(0) for run in study.cell(condition, arms[0])["run"]]
    untrained = sign * pd.Series(starts, dtype=float).median()
    best = sign * study.median(condition, arms[0])
    return untrained + _SHARE_OF_THE_WAY * (best - untrained) if best < untrained else math.nan


def seconds_a_step(runs: pd.DataFrame) -> float:
    """Returns the median training time of a step."""
    runs = runs[(runs["status"] == "done") & (runs["steps"] > 0)]
    return float((runs["train_seconds"] / runs["steps"]).median())


def measures(study: Comparison, condition: str, arm: str, limit: float) -> dict[str, float]:
    """Returns an arm's counts of runs and its medians over seeds. `limit` is the threshold."""
    runs = study.cell(condition, arm)
    each = pd.DataFrame([_of_run(study, run, limit) for run in runs.itertuples()])
    middle, medians = middle_half(runs["cost"].to_numpy()), each.apply(np.median)
    spread = middle[-1] - middle[0] if math.isfinite(middle[-1]) else math.inf
    reach = runs.get("generator_reach")
    never = math.isinf(medians["steps"])
    return {
        "runs": len(runs),
        "diverged": (runs["status"] == "diverged").sum(),
        "collapsed": math.nan if reach is None else (reach <= COLLAPSED_REACH).sum(),
        "spread": spread if len(runs) > 1 else math.nan,
        **medians,
        "seconds": math.inf if never else medians["steps"] * seconds_a_step(runs),
    }


def _of_run(study: Comparison, run: Any, limit: float) -> dict[str, float]:
    if run.status == "diverged":
        return dict.fromkeys(["relapse", "oscillation", "spike", "steps"], math.inf)
    costs = study.measure.sign * study.history(run.run, study.key)
    if 0 not in costs:  # a curve that begins late would flatter the run
        costs, limit = costs.iloc[:0], math.nan
    reached = min(costs.index[costs <= limit], default=math.inf)
    return {
        "relapse": relapse(costs.to_numpy()),
        "oscillation": oscillation(costs.to_numpy()),
        "spike": spike(study.log(run.run)),
        "steps": math.nan if math.isnan(limit) else reached,
    }
