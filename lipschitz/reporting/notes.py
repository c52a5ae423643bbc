"""Remarks on how a study was trained and scored, which cast no doubt on its answer."""

import collections

from lipschitz.analysis.baselines import Baselines
from lipschitz.analysis.comparison import Comparison
from lipschitz.measures import DEFAULT_MEASURE
from lipschitz.text import listing


def notes(study: Comparison) -> list[str]:
    """Returns what the runs noted, and what a newer way of scoring would add to this study."""
    arms = collections.defaultdict(list)
    for run in study.results.runs.values():
        for note in run.record.notes:
            arms[note].append(run.planned.arm)
    found = [f"For {listing(dict.fromkeys(names))}: {note}" for note, names in arms.items()]
    if study.key == "w1":
        found.append(
            f"This study ranks by plain W1, which rewards blur. Study.select_by = "
            f"{DEFAULT_MEASURE!r} ranks the stored runs by a measure that does not."
        )
    generates = any(data.splits for data in study.data)
    if generates and len(study.runs) and not Baselines(study):
        found.append("This folder has no baselines yet. Running the study again adds them.")
    return found
