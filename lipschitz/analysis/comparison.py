"""A stored study, seen as a comparison of arms within conditions."""

import functools
import math
from typing import Any

import numpy as np
import pandas as pd

from lipschitz.analysis import statistics
from lipschitz.analysis.labels import arm_names, briefs, labelled
from lipschitz.analysis.verdicts import ArmPair, Entry, Verdicts, planned_pairs
from lipschitz.data.splitting import Splitting
from lipschitz.measures import COPYING_SCORES, Measure, is_copying
from lipschitz.store.records import Record
from lipschitz.store.results import Results


class Comparison:
    """The ended runs of a study, with a cost for each.

    Attributes:
        arms: By their labels, as they are called everywhere in this object.
        ended: The runs that are done or diverged, of both phases, as in results.csv.
        audit: The audit of the aggregation conventions, if there is one.
        runs: Those of them that confirm, and so are compared.
        rivals: The arms that are planned in each condition, unless all their trials diverged.
        unchosen: The conditions and arms where that happened.
        stopped: The tuning runs that successive halving has not lengthened to the end.
        planned: The pairs of arms that are compared in every condition.
        mixed: The conditions whose arms trained on different data, with the arms of each data set.
        scorings: Those of every run.
        data: What each run that has begun knows of its data.
        scored: Every measure that some run has, by name.
        measures: Those that can rank.
        log: Gives a run's metrics.csv, by step.
    """

    def __init__(self, results: Results) -> None:
        names, results = arm_names(results), labelled(results)
        self.results, self.manifest = results, results.manifest
        self.arms: list[str] = list(names.values())
        self.audit = results.folder.audit()
        if self.audit is not None:
            self.audit["arm"] = [str(names.get(arm, arm)) for arm in self.audit["arm"]]
        self.conditions = list(self.manifest.conditions)
        self.level = statistics.LEVEL
        self.key = self.manifest.select_by
        self.scorings = [scoring for run in results.runs.values() for scoring in run.scorings]
        self.data = [run.record.data for run in results.runs.values() if run.record.data]
        self.scored = {self.key: Measure(self.key, self.key)}
        self.scored |= {m.name: m for x in self.scorings for m in x.measures}
        self.measures = {name: measure for name, measure in self.scored.items() if measure.ranks}
        self.measure = self.measures[self.key]
        table = results.results
        table = table.reindex(columns=table.columns.union([self.key], sort=False))
        costs = (self.measure.sign * table[self.key]).fillna(math.inf)
        rows = table.reindex(columns=list(COPYING_SCORES)).astype(float).to_dict("records")
        copies = np.array([is_copying(row) for row in rows], bool)
        costs[copies & (table["phase"] == "tune")] = math.inf  # as it was for the search
        self.ended = table.assign(cost=costs)[table["status"].isin(["done", "diverged"])]
        self.runs = self.ended[self.ended["phase"] == "confirm"]
        self._cells = dict(list(self.runs.groupby(["condition", "arm"])))
        self._titles = briefs(self.manifest.conditions)
        self.log = functools.lru_cache(2048)(lambda run: results.runs[run].log().set_index("step"))
        self.rivals: dict[str, set[str]] = {condition: set() for condition in self.conditions}
        self.stopped = {run.run for run in self.manifest.runs if run.is_cut_short}
        self.unchosen = [
            cell
            for cell, runs in table.assign(cost=costs).groupby(["condition", "arm"], sort=False)
            if (runs["phase"] == "tune").all()
            and runs["status"].isin(["done", "diverged"]).all()
            and len(finalists := runs[~runs["run"].isin(self.stopped)])
            and np.isinf(finalists["cost"]).all()
        ]
        for run in self.manifest.runs:
            if (run.condition, run.arm) not in self.unchosen:
                self.rivals[run.condition].add(run.arm)
        self._trained_on = {
            cell: self.record(runs["run"].iloc[0]).trained_on for cell, runs in self._cells.items()
        }
        groups = {condition: self._arms_by_data(condition) for condition in self.conditions}
        self.mixed = {condition: found for condition, found in groups.items() if len(found) > 1}
        self._pairs = planned_pairs(self.arms, self.manifest.focus)
        self.planned = [pair for pair in self._pairs if not self._are_ever_apart(*pair)]
        self._swept = {
            (run.condition, run.arm): run.swept
            for run in self.manifest.runs
            if run.phase == "confirm"
        }

    def _arms_by_data(self, condition: str) -> list[list[str]]:
        groups: dict[str, list[str]] = {}
        for arm in self.arms:
            if (condition, arm) in self._trained_on:
                groups.setdefault(self._trained_on[condition, arm], []).append(arm)
        return list(groups.values())

    def _are_ever_apart(self, *arms: str) -> bool:
        return any(
            sum(not set(arms).isdisjoint(group) for group in groups) > 1
            for groups in self.mixed.values()
        )

    def cell(self, condition: str, arm: str) -> pd.DataFrame:
        """Returns the compared runs of an arm in a condition, a row a seed."""
        return self._cells.get((condition, arm), self.runs.iloc[:0])

    def median(self, condition: str, arm: str, key: str | None = None) -> float:
        """Returns the median of a measure, or NaN. If it ranks, diverged runs are the worst."""
        key, runs = key or self.key, self.cell(condition, arm)
        values = runs.reindex(columns=[key])[key].astype(float)
        lost = values.isna() if key == self.key else runs["status"] == "diverged"
        if key in self.measures:
            values = values.mask(lost, self.measures[key].sign * math.inf)
        return float(np.median(values.dropna())) if values.notna().any() else math.nan

    def estimate(self, condition: str, arm: str) -> statistics.Estimate:
        """Returns the interquartile mean of the study's measure, with its interval."""
        costs = self.cell(condition, arm)["cost"].to_numpy()
        cost = statistics.interquartile_mean(costs, self.overlap(condition))
        value, *ends = (self.measure.sign * x for x in cost)
        return statistics.Estimate(value, *sorted(ends)).within(*self.measure.bounds)

    def ranking(self, condition: str) -> list[str]:
        """Returns the arms with results, from the best median on. Those that copy come last."""
        arms = [arm for arm in self.arms if (condition, arm) in self._cells]
        costs = {arm: self.cell(condition, arm)["cost"].to_numpy() for arm in arms}
        return sorted(
            arms, key=lambda x: (self.copies(condition, x), np.median(costs[x]), costs[x].mean())
        )

    def copies(self, condition: str, arm: str) -> bool:
        """Whether an arm's samples replay the training set, on its median seed."""
        return is_copying(self.copying_scores(condition, arm))

    def copying_scores(self, condition: str, arm: str) -> dict[str, float]:
        """Returns the medians by which that is judged."""
        runs = self.cell(condition, arm)
        return {name: self.diagnostic(runs, name).median() for name in COPYING_SCORES}

    def splitting(self, condition: str) -> Splitting:
        """Returns whether each of a condition's seeds is tested on examples of its own."""
        runs = self.runs.loc[self.runs["condition"] == condition, "run"]
        if runs.empty or not (data := self.record(runs.iloc[0]).data):
            return Splitting.FIXED
        is_tested = all(x.split == "test" for x in self.results.runs[runs.iloc[0]].scorings)
        return data.splitting if is_tested else Splitting.FIXED

    def overlap(self, condition: str) -> float:
        """Returns the number of examples that a seed is scored on, over that of all others."""
        if self.splitting(condition) is not Splitting.BY_SEED:
            return 0.0
        overlaps = []
        for name in self.runs.loc[self.runs["condition"] == condition, "run"]:
            run = self.results.runs[name]
            assert run.record.data is not None
            splits = run.record.data.splits
            scored = max((x.examples for x in run.scorings if self.key in x.columns), default=0)
            scored = scored or splits["test"]
            overlaps.append(scored / (splits["train"] + splits["test"] - scored))
        return float(np.mean(overlaps))

    def floor(self, condition: str, key: str | None = None) -> float:
        """Returns what real data scores, in the median over seeds.

        It is NaN if that is unknown, or if the arms of one seed are not scored alike.
        """
        column = f"{key or self.key}_floor"
        runs = self.runs[self.runs["condition"] == condition]
        floors = self.diagnostic(runs, column).dropna().groupby(runs["seed"]).agg(["min", "max"])
        # A value from a log has fewer digits than one that was scored afterwards.
        is_agreed = np.allclose(floors["min"], floors["max"], rtol=1e-6, atol=1e-9)
        return float(floors["min"].median()) if is_agreed and len(floors) else math.nan

    def chosen(self, condition: str, arm: str) -> dict[str, Any]:
        """Returns the sweep point that tuning chose; it is empty if there is none."""
        return self._swept.get((condition, arm), {})

    @functools.cached_property
    def trials(self) -> pd.DataFrame:
        """A row for each setting that tuning has tried, with its median cost over the seeds.

        That of a trial which halving has `stopped` is from fewer `steps`, and so is not comparable.
        """
        runs = self.ended[self.ended["phase"] == "tune"]
        points = {run.run: run.swept for run in self.manifest.runs}
        runs = runs.assign(point=[repr(points[run]) for run in runs["run"]])
        trials = runs.groupby(["condition", "arm", "point"], sort=False).agg(
            run=("run", "first"),
            cost=("cost", lambda costs: np.median(costs)),
            diverged=("status", lambda statuses: (statuses == "diverged").sum()),
        )
        planned = [self.results.runs[run].planned for run in trials["run"]]
        return trials.reset_index().assign(
            swept=[run.swept for run in planned],
            steps=[run.steps for run in planned],
            stopped=np.array([run.is_cut_short for run in planned], bool),
        )

    def expected_best(self, trials: pd.DataFrame) -> pd.Series:
        """Returns the mean best value that 1, 2, ... of some rows of `trials` would have found."""
        best = statistics.expected_best(trials["cost"].to_numpy())
        return self.measure.sign * pd.Series(best, np.arange(len(best)) + 1)

    def typical_runs(self, condition: str) -> dict[str, pd.Series]:
        """Returns each arm's run with the median result among those that are done."""
        typical = {}
        for arm in self.arms:
            runs = self.cell(condition, arm)
            if len(done := runs[runs["status"] == "done"].sort_values("cost", kind="stable")):
                typical[arm] = done.iloc[len(done) // 2]
        return typical

    def record(self, run: str) -> Record:
        """Returns a run's record."""
        return self.results.runs[run].record

    def history(self, run: str, column: str) -> pd.Series:
        """Returns a logged value of a run, by step."""
        table = self.log(run)
        return table[column].dropna() if column in table else pd.Series(dtype=float)

    def without_curve(self, key: str) -> int:
        """Returns how many compared runs have a final value of a measure, but no whole curve."""
        scored = self.runs["run"][self.runs[key].notna()] if key in self.runs else []
        return sum(0 not in self.history(run, key) for run in scored)

    def logged_columns(self, condition: str) -> list[str]:
        """Returns every column that a compared run of a condition has logged."""
        runs = self.runs.loc[self.runs["condition"] == condition, "run"]
        return list(dict.fromkeys(column for run in runs for column in self.log(run)))

    def snapshot(self, run: str) -> dict[str, np.ndarray]:
        """Returns the arrays that a run saved at its end."""
        return self.results.folder.run(run).snapshot()

    def real_examples(self, run: str) -> dict[str, np.ndarray]:
        """Returns the real examples that a run keeps, if the report may show them."""
        folder = self.results.folder.run(run)
        return folder.real_examples() if self.manifest.show_real or folder.has_public_data() else {}

    def title(self, condition: str) -> str:
        """Returns a condition in few words."""
        return self.data_names.get(condition) or self._titles[condition]

    @functools.cached_property
    def data_names(self) -> dict[str, str]:
        """The name of each condition's data, if that alone tells all the conditions apart."""
        if self.mixed:
            return {}
        names = {}
        for run in self.results.runs.values():
            if run.record.data:
                names[run.planned.condition] = run.record.data.name
        return names if 1 < len(self.conditions) == len(set(names.values())) else {}

    def without_lone_condition(self, table: pd.DataFrame) -> pd.DataFrame:
        """Drops a table's column Condition if the study has only one."""
        return table if len(self.conditions) > 1 else table.drop(columns="Condition")

    def diagnostic(self, runs: pd.DataFrame, name: str) -> pd.Series:
        """Returns a diagnostic of some runs; NaN where they do not have it."""
        return runs[name].astype(float) if name in runs else pd.Series(math.nan, runs.index)

    def problem(self, condition: str) -> str:
        """Returns a key that conditions share if their scores are on one scale."""
        runs = self.runs.loc[self.runs["condition"] == condition, "run"]
        return self.results.runs[runs.iloc[0]].problem if len(runs) else ""

    @functools.cached_property
    def experiments(self) -> list[list[str]]:
        """The conditions, grouped where they differ only by rounding, as other devices do."""
        groups: dict[str, list[str]] = {}
        for condition in self.conditions:
            cells = {arm: self.cell(condition, arm) for arm in self.arms}
            runs = {arm: self.results.runs[x["run"].iloc[0]] for arm, x in cells.items() if len(x)}
            key = repr({arm: (run.deciding_settings, run.problem) for arm, run in runs.items()})
            known = runs and all(run.record.settings for run in runs.values())
            groups.setdefault(key if known else condition, []).append(condition)
        return list(groups.values())

    @functools.cached_property
    def entries(self) -> dict[tuple[str, str], Entry]:
        """What each arm brings to the comparisons, by condition and arm."""
        overlaps = {condition: self.overlap(condition) for condition in self.conditions}
        return {
            (condition, arm): Entry(
                self.cell(condition, arm).set_index("seed")["cost"],
                self._trained_on[condition, arm],
                overlaps[condition],
                self.copies(condition, arm),
            )
            for condition in self.conditions
            for arm in self.ranking(condition)
        }

    @functools.cached_property
    def verdicts(self) -> Verdicts:
        """The planned comparisons, with the arms paired by seed."""
        return Verdicts(self.entries, self._pairs, self.experiments, self.manifest.margin)

    def lead_interval(self, pair: ArmPair) -> tuple[float, float]:
        """Returns the interval of a pair's lead, within what the measure's range allows."""
        low, high = pair.interval
        if len(pair.conditions) > 1:  # that lead has no unit
            return low, high
        least, most = self.measure.bounds
        reach = max(most - least, abs(pair.difference.mean))
        return max(low, -reach), min(high, reach)

    def contenders(self, condition: str) -> list[str]:
        """Returns the arm with the best median, and those that are not decidedly worse than it.

        An arm that the study does not compare with the best must not have lost to any other.
        """
        if condition in self.mixed:
            return []
        (best, *others), pairs = self.ranking(condition), self.verdicts.within(condition)
        if self.copies(condition, best) or not math.isfinite(self.median(condition, best)):
            return []
        found = [best]
        for arm in (x for x in others if not self.copies(condition, x)):
            direct = [pair for pair in pairs if {pair.leader, pair.other} == {best, arm}]
            if not any(pair.decided and pair.other == arm for pair in direct or pairs):
                found.append(arm)
        return found

    def winner(self, condition: str) -> str | None:
        """Returns the arm that beats every other one that does not copy, if there is one."""
        rivals = {arm for arm in self.rivals[condition] if not self.copies(condition, arm)}
        pairs = self.verdicts.within(condition)
        wins = [pair.leader for pair in pairs if pair.decided and pair.other in rivals]
        return next((arm for arm in wins if wins.count(arm) == len(rivals) - 1), None)
