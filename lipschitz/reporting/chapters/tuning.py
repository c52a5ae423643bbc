"""How the swept settings were chosen."""

import functools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.labels import brief
from lipschitz.analysis.trials import stopped_runs, tried
from lipschitz.reporting import rows
from lipschitz.reporting.chapters import search
from lipschitz.reporting.chapters.selection import Shown, shown_conditions, without_lone_condition
from lipschitz.reporting.document import Block, Figure, Heading, Paragraph, Table
from lipschitz.reporting.drawings import tuning as drawings
from lipschitz.reporting.drawings.marks import Element
from lipschitz.text import count

_PANELS_A_FIGURE = 18


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields the chapter, if any tuning run has ended."""
    if (trials := tried(study)).empty:
        return
    seeds = study.ended.loc[study.ended["phase"] == "tune", "seed"].nunique()
    yield Heading("Tuning")
    text = (
        f"Each setting is trained on {count(seeds, 'tuning seed')} and scored on the validation "
        f"split. Once all have ended, the one with the best median {study.measure.label} is "
        "trained again on the study's own seeds, which no choice has seen."
    )
    if stopped_runs(study):
        text += (
            " By successive halving, all settings were trained briefly, and only the best for "
            "longer. So a setting that starts slowly can lose, and the score of one that was "
            "stopped says little of where it would have ended."
        )
    if not study.manifest.complete:
        text += " Tuning has not ended: the best here is the best so far."
    yield Paragraph(text)
    for shown in shown_conditions(study) or [Shown(trials["condition"].iloc[0], "", "")]:
        if len(own := trials[trials["condition"] == shown.condition]):
            yield from _sensitivity(study, shown, own)
            yield from () if own["stopped"].any() else search.figures(study, shown, own)
    reached = trials["steps"].where(trials["stopped"], np.inf)
    best_first = trials.iloc[np.lexsort([trials["cost"], -reached])]
    table = pd.DataFrame(
        {
            "Rank": best_first.groupby(["condition", "arm"]).cumcount() + 1,
            "Condition": best_first["condition"].map(study.title),
            "Arm": best_first["arm"],
            "Setting": best_first["swept"].map(brief),
            f"Median {study.measure.label}": study.measure.sign * best_first["cost"],
            "Diverged": best_first["diverged"],
        }
    ).sort_values("Rank", kind="stable")
    if stopped_runs(study):
        table.insert(4, "Steps", best_first["steps"])
    table = without_lone_condition(study, table)
    caption = "The settings by their rank within an arm, on the validation split."
    yield Table("tuning", table, caption, most_rows=max(15, (table["Rank"] == 1).sum()))


def _sensitivity(study: Comparison, shown: Shown, trials: pd.DataFrame) -> Iterator[Figure]:
    """Yields a panel for each arm and swept setting, in as many figures as that takes."""
    pairs = [(arm, key) for arm in study.arms for key in _keys(trials[trials["arm"] == arm])]
    for part, start in enumerate(range(0, len(pairs), _PANELS_A_FIGURE), 1):
        named = shown._replace(suffix=f"{shown.suffix}_part_{part}") if start else shown
        yield _panels(study, named, trials, pairs[start : start + _PANELS_A_FIGURE])


def _panels(
    study: Comparison, shown: Shown, trials: pd.DataFrame, pairs: list[tuple[str, str]]
) -> Figure:
    data = rows.joined(_trials(study, trials[trials["arm"] == arm], key) for arm, key in pairs)
    draw = functools.partial(drawings.sensitivity, arms=study.arms, measure=study.measure)
    caption = (
        f"Each marker is one setting's median validation {study.measure.label}, against one "
        "swept value, and the ring marks the best. On a grid, a line joins the best at each value, "
        "and is flat if the value matters little. A cross on the edge is a setting with no score."
    )
    if stopped_runs(study):
        caption += " A small hollow marker is a setting that was stopped early."
    return Figure(f"tuning{shown.suffix}", data, draw, caption + shown.where)


def _keys(trials: pd.DataFrame) -> list[str]:
    return list(dict.fromkeys(key for swept in trials["swept"] for key in swept))


def _trials(study: Comparison, trials: pd.DataFrame, key: str) -> pd.DataFrame:
    """Returns a row for each of an arm's trials that sets `key`, with that setting as `x`."""
    trials = trials[[key in swept for swept in trials["swept"]]]
    scored = np.isfinite(trials["cost"])
    table = rows.part(
        trials["arm"].iloc[0],
        Element.TRIAL,
        run=[rows.run_name(study, run, with_seed=False) for run in trials["run"]],
        setting=key,
        x=pd.Series([swept[key] for swept in trials["swept"]], trials.index, object),
        value=study.measure.sign * trials["cost"].where(scored),
    )
    table.loc[trials["stopped"] & scored, "element"] = Element.STOPPED.value
    return table
