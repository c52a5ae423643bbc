"""The comparisons that a study planned, and what the runs say of each."""

import dataclasses
import enum
import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from lipschitz.analysis import statistics


@dataclasses.dataclass(frozen=True)
class Entry:
    """The results of an arm or a baseline in one condition.

    Attributes:
        costs: By seed.
        data: What it was trained on. Two entries that differ in this are not compared.
        overlap: Of its seeds' data.
        copies: Whether its samples replay the training set, so that it cannot win.
    """

    costs: pd.Series
    data: str = ""
    overlap: float = 0.0
    copies: bool = False


Entries = Mapping[tuple[str, str], Entry]  # by condition and name


class Verdict(enum.StrEnum):
    """What can be said of two arms."""

    BETTER = "better"
    EQUIVALENT = "equivalent"
    COPIES = "ahead, but copies"
    UNDECIDED = "cannot tell"


@dataclasses.dataclass(frozen=True, kw_only=True)
class ArmPair:
    """Two arms, in one condition or in all. `leader` has the better mean.

    Attributes:
        conditions: The one condition, or all that are pooled.
        difference: Seed by seed. Over several conditions it has no unit.
        p: Of the lead, corrected for all of the study's comparisons.
        interval: Of the lead, corrected likewise. The verdict is read from it.
        is_equivalent: Whether the lead is certainly within the study's margin.
        leader_copies: Whether the leader replays its training set.
    """

    conditions: tuple[str, ...]
    leader: str
    other: str
    difference: statistics.Difference
    p: float
    interval: tuple[float, float] = (-math.inf, math.inf)
    is_equivalent: bool = False
    leader_copies: bool = False

    @property
    def verdict(self) -> Verdict:
        """A lead that is certain, but also certainly too small to matter, is an equivalence."""
        if self.is_equivalent:
            return Verdict.EQUIVALENT
        if self.interval[0] <= 0:
            return Verdict.UNDECIDED
        return Verdict.COPIES if self.leader_copies else Verdict.BETTER

    @property
    def size(self) -> float:
        """The mean lead, or 0 if the two share no seed."""
        return self.difference.mean if self.difference.seeds else 0.0

    @property
    def is_pooled(self) -> bool:
        """Whether it is over several conditions."""
        return len(self.conditions) > 1

    @property
    def decided(self) -> bool:
        """Whether the leader is better."""
        return self.verdict is Verdict.BETTER


def planned_pairs(arms: Sequence[str], focus: str | None) -> list[tuple[str, str]]:
    """Returns the arm under study with each other arm, or else all pairs."""
    return [pair for pair in itertools.combinations(arms, 2) if focus is None or focus in pair]


