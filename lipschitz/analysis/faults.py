"""What faulty aggregation does to training."""

import dataclasses
import enum
import itertools

import numpy as np
import pandas as pd

from lipschitz.analysis import failures, splits, statistics
from lipschitz.analysis.comparison import AGGREGATION_KEY, Comparison, remembered
from lipschitz.analysis.labels import briefs
from lipschitz.measures import Measure


class Harm(enum.Enum):
    """What a fault does to an arm's result, beyond noise. The values are those of faults.csv."""

    WORSE = "worse"
    BETTER = "better"
    UNDECIDED = "cannot tell"


@dataclasses.dataclass(frozen=True, kw_only=True)
class FaultEffect:
    """An arm under a fault, beside the same seeds with the right aggregation.

    Attributes:
        setting: The rest of the condition, such as the optimizer.
        fault: The convention's name.
        condition: The one that has the fault.
        right_condition: The one that differs from it only in being right.
        arm: The arm.
        right: The final cost by seed without the fault; infinite for a diverged run.
        faulty: The same with it.
        measure: The study's.
        dead: How many of the runs with the fault ended with a dead critic.
        right_dead: The same without it.
        overlap: Of the seeds' data.
        p: Of the paired test, corrected for all effects in the same setting.
    """

    setting: str
    fault: str
    condition: str
    right_condition: str
    arm: str
    right: pd.Series
    faulty: pd.Series
    measure: Measure
    dead: int
    right_dead: int
    overlap: float = 0.0
    p: float = 1.0

    @property
    def change(self) -> pd.Series:
        """The measure's change by seed, for the seeds that do not diverge anyway.

        It is infinite if the fault made the run diverge. Where `is_relative`, it is in per cent of
        the seed's own right value.
        """
        right = self.right[np.isfinite(self.right)]
        change = self.measure.sign * (self.faulty[right.index] - right)
        if not is_relative(self.measure):
            return change
        return 100 * change / right.abs().where(right != 0, right.abs().mean() or 1)

    @property
    def diverged(self) -> int:
        """How many runs diverged with the fault."""
        return int(np.isinf(self.faulty).sum())

    @property
    def right_diverged(self) -> int:
        """How many diverged without it."""
        return int(np.isinf(self.right).sum())

    @property
    def more_diverged(self) -> int:
        """How many more runs diverged with the fault than without it.

        Totals are compared, since at the edge of stability any change moves a seed over it.
        """
        return max(0, self.diverged - self.right_diverged)

    @property
    def costs(self) -> tuple[np.ndarray, np.ndarray]:
        """The right costs and the faulty ones."""
        return self.right.to_numpy(), self.faulty.to_numpy()

    @property
    def verdict(self) -> Harm:
        """Whether the fault makes the result worse or better."""
        if self.p > statistics.LEVEL:
            return Harm.UNDECIDED
        return Harm.WORSE if statistics.leads(*self.costs) else Harm.BETTER


def is_relative(measure: Measure) -> bool:
    """Whether changes are given in per cent. They cannot be for a measure that passes through 0."""
    return measure.least is not None and measure.least >= 0


@remembered
def effects(study: Comparison) -> list[FaultEffect]:
    """Returns the effect of each faulty condition on each arm, as far as the runs have ended."""

    def finals(condition: str, arm: str) -> pd.Series:
        return study.cell(condition, arm).set_index("seed")["cost"]

    def dead(condition: str, arm: str, seeds: pd.Index) -> int:
        runs = study.cell(condition, arm)
        return failures.among(study, runs[runs["seed"].isin(seeds)]).dead

    pairs = counterparts(study)
    titles = briefs({sound: _rest(study, sound) for sound in pairs.values()})
    found = []
    for (condition, sound), arm in itertools.product(pairs.items(), study.arms):
        right, wrong = finals(sound, arm).align(finals(condition, arm), join="inner")
        if np.isfinite(right).any():
            effect = FaultEffect(
                setting=titles[sound],
                fault=study.manifest.conditions[condition][AGGREGATION_KEY],
                condition=condition,
                right_condition=sound,
                arm=arm,
                right=right,
                faulty=wrong,
                measure=study.measure,
                dead=dead(condition, arm, right.index),
                right_dead=dead(sound, arm, right.index),
                overlap=splits.overlap(study, condition),
            )
            found.append(effect)
    return [effect for group in by_setting(found).values() for effect in _tested(group)]


def counterparts(study: Comparison) -> dict[str, str]:
    """Pairs each faulty condition with the one that differs from it only in being right."""
    conditions = [c for c, values in study.manifest.conditions.items() if AGGREGATION_KEY in values]
    sound = sound_conditions(study)
    by_rest = {repr(_rest(study, c)): c for c in conditions if c in sound}
    rests = {c: repr(_rest(study, c)) for c in conditions if c not in sound}
    return {condition: by_rest[rest] for condition, rest in rests.items() if rest in by_rest}


def _rest(study: Comparison, condition: str) -> dict:
    return {
        key: x for key, x in study.manifest.conditions[condition].items() if key != AGGREGATION_KEY
    }


def sound_conditions(study: Comparison) -> list[str]:
    """Returns the conditions that do not set a faulty convention."""
    return [condition for condition in study.conditions if condition not in study.faulty]


def trained_replicas(study: Comparison) -> list[int]:
    """Returns the numbers of replicas that the compared runs trained on, from the fewest."""
    return sorted({study.record(run).replicas for run in study.runs["run"]})


def audit_as_trained(study: Comparison) -> pd.DataFrame | None:
    """Returns the audit on as many replicas as the runs trained on, or else the whole of it."""
    if (audit := study.audit) is None:
        return None
    trained = audit["replicas"].isin(trained_replicas(study))
    return audit[trained] if (trained & (audit["replicas"] > 1)).any() else audit


def by_setting(found: list[FaultEffect]) -> dict[str, list[FaultEffect]]:
    """Groups effects by the rest of their condition."""
    settings = dict.fromkeys(effect.setting for effect in found)
    return {
        setting: [effect for effect in found if effect.setting == setting] for setting in settings
    }


def _tested(group: list[FaultEffect]) -> list[FaultEffect]:
    adjusted = statistics.holm([_either_p(*effect.costs, effect.overlap) for effect in group])
    return [dataclasses.replace(x, p=float(p)) for x, p in zip(group, adjusted, strict=True)]


def _either_p(first: np.ndarray, second: np.ndarray, overlap: float) -> float:
    """Returns the p-value of whichever leads."""
    ordered = (first, second) if statistics.leads(first, second) else (second, first)
    return statistics.paired_difference(*ordered, overlap).p


def who_suffers(harm: pd.Series, overlap: float) -> list[tuple[str, str]]:
    """Returns each pair of arms in which the faults hurt the first more, beyond noise.

    `harm` is by arm, fault and seed. Arms are compared by each seed's mean over the faults.
    """
    means = harm.groupby(["seed", "arm"], sort=False).agg(lambda x: np.mean(x.to_numpy()))
    table = means.unstack().dropna()
    pairs = list(itertools.combinations(table.columns, 2))
    harms = [table[list(pair)].to_numpy().T for pair in pairs]
    adjusted = statistics.holm([_either_p(first, second, overlap) for first, second in harms])
    return [
        (b, a) if statistics.leads(*both) else (a, b)
        for (a, b), both, p in zip(pairs, harms, adjusted, strict=True)
        if p <= statistics.LEVEL
    ]
