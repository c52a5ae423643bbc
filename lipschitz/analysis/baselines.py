"""How the arms stand to real data and to the simple models that were fitted to it."""

import dataclasses
import itertools
import math

import numpy as np
import pandas as pd

from lipschitz.analysis import pairs, statistics
from lipschitz.analysis.comparison import Comparison, remembered
from lipschitz.analysis.verdicts import ArmPair, Entry, Verdicts
from lipschitz.measures import COPY_CHANCE, COPY_SHARE, COPYING_SCORES, Measure, is_copying
from lipschitz.store import baselines
from lipschitz.store.baselines import BaselineScores, Mixture

_COPIED_SHARE = 0.1  # of the samples that chance does not explain


@dataclasses.dataclass(frozen=True, kw_only=True)
class Standing:
    """An arm beside the best fitted baseline of a condition."""

    condition: str
    arm: str
    baseline: str
    pair: ArmPair

    @property
    def ahead(self) -> bool:
        """Whether the arm's mean is the better of the two."""
        return self.pair.leader == self.arm

    @property
    def beats(self) -> bool:
        """Whether the arm is better by more than noise."""
        return self.ahead and self.pair.decided

    @property
    def loses(self) -> bool:
        """Whether the baseline is."""
        return not self.ahead and self.pair.decided


class Baselines:
    """The stored scores of a study's baselines, on its seeds. A value that is missing is NaN."""

    def __init__(self, study: Comparison) -> None:
        self._study = study
        self._scores, self._mixtures = _stored(study)

    def __bool__(self) -> bool:
        return bool(self._scores)

    def scores(self, condition: str, name: str) -> dict[int, BaselineScores]:
        """Returns all that is stored of a baseline, by seed."""
        return self._scores.get((condition, name), {})

    def by_seed(self, condition: str, name: str, key: str | None = None) -> pd.Series:
        """Returns what a baseline scores on each seed, by default on the study's measure."""
        scores = self.scores(condition, name)
        values = {seed: x.values.get(key or self._study.key) for seed, x in scores.items()}
        return pd.Series(values, dtype=float).dropna()

    def value(self, condition: str, name: str, key: str | None = None) -> float:
        """Returns the median of that."""
        values = self.by_seed(condition, name, key)
        return float(values.median()) if len(values) else math.nan

    def mixture(self, condition: str) -> Mixture | None:
        """Returns the settings that were tuned for the Gaussian mixture."""
        return self._mixtures.get(condition)

    def copies(self, condition: str, name: str) -> bool:
        """Whether a baseline's samples replay the training set."""
        return is_copying(self.copying_scores(condition, name))

    def copying_scores(self, condition: str, name: str) -> dict[str, float]:
        """Returns the medians by which that is judged."""
        scores = {key: self.value(condition, name, key) for key in COPYING_SCORES}
        return scores | {COPY_CHANCE: self.value(condition, baselines.REAL, COPY_SHARE)}

    def floor(self, condition: str, key: str | None = None) -> statistics.Estimate:
        """Returns what real data scores, in the interval of one more sample of it."""
        key = key or self._study.key
        draws = self._real_draws(condition, key)
        if len(draws) < 2 or key not in self._study.scored:
            return statistics.Estimate(self._study.floor(condition, key), math.nan, math.nan)
        value = self.value(condition, baselines.REAL, key)
        low, high = statistics.next_draw(draws)
        estimate = statistics.Estimate(value, min(low, value), max(high, value))
        return estimate.within(*self._study.scored[key].bounds)

    def best(self, condition: str, among: tuple[str, ...] = baselines.FITTED) -> str | None:
        """Returns the fitted baseline with the best score, of those that do not copy."""
        costs = {name: self._study.measure.sign * self.value(condition, name) for name in among}
        known = [x for x in among if math.isfinite(costs[x]) and not self.copies(condition, x)]
        return min(known, key=costs.__getitem__, default=None)

    def table(self) -> pd.DataFrame:
        """Returns baselines.csv. Real data's row also has the ends of each interval."""
        rows = []
        for (condition, name), by_seed in self._scores.items():
            keys = dict.fromkeys(key for scores in by_seed.values() for key in scores.values)
            row: dict[str, object] = {"baseline": name, "condition": condition}
            row |= {key: self.value(condition, name, key) for key in keys}
            for key in keys if name == baselines.REAL else ():
                _, row[f"{key}_low"], row[f"{key}_high"] = self.floor(condition, key)
            if name == baselines.MIXTURE and (mixture := self.mixture(condition)):
                row |= dataclasses.asdict(mixture)
            rows.append(row)
        return pd.DataFrame(rows)

    def _real_draws(self, condition: str, key: str) -> np.ndarray:
        """Returns the scores of the samples of real data. Seeds that share them count once."""
        by_seed = self._scores.get((condition, baselines.REAL), {}).values()
        distinct = {repr(scores.draws): scores for scores in by_seed}.values()
        draws = (draw for scores in distinct for draw in scores.draws.get(key, []))
        return np.array([draw for draw in draws if draw is not None])