class Verdicts:
    """Tests two families of comparisons, each with Holm's method at an equal share of the level.

    Attributes:
        pooled: Each planned pair over all conditions; none if there is only one condition.
        unpooled: The conditions that have no say in those.
        pairs: Each planned pair in each condition.
        level: The chance of any false finding in them.
        families: How many of those two families the study has.
    """

    def __init__(
        self,
        entries: Entries,
        pairs: Sequence[tuple[str, str]],
        experiments: Sequence[Sequence[str]],
        margin: float | None = None,
        unpooled: Sequence[str] = (),
    ) -> None:
        """Tests the pairs.

        Args:
            entries: The scores, by condition and arm.
            pairs: The planned pairs of arms.
            experiments: The conditions, in groups whose members differ only by rounding.
            margin: The lead below which two arms are equivalent.
            unpooled: Conditions that have no say in the verdict over all conditions.
        """
        self._entries = entries
        self._margin = margin
        self.unpooled = unpooled
        self.level = statistics.LEVEL
        within = []
        pooled = []
        for names in pairs:
            shared = ([c for c in group if self._can_compare(c, *names)] for group in experiments)
            found = [_agreed([self._pair([c], *names) for c in x]) for x in shared if x]
            within += found
            one_of_each = (twins[0].conditions[0] for twins in found)
            together = [condition for condition in one_of_each if condition not in unpooled]
            if len(together) > 1:
                pooled.append([self._pair(together, *names)])
        self.families = 1 + bool(pooled)
        order = {condition: n for n, condition in enumerate(dict.fromkeys(c for c, _ in entries))}
        self.pairs = sorted(self._corrected(within), key=lambda pair: order[pair.conditions[0]])
        self.pooled = [self._with_equivalence(pair) for pair in self._corrected(pooled)]

    def within(self, condition: str) -> list[ArmPair]:
        """Returns the pairs of one condition."""
        return [pair for pair in self.pairs if pair.conditions == (condition,)]

    def seeds_needed(self, pair: ArmPair) -> int | None:
        """Returns the seeds that would show a lead of this size; None if no number would."""
        family = self.pooled if pair.is_pooled else self.pairs
        comparisons = self.families * len(family)
        return statistics.seeds_needed(pair.difference.effect, comparisons, pair.difference.overlap)

    def _can_compare(self, condition: str, *names: str) -> bool:
        first, second = (self._entries.get((condition, name)) for name in names)
        return bool(first and second and first.data == second.data)

    def _pair(self, conditions: Sequence[str], leader: str, other: str) -> ArmPair:
        difference = self._difference(conditions, leader, other)
        if difference.mean < 0:
            leader, other = other, leader
            difference = self._difference(conditions, leader, other)
        return ArmPair(
            conditions=tuple(conditions),
            leader=leader,
            other=other,
            difference=difference,
            p=difference.p,
            leader_copies=any(self._entries[c, leader].copies for c in conditions),
        )

    def _difference(self, conditions: Sequence[str], *names: str) -> statistics.Difference:
        """Takes the seeds that all of the entries have."""
        entries = [self._entries[condition, name] for name in names for condition in conditions]
        table = pd.concat([x.costs for x in entries], axis=1, join="inner").to_numpy(float).T
        first, second = np.split(table, 2) if len(conditions) > 1 else table
        return statistics.paired_difference(first, second, max(x.overlap for x in entries))

    def _corrected(self, family: list[list[ArmPair]]) -> list[ArmPair]:
        """Corrects for one comparison in each list of twins."""
        raw = [twins[0].p for twins in family]
        adjusted = self.families * statistics.holm(raw, at_most=math.inf)
        corrected = []
        for twins, p in zip(family, adjusted, strict=True):
            intervals = [_interval(pair.difference, p, self.families * len(raw)) for pair in twins]
            widest = max(abs(end) for interval in intervals for end in interval)
            is_equivalent = bool(self._margin and widest < self._margin)
            corrected += [
                dataclasses.replace(x, p=min(p, 1.0), interval=ends, is_equivalent=is_equivalent)
                for x, ends in zip(twins, intervals, strict=True)
            ]
        return corrected

    def _with_equivalence(self, pooled: ArmPair) -> ArmPair:
        """Arms are equivalent over all conditions only if they are so in each."""
        names = {pooled.leader, pooled.other}
        own = [pair for pair in self.pairs if {pair.leader, pair.other} == names]
        own = [pair for pair in own if pair.conditions[0] not in self.unpooled]
        return dataclasses.replace(pooled, is_equivalent=all(pair.is_equivalent for pair in own))


def _agreed(twins: list[ArmPair]) -> list[ArmPair]:
    """Conditions that are one experiment get the weakest of their verdicts."""
    p = max(pair.p for pair in twins) if len({pair.leader for pair in twins}) == 1 else 1.0
    return [dataclasses.replace(pair, p=p) for pair in twins]


def _interval(difference: statistics.Difference, p: float, family: int) -> tuple[float, float]:
    """Returns an interval that is corrected just as much as the p-value was, so the two agree."""
    factor = p / difference.p if difference.p else family
    return difference.interval(statistics.LEVEL / max(factor, 1))
