"""How Lipschitz each constraint's critic really is, at the end of training."""

import functools
import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from lipschitz.analysis import aims, estimates
from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting import rows
from lipschitz.reporting.chapters import critic, real_data
from lipschitz.reporting.chapters.selection import (
    MedianRun,
    Shown,
    median_runs,
    without_lone_condition,
)
from lipschitz.reporting.document import Block, Figure, Heading, Paragraph, Table, number
from lipschitz.reporting.drawings import critic as drawings
from lipschitz.text import listing

_COLUMNS = {
    "aim": "Aims at",
    "near_data": "Slope near the data",
    "lower": "Constant from",
    "upper": "to",
    "ratio": "Upper / lower",
    "exact": "Exact in the box",
    "steep_share": "Share too steep",
}
_MOST_ROWS = 36


def _row(study: Comparison, condition: str, arm: str) -> dict[str, object]:
    slopes = estimates.slopes(study, condition, arm)
    values = {heading: getattr(slopes, field) for field, heading in _COLUMNS.items()}
    return {"Condition": study.title(condition), "Arm": arm, **values}


def in_words(study: Comparison, condition: str, arm: str) -> str:
    """Returns "3.1 to 8.6", or "3.1 or more" if no upper bound is valid; "" if nothing is known."""
    slopes = estimates.slopes(study, condition, arm)
    lower = slopes.lower
    upper = slopes.upper
    if math.isnan(lower):
        return ""
    if not math.isfinite(upper):
        return f"{number(lower, 2)} or more"
    return " to ".join(dict.fromkeys([number(lower, 2), number(upper, 2)]))


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields a table of the final brackets and, for data in the plane, where critics are steep."""
    found = [_row(study, c, arm) for c in study.conditions for arm in study.ranking(c)]
    table = pd.DataFrame(found).dropna(axis=1, how="all")
    if _COLUMNS["lower"] not in table:
        return
    yield Heading("How Lipschitz is each critic really?")
    yield Paragraph(
        "The Wasserstein loss asks for a critic whose slope is at most some constant everywhere, "
        "and most constraints aim at one. A critic's Lipschitz constant, its steepest slope "
        "anywhere, is no less than the steepest that a search found, and no more than a certified "
        "bound."
    )
    caption = (
        "The final critics, as medians over seeds. The slope near the data is the mean between "
        "real and generated examples."
    )
    if _COLUMNS["exact"] in table:
        caption += (
            " The box is the smallest that holds the data. In it the constant is exact, and is "
            "the lower end."
        )
    if _COLUMNS["steep_share"] in table:
        caption += " The share is that of its area where the slope exceeds the aim."
    if _COLUMNS["aim"] in table and table[_COLUMNS["aim"]].isna().any():
        caption += " A dash for the aim marks a constraint that has none."
    yield Table("lipschitz", without_lone_condition(study, table), caption, _MOST_ROWS)
    for shown, medians in median_runs(study)[:1]:
        if all("surface_slopes" in median.arrays for median in medians):
            yield _slope_map(study, shown, medians)


def _slope_map(study: Comparison, shown: Shown, medians: list[MedianRun]) -> Figure:
    tables = []
    without_aim = []
    for median in medians:
        unit = aims.of_arm(study, shown.condition, median.arm)
        if math.isnan(unit):
            without_aim.append(median.arm)
            unit = float(np.median(median.arrays["surface_slopes"])) or 1.0
        tables.append(critic.grid(median, "surface_slopes").assign(unit=unit))
        tables.append(real_data.in_plane(median, critic.MOST_REAL_POINTS))
    caption = "The slope of each arm's median critic over the plane, with real data in black."
    if len(without_aim) < len(medians):
        caption += (
            " It is a multiple of the constant that the arm aims at, so where it is red, the "
            "critic breaks its constraint."
        )
    if without_aim:
        caption += (
            f" There is no aim for {listing(without_aim)}: there it is a multiple of the map's "
            "median slope, and red breaks nothing."
        )
    caption += real_data.caption(medians)
    draw = functools.partial(drawings.slope_map, labels=medians[0].space.column_names)
    return Figure(f"slope_map{shown.suffix}", rows.joined(tables), draw, caption + shown.where)
