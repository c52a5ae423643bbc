"""What faulty aggregation does to training."""

import dataclasses
import itertools

import numpy as np
import pandas as pd

from lipschitz.analysis import statistics
from lipschitz.analysis.comparison import Comparison, briefs

_KEY = "Training.aggregation"


@dataclasses.dataclass(frozen=True, kw_only=True)
class FaultEffect:
    """An arm under a fault, beside the same seeds with the right aggregation.

    Attributes:
        setting: The rest of the condition, such as the optimizer.
        fault: The convention's name.
        arm: The arm.
        right: The final cost by seed without the fault; infinite for a diverged run.
        faulty: The same with it.
        sign: The factor from a cost to the study's measure.
        p: Of the paired test, corrected for all effects in the same setting.
    """

    setting: str
    fault: str
    arm: str
    right: pd.Series
    faulty: pd.Series
    sign: int
    p: float = 1.0

    @property
    def change(self) -> pd.Series:
        """The measure's change by seed, for the seeds that do not diverge anyway.

        It is in per cent of the seed's own right value, and infinite if the fault made it diverge.
        """
        right = self.right[np.isfinite(self.right)]
        change = self.sign * (self.faulty[right.index] - right)
        return 100 * change / right.abs().where(right != 0, right.abs().mean() or 1)

    @property
    def verdict(self) -> str:
        """Whether the fault makes the result "worse" or "better", or "cannot tell"."""
        if self.p > statistics.LEVEL:
            return "cannot tell"
        return "worse" if (self.sign * self.change).median() > 0 else "better"


def effects(study: Comparison) -> list[FaultEffect]:
    """Pairs each faulty condition with the one that differs from it only in being right."""

    def rest(values: dict) -> dict:
        return {key: value for key, value in values.items() if key != _KEY}

    def finals(condition: str, arm: str) -> pd.Series:
        return study.cell(condition, arm).set_index("seed")["cost"]

    conditions = {c: values for c, values in study.manifest.conditions.items() if _KEY in values}
    faulty = {
        c: values for c, values in conditions.items() if values[_KEY] in study.manifest.faults
    }
    sound = {repr(rest(values)): c for c, values in conditions.items() if c not in faulty}
    titles = briefs({key: rest(conditions[condition]) for key, condition in sound.items()})
    found = []
    for (condition, values), arm in itertools.product(faulty.items(), study.arms):
        if (key := repr(rest(values))) in sound:
            right, wrong = finals(sound[key], arm).align(finals(condition, arm), join="inner")
            names = {
                "setting": titles[key],
                "fault": values[_KEY],
                "arm": arm,
                "sign": study.measure.sign,
            }
            found += (
                [FaultEffect(right=right, faulty=wrong, **names)]
                if np.isfinite(right).any()
                else []
            )
    return [effect for group in by_setting(found).values() for effect in _tested(group)]


def by_setting(found: list[FaultEffect]) -> dict[str, list[FaultEffect]]:
    """Groups effects by the rest of their condition."""
    settings = dict.fromkeys(effect.setting for effect in found)
    return {
        setting: [effect for effect in found if effect.setting == setting] for setting in settings
    }


def _tested(group: list[FaultEffect]) -> list[FaultEffect]:
    tests = [statistics.paired_difference(h.right.to_numpy(), h.faulty.to_numpy()) for h in group]
    adjusted = statistics.holm([test.p for test in tests])
    return [dataclasses.replace(effect, p=p) for effect, p in zip(group, adjusted, strict=True)]


def who_suffers(harm: pd.Series) -> list[tuple[str, str]]:
    """Returns each pair of arms in which the faults hurt the first more, beyond noise.

    `harm` is by arm, fault and seed. Arms are compared by each seed's mean over the faults.
    """
    means = harm.groupby(["seed", "arm"], sort=False).agg(lambda x: np.mean(x.to_numpy()))
    table = means.unstack().dropna()
    pairs = list(itertools.combinations(table.columns, 2))
    tests = [statistics.paired_difference(*table[list(pair)].to_numpy().T) for pair in pairs]
    return [
        (b, a) if test.effect > 0 else (a, b)
        for (a, b), test, p in zip(pairs, tests, statistics.holm([t.p for t in tests]), strict=True)
        if p <= statistics.LEVEL
    ]
