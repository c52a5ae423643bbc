"""The answer to the question: is my arm better than its rivals?"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from lipschitz.analysis import contenders, pairs
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.verdicts import ArmPair, Verdict

_SAME_TIME = 0.1  # as a share


@dataclasses.dataclass(frozen=True, kw_only=True)
class Focus:
    """How the arm under study stands to its rivals, over all conditions.

    Attributes:
        is_usable: Whether it neither copies the training set nor mostly diverges.
        better_than: The rivals that it beats.
        worse_than: Those that beat it.
        equivalent_to: Those within the study's margin of it.
        level_with: Those that the runs cannot tell from it.
        win: Its largest lead in one condition. One that is decided comes before any other.
        loss: Likewise a rival's.
        rival: The best of those that beat it, or else of those level with it, or else of all.
        time: Its training time over that rival's, in the median over seeds; or NaN.
        time_differs: Whether that is notably far from 1, with every seed on the same side.
    """

    arm: str
    is_usable: bool
    better_than: tuple[str, ...]
    worse_than: tuple[str, ...]
    equivalent_to: tuple[str, ...]
    level_with: tuple[str, ...]
    win: ArmPair | None
    loss: ArmPair | None
    rival: str
    time: float
    time_differs: bool

    @property
    def advised(self) -> str:
        """The arm to use. A rival stands until the arm under study has beaten it."""
        if self.is_usable and not (self.worse_than or self.equivalent_to or self.level_with):
            return self.arm
        return self.rival


def find(study: Comparison, arm: str) -> Focus:
    """Returns how an arm stands to all others."""
    found = {x.other if x.leader == arm else x.leader: x for x in pairs.overall(study)}
    rivals = [rival for rival in contenders.order(study) if rival in found]

    def those(verdict: Verdict) -> tuple[str, ...]:
        return tuple(rival for rival in rivals if found[rival].verdict is verdict)

    worse_than = tuple(x for x in those(Verdict.BETTER) if found[x].leader == x)
    # A rival that copies or mostly diverges is no reason to do without the arm.
    usable = [rival for rival in rivals if contenders.is_usable(study, rival)]
    equals = [x for x in usable if found[x].verdict in (Verdict.EQUIVALENT, Verdict.UNDECIDED)]
    rival = (worse_than or equals or usable or rivals)[0]
    times = _time_ratios(study, arm, rival)
    time = float(np.median(times)) if len(times) else math.nan
    local = [x for x in pairs.verdicts(study).pairs if x.size > 0 and not x.leader_copies]
    return Focus(
        arm=arm,
        is_usable=contenders.is_usable(study, arm),
        better_than=tuple(x for x in those(Verdict.BETTER) if found[x].leader == arm),
        worse_than=worse_than,
        equivalent_to=tuple(x for x in those(Verdict.EQUIVALENT) if x in usable),
        level_with=tuple(x for x in those(Verdict.UNDECIDED) if x in usable),
        win=_largest(study, [pair for pair in local if pair.leader == arm]),
        loss=_largest(study, [pair for pair in local if pair.other == arm]),
        rival=rival,
        time=time,
        time_differs=abs(time - 1) > _SAME_TIME and not times.min() <= 1 <= times.max(),
    )


def _largest(study: Comparison, found: Sequence[ArmPair]) -> ArmPair | None:
    """Data sets differ in scale, so a lead counts as a share of the scores on its own data."""
    scores = study.runs[study.key].abs().groupby(study.runs["condition"].map(study.problem)).mean()

    def size(pair: ArmPair) -> tuple[bool, float]:
        scale = scores[study.problem(pair.conditions[0])]
        return pair.decided, pair.size / (scale if scale > 0 else 1)

    return max(found, key=size, default=None)


def _time_ratios(study: Comparison, arm: str, rival: str) -> pd.Series:
    """Returns the arm's training time over the rival's, for each seed on which both finished."""
    done = study.runs[(study.runs["status"] == "done") & (study.runs["train_seconds"] > 0)]
    own, theirs = (
        done[done["arm"] == name].set_index(["condition", "seed"])["train_seconds"]
        for name in (arm, rival)
    )
    return (own / theirs).dropna()
