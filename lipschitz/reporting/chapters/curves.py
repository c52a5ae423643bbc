"""Quality and losses over training, with every seed visible."""

import functools
import math
from collections.abc import Iterator

import pandas as pd

from lipschitz.analysis import aims
from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting import rows
from lipschitz.reporting.chapters.selection import Shown, selection_note, shown_conditions
from lipschitz.reporting.document import Block, Figure, Heading, Paragraph
from lipschitz.reporting.drawings import curves as drawings
from lipschitz.text import listing

_PANELS_A_FIGURE = 18
_MOST_FIGURES = 3
_ARMS_A_FIGURE = 5
_LOSSES = {
    "critic_gap": "critic gap",
    "penalty": "penalty",
    "critic_loss": "critic loss",
    "generator_loss": "generator loss",
    "generator_penalty": "generator penalty",
}
_GAPS = {"train_gap": "gap, training examples", "validation_gap": "gap, validation examples"}
_OWN_LOGS = ("constraint/", "augmentation/")
_NORMS = {
    "input_gradient_norm": "critic, to its input",
    "critic_gradient_norm": "critic loss, to weights",
    "generator_gradient_norm": "generator loss, to weights",
}


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields the chapters on quality and on losses."""
    if not (chosen := shown_conditions(study)):
        return
    yield Heading("Quality over training")
    if study.runs["seed"].nunique() > rows.MOST_SEEDS:
        yield Paragraph(f"Figures with a line a seed draw the first {rows.MOST_SEEDS} seeds.")
    if networks := sorted({x.features.name for x in study.scorings if x.features}):
        yield Paragraph(
            "The Fr\N{LATIN SMALL LETTER E WITH ACUTE}chet and kernel distances, precision and "
            f"recall compare images in the features of {listing(networks)}. They may be called "
            "FID and KID, and set beside published figures, only if that network is Inception."
        )
    if len(study.conditions) > 2 and not study.without_curve(study.key):
        yield from _all_conditions(study)
    for shown in chosen:
        measures = {key: measure.label for key, measure in study.measures.items()}
        caption = (
            "Quality at each evaluation, one line a seed. Lines that fan out mean that the seed "
            "matters, and one that turns back is a relapse."
        )
        if math.isfinite(study.floor(shown.condition)):
            caption += " A dashed line is what real data scores."
        yield from _by_arm(study, shown, "quality", measures, caption)

    yield Heading("Losses and gradient norms")
    yield from selection_note(study)
    for shown in chosen:
        caption = (
            "Means over each logging interval, one line a seed. The critic gap is mean f(real) "
            "\N{MINUS SIGN} mean f(fake); under the Wasserstein loss, the critic loss is the "
            "penalty minus the gap. Each panel has its own scale, which the constraint sets: read "
            "the shapes, and never rank arms by these values."
        )
        yield from _by_arm(study, shown, "losses", _LOSSES, caption)
        caption = (
            "The critic gap at each evaluation, one line a seed. Where it rises on training "
            "examples and falls on validation ones, the critic is learning its examples by heart."
        )
        yield from _by_arm(study, shown, "overfitting", _GAPS, caption)
        caption = (
            "Gradient norms, one line a seed. Top: the mean slope of the critic between real and "
            "generated examples, with a dashed line at the constant that the arm aims at, if any. "
            "Below: the norm of each network's whole weight gradient, where spikes mark unsteady "
            "training."
        )
        yield from _by_arm(study, shown, "gradient_norms", _NORMS, caption)
        logged = study.logged_columns(shown.condition)
        if own := {c: c.partition("/")[2] for c in logged if c.startswith(_OWN_LOGS)}:
            caption = "The values that constraints and augmentations log, one line a seed."
            yield from _by_arm(
                study, shown, "constraint_logs", dict(list(own.items())[:6]), caption
            )


def _by_arm(
    study: Comparison, shown: Shown, name: str, labels: dict[str, str], caption: str
) -> Iterator[Figure]:
    """Yields figures with a column for each arm, and a row for each logged value in `labels`."""
    labels = {key: x for key, x in labels.items() if rows.has_curve(study, shown.condition, key)}
    if not labels:
        return
    tables = [_of_arm(study, shown.condition, arm, labels) for arm in study.arms]
    tables = [table for table in tables if len(table)]
    draw = functools.partial(
        drawings.grid,
        arms=study.arms,
        labels=labels,
        logarithmic=(*_NORMS, "w1", "frechet_distance"),
        shares_scale=name not in ("losses", "overfitting", "constraint_logs"),
    )
    if (study.runs["status"] == "diverged").any():
        caption += " A cross ends a run that diverged."
    across = math.ceil(len(tables) / math.ceil(len(tables) / _ARMS_A_FIGURE))
    for number, first in enumerate(range(0, len(tables), across), 1):
        part = f"_part_{number}" if first else ""
        data = rows.joined(tables[first : first + across])
        yield Figure(name + shown.suffix + part, data, draw, caption + shown.where)


def _of_arm(study: Comparison, condition: str, arm: str, labels: dict[str, str]) -> pd.DataFrame:
    """Returns an arm's curves and their levels, or nothing if it logs none of these values."""
    tables = [rows.curves(study, condition, [arm], key).assign(quantity=key) for key in labels]
    if not any(map(len, tables)):
        return pd.DataFrame()
    for key in labels:
        if key in study.measures:
            level = rows.level(rows.REAL_DATA, study.floor(condition, key))
            tables.append(level.assign(quantity=key))
        elif key == "input_gradient_norm":
            tables.append(
                rows.level("aim", aims.of_arm(study, condition, arm)).assign(quantity=key)
            )
    return rows.joined(tables).assign(panel=str(arm))


def _all_conditions(study: Comparison) -> Iterator[Figure]:
    conditions = [c for c in study.conditions if study.ranking(c)]
    draw = functools.partial(drawings.by_condition, arms=study.arms, measure=study.measure)
    starts = range(0, len(conditions), _PANELS_A_FIGURE)[:_MOST_FIGURES]
    for number, first in enumerate(starts, 1):
        shown = conditions[first : first + _PANELS_A_FIGURE]
        tables = []
        for condition in shown:
            curves = rows.curves(study, condition, study.arms, study.key)
            floor = rows.level(rows.REAL_DATA, study.floor(condition))
            tables += [table.assign(condition=study.title(condition)) for table in (curves, floor)]
        caption = (
            f"The {study.measure.label} at each evaluation, one line a seed, in conditions "
            f"{first + 1} to {first + len(shown)} of {len(study.conditions)}. "
            f"{'Lower' if study.measure.lower_is_better else 'Higher'} is better, and a cross ends "
            "a run that diverged."
        )
        if len(data := rows.joined(tables)):
            yield Figure(f"conditions_{number}", data, draw, caption)
