"""How steadily each arm trains. docs/reports.md defines the measures; a diverged run is worst."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lipschitz.analysis import failures, statistics
from lipschitz.analysis.baselines import Baselines
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.failures import Failures
from lipschitz.analysis.trials import tried, whole_runs
from lipschitz.store.baselines import GAUSSIAN
from lipschitz.store.records import RAW_CURVE

_SHARE_OF_THE_WAY = 0.9
_FEWEST_EVALUATIONS = 3
_LATE_SHARE = 1 / 3  # of the steps, in which a run may still be improving
_NOTABLE_GAIN = 0.1  # as a share of what then separates it from real data


@dataclasses.dataclass(frozen=True, kw_only=True)
class Steadiness:
    """An arm's failures in one condition, and its medians over seeds. NaN is not known.

    Attributes:
        spread: The range of the final costs in the middle half of the seeds.
        steps: Until a run that stays good has passed the threshold.
        seconds: The same in training time.
    """

    failures: Failures
    spread: float
    relapse: float
    oscillation: float
    spike: float
    steps: float
    seconds: float


def relapse(costs: np.ndarray) -> float:
    """Returns how much worse the last cost is than the best."""
    return float(costs[-1] - costs.min()) if len(costs) >= _FEWEST_EVALUATIONS else math.nan


def oscillation(costs: pd.Series) -> float:
    """Returns the mean move in the later half of the steps, less what the trend explains."""
    moves = np.diff(costs[costs.index >= costs.index.max() / 2])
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


def threshold(study: Comparison, baselines: Baselines, condition: str) -> float:
    """Returns the cost that is good enough for a compared run, or NaN if there is none.

    Unless the user gave one, it lies near the best arm, since every arm soon passes a simple model.
    """
    runs = study.cell(condition, study.ranking(condition)[0])
    return _good_enough(study, baselines, condition, runs)


def trial_threshold(study: Comparison, baselines: Baselines, condition: str) -> float:
    """Returns the same for a trial. It is scored on other examples, so the best trial leads."""
    trials = tried(study)
    trials = trials[trials["condition"] == condition]
    if trials.empty:
        return math.nan
    return _good_enough(study, baselines, condition, trials.nsmallest(1, "cost"))


def _good_enough(
    study: Comparison, baselines: Baselines, condition: str, best_runs: pd.DataFrame
) -> float:
    """Goes most of the way to some runs' median cost, from a model that has learnt little."""
    sign = study.measure.sign
    if study.manifest.threshold is not None:
        return sign * study.manifest.threshold
    costs = best_runs["cost"].to_numpy()
    best = float(np.median(costs))
    start = sign * baselines.value(condition, GAUSSIAN)
    if not best < start:
        untrained = [study.history(run, study.key).get(0) for run in best_runs["run"]]
        start = sign * pd.Series(untrained, dtype=float).median()
    if not best < start:
        return math.nan
    limit = start + _SHARE_OF_THE_WAY * (best - start)
    # A threshold within the noise of the best arm's seeds would separate arms by luck.
    usual = statistics.middle_half(costs)[-1]
    return max(limit, usual) if usual < start else limit


def has_raw_curves(study: Comparison) -> bool:
    """Whether every compared run that is done has the raw generator's curve from its start.

    If one has not, all are judged by their evaluations, since the two kinds cannot be compared.
    """
    done = study.runs.loc[study.runs["status"] == "done", "run"]
    return len(done) > 0 and all(0 in study.history(run, RAW_CURVE) for run in done)


def seconds_a_step(runs: pd.DataFrame) -> float:
    """Returns the median training time of a step."""
    runs = runs[(runs["status"] == "done") & (runs["steps"] > 0)]
    return float((runs["train_seconds"] / runs["steps"]).median())


