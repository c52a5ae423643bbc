"""How much each arm depends on being tuned: which settings work, and how others fail."""

import functools
from collections.abc import Iterator

import pandas as pd

from lipschitz.analysis import stability
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.foresight import Foresight, foresights
from lipschitz.analysis.importance import Importance, importances
from lipschitz.analysis.robustness import WorkingShare, are_mostly_unknown, working_shares
from lipschitz.reporting import advice, rows
from lipschitz.reporting.chapters.selection import without_lone_condition
from lipschitz.reporting.document import Block, Figure, Heading, Table, number
from lipschitz.reporting.drawings import tuning
from lipschitz.reporting.drawings.marks import Element

_MOST_ROWS = 60
_MOST_PANELS = 9


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields the chapter, if any arm was tuned."""
    if not (shares := working_shares(study)):
        return
    yield Heading("How many settings work?")
    if not are_mostly_unknown(shares):
        yield _figure(study, shares)
    yield _table(study, shares)
    yield _failures(study, shares)
    if weights := importances(study):
        yield _importance(study, weights)
    if warnings := foresights(study):
        yield _foresight(warnings)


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


def _failures(study: Comparison, shares: list[WorkingShare]) -> Table:
    found = []
    for share in shares:
        row = {
            "Condition": study.title(share.condition),
            "Arm": share.arm,
            "Tried": share.tried,
            "Stopped early": share.stopped,
            "Diverged": share.diverged,
            "Collapsed": share.collapsed,
            "Dead": share.dead,
            "Any": share.failed,
        }
        if swing := stability.trial_oscillation(study, share.condition, share.arm):
            row |= {"Oscillation": swing.value, "95% from": swing.low, "to": swing.high}
        found.append(row)
    table = without_lone_condition(study, pd.DataFrame(found))
    caption = "How those settings failed. One can both collapse and have a dead critic."
    if table["Stopped early"].any():
        caption += " One that halving stopped early is not judged for collapse, which may pass."
    else:
        table = table.drop(columns="Stopped early")
    if "Oscillation" in table:
        caption += (
            " The oscillation is that of the raw generator, as the interquartile mean of the "
            "settings that did not fail."
        )
    return Table("settings_that_fail", table, caption, _MOST_ROWS)


def _importance(study: Comparison, weights: list[Importance]) -> Table:
    table = pd.DataFrame(
        {
            "Condition": study.title(weight.condition),
            "Arm": weight.arm,
            "Setting": weight.setting,
            "Share explained": round(weight.share, 2),
        }
        for weight in weights
    )
    caption = (
        "Which setting matters most, within the ranges that were searched. The trials are ranked "
        f"by their {study.measure.label}, and sorted into four groups by one setting. The share "
        "is that of the ranks' variance which those groups explain, beyond chance."
    )
    return Table("settings_that_matter", without_lone_condition(study, table), caption, _MOST_ROWS)


def _foresight(warnings: list[Foresight]) -> Table:
    table = pd.DataFrame(
        {
            "Warning": advice.NAMES[warning.symptom],
            "Failed, with it": f"{warning.warned_failed} of {warning.warned}",
            "Failed, without it": f"{warning.spared_failed} of {warning.spared}",
            "p": number(warning.p, 2),
            "Beats chance": "yes" if warning.beats_chance else "not shown",
        }
        for warning in warnings
    )
    caption = (
        "Does a warning, after a quarter of a trial's steps, foretell that the trial will diverge, "
        "collapse or end with a dead critic? The test compares trials only within one arm and "
        "condition, and is corrected for the number of warnings."
    )
    return Table("warnings_foresight", table, caption)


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
