"""How the arms stand to real data and to the simple models that were fitted to it."""

import dataclasses
import math

import numpy as np
import pandas as pd

from lipschitz.analysis import statistics
from lipschitz.analysis.comparison import Comparison
from lipschitz.store import baselines
from lipschitz.store.baselines import BaselineScores

_COPIED_SHARE = 0.1  # of the samples that chance does not explain


@dataclasses.dataclass(frozen=True, kw_only=True)
class Standing:
    """An arm beside the best fitted baseline of a condition.

    Attributes:
        ahead: Whether the arm's median is the better of the two.
        p: Of the arm's lead, corrected for all arms in all conditions.
    """

    condition: str
    arm: str
    baseline: str
    ahead: bool
    p: float

    @property
    def beats(self) -> bool:
        """Whether the arm is better by more than noise."""
        return self.ahead and self.p <= statistics.LEVEL


class Baselines:
    """The stored scores of a study's baselines. A value that is missing is NaN."""

    def __init__(self, study: Comparison) -> None:
        self._study = study
        self._scores: dict[tuple[str, str], BaselineScores] = {
            (condition, name): scores
            for condition, folder in study.manifest.baselines.items()
            for name in baselines.ALL
            if (scores := study.results.folder.baselines(folder).read(name))
        }

    def __bool__(self) -> bool:
        return bool(self._scores)

    def value(self, condition: str, name: str, key: str | None = None) -> float:
        """Returns what a baseline scores, by default on the study's measure."""
        scores = self._scores.get((condition, name), BaselineScores())
        value = scores.values.get(key or self._study.key)
        return math.nan if value is None else value

    def floor(self, condition: str, key: str | None = None) -> statistics.Estimate:
        """Returns what real data scores, in the interval of one more sample of it."""
        key = key or self._study.key
        value, draws = (
            self._study.floor(condition, key),
            self._draws(condition, baselines.REAL, key),
        )
        if len(draws) < 2 or key not in self._study.scored:
            return statistics.Estimate(value, math.nan, math.nan)
        value = self.value(condition, baselines.REAL, key)
        low, high = statistics.next_draw(draws)
        estimate = statistics.Estimate(value, min(low, value), max(high, value))
        return estimate.within(*self._study.scored[key].bounds)

    def best(self, condition: str, among: tuple[str, ...] = baselines.FITTED) -> str | None:
        """Returns the fitted baseline with the best score, if any has one."""
        costs = {name: self._study.measure.sign * self.value(condition, name) for name in among}
        known = [name for name, cost in costs.items() if math.isfinite(cost)]
        return min(known, key=costs.__getitem__, default=None)

    def standings(self) -> list[Standing]:
        """Tests each arm's seeds against the draws of its condition's best fitted baseline."""
        study, found = self._study, []
        for condition in study.conditions:
            if not (name := self.best(condition)):
                continue
            draws = study.measure.sign * self._draws(condition, name, study.key)
            for arm in study.ranking(condition):
                if self._is_scored_alike(condition, runs := study.cell(condition, arm)):
                    costs = runs["cost"].to_numpy()
                    ahead = bool(np.median(costs) < np.median(draws))
                    p = statistics.unpaired_lead_p(costs, draws)
                    found.append(
                        Standing(condition=condition, arm=arm, baseline=name, ahead=ahead, p=p)
                    )
        adjusted = statistics.holm([standing.p for standing in found])
        return [dataclasses.replace(x, p=float(p)) for x, p in zip(found, adjusted, strict=True)]

    def unlike_real(self, condition: str, arm: str) -> list[str]:
        """Returns the measures of page one on which an arm is worse than real data's interval."""
        found = []
        for key, measure in self._study.scored.items():
            median, floor = self._study.median(condition, arm, key), self.floor(condition, key)
            above, below = median > floor.high, median < floor.low
            worse = above if measure.lower_is_better else below
            if measure.headline and (worse if measure.ideal is None else above or below):
                found.append(key)
        return found

    def table(self) -> pd.DataFrame:
        """Returns baselines.csv. Real data's row also has the ends of each interval."""
        rows = []
        for (condition, name), scores in self._scores.items():
            row = {"baseline": name, "condition": condition, **scores.values}
            for key in scores.values if name == baselines.REAL else ():
                _, row[f"{key}_low"], row[f"{key}_high"] = self.floor(condition, key)
            rows.append(row)
        return pd.DataFrame(rows)

    def _draws(self, condition: str, name: str, key: str) -> np.ndarray:
        draws = self._scores.get((condition, name), BaselineScores()).draws.get(key, [])
        return np.array([draw for draw in draws if draw is not None])

    def _is_scored_alike(self, condition: str, runs: pd.DataFrame) -> bool:
        """An arm with data or a sample size of its own has another floor than the baselines."""
        floors = runs.reindex(columns=[self._study.measure.floor]).dropna().to_numpy()
        floor = self.value(condition, baselines.REAL)
        return math.isnan(floor) or bool(np.allclose(floors, floor, rtol=1e-3, atol=1e-6))


def copying(study: Comparison) -> pd.DataFrame:
    """Returns the compared runs that copy more than chance, by a tenth and by three deviations."""
    runs = study.runs
    share, chance = study.diagnostic(runs, "copy_share"), study.diagnostic(runs, "copy_share_floor")
    examples = max([scoring.examples for scoring in study.scorings] + [1])
    noise = 3 * np.sqrt(2 * (pooled := (share + chance) / 2) * (1 - pooled) / examples)
    return runs[share - chance > np.maximum(_COPIED_SHARE * (1 - chance), noise)]
