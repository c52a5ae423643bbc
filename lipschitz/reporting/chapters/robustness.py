"""How much each arm depends on being tuned: the share of its settings that work."""

import functools
from collections.abc import Iterator

import pandas as pd

from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.robustness import WorkingShare, working_shares
from lipschitz.reporting import rows
from lipschitz.reporting.chapters.selection import without_lone_condition
from lipschitz.reporting.document import Block, Figure, Heading, Table
from lipschitz.reporting.drawings import tuning
from lipschitz.reporting.drawings.marks import Element

_MOST_ROWS = 60
_MOST_PANELS = 9


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields the chapter, if any arm was tuned."""
    if not (shares := working_shares(study)):
        return
    yield Heading("How many settings work?")
    yield _figure(study, shares)
    yield _table(study, shares)


def _table(study: Comparison, shares: list[WorkingShare]) -> Table:
    table = pd.DataFrame(
        {
            "Condition": study.title(share.condition),
            "Arm": share.arm,
            "Threshold": share.threshold,
            "Tried": share.tried,
            "Work": share.working,
            "Unknown": share.unknown,
            "Share": share.working / share.tried,
            "95% from": share.interval[0],
            "to": share.interval[1],
        }
        for share in shares
    )
    rule = "lies nine tenths of the way from a simple model to the best trial of any arm"
    if study.manifest.threshold is not None:
        rule = "is Study.threshold"
    caption = (
        "The settings with which each search began. One works if it did not fail, and its median "
        f"validation {study.measure.label} passes the threshold, which {rule}. The interval takes "
        "them for random draws from the arm's ranges, so for a grid it is only a guide."
    )
    if table["Unknown"].any():
        caption += (
            " A setting that halving stopped short of the threshold is unknown: the share leaves "
            "it out of those that work, and the interval allows for either end. Without "
            "Sweep.halving, none is unknown."
        )
    else:
        table = table.drop(columns="Unknown")
    return Table("settings_that_work", without_lone_condition(study, table), caption, _MOST_ROWS)


def _figure(study: Comparison, shares: list[WorkingShare]) -> Figure:
    conditions = list(dict.fromkeys(share.condition for share in shares))
    shown = conditions[:_MOST_PANELS]
    data = rows.joined(
        rows.part(
            share.arm,
            Element.SHARE,
            condition=study.title(share.condition),
            value=[share.working / share.tried],
            low=share.interval[0],
            high=share.interval[1],
            unknown=share.unknown / share.tried,
        )
        for share in shares
        if share.condition in shown
    )
    draw = functools.partial(tuning.working_shares, arms=study.arms)
    caption = (
        "The share of each arm's settings that are known to work, with its 95% interval. The "
        "higher it is, the less the arm depends on tuning, within the ranges that it was given."
    )
    if any(share.unknown for share in shares):
        caption += " The broad band is the settings that were stopped too early to tell."
    if len(shown) < len(conditions):
        caption += f" These are {len(shown)} of the {len(conditions)} conditions."
    return Figure("settings_that_work", data, draw, caption)
