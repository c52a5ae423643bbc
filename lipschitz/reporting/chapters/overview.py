"""Page one's figure and its table: quality, stability and cost, arm by arm."""

import functools
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from lipschitz.analysis import (
    contenders,
    estimates,
    failures,
    faults,
    league,
    outcomes,
    stability,
)
from lipschitz.analysis.baselines import Baselines
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.robustness import working_shares
from lipschitz.analysis.trials import whole_runs
from lipschitz.measures import DEFAULT_MEASURE
from lipschitz.reporting import rows
from lipschitz.reporting.document import Figure, Table, number
from lipschitz.reporting.drawings import page_one
from lipschitz.reporting.drawings.marks import Element
from lipschitz.reporting.drawings.page_one import Question
from lipschitz.text import listing

_MOST_ARMS = 9


def figure(study: Comparison) -> Figure:
    """Returns quality, stability and the cost of faults side by side, as far as they are known."""
    conditions = _conditions(study)
    arms = _arms(study, conditions)
    quality = rows.scores(study, conditions)
    is_hidden = quality["series"].isin(set(study.arms) - set(arms))
    is_hidden &= quality["element"].isin([Element.FINAL.value, Element.MEDIAN.value])
    tables = [
        quality[~is_hidden].assign(panel=Question.QUALITY.value),
        _stability(study, conditions, arms).assign(panel=Question.STABILITY.value),
        _faults(study).assign(panel=Question.AGGREGATION.value),
    ]
    draw = functools.partial(
        page_one.overview,
        order=arms,
        arms=study.arms,
        measure=study.measure,
        is_relative=faults.is_relative(study.measure),
    )
    data = rows.joined(tables)
    direction = "Further left is better"
    if not study.measure.lower_is_better:
        direction = f"A higher {study.measure.label} is better"
    caption = f"A marker is one seed, and a bar the median. {direction}."
    if study.key == DEFAULT_MEASURE and len(conditions) == 1:
        caption += f" The {study.measure.label} is a distance from held-out data."
    finals = data.loc[data["element"] == Element.FINAL.value, "value"]
    if not np.isfinite(finals.to_numpy(float)).all():
        caption += " A cross diverged."
    if faults.effects(study) and len(contenders.conditions(study)) > 1:
        setting = _setting(study, conditions[0])
        caption += f" Quality and stability are under {setting}; the last panel pools all settings."
    return Figure("summary", data, draw, caption)


def table(study: Comparison) -> Table:
    """Returns each arm's score with its interval, its failures, its time and its constant."""
    conditions = _conditions(study)
    if len(conditions) == 1:
        return _in_one_condition(study, conditions[0])
    if places := league.standings(study):
        return _by_rank(study, places)
    cells = [(condition, arm) for condition in conditions for arm in study.ranking(condition)]
    found = [
        {"Condition": study.title(c), "Arm": _name(study, [c], arm), **_results(study, c, arm)}
        for c, arm in cells
    ]
    caption = "Interquartile means with 95% intervals."
    return Table("overview", _without_empty_columns(found), caption, _MOST_ARMS)


def _conditions(study: Comparison) -> list[str]:
    """A study of faults is not about its arms, so one right condition stands for them."""
    conditions = contenders.conditions(study)
    return conditions[:1] if faults.effects(study) else conditions


def _setting(study: Comparison, condition: str) -> str:
    return next((x.setting for x in faults.effects(study) if x.right_condition == condition), "")


def _arms(study: Comparison, conditions: Sequence[str]) -> list[str]:
    """Returns the best few arms, among which the arm under study always is."""
    order = study.ranking(conditions[0]) if len(conditions) == 1 else contenders.order(study)
    focus = study.manifest.focus
    if focus and focus in order[_MOST_ARMS:]:
        return [*order[: _MOST_ARMS - 1], focus]
    return order[:_MOST_ARMS]


def _stability(study: Comparison, conditions: Sequence[str], arms: Sequence[str]) -> pd.DataFrame:
    found = stability.oscillations(study, conditions)
    found = found[found["arm"].isin(arms) & found["oscillation"].notna()]
    if not np.isfinite(found["oscillation"]).any():
        return pd.DataFrame()
    tables = []
    for arm, own in found.groupby("arm", sort=False):
        names = [rows.run_name(study, run) for run in own["run"]]
        values = own["oscillation"]
        tables.append(rows.part(arm, Element.FINAL, run=names, seed=own["seed"], value=values))
        tables.append(rows.level(arm, values.median(), Element.MEDIAN))
    return rows.joined(tables)


