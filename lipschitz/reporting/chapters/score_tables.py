"""Tables of the final scores: by arm, by condition, and on every measure."""

import math

import numpy as np
import pandas as pd

from lipschitz.analysis import failures
from lipschitz.analysis.baselines import Baselines
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.labels import brief
from lipschitz.measures import Measure
from lipschitz.reporting import verdict
from lipschitz.reporting.chapters import constants
from lipschitz.reporting.document import Table
from lipschitz.store.baselines import COLUMNS, FITTED

MOST_ROWS = 10
_MOST_ACROSS = 6
_REAL = "(real data)"


def headline(study: Comparison) -> Table:
    """Returns a lone condition's main measures: of the arms, the best baseline and real data."""
    (condition,), baselines = study.conditions, Baselines(study)
    measures = _known(study, [study.measure, *(x for x in study.scored.values() if x.headline)])
    best = baselines.best(condition)
    fitted: tuple[str, ...] = (best,) if best else ()
    if best and best != COLUMNS and any(x.name == "valid_share" for x in measures):
        fitted += (COLUMNS,)  # They show what keeping a table's rules is worth.
    rows = _rows(study, baselines, condition, measures, fitted)
    floors = {x.label: baselines.floor(condition, x.name) for x in measures}
    interval = any(math.isfinite(floor.low) for floor in floors.values())
    if interval:
        rows.append({"Arm": "(real data, from)"} | {label: x.low for label, x in floors.items()})
        rows.append({"Arm": "(real data, to)"} | {label: x.high for label, x in floors.items()})
    table = pd.DataFrame(rows)
    failed = {
        arm: f"{x.failed} of {x.runs}" for arm, x in failures.by_arm(study, study.runs).items()
    }
    table["failed runs"] = table["Arm"].map(failed).fillna("")
    brackets = {arm: constants.in_words(study, condition, arm) for arm in study.ranking(condition)}
    if any(brackets.values()):
        table["Lipschitz constant"] = table["Arm"].map(brackets).fillna("")
    caption = f"Final medians over seeds, from the best arm down.{_sample_size(study)}"
    if interval:
        caption += " A sample of real data falls between the last two rows 99 times in 100."
    return Table("headline", table, caption, MOST_ROWS + 7)


def by_arm(study: Comparison) -> Table:
    """Returns, for a lone condition, each arm's settings and the range of its results."""
    (condition,) = study.conditions
    rows = []
    has_ratios = False
    for arm in study.manifest.arms:
        runs = study.cell(condition, arm.name)
        done = runs[runs["status"] == "done"]
        values = study.measure.sign * runs["cost"].sort_values()
        median = study.median(condition, arm.name)
        floor = done.get(study.measure.floor, pd.Series(dtype=float)).median()
        has_ratio = floor > 0 and study.measure.least is not None  # not if the floor is only noise
        has_ratios |= has_ratio
        rows.append(
            {
                "Arm": arm.name,
                "Settings": brief(
                    arm.constraint | study.chosen(condition, arm.name) | arm.differences
                ),
                "Median": median,
                "Best": values.iloc[0] if len(values) else math.nan,
                "Worst": values.iloc[-1] if len(values) else math.nan,
                "Floor": floor,
                "Ratio": median / floor if has_ratio else math.nan,
                "Diverged": f"{len(runs) - len(done)} of {len(runs)}",
                "Seconds": done["train_seconds"].median(),
            }
        )
    table = pd.DataFrame(rows).dropna(axis=1, how="all")
    ratio = "the ratio of its median to the floor, " if has_ratios else ""
    caption = (
        f"Final {study.measure.label} over seeds, {ratio}and the median time that a run spent in "
        "training steps."
    )
    return Table("summary", table, caption)


def by_condition(study: Comparison) -> Table:
    """Returns each arm's median in each of several conditions."""
    baselines = Baselines(study)
    rows = [
        [
            study.title(condition),
            *(study.median(condition, arm) for arm in study.arms),
            baselines.value(condition, baselines.best(condition) or ""),
            study.floor(condition),
            verdict.outcome(study, condition),
        ]
        for condition in study.conditions
    ]
    references = ["Best baseline", "Floor"]
    table = pd.DataFrame(rows, columns=["Condition", *study.arms, *references, "Clear winner"])
    caption = f"Median final {study.measure.label} over seeds.{_sample_size(study)}"
    if len(study.arms) > _MOST_ACROSS >= len(table):  # too wide for the page, so turn it
        medians = np.array([row[1:-1] for row in rows]).T
        names = [*study.arms, "(best baseline)", _REAL]
        turned = pd.DataFrame(medians, names, [row[0] for row in rows])
        turned = turned.dropna(how="all").rename_axis("Arm").reset_index()
        return Table("summary", turned, caption, MOST_ROWS + 4)
    table = table.drop(columns=[x for x in references if table[x].isna().to_numpy().all()])
    return Table(
        "summary", table if len(study.arms) > 1 else table.iloc[:, :-1], caption, MOST_ROWS
    )


def every_measure(study: Comparison, name: str, measures: list[Measure], caption: str) -> Table:
    """Returns the medians of some measures in every condition, with the baselines."""
    baselines, measures, rows = Baselines(study), _known(study, measures), []
    for condition in study.conditions if measures else ():
        best = baselines.best(condition)
        fitted = () if not best else FITTED if len(study.conditions) == 1 else (best,)
        found = _rows(study, baselines, condition, measures, fitted)
        rows += [{"Condition": study.title(condition)} | row for row in found]
    return Table(name, pd.DataFrame(rows), caption)


def _known(study: Comparison, measures: list[Measure]) -> list[Measure]:
    """Returns those that some compared run has, each once."""
    values = study.runs.reindex(columns=list(study.scored))
    return [
        x for x in dict.fromkeys(measures) if x == study.measure or values[x.name].notna().any()
    ]


def _rows(
    study: Comparison,
    baselines: Baselines,
    condition: str,
    measures: list[Measure],
    fitted: tuple[str, ...],
) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = [
        {"Arm": arm, **{x.label: study.median(condition, arm, x.name) for x in measures}}
        for arm in study.ranking(condition)
    ]
    rows += [
        {
            "Arm": f"({name})",
            **{x.label: baselines.value(condition, name, x.name) for x in measures},
        }
        for name in fitted
    ]
    floors = {x.label: baselines.floor(condition, x.name).value for x in measures}
    if any(map(math.isfinite, floors.values())):
        rows.append({"Arm": _REAL, **floors})
    return rows


def _sample_size(study: Comparison) -> str:
    sizes = {x.examples for x in study.scorings if study.key in x.columns} - {0}
    if len(sizes) != 1:
        return ""
    return f" The {study.measure.label} is scored on {sizes.pop():,} held-out examples."
