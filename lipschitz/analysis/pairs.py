"""Sets up a study's comparisons of two arms, and gives the verdict on each."""

import dataclasses
import functools
from collections.abc import Sequence

from lipschitz.analysis import splits
from lipschitz.analysis.comparison import Comparison, remembered
from lipschitz.analysis.statistics import Estimate
from lipschitz.analysis.verdicts import ArmPair, Entries, Entry, Verdicts, planned_pairs


@remembered
def verdicts(study: Comparison) -> Verdicts:
    """Returns the planned comparisons, with the arms paired by seed."""
    planned = planned_pairs(study.arms, study.manifest.focus)
    return tested(study, entries(study), planned, study.manifest.margin)


def tested(
    study: Comparison, entries: Entries, planned: Sequence[tuple[str, str]], margin: float | None
) -> Verdicts:
    """Tests some pairs. Runs with faulty aggregation are not pooled with right ones."""
    has_right_runs = len(study.faulty) < len(study.conditions)
    unpooled = study.faulty if has_right_runs else []
    return Verdicts(entries, planned, experiments(study), margin, unpooled)


@functools.lru_cache(maxsize=32)
def verdicts_on(study: Comparison, key: str, focus: str | None) -> Verdicts:
    """Returns the comparisons on a measure that can rank: of one arm with the others, or of all."""
    if key == study.key and focus == study.manifest.focus:
        return verdicts(study)
    scored = {}
    for (condition, arm), entry in entries(study).items():
        costs = study.measures[key].sign * study.finals(condition, arm, key)
        if len(costs):
            seeds = study.cell(condition, arm).loc[costs.index, "seed"]
            scored[condition, arm] = dataclasses.replace(entry, costs=costs.set_axis(seeds))
    margin = study.manifest.margin if key == study.key else None
    return tested(study, scored, planned_pairs(study.arms, focus), margin)


def overall(study: Comparison) -> list[ArmPair]:
    """Returns each planned pair once: over all conditions, or in the one experiment that has it."""
    found: dict[frozenset[str], ArmPair] = {}
    for pair in (*verdicts(study).pooled, *verdicts(study).pairs):
        found.setdefault(frozenset([pair.leader, pair.other]), pair)
    return list(found.values())


def lead(study: Comparison, pair: ArmPair) -> Estimate:
    """Returns a pair's lead, with its interval cut to what the measure's range allows."""
    estimate = Estimate(pair.difference.mean, *pair.interval)
    if pair.is_pooled:  # That lead has no unit.
        return estimate
    least, most = study.measure.bounds
    reach = max(most - least, abs(estimate.value))
    return estimate.within(-reach, reach)


def comparable(study: Comparison) -> list[tuple[str, str]]:
    """Returns the planned pairs whose arms trained on the same data in every condition."""

    def are_ever_apart(first: str, second: str) -> bool:
        return any(
            sum(first in group or second in group for group in groups) > 1
            for groups in study.mixed.values()
        )

    return [x for x in planned_pairs(study.arms, study.manifest.focus) if not are_ever_apart(*x)]


@remembered
def entries(study: Comparison) -> dict[tuple[str, str], Entry]:
    """Returns what each arm brings to the comparisons, by condition and arm."""
    found = {}
    for condition in study.conditions:
        overlap = splits.overlap(study, condition)
        for arm in study.ranking(condition):
            found[condition, arm] = Entry(
                costs=study.cell(condition, arm).set_index("seed")["cost"],
                data=study.trained_on(condition, arm),
                overlap=overlap,
                copies=study.copies(condition, arm),
            )
    return found


@remembered
def experiments(study: Comparison) -> list[list[str]]:
    """Returns the conditions, grouped where they differ only by rounding, as other devices do."""
    groups: dict[str, list[str]] = {}
    for condition in study.conditions:
        cells = {arm: study.cell(condition, arm) for arm in study.arms}
        runs = {arm: study.results.runs[x["run"].iloc[0]] for arm, x in cells.items() if len(x)}
        key = repr({arm: (run.deciding_settings, run.problem) for arm, run in runs.items()})
        known = runs and all(run.record.settings for run in runs.values())
        groups.setdefault(key if known else condition, []).append(condition)
    return list(groups.values())
