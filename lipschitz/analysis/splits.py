"""How far the seeds of a condition share their examples, which the intervals must allow for."""

import numpy as np

from lipschitz.analysis.comparison import Comparison
from lipschitz.data.splitting import Splitting


def splitting(study: Comparison, condition: str) -> Splitting:
    """Returns whether each of a condition's seeds is tested on examples of its own."""
    runs = study.runs.loc[study.runs["condition"] == condition, "run"]
    if runs.empty or not (data := study.record(runs.iloc[0]).data):
        return Splitting.FIXED
    is_tested = all(x.split == "test" for x in study.results.runs[runs.iloc[0]].scorings)
    return data.splitting if is_tested else Splitting.FIXED


def overlap(study: Comparison, condition: str) -> float:
    """Returns the number of examples that a seed is scored on, over that of all others."""
    if splitting(study, condition) is not Splitting.BY_SEED:
        return 0.0
    overlaps = []
    for name in study.runs.loc[study.runs["condition"] == condition, "run"]:
        run = study.results.runs[name]
        assert run.record.data is not None
        sizes = run.record.data.splits
        scored = max((x.examples for x in run.scorings if study.key in x.columns), default=0)
        scored = scored or sizes["test"]
        overlaps.append(scored / (sizes["train"] + sizes["test"] - scored))
    return float(np.mean(overlaps))