@remembered
def _stored(
    study: Comparison,
) -> tuple[dict[tuple[str, str], dict[int, BaselineScores]], dict[str, Mixture | None]]:
    """Reads the scores by condition, baseline and seed, and each condition's tuned mixture."""
    found: dict[tuple[str, str], dict[int, BaselineScores]] = {}
    mixtures = {}
    seeds = sorted({run.seed for run in study.manifest.runs if run.phase == "confirm"})
    for condition, names in study.manifest.baselines.items():
        folders = [study.results.folder.baselines(name) for name in names]
        mixtures[condition] = folders[0].mixture()
        for baseline, seed, folder in itertools.product(baselines.ALL, seeds or [0], folders):
            if scores := folder.read(baseline, seed):
                found.setdefault((condition, baseline), {}).setdefault(seed, scores)
    return found, mixtures


@remembered
def verdicts(study: Comparison) -> dict[str, Verdicts]:
    """Returns, for each fitted baseline, its comparison with each arm, seed by seed."""
    return {name: _against(study, name) for name in baselines.FITTED}


def standings(study: Comparison) -> list[Standing]:
    """Returns how each arm stands to its condition's best fitted baseline."""
    found = []
    for condition in study.conditions:
        if not (name := Baselines(study).best(condition)):
            continue
        for arm in study.ranking(condition):
            for pair in verdicts(study)[name].within(condition):
                if arm in (pair.leader, pair.other):
                    found.append(Standing(condition=condition, arm=arm, baseline=name, pair=pair))
    return found


def _against(study: Comparison, name: str) -> Verdicts:
    stored = Baselines(study)
    entries = {}
    for (condition, arm), entry in pairs.entries(study).items():
        values = stored.by_seed(condition, name)
        if len(values) and _is_scored_alike(study, condition, arm):
            entries[condition, arm] = dataclasses.replace(entry, data="")
            costs = study.measure.sign * values
            entries[condition, name] = Entry(costs, copies=stored.copies(condition, name))
    planned = [(arm, name) for arm in study.arms]
    return pairs.tested(study, entries, planned, study.manifest.margin)


def _is_scored_alike(study: Comparison, condition: str, arm: str) -> bool:
    """An arm with data or a sample size of its own has other floors than the baselines."""
    runs = study.cell(condition, arm).set_index("seed")
    own = study.diagnostic(runs, study.measure.floor).dropna()
    own, theirs = own.align(Baselines(study).by_seed(condition, baselines.REAL), join="inner")
    return bool(np.allclose(own, theirs, rtol=1e-3, atol=1e-6))


def unlike_real(study: Comparison, condition: str, arm: str) -> list[Measure]:
    """Returns the headline measures on which an arm is worse than real data's interval."""
    found = []
    for measure in study.scored.values():
        if not measure.headline:
            continue
        median = study.median(condition, arm, measure.name)
        floor = Baselines(study).floor(condition, measure.name)
        above = median > floor.high
        below = median < floor.low
        if measure.ideal is not None:
            is_worse = above or below
        else:
            is_worse = above if measure.lower_is_better else below
        if is_worse:
            found.append(measure)
    return found


def copying(study: Comparison) -> pd.DataFrame:
    """Returns the compared runs that copy more than chance, by a tenth and by three deviations."""
    runs = study.runs
    share, chance = study.diagnostic(runs, COPY_SHARE), study.diagnostic(runs, COPY_CHANCE)
    examples = max([scoring.examples for scoring in study.scorings] + [1])
    noise = 3 * np.sqrt(2 * (pooled := (share + chance) / 2) * (1 - pooled) / examples)
    return runs[share - chance > np.maximum(_COPIED_SHARE * (1 - chance), noise)]