def _faults(study: Comparison) -> pd.DataFrame:
    return rows.joined(
        rows.part(
            effect.arm,
            Element.FINAL,
            condition=effect.setting,
            fault=effect.fault,
            run=[f"{effect.arm}, {effect.fault}, seed {seed}" for seed in effect.change.index],
            seed=effect.change.index,
            value=effect.change,
        )
        for effect in faults.effects(study)
    )


def _in_one_condition(study: Comparison, condition: str) -> Table:
    arms = _arms(study, [condition])
    found = [{"Arm": _name(study, [condition], x), **_results(study, condition, x)} for x in arms]
    fitted = Baselines(study)
    if best := fitted.best(condition):
        found.append(
            {"Arm": f"({best})", study.measure.label: number(fitted.value(condition, best))}
        )
    if math.isfinite(floor := study.floor(condition)):
        found.append({"Arm": "(real data)", study.measure.label: number(floor)})
    standouts = outcomes.outcome(study, condition).standouts
    bold = frozenset((row, 1) for row, arm in enumerate(arms) if arm in standouts)
    caption = "Interquartile means with 95% intervals, in order of median."
    if faults.effects(study):
        under = listing(filter(None, [_setting(study, condition), "the right aggregation"]))
        caption = f"Interquartile means under {under}, with 95% intervals."
    elif len(arms) > 1:
        caption += " They may overlap where one arm beats another, since the tests pair the seeds."
    if bold:
        caption += " A bold arm beats another, and no arm beats it."
    caption += _how_many(study, arms)
    return Table("overview", _without_empty_columns(found), caption, bold=bold)


def _results(study: Comparison, condition: str, arm: str) -> dict[str, str]:
    value, low, high = estimates.score(study, condition, arm)
    score = number(value)
    if math.isfinite(value) and len(study.cell(condition, arm)) > 1:
        score += f" [{number(low)}, {number(high)}]"
    return {study.measure.label: score, **_costs(study, [condition], arm)}


def _by_rank(study: Comparison, places: list[league.Place]) -> Table:
    conditions = contenders.conditions(study)
    arms = _arms(study, conditions)
    found = []
    for place in (place for place in places if place.arm in arms):
        low, high = place.rank_interval
        rank = f"{place.rank:.1f} [{low:.1f}, {high:.1f}]"
        name = _name(study, conditions, place.arm)
        found.append({"Arm": name, "Mean rank": rank, **_costs(study, conditions, place.arm)})
    caption = "Ranks with uncorrected 95% intervals."
    caption += _how_many(study, [row["Arm"] for row in found])
    return Table("overview", _without_empty_columns(found), caption)


def _costs(study: Comparison, conditions: Sequence[str], arm: str) -> dict[str, str]:
    """Over several conditions, the time is the mean and the constant spans all of theirs."""
    failed = failures.among(study, pd.concat(study.cell(c, arm) for c in conditions))
    seconds = pd.Series([estimates.seconds(study, c, arm) for c in conditions]).mean()
    slopes = [estimates.slopes(study, condition, arm) for condition in conditions]
    lower = pd.Series([x.lower for x in slopes]).min()
    upper = pd.Series([x.upper for x in slopes]).max(skipna=False)
    if math.isnan(lower):
        constant = ""
    elif math.isfinite(upper):
        constant = "\N{EN DASH}".join(dict.fromkeys([number(lower, 2), number(upper, 2)]))
    else:
        constant = f"\N{GREATER-THAN OR EQUAL TO}{number(lower, 2)}"
    return {
        "Failed runs": f"{failed.failed}/{failed.runs}",
        "Failed trials": _failed_trials(study, conditions, arm),
        "Seconds": number(seconds, 2),
        "Lipschitz constant": constant,
    }


def _failed_trials(study: Comparison, conditions: Sequence[str], arm: str) -> str:
    """Only a search without halving has them. A trial is a setting, with all of its seeds."""
    runs = whole_runs(study)
    whole = set(runs.loc[runs["arm"] == arm, "condition"]) & set(conditions)
    shares = [x for x in working_shares(study) if x.arm == arm and x.condition in whole]
    if not shares:
        return ""
    return f"{sum(x.failed for x in shares)}/{sum(x.tried for x in shares)}"


def _name(study: Comparison, conditions: Sequence[str], arm: str) -> str:
    return f"{arm} (copies)" if any(study.copies(c, arm) for c in conditions) else arm


def _how_many(study: Comparison, shown: Sequence[str]) -> str:
    total = len(contenders.order(study))
    return f" These are {len(shown)} of {total} arms." if len(shown) < total else ""


def _without_empty_columns(found: list[dict[str, str]]) -> pd.DataFrame:
    table = pd.DataFrame(found).fillna("")
    return table.loc[:, (table != "").any()]
