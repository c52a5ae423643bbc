"""How much each arm depends on being tuned: the share of its settings that work."""

from collections.abc import Iterator

import pandas as pd

from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.robustness import WorkingShare, working_shares
from lipschitz.reporting import style
from lipschitz.reporting.chapters.selection import without_lone_condition
from lipschitz.reporting.document import Block, Figure, Heading, Table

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
    arms = list(dict.fromkeys(share.arm for share in shares))
    axes = style.panels(len(shown), 0.6 + 0.2 * len(arms), 3, sharex=True, sharey=True)
    panels = dict(zip(shown, axes, strict=True))
    for share in (share for share in shares if share.condition in panels):
        panel = panels[share.condition]
        row = arms.index(share.arm)
        colour = style.colour(study.arms, share.arm)
        known = share.working / share.tried
        panel.plot(share.interval, [row, row], color=colour, lw=0.9)
        if share.unknown:
            ends = [known, known + share.unknown / share.tried]
            panel.plot(ends, [row, row], color=colour, lw=5, alpha=0.3, solid_capstyle="butt")
        panel.plot(known, row, style.marker(study.arms, share.arm), color=colour, mew=0)
    for condition, panel in panels.items():
        panel.set_yticks(range(len(arms)), [style.clipped(arm, 28) for arm in arms])
        panel.set(xlim=(-0.03, 1.03), ylim=(len(arms) - 0.5, -0.5))
        panel.set_title(style.wrapped(study.title(condition), 38), size=7)
    style.label(axes, "share of settings that work", "")
    caption = (
        "The share of each arm's settings that are known to work, with its 95% interval. The "
        "higher it is, the less the arm depends on tuning, within the ranges that it was given."
    )
    if any(share.unknown for share in shares):
        caption += " The broad band is the settings that were stopped too early to tell."
    if len(shown) < len(conditions):
        caption += f" These are {len(shown)} of the {len(conditions)} conditions."
    return Figure("settings_that_work", style.figure_of(axes), caption)
