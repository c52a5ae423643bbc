"""How the swept settings were chosen."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.labels import brief
from lipschitz.analysis.trials import stopped_runs, tried
from lipschitz.reporting import plots, style
from lipschitz.reporting.chapters import search
from lipschitz.reporting.chapters.selection import Shown, shown_conditions, without_lone_condition
from lipschitz.reporting.document import Block, Figure, Heading, Paragraph, Table
from lipschitz.text import count, short

_MOST_IN_A_GRID = 12  # values of one setting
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
        named = shown._replace(suffix=shown.suffix + f"_part_{part}" * (part > 1))
        yield _panels(study, named, trials, pairs[start : start + _PANELS_A_FIGURE])


def _panels(
    study: Comparison, shown: Shown, trials: pd.DataFrame, pairs: list[tuple[str, str]]
) -> Figure:
    axes = style.panels(len(pairs), 1.6, most_columns=3, sharey=True)
    for panel, (arm, key) in zip(axes, pairs, strict=True):
        rows = trials[trials["arm"] == arm]
        _draw_trials(panel, study, arm, key, rows[[key in swept for swept in rows["swept"]]])
    plots.scale_for_measure(axes[0], study, typical=trials["cost"].quantile(0.1))
    style.label(axes, "", study.measure.label)
    for panel, (arm, key) in zip(axes, pairs, strict=True):
        panel.set(title=style.wrapped(arm), xlabel=style.wrapped(key, 34))
    caption = (
        f"Each marker is one setting's median validation {study.measure.label}, against one "
        "swept value, and the ring marks the best. On a grid, a line joins the best at each value, "
        "and is flat if the value matters little. A cross on the edge is a setting with no score."
    )
    caption += " A small hollow marker is a setting that was stopped early." * bool(
        stopped_runs(study)
    )
    return Figure(f"tuning{shown.suffix}", style.figure_of(axes), caption + shown.where)


def _keys(trials: pd.DataFrame) -> list[str]:
    return list(dict.fromkeys(key for swept in trials["swept"] for key in swept))


def _draw_trials(panel: Axes, study: Comparison, arm: str, key: str, trials: pd.DataFrame) -> None:
    values = [swept[key] for swept in trials["swept"]]
    numeric = all(type(value) in (int, float) for value in values)
    codes, names = pd.factorize(pd.Series(map(short, values)))
    x = np.array(values if numeric else codes, float)
    costs, sign = trials["cost"].to_numpy(), study.measure.sign
    early = trials["stopped"].to_numpy() & np.isfinite(costs)
    colour, marker = style.colour(study.arms, arm), style.marker(study.arms, arm)
    panel.plot(x[early], sign * costs[early], marker, color=colour, mfc="none", ms=2.5, mew=0.4)
    status = np.where(np.isfinite(costs), "done", "diverged")
    finished = pd.DataFrame({"status": status, study.key: sign * costs})[~early]
    plots.final_values(panel, study, arm, finished, x[~early])
    costs = np.where(early, np.inf, costs)
    best = pd.Series(costs).groupby(x).min()
    if len(_keys(trials)) == 1 or len(best) < min(
        len(costs), _MOST_IN_A_GRID
    ):  # else the other values scatter it
        panel.plot(sign * best[np.isfinite(best)], color=colour, lw=0.8)
    if np.isfinite(costs.min()):
        panel.plot(
            x[costs.argmin()], sign * costs.min(), "o", mfc="none", mec="black", ms=8, mew=0.8
        )
    if not numeric:
        panel.set_xticks(range(len(names)), [style.wrapped(name, 14) for name in names])
        panel.set_xlim(-0.5, len(names) - 0.5)
    elif 0 < 8 * x.min() < x.max():
        style.logarithmic(panel, which="x")
    if numeric and len(names) <= 5:
        panel.set_xticks(best.index, [f"{value:g}" for value in best.index])
