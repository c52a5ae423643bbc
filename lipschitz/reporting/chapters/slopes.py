"""How Lipschitz the critics are, and on a known pair how near they come to the truth."""

import functools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from lipschitz.analysis import aims
from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting import rows
from lipschitz.reporting.chapters.selection import (
    MedianRun,
    Shown,
    median_runs,
    selection_note,
    without_lone_condition,
)
from lipschitz.reporting.document import Block, Figure, Heading, Table
from lipschitz.reporting.drawings import critic, curves
from lipschitz.reporting.drawings.marks import Element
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
        if rows.has_curve(study, shown.condition, "lipschitz_lower"):
            yield brackets(study, shown)
        yield _slopes(study, shown, medians)


def _known_pairs(study: Comparison) -> Table:
    table = [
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
    return Table("known_pairs", without_lone_condition(study, pd.DataFrame(table)), caption)


def brackets(study: Comparison, shown: Shown) -> Figure:
    """Draws both ends of each run's bracket over training."""
    tables = []
    reasons: list[str] = []
    for arm in study.arms:
        own = [
            rows.curves(study, shown.condition, [arm], "lipschitz_lower"),
            rows.curves(study, shown.condition, [arm], "lipschitz_upper", Element.UPPER_BOUND),
            rows.level("aim", aims.of_arm(study, shown.condition, arm)),
        ]
        tables += [table.assign(panel=str(arm)) for table in own]
        runs = study.cell(shown.condition, arm)["run"]
        reasons += {f"{arm} ({why})" for run in runs if (why := study.record(run).no_bound)}
    draw = functools.partial(
        curves.by_arm, arms=study.arms, label="Lipschitz constant", logarithmic=True
    )
    caption = (
        "The critic's Lipschitz constant lies between the solid line, the steepest slope that a "
        "search found, and the dotted one, a certified bound. There is one pair a seed, and the "
        "dashed line is the constant that the arm aims at, if any. These are the quick methods; "
        "final values take stronger ones."
    )
    caption += f" No upper bound is valid for {listing(reasons)}." if reasons else ""
    return Figure(f"bracket{shown.suffix}", rows.joined(tables), draw, caption + shown.where)


def _slopes(study: Comparison, shown: Shown, medians: list[MedianRun]) -> Figure:
    tables = []
    for median in medians:
        for point, values in zip(_PLACES, median.arrays["slopes"], strict=True):
            place = {"panel": median.title, "point": point}
            tables.append(rows.part(median.arm, Element.CRITIC, **place, value=values))
            tables.append(rows.part(median.arm, Element.MEDIAN, **place, value=[np.median(values)]))
    draw = functools.partial(critic.slopes, arms=study.arms)
    caption = (
        "The final critic's slope at real, generated and interpolated points, for each arm's "
        "median seed, with a bar at the median. Each panel has its own scale."
    )
    return Figure(f"slopes{shown.suffix}", rows.joined(tables), draw, caption + shown.where)
