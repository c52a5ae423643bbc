"""Which conditions and runs are drawn in detail."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from lipschitz.analysis.comparison import Comparison
from lipschitz.data.space import Space
from lipschitz.reporting.document import Paragraph

_MOST_IN_DETAIL = 3
_MOST_CELLS_IN_DETAIL = 9  # arms times conditions


class Shown(NamedTuple):
    """A condition that is drawn in detail, with the endings of its figures' names and captions."""

    condition: str
    suffix: str
    where: str


class MedianRun(NamedTuple):
    """What an arm's median run saved at its end.

    Attributes:
        arrays: Its snapshot.
        real: The real examples that the report may show, if there are any.
    """

    arm: str
    title: str
    arrays: dict[str, np.ndarray]
    space: Space
    real: dict[str, np.ndarray]


def shown_conditions(study: Comparison, *, every: bool = False) -> list[Shown]:
    """Returns the conditions with results; of many, only one or two, unless `every` is set."""
    if len(study.conditions) == 1:
        return [Shown(study.conditions[0], "", "")] if len(study.runs) else []
    found = [
        Shown(condition, f"_{number}", f" Condition: {study.title(condition)}.")
        for number, condition in enumerate(study.conditions, 1)
        if study.ranking(condition)
    ]
    few = len(found) <= _MOST_IN_DETAIL and len(found) * len(study.arms) <= _MOST_CELLS_IN_DETAIL
    if every or few:
        return found
    two_fit = len(found) > 1 and 2 * len(study.arms) <= _MOST_CELLS_IN_DETAIL
    return [found[0], found[-1]] if two_fit else found[:1]


def median_runs(study: Comparison, *, every: bool = False) -> list[tuple[Shown, list[MedianRun]]]:
    """Returns the shown conditions in which a run is done, each with its arms' median runs."""
    chosen = shown_conditions(study, every=every)
    typical = [(shown, study.typical_runs(shown.condition)) for shown in chosen]
    return [
        (shown, [saved_by(study, run["run"]) for run in runs.values()])
        for shown, runs in typical
        if runs
    ]


def saved_by(study: Comparison, run: str) -> MedianRun:
    """Returns what a run that is done saved at its end."""
    planned = study.results.runs[run].planned
    data = study.record(run).data
    assert data is not None
    title = f"{planned.arm}, seed {planned.seed}"
    return MedianRun(planned.arm, title, study.snapshot(run), data.space, study.real_examples(run))


def without_lone_condition(study: Comparison, table: pd.DataFrame) -> pd.DataFrame:
    """Drops a table's column Condition, if it has one and the study has a single condition."""
    if len(study.conditions) > 1:
        return table
    return table.drop(columns="Condition", errors="ignore")


def selection_note(study: Comparison) -> Iterator[Paragraph]:
    """Says so if a chapter draws only some of the conditions."""
    if (shown := len(shown_conditions(study))) < (total := len(study.conditions)):
        yield Paragraph(f"This chapter draws {shown} of the {total} conditions.")
