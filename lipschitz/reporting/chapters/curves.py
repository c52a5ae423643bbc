"""Quality and losses over training, with every seed visible."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from lipschitz.analysis import aims
from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting import plots, style
from lipschitz.reporting.chapters.selection import Shown, selection_note, shown_conditions
from lipschitz.reporting.document import Block, Figure, Heading, Paragraph
from lipschitz.text import listing

_PANELS_A_FIGURE = 18
_MOST_FIGURES = 3
_ARMS_A_FIGURE = 5
_LOSSES = {
    "critic_gap": "critic gap",
    "penalty": "penalty",
    "critic_loss": "critic loss",
    "generator_loss": "generator loss",
}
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
    if study.runs["seed"].nunique() > plots.MOST_SEEDS:
        yield Paragraph(f"Figures with a line a seed draw the first {plots.MOST_SEEDS} seeds.")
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
            "Gradient norms, one line a seed. Top: the mean slope of the critic between real and "
            "generated examples, with a dashed line at the constant that the arm aims at, if any. "
            "Below: the norm of each network's whole weight gradient, where spikes mark unsteady "
            "training."
        )
        yield from _by_arm(study, shown, "gradient_norms", _NORMS, caption)
        logged = study.logged_columns(shown.condition)
        if own := {c: c.partition("/")[2] for c in logged if c.startswith("constraint/")}:
            caption = "The values that the constraints log themselves, one line a seed."
            yield from _by_arm(
                study, shown, "constraint_logs", dict(list(own.items())[:6]), caption
            )


def _by_arm(
    study: Comparison, shown: Shown, name: str, rows: dict[str, str], caption: str
) -> Iterator[Figure]:
    """Yields figures with a column for each arm, and a row for each of the logged values `rows`."""
    rows = {key: x for key, x in rows.items() if plots.has_curve(study, shown.condition, key)}
    if not rows:
        return
    loggers = [
        arm
        for arm in study.arms
        if any(rows.keys() & set(study.log(run)) for run in study.cell(shown.condition, arm)["run"])
    ]
    across = math.ceil(len(loggers) / math.ceil(len(loggers) / _ARMS_A_FIGURE))
    for first in range(0, len(loggers), across):
        arms = loggers[first : first + across]
        figure = style.canvas(
            min(0.8 + 1.0 * len(rows), 8), min(0.6 + 2.6 * len(arms), style.WIDTH)
        )
        sharing = "none" if name in ("losses", "constraint_logs") else "row"
        grid = figure.subplots(len(rows), len(arms), squeeze=False, sharex="col", sharey=sharing)  # type: ignore[call-overload]
        for row, (column, label) in zip(grid, rows.items(), strict=True):
            for panel, arm in zip(row, arms, strict=True):
                plots.seed_curves(panel, study, shown.condition, arm, column)
                _label_if_flat(panel)
                if column in study.measures:
                    plots.floor_line(panel, study.floor(shown.condition, column))
                elif column == "input_gradient_norm":
                    plots.floor_line(panel, aims.of_arm(study, shown.condition, arm))
            row[0].set_ylabel(style.wrapped(label, 16))
            if column in (*_NORMS, "w1", "frechet_distance"):
                style.logarithmic(*row)
        for top, bottom, arm in zip(grid[0], grid[-1], arms, strict=True):
            top.set_title(style.wrapped(arm))
            bottom.set_xlabel("step")
        figure.align_ylabels()
        part = f"_part_{first // across + 1}" if first else ""
        diverged = (study.runs["status"] == "diverged").any()
        crosses = " A cross ends a run that diverged." if diverged else ""
        yield Figure(name + shown.suffix + part, figure, caption + crosses + shown.where)


def _label_if_flat(panel: Axes) -> None:
    """Puts words in place of a level line, such as the penalty of an arm that has none."""
    values = {float(y) for line in panel.lines for y in np.asarray(line.get_ydata())}
    if len(values) == 1 and len(panel.get_shared_y_axes().get_siblings(panel)) == 1:
        for line in panel.lines:
            line.set_visible(False)
        panel.set_yticks([])
        panel.text(0.5, 0.5, f"always {values.pop():g}", ha="center", transform=panel.transAxes)


def _all_conditions(study: Comparison) -> Iterator[Figure]:
    starts = range(0, len(study.conditions), _PANELS_A_FIGURE)[:_MOST_FIGURES]
    for number, first in enumerate(starts, 1):
        conditions = study.conditions[first : first + _PANELS_A_FIGURE]
        axes = style.panels(len(conditions), 1.35 if len(conditions) > 3 else 2.4, most_columns=3)
        for panel, condition in zip(axes, conditions, strict=True):
            for arm in study.arms:
                plots.seed_curves(panel, study, condition, arm, study.key)
            plots.floor_line(panel, study.floor(condition))
            plots.scale_for_measure(panel, study)
            panel.set_title(style.wrapped(study.title(condition), 38), size=7)
        style.label(axes, "step", study.measure.label)
        floors = any(math.isfinite(study.floor(condition)) for condition in conditions)
        style.legend(style.figure_of(axes), study.arms, "floor (real data)" * floors)
        caption = (
            f"The {study.measure.label} at each evaluation, one line a seed, in conditions "
            f"{first + 1} to {first + len(conditions)} of {len(study.conditions)}. "
            f"{'Lower' if study.measure.lower_is_better else 'Higher'} is better, and a cross ends "
            "a run that diverged."
        )
        yield Figure(f"conditions_{number}", style.figure_of(axes), caption)
