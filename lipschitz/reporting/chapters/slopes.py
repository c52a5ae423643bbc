"""How Lipschitz the critics are, and on a known pair how near they come to the truth."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lipschitz.analysis import aims
from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting import plots, style
from lipschitz.reporting.chapters.selection import (
    MedianRun,
    Shown,
    median_runs,
    selection_note,
    without_lone_condition,
)
from lipschitz.reporting.document import Block, Figure, Heading, Table
from lipschitz.text import listing

_PLACES = ("real", "fake", "between")
_KNOWN = {
    "true_w1": "True W1",
    "critic_gap": "Critic gap",
    "gap_ratio": "Gap / W1",
    "gradient_cosine": "Cosine",
    "lipschitz_lower": "Lipschitz from",
    "lipschitz_upper": "to",
}


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields the bracket and the slopes for each condition."""
    if not (chosen := median_runs(study)):
        return
    yield Heading("The critic's slopes")
    if "true_w1" in study.runs:
        yield _known_pairs(study)
    yield from selection_note(study)
    for shown, medians in chosen:
        if plots.has_curve(study, shown.condition, "lipschitz_lower"):
            yield brackets(study, shown)
        yield _slopes(study, shown, medians)


def _known_pairs(study: Comparison) -> Table:
    rows = [
        {
            "Condition": study.title(condition),
            "Arm": arm,
            **study.cell(condition, arm).reindex(columns=list(_KNOWN)).median().rename(_KNOWN),
        }
        for condition in study.conditions
        for arm in study.ranking(condition)
    ]
    caption = (
        "The final critic against the truth, as medians over the seeds that did not diverge. The "
        "gap is a mean over the last steps, and its ratio is the final critic's on fresh points. A "
        "K-Lipschitz critic cannot have a gap above K times W1. The cosine, between its gradient "
        "and the true one at real points, says whether it would lead a generator the right way."
    )
    return Table("known_pairs", without_lone_condition(study, pd.DataFrame(rows)), caption)


def brackets(study: Comparison, shown: Shown) -> Figure:
    """Draws both ends of each run's bracket over training."""
    axes = style.panels(len(study.arms), 1.6, sharey=True)
    reasons: list[str] = []
    for panel, arm in zip(axes, study.arms, strict=True):
        plots.seed_curves(panel, study, shown.condition, arm, "lipschitz_lower")
        plots.seed_curves(panel, study, shown.condition, arm, "lipschitz_upper", dotted=True)
        plots.floor_line(panel, aims.of_arm(study, shown.condition, arm))
        panel.set_title(style.wrapped(arm))
        runs = study.cell(shown.condition, arm)["run"]
        reasons += {f"{arm} ({why})" for run in runs if (why := study.record(run).no_bound)}
    style.logarithmic(*axes)
    style.label(axes, "step", "Lipschitz constant")
    caption = (
        "The critic's Lipschitz constant lies between the solid line, the steepest slope that a "
        "search found, and the dotted one, a certified bound. There is one pair a seed, and the "
        "dashed line is the constant that the arm aims at, if any. These are the quick methods; "
        "final values take stronger ones."
    )
    caption += f" No upper bound is valid for {listing(reasons)}." if reasons else ""
    return Figure(f"bracket{shown.suffix}", style.figure_of(axes), caption + shown.where)


def _slopes(study: Comparison, shown: Shown, medians: list[MedianRun]) -> Figure:
    axes = style.panels(len(medians), 1.5)
    for panel, median in zip(axes, medians, strict=True):
        colour, slopes = style.colour(study.arms, median.arm), median.arrays["slopes"]
        jitter = np.linspace(-0.25, 0.25, slopes.shape[1])
        for position, values in enumerate(slopes):
            panel.plot(position + jitter, values, ".", color=colour, ms=2, mew=0, alpha=0.6)
            panel.plot(position + np.array([-0.35, 0.35]), [np.median(values)] * 2, "k", lw=0.8)
        panel.set_xticks(range(len(_PLACES)), _PLACES)
        panel.set_title(median.title)
    style.label(axes, "point", "gradient norm")
    caption = (
        "The final critic's slope at real, generated and interpolated points, for each arm's "
        "median seed, with a bar at the median. Each panel has its own scale."
    )
    return Figure(f"slopes{shown.suffix}", style.figure_of(axes), caption + shown.where)
