"""Stability, signs of trouble, and quality against time."""

import functools
from collections.abc import Iterator

import pandas as pd

from lipschitz.analysis import stability
from lipschitz.analysis.baselines import Baselines
from lipschitz.analysis.comparison import Comparison
from lipschitz.measures import Measure
from lipschitz.reporting import rows
from lipschitz.reporting.advice import symptoms
from lipschitz.reporting.chapters import robustness
from lipschitz.reporting.chapters.selection import without_lone_condition
from lipschitz.reporting.document import Block, Figure, Heading, Paragraph, Table
from lipschitz.reporting.drawings import curves
from lipschitz.store.records import RAW_CURVE

_MOST_ROWS = 60
_MOST_PANELS = 9


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields the chapter, if there is a result or a warning, and that on settings that work."""
    warnings = symptoms(study)
    if warnings or len(study.runs):
        yield Heading("Stability and time")
    yield from (Paragraph(text, warning=True) for text in warnings)
    if conditions := [condition for condition in study.conditions if study.ranking(condition)]:
        baselines = Baselines(study)
        limits = {c: stability.threshold(study, baselines, c) for c in conditions}
        raw = stability.has_raw_curves(study)
        drawn = [c for c in conditions if rows.has_curve(study, c, RAW_CURVE)]
        if raw and drawn:
            yield _raw_curves(study, drawn[:_MOST_PANELS])
        yield from _tables(study, limits, raw)
        curved = [(c, x) for c, x in limits.items() if rows.has_curve(study, c, study.key)]
        if curved and not study.without_curve(study.key):
            yield _against_time(study, dict(curved[:_MOST_PANELS]))
    yield from robustness.chapter(study)


def _tables(study: Comparison, limits: dict[str, float], raw: bool) -> Iterator[Table]:
    steadiness = []
    speed = []
    for condition, limit in limits.items():
        for arm in study.ranking(condition):
            found = stability.measures(study, condition, arm, limit, raw=raw)
            place = {"Condition": study.title(condition), "Arm": arm}
            failed = found.failures
            counts = {
                "Diverged": failed.diverged,
                "Collapsed": failed.collapsed,
                "Dead": failed.dead,
            }
            if "generator_reach" not in study.runs:
                del counts["Collapsed"]
            shares = {name: f"{total} of {failed.runs}" for name, total in counts.items()}
            medians = {
                "Spread": found.spread,
                "Relapse": found.relapse,
                "Oscillation": found.oscillation,
                "Spike": found.spike,
            }
            steadiness.append(place | shares | medians)
            row: dict[str, object] = {"Threshold": study.measure.sign * limit}
            row |= {"Steps": found.steps, "Seconds": found.seconds}
            row["Milliseconds a step"] = 1e3 * stability.seconds_a_step(study.cell(condition, arm))
            speed.append(place | row)

    yield _table(study, "stability", steadiness, _stability_caption(study, raw))
    yield _table(study, "time", speed, _time_caption(study))


def _stability_caption(study: Comparison, raw: bool) -> str:
    label = study.measure.label
    curve = "the raw generator's curve" if raw else f"the {label} at the evaluations"
    caption = (
        "First the runs that failed, in each way; dead means a dead critic. The spread is the "
        f"range of the final {label} in the middle half of the seeds. Then come medians over "
        f"seeds: by how much {curve} ends worse than its best; its mean move in the later half, "
        "beyond the trend; and the largest critic gradient, as a multiple of those around it. "
        "Less is steadier, and a diverged run counts as infinite."
    )
    if not raw and any(facts.splits for facts in study.data):
        caption += (
            " Not every run has a curve of its raw generator. Evaluations are few, and an average "
            "of the generator's weights hides its swings."
        )
    return caption


def _time_caption(study: Comparison) -> str:
    rule = "nine tenths of the way from the untrained networks to the best arm's median"
    if study.manifest.threshold is not None:
        rule = "Study.threshold"
    elif Baselines(study):
        rule = (
            "nine tenths of the way to the best arm's median, from one Gaussian or, if no arm "
            "beats that, from the untrained networks"
        )
    if study.manifest.threshold is None:
        rule += ", and wide enough for the middle half of that arm's seeds"
    return (
        f"The median steps and training seconds until the {study.measure.label} first passes the "
        f"threshold, which is {rule}. A run that failed, or that ended short of it, counts as "
        "\N{INFINITY}, and so the median is that if half the runs are."
    )


def _raw_curves(study: Comparison, conditions: list[str]) -> Figure:
    """Draws a panel for each arm of a lone condition, or else a panel for each condition."""
    label = "raw debiased W1"
    tables = [rows.curves(study, c, study.ranking(c), RAW_CURVE) for c in conditions]
    if len(study.conditions) == 1:
        tables = [table.assign(panel=table["series"]) for table in tables]
        draw = functools.partial(curves.by_arm, arms=study.arms, label=label)
    else:
        titles = map(study.title, conditions)
        tables = [table.assign(condition=x) for table, x in zip(tables, titles, strict=True)]
        measure = Measure(RAW_CURVE, label)
        draw = functools.partial(curves.by_condition, arms=study.arms, measure=measure)
    caption = (
        "The generator as it trains, without any average of its weights, one line a seed. This is "
        "a quick debiased W1 to a few validation examples: read its moves, and rank arms by the "
        "final scores. A line that zigzags is an oscillation."
    )
    if len(conditions) < len(study.conditions):
        caption += f" These are {len(conditions)} of the {len(study.conditions)} conditions."
    return Figure("raw_generator", rows.joined(tables), draw, caption)


def _table(study: Comparison, name: str, found: list[dict], caption: str) -> Table:
    table = pd.DataFrame(found).dropna(axis=1, how="all")
    return Table(name, without_lone_condition(study, table), caption, _MOST_ROWS)


def _against_time(study: Comparison, limits: dict[str, float]) -> Figure:
    tables = []
    for condition, limit in limits.items():
        own = []
        for arm in study.ranking(condition):
            if (pace := stability.seconds_a_step(study.cell(condition, arm))) > 0:
                curve = rows.median_curves(study, condition, [arm])
                own.append(curve.assign(seconds=pace * curve["step"].astype(float)))
        own.append(rows.level("threshold", study.measure.sign * limit))
        tables += [table.assign(condition=study.title(condition)) for table in own]
    draw = functools.partial(curves.against_time, arms=study.arms, measure=study.measure)
    caption = (
        f"The median {study.measure.label} against the time spent in training steps, at each arm's "
        "median pace, in a band from the lowest seed to the highest. An arm with cheaper steps "
        "ends sooner: compare the arms along a vertical line for equal budgets of time."
    )
    if any("Training.critic_warmup" in study.record(run).settings for run in study.runs["run"]):
        caption += " A warm-up's long steps count at that pace too, so early times are too short."
    if len(limits) < len(study.conditions):
        caption += f" These are {len(limits)} of the {len(study.conditions)} conditions."
    return Figure("quality_against_time", rows.joined(tables), draw, caption)
