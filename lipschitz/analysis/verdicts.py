"""The comparisons that a study planned, and what the runs say of each."""

import dataclasses
import enum
import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from lipschitz.analysis import statistics

Costs = Mapping[tuple[str, str], pd.Series]  # by condition and arm, then by seed


class Verdict(enum.StrEnum):
    """What can be said of two arms."""

    BETTER = "better"
    EQUIVALENT = "equivalent"
    UNDECIDED = "cannot tell"


@dataclasses.dataclass(frozen=True, kw_only=True)
class ArmPair:
    """Two arms, in one condition or in all. `leader` has the better median, or has it more often.

    Attributes:
        conditions: The one condition, or all that are pooled.
        difference: Seed by seed. Over several conditions it has no unit.
        p: Of the lead, corrected for all of the study's comparisons.
        equivalence_p: Of a difference within the study's margin, corrected likewise.
    """

    conditions: tuple[str, ...]
    leader: str
    other: str
    difference: statistics.Difference
    p: float
    equivalence_p: float = 1.0

    @property
    def verdict(self) -> Verdict:
        """A lead that is certain, but also certainly too small to matter, is an equivalence."""
        if self.equivalence_p <= statistics.LEVEL:
            return Verdict.EQUIVALENT
        return Verdict.BETTER if self.p <= statistics.LEVEL else Verdict.UNDECIDED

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
        pairs: Each planned pair in each condition.
        families: How many of those two families the study has.
    """

    def __init__(
        self,
        costs: Costs,
        pairs: Sequence[tuple[str, str]],
        experiments: Sequence[Sequence[str]],
        margin: float | None = None,
        data: Mapping[tuple[str, str], str] | None = None,
    ) -> None:
        """`experiments` groups the conditions: those in one group differ only by rounding.

        `data` says what each arm trained on in each condition. Two that differ are not compared.
        """
        trained_on = data or {}

        def comparable(condition: str, pair: tuple[str, str]) -> bool:
            cells = [(condition, arm) for arm in pair]
            return all(x in costs for x in cells) and len(set(map(trained_on.get, cells))) == 1

        self._costs, self._margin = costs, margin
        shared = {
            pair: [[c for c in group if comparable(c, pair)] for group in experiments]
            for pair in pairs
        }
        by_experiment = {
            pair: [self._agreed([self._in_condition(c, *pair) for c in x]) for x in groups if x]
            for pair, groups in shared.items()
        }
        pooled = [self._pooled(found, *pair) for pair, found in by_experiment.items() if found[1:]]
        self.families = 1 + bool(pooled)
        self.pooled = self._corrected([[pair] for pair in pooled])
        order = {condition: n for n, condition in enumerate(dict.fromkeys(c for c, _ in costs))}
        self.pairs = sorted(
            self._corrected([twins for found in by_experiment.values() for twins in found]),
            key=lambda pair: order[pair.conditions[0]],
        )

    def within(self, condition: str) -> list[ArmPair]:
        """Returns the pairs of one condition."""
        return [pair for pair in self.pairs if pair.conditions == (condition,)]

    def seeds_needed(self, pair: ArmPair) -> int | None:
        """Returns the seeds that would show a lead of this size; None if very many."""
        family = self.pooled if len(pair.conditions) > 1 else self.pairs
        return statistics.seeds_needed(pair.difference.effect, self.families * len(family))

    def _in_condition(self, condition: str, leader: str, other: str) -> ArmPair:
        if not self._leads(condition, leader, other):
            leader, other = other, leader
        (first,), (second,) = self._aligned([condition], leader, other)
        difference = statistics.paired_difference(first, second)
        equivalence_p = 1.0
        if self._margin and difference.seeds:
            equivalence_p = float(statistics.equivalence_p(first, second, self._margin))
        return ArmPair(
            conditions=(condition,),
            leader=leader,
            other=other,
            difference=difference,
            p=difference.p,
            equivalence_p=equivalence_p,
        )

    def _leads(self, condition: str, first: str, second: str) -> bool:
        return statistics.leads(*(self._costs[condition, x].to_numpy() for x in (first, second)))

    def _agreed(self, twins: list[ArmPair]) -> list[ArmPair]:
        """Conditions that are one experiment get the weakest of their verdicts."""
        p = max(pair.p for pair in twins) if len({pair.leader for pair in twins}) == 1 else 1.0
        equivalence_p = max(pair.equivalence_p for pair in twins)
        return [dataclasses.replace(pair, p=p, equivalence_p=equivalence_p) for pair in twins]

    def _pooled(self, found: list[list[ArmPair]], leader: str, other: str) -> ArmPair:
        """Each experiment counts once. Arms are equivalent only if they are so in every one."""
        conditions = tuple(twins[0].conditions[0] for twins in found)
        first, second = self._aligned(conditions, leader, other)
        gains = statistics.pooled_gains(first, second) if first.size else np.zeros(0)
        medians = np.array(
            [[np.median(self._costs[c, arm]) for c in conditions] for arm in (leader, other)]
        )
        balance = (medians[0] < medians[1]).sum() - (medians[0] > medians[1]).sum()
        if (balance, gains.sum()) < (0, 0):
            leader, other, first, second, gains = other, leader, second, first, -gains
        return ArmPair(
            conditions=conditions,
            leader=leader,
            other=other,
            difference=statistics.paired_difference(np.zeros_like(gains), gains),
            p=float(statistics.pooled_lead_p(first, second)) if first.size else 1.0,
            equivalence_p=max(twins[0].equivalence_p for twins in found),
        )

    def _aligned(self, conditions: Sequence[str], *arms: str) -> np.ndarray:
        """Returns the costs on the seeds that all of the cells have: [arms, conditions, seeds]."""
        cells = [self._costs[condition, arm] for arm in arms for condition in conditions]
        table = pd.concat(cells, axis=1, join="inner").to_numpy(float).T
        return table.reshape(len(arms), len(conditions), table.shape[1])

    def _corrected(self, family: list[list[ArmPair]]) -> list[ArmPair]:
        """Corrects for one comparison in each list of twins."""
        leads, equivalences = (
            np.minimum(self.families * statistics.holm([getattr(x[0], name) for x in family]), 1)
            for name in ("p", "equivalence_p")
        )
        return [
            dataclasses.replace(pair, p=float(p), equivalence_p=float(equivalence_p))
            for twins, p, equivalence_p in zip(family, leads, equivalences, strict=True)
            for pair in twins
        ]