def measures(
    study: Comparison, condition: str, arm: str, limit: float, *, raw: bool = False
) -> Steadiness:
    """Returns how steadily an arm trained.

    `limit` is the threshold. With `raw`, relapse and oscillation are those of the raw generator.
    """
    runs = study.cell(condition, arm)
    ended = failures.outcomes(study, runs)
    each = pd.DataFrame([_of_run(study, x, limit, raw) for x in runs.itertuples()], dtype=float)
    if not math.isnan(limit):  # passing the threshold counts only for a run that stays good
        each.loc[(ended["failed"] | (runs["cost"] > limit)).to_numpy(), "steps"] = math.inf
    middle = statistics.middle_half(runs["cost"].to_numpy())
    medians = each.median()
    spread = middle[-1] - middle[0] if math.isfinite(middle[-1]) else math.inf
    never = math.isinf(medians["steps"])
    return Steadiness(
        failures=failures.among(study, runs),
        spread=spread if len(runs) > 1 else math.nan,
        relapse=medians["relapse"],
        oscillation=medians["oscillation"],
        spike=medians["spike"],
        steps=medians["steps"],
        seconds=math.inf if never else medians["steps"] * seconds_a_step(runs),
    )


def oscillations(study: Comparison, conditions: Sequence[str]) -> pd.DataFrame:
    """Returns the compared runs of some conditions, each with its "oscillation".

    Several conditions are not on one scale, so there it is a multiple of the condition's mean.
    """
    runs = study.runs[study.runs["condition"].isin(conditions)]
    raw = has_raw_curves(study)
    each = [_of_run(study, run, math.nan, raw)["oscillation"] for run in runs.itertuples()]
    values = pd.Series(each, runs.index, dtype=float).clip(lower=0)
    if len(conditions) > 1:
        means = values.where(np.isfinite(values)).groupby(runs["condition"]).transform("mean")
        values /= means.where(means > 0, 1)
    return runs.assign(oscillation=values)


def trial_oscillation(study: Comparison, condition: str, arm: str) -> statistics.Estimate | None:
    """Returns the interquartile mean over an arm's settings, if their trials have raw curves.

    Trials that failed are left out, since a generator with a dead critic stands perfectly still.
    """
    runs = whole_runs(study)
    runs = runs[(runs["condition"] == condition) & (runs["arm"] == arm)]
    runs = runs[~failures.outcomes(study, runs)["failed"]]
    curves = (study.history(run, RAW_CURVE) for run in runs["run"])
    each = pd.Series([oscillation(x) if 0 in x else math.nan for x in curves], runs.index, float)
    by_setting = each.groupby(runs["point"]).median().dropna()
    if by_setting.empty:
        return None
    return statistics.interquartile_mean(by_setting.to_numpy()).within(0, math.inf)


def _of_run(study: Comparison, run: Any, limit: float, raw: bool) -> dict[str, float]:
    if run.status == "diverged":
        return dict.fromkeys(["relapse", "oscillation", "spike", "steps"], math.inf)
    costs = study.measure.sign * study.history(run.run, study.key)
    if 0 not in costs:  # a curve that begins late would flatter the run
        costs = costs.iloc[:0]
        limit = math.nan
    curve = study.history(run.run, RAW_CURVE) if raw else costs
    reached = min(costs.index[costs <= limit], default=math.inf)
    return {
        "relapse": relapse(curve.to_numpy()),
        "oscillation": oscillation(curve),
        "spike": spike(study.log(run.run)),
        "steps": math.nan if math.isnan(limit) else reached,
    }


def is_improving(study: Comparison, condition: str, arm: str) -> bool:
    """Whether an arm's runs gained notably, and beyond noise, in the last third of their steps."""
    runs = study.cell(condition, arm)
    curves = [study.history(run, study.key) for run in runs.loc[np.isfinite(runs["cost"]), "run"]]
    if not curves:
        return False
    table = study.measure.sign * pd.concat(curves, axis=1).sort_index().dropna()
    table = table[table.index > 0]
    if len(table) < 2:
        return False
    late = table.tail(
        max((table.index >= (1 - _LATE_SHARE) * table.index[-1]).sum(), _FEWEST_EVALUATIONS)
    )
    gain, p = statistics.falling_p(late.index.to_numpy(float), late.to_numpy().T)
    floor = np.nan_to_num(study.measure.sign * study.floor(condition))
    best = study.measure.sign * study.median(condition, study.ranking(condition)[0])
    # Against its own distance from the floor, the arm that loses would have the highest bar.
    distance = max(abs(best - floor), late.iloc[-1].median() - best)
    return p <= statistics.LEVEL / 2 and gain > _NOTABLE_GAIN * distance
