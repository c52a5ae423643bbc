"""Stability, signs of trouble, and quality against time."""

import math
from collections.abc import Iterator

import pandas as pd

from lipschitz.analysis import stability
from lipschitz.analysis.baselines import Baselines
from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting import plots, style
from lipschitz.reporting.advice import symptoms
from lipschitz.reporting.document import Block, Figure, Heading, Paragraph, Table

_MOST_ROWS = 60
_MOST_PANELS = 9


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields the chapter, if there is a result or a warning."""
    warnings = symptoms(study)
    if warnings or len(study.runs):
        yield Heading("Stability and time")
    yield from (Paragraph(text, warning=True) for text in warnings)
    if conditions := [condition for condition in study.conditions if study.ranking(condition)]:
        baselines = Baselines(study)
        limits = {c: stability.threshold(study, baselines, c) for c in conditions}
        yield from _tables(study, limits)
        curved = [(c, x) for c, x in limits.items() if plots.has_curve(study, c, study.key)]
        if curved and not study.without_curve(study.key):
            yield _against_time(study, dict(curved[:_MOST_PANELS]))


def _tables(study: Comparison, limits: dict[str, float]) -> Iterator[Table]:
    steadiness, speed = [], []
    trials = {} if study.stopped else dict(list(study.trials.groupby(["condition", "arm"])["cost"]))
    for condition, limit in limits.items():
        for arm in study.ranking(condition):
            found = stability.measures(study, condition, arm, limit)
            place = {"Condition": study.title(condition), "Arm": arm}
            shares = {
                name.title(): f"{found[name]} of {found['runs']}"
                for name in ("diverged", "collapsed", "dead")
                if not math.isnan(found[name])
            }
            names = ("spread", "relapse", "oscillation", "spike")
            steadiness.append(place | shares | {name.title(): found[name] for name in names})
            row: dict[str, object] = {"Threshold": study.measure.sign * limit}
            row |= {"Steps": found["steps"], "Seconds": found["seconds"]}
            row["Milliseconds a step"] = 1e3 * stability.seconds_a_step(study.cell(condition, arm))
            if (costs := trials.get((condition, arm))) is not None and math.isfinite(limit):
                row["Settings that work"] = f"{(costs <= limit).sum()} of {len(costs)}"
            speed.append(place | row)

    yield _table(study, "stability", steadiness, _stability_caption(study))
    yield _table(study, "time", speed, _time_caption(study))


def _stability_caption(study: Comparison) -> str:
    label = study.measure.label
    caption = (
        f"The spread is the range of the final {label} in the middle half of the seeds. Then come "
        f"medians over seeds: how much worse the final {label} is than the run's best; its mean "
        "move between late evaluations, beyond the trend; and the largest critic gradient, as a "
        "multiple of those around it. Less is steadier, and a diverged run counts as infinite."
    )
    return f"First the runs that failed, in each way; dead means a dead critic. {caption}"


def _time_caption(study: Comparison) -> str:
    rule = "nine tenths of the way from the untrained networks to the best arm's median"
    if study.manifest.threshold is not None:
        rule = "Study.threshold"
    elif Baselines(study):
        rule = "the better score of one Gaussian and of independent columns"
    caption = (
        f"The median steps and training seconds until the {study.measure.label} first passes the "
        f"threshold, which is {rule}. A run that failed, or that ended short of it, counts as "
        "\N{INFINITY}."
    )
    if len(study.trials) and not study.stopped:
        caption += " A setting of the sweep works if its validation median passes it too."
    return caption


def _table(study: Comparison, name: str, rows: list[dict], caption: str) -> Table:
    table = pd.DataFrame(rows).dropna(axis=1, how="all")
    return Table(name, study.without_lone_condition(table), caption, _MOST_ROWS)


def _against_time(study: Comparison, limits: dict[str, float]) -> Figure:
    lone = len(study.conditions) == 1
    axes = [style.canvas(2.4, 5).subplots()] if lone else style.panels(len(limits), 1.8, 3)
    for panel, (condition, limit) in zip(axes, limits.items(), strict=True):
        for arm in study.ranking(condition):
            if (pace := stability.seconds_a_step(study.cell(condition, arm))) > 0:
                plots.median_curve(panel, study, condition, arm, pace)
        plots.floor_line(panel, study.measure.sign * limit)
        plots.scale_for_measure(panel, study)
        panel.set_title(style.wrapped(study.title(condition), 38), size=7)
    style.label(axes, "seconds of training", study.measure.label)
    style.legend(style.figure_of(axes), study.arms, "threshold")
    caption = (
        f"The median {study.measure.label} against the time spent in training steps, at each arm's "
        "median pace, in a band from the lowest seed to the highest. An arm with cheaper steps "
        "ends sooner: compare the arms along a vertical line for equal budgets of time."
    )
    if "@CriticWarmup" in study.manifest.settings:
        caption += " A warm-up's long steps count at that pace too, so early times are too short."
    if len(limits) < len(study.conditions):
        caption += f" These are {len(limits)} of the {len(study.conditions)} conditions."
    return Figure("quality_against_time", style.figure_of(axes), caption)
