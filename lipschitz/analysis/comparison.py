"""The runs of a stored study, gathered by arm and condition. Other modules find things in them."""

import functools
import math
from typing import Any

import numpy as np
import pandas as pd

from lipschitz.analysis.labels import arm_names, briefs, labelled
from lipschitz.measures import COPYING_SCORES, Measure, is_copying
from lipschitz.store.records import Record
from lipschitz.store.results import Results

AGGREGATION_KEY = "Training.aggregation"

# Marks a function of a study that is costly, and that many parts of one report ask for.
remembered = functools.lru_cache(maxsize=1)


class Comparison:
    """The ended runs of a study, with a cost for each. It holds the data, and decides nothing.

    Attributes:
        arms: By their labels, as they are called everywhere in this object.
        audit: The audit of the aggregation conventions, if there is one.
        scorings: Those of every run.
        data: What each run that has begun knows of its data.
        scored: Every measure that some run has, by name.
        measures: Those that can rank.
        ended: The runs that are done or diverged, of both phases, as in results.csv.
        runs: Those of them that confirm, and so are compared.
        mixed: The conditions whose arms trained on different data, with the arms of each data set.
        faulty: The conditions that set a faulty convention of aggregation.
        log: Gives a run's metrics.csv, by step.
    """

    def __init__(self, results: Results) -> None:
        names = arm_names(results)
        results = labelled(results)
        self.results = results
        self.manifest = results.manifest
        self.arms: list[str] = list(names.values())
        self.audit = results.folder.audit()
        if self.audit is not None:
            self.audit["arm"] = [str(names.get(arm, arm)) for arm in self.audit["arm"]]
        self.conditions = list(self.manifest.conditions)
        self.faulty = [
            condition
            for condition, values in self.manifest.conditions.items()
            if values.get(AGGREGATION_KEY) in self.manifest.faults
        ]
        self.key = self.manifest.select_by
        self.scorings = [scoring for run in results.runs.values() for scoring in run.scorings]
        self.data = [run.record.data for run in results.runs.values() if run.record.data]
        self.scored = {self.key: Measure(self.key, self.key)}
        self.scored |= {m.name: m for x in self.scorings for m in x.measures}
        self.measures = {name: measure for name, measure in self.scored.items() if measure.ranks}
        self.measure = self.measures[self.key]
        self.ended = _ended_runs(results.results, self.measure)
        self.runs = self.ended[self.ended["phase"] == "confirm"]
        self._cells = dict(list(self.runs.groupby(["condition", "arm"])))
        self._titles = briefs(self.manifest.conditions)
        self._copiers = {x for x in self._cells if is_copying(self.copying_scores(*x))}
        self.log = functools.lru_cache(2048)(lambda run: results.runs[run].log().set_index("step"))
        groups = {condition: self._arms_by_data(condition) for condition in self.conditions}
        self.mixed = {condition: found for condition, found in groups.items() if len(found) > 1}
        self._swept = {
            (run.condition, run.arm): run.swept
            for run in self.manifest.runs
            if run.phase == "confirm"
        }

    def _arms_by_data(self, condition: str) -> list[list[str]]:
        groups: dict[str, list[str]] = {}
        for arm in self.arms:
            if (condition, arm) in self._cells:
                groups.setdefault(self.trained_on(condition, arm), []).append(arm)
        return list(groups.values())

    def trained_on(self, condition: str, arm: str) -> str:
        """Returns a key that arms with results share if they have the same data."""
        return self.record(self.cell(condition, arm)["run"].iloc[0]).trained_on

    def cell(self, condition: str, arm: str) -> pd.DataFrame:
        """Returns the compared runs of an arm in a condition, a row a seed."""
        return self._cells.get((condition, arm), self.runs.iloc[:0])

    def finals(self, condition: str, arm: str, key: str | None = None) -> pd.Series:
        """Returns the known final values of a measure. If it ranks, diverged runs are the worst."""
        key = key or self.key
        runs = self.cell(condition, arm)
        values = self.diagnostic(runs, key)
        if key in self.measures:
            lost = values.isna() if key == self.key else runs["status"] == "diverged"
            values = values.mask(lost, self.measures[key].sign * math.inf)
        return values.dropna()

    def median(self, condition: str, arm: str, key: str | None = None) -> float:
        """Returns the median of those, or NaN."""
        values = self.finals(condition, arm, key)
        return float(np.median(values)) if len(values) else math.nan

    def ranking(self, condition: str) -> list[str]:
        """Returns the arms with results, from the best median on. Those that copy come last."""
        arms = [arm for arm in self.arms if (condition, arm) in self._cells]
        costs = {arm: self.cell(condition, arm)["cost"].to_numpy() for arm in arms}
        return sorted(
            arms, key=lambda x: (self.copies(condition, x), np.median(costs[x]), costs[x].mean())
        )

    def copies(self, condition: str, arm: str) -> bool:
        """Whether an arm's samples replay the training set, on its median seed."""
        return (condition, arm) in self._copiers

    def copying_scores(self, condition: str, arm: str) -> dict[str, float]:
        """Returns the medians by which that is judged."""
        runs = self.cell(condition, arm)
        return {name: self.diagnostic(runs, name).median() for name in COPYING_SCORES}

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

    def diagnostic(self, runs: pd.DataFrame, name: str) -> pd.Series:
        """Returns a diagnostic of some runs; NaN where they do not have it."""
        return runs[name].astype(float) if name in runs else pd.Series(math.nan, runs.index)

    def problem(self, condition: str) -> str:
        """Returns a key that conditions share if their scores are on one scale."""
        runs = self.runs.loc[self.runs["condition"] == condition, "run"]
        return self.results.runs[runs.iloc[0]].problem if len(runs) else ""


def _ended_runs(table: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """Returns the rows of results.csv that are done or diverged, each with its "cost"."""
    table = table.reindex(columns=table.columns.union([measure.name], sort=False))
    costs = (measure.sign * table[measure.name]).fillna(math.inf)
    rows = table.reindex(columns=list(COPYING_SCORES)).astype(float).to_dict("records")
    copies = np.array([is_copying(row) for row in rows], bool)
    costs[copies & (table["phase"] == "tune")] = math.inf  # The search counted them so too.
    return table.assign(cost=costs)[table["status"].isin(["done", "diverged"])]
