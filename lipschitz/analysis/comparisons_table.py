"""The verdict as data: comparisons.csv."""

from collections.abc import Iterator

import pandas as pd

from lipschitz.analysis import baselines, pairs
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.verdicts import ArmPair

POOLED = "all"
_COLUMNS = ["condition", "arm", "other", "lead", "low", "high", "winner", "verdict", "seeds", "p"]


def comparisons(study: Comparison) -> pd.DataFrame:
    """Returns a row for each planned pair of arms, and for each arm beside each fitted baseline."""
    return pd.DataFrame(list(_rows(study)), columns=_COLUMNS)


def _rows(study: Comparison) -> Iterator[list[object]]:
    # The arm under study comes first, then the others in their order, and then the baselines.
    order = sorted(study.arms, key=lambda arm: arm != study.manifest.focus)
    for verdicts in (pairs.verdicts(study), *baselines.verdicts(study).values()):
        for pair in (*verdicts.pairs, *verdicts.pooled):
            arm = next(x for x in order if x in (pair.leader, pair.other))
            yield _row(study, pair, arm)


def _row(study: Comparison, pair: ArmPair, arm: str) -> list[object]:
    scopes = {str(name): getattr(name, "scope", name) for name in study.arms}
    _, low, high = pairs.lead(study, pair)
    if arm == pair.leader:
        other = pair.other
        lead = [pair.difference.mean, low, high]
    else:
        other = pair.leader
        lead = [-pair.difference.mean, -high, -low]
    return [
        POOLED if pair.is_pooled else pair.conditions[0],
        scopes[arm],
        scopes.get(other, other),
        *lead,
        scopes.get(pair.leader, pair.leader) if pair.decided else "",
        pair.verdict.value,
        pair.difference.seeds,
        pair.p,
    ]
