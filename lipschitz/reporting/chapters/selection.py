"""Which conditions and runs are drawn in detail."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from lipschitz.analysis.comparison import Comparison
from lipschitz.data.space import Space
from lipschitz.reporting import style
from lipschitz.reporting.document import Paragraph

_MOST_IN_DETAIL = 3
_MOST_CELLS_IN_DETAIL = 9  # arms times conditions


class Shown(NamedTuple):
    """A condition that is drawn in detail, with the endings of its figures' names and captions."""

    condition: str
    suffix: str
    where: str


class MedianRun(NamedTuple):
    """What an arm's median run saved at its end."""

    arm: str
    title: str
    arrays: dict[str, np.ndarray]
    space: Space


def scenes(study: Comparison) -> list[Shown]:
    """Returns the conditions that have results; of many, the first and perhaps the last."""
    if len(study.conditions) == 1:
        return [Shown(study.conditions[0], "", "")] if len(study.runs) else []
    found = [
        Shown(condition, f"_{number}", f" Condition: {study.title(condition)}.")
        for number, condition in enumerate(study.conditions, 1)
        if study.ranking(condition)
    ]
    if len(found) <= _MOST_IN_DETAIL and len(found) * len(study.arms) <= _MOST_CELLS_IN_DETAIL:
        return found
    two_fit = len(found) > 1 and 2 * len(study.arms) <= _MOST_CELLS_IN_DETAIL
    return [found[0], found[-1]] if two_fit else found[:1]


def viewed_scenes(study: Comparison) -> list[tuple[Shown, list[MedianRun]]]:
    """Returns the scenes in which a run is done, each with its arms' median runs."""

    def view(arm: str, run: pd.Series) -> MedianRun:
        space = Space.from_json(study.record(run["run"]).data["space"])
        return MedianRun(
            arm, style.wrapped(f"{arm}, seed {run['seed']}"), study.snapshot(run["run"]), space
        )

    typical = [(scene, study.typical_runs(scene.condition)) for scene in scenes(study)]
    return [(scene, [view(*item) for item in runs.items()]) for scene, runs in typical if runs]


def scene_note(study: Comparison) -> Iterator[Paragraph]:
    """Says so if a chapter draws only some of the conditions."""
    if (shown := len(scenes(study))) < (total := len(study.conditions)):
        yield Paragraph(f"This chapter draws {shown} of the {total} conditions.")
