"""What faulty aggregation does to training."""

import dataclasses
import itertools
import math

import numpy as np
import pandas as pd

from lipschitz.analysis import statistics
from lipschitz.analysis.comparison import Comparison, briefs
from lipschitz.reporting.document import number
from lipschitz.text import count, listing

_KEY = "Training.aggregation"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Harm:
    """An arm under a fault, beside the same seeds with the right aggregation.

    Attributes:
        setting: The rest of the condition, such as the optimizer.
        fault: The convention's name.
        arm: The arm.
        right: The final W1 by seed without the fault; infinite for a diverged run.
        faulty: The same with it.
        p: Of the paired test, corrected for all harms in the same setting.
    """

    setting: str
    fault: str
    arm: str
    right: pd.Series
    faulty: pd.Series
    p: float = 1.0

    @property
    def change(self) -> pd.Series:
        """The change of W1 by seed, in per cent, for the seeds that do not diverge anyway."""
        return (100 * (self.faulty / self.right - 1))[np.isfinite(self.right)]

    @property
    def verdict(self) -> str:
        """Whether the fault makes the result "worse" or "better", or "cannot tell"."""
        if self.p > statistics.LEVEL:
            return "cannot tell"
        return "worse" if self.change.median() > 0 else "better"


def harms(study: Comparison) -> list[Harm]:
    """Pairs each faulty condition with the one that differs from it only in being right."""

    def rest(values: dict) -> dict:
        return {key: value for key, value in values.items() if key != _KEY}

    def finals(condition: str, arm: str) -> pd.Series:
        return study.cell(condition, arm).set_index("seed")["w1"].fillna(math.inf)

    conditions = {c: values for c, values in study.manifest.conditions.items() if _KEY in values}
    faulty = {
        c: values for c, values in conditions.items() if values[_KEY] in study.manifest.faults
    }
    sound = {repr(rest(values)): c for c, values in conditions.items() if c not in faulty}
    titles = briefs({key: rest(conditions[condition]) for key, condition in sound.items()})
    found = []
    scored = faulty.items() if study.runs["w1"].notna().any() else ()  # a known pair has no W1
    for (condition, values), arm in itertools.product(scored, study.arms):
        if (key := repr(rest(values))) in sound:
            right, wrong = finals(sound[key], arm).align(finals(condition, arm), join="inner")
            names = {"setting": titles[key], "fault": values[_KEY], "arm": arm}
            found += [Harm(right=right, faulty=wrong, **names)] if np.isfinite(right).any() else []
    return [harm for group in _by_setting(found).values() for harm in _tested(group)]


def _by_setting(found: list[Harm]) -> dict[str, list[Harm]]:
    settings = dict.fromkeys(harm.setting for harm in found)
    return {setting: [harm for harm in found if harm.setting == setting] for setting in settings}


def _tested(group: list[Harm]) -> list[Harm]:
    tests = [statistics.paired_difference(h.right.to_numpy(), h.faulty.to_numpy()) for h in group]
    adjusted = statistics.holm([test.p for test in tests])
    return [dataclasses.replace(harm, p=p) for harm, p in zip(group, adjusted, strict=True)]


def percent(change: float) -> str:
    """Returns a change with its sign."""
    return f"{'+' * (change > 0)}{number(round(change, 2), 2)}%"


def training_sentences(found: list[Harm]) -> list[str]:
    """Says, for each setting, how much the faults hurt and which arm they hurt most."""
    sentences = []
    for setting, group in _by_setting(found).items():
        changes = pd.concat({(h.arm, h.fault): h.change for h in group}, names=["arm", "fault"])
        means = changes[np.isfinite(changes)].groupby("arm", sort=False).mean()
        sizes = listing(f"{percent(mean)} for {arm}" for arm, mean in means.items())
        lost = np.isinf(changes).groupby("arm", sort=False).sum()
        losses = listing(f"{count(n, 'run')} of {arm}" for arm, n in lost.items() if n)
        if losses:
            course = f"make {losses} diverge"
            if sizes:
                course += f", and otherwise change W1 on average by {sizes}"
        else:
            course = f"make no run diverge, and change W1 on average by {sizes}"
        worse = [harm.fault for harm in group if harm.verdict == "worse"]
        culprits = f" ({listing(dict.fromkeys(worse))})" if worse else ""
        opening = f"Under {setting}, the" if setting else "The"
        harm = f"The harm is beyond noise in {len(worse)} of {count(len(group), 'case')}{culprits}."
        sentences.append(f"{opening} faults {course}. {harm} {_who_suffers(changes)}".strip())
    return sentences


def _who_suffers(changes: pd.Series) -> str:
    """Compares arms by each seed's mean change over the faults."""
    means = changes.groupby(["seed", "arm"], sort=False).agg(lambda x: np.mean(x.to_numpy()))
    table = means.unstack().dropna()
    pairs = list(itertools.combinations(table.columns, 2))
    tests = [
        statistics.paired_difference(table[a].to_numpy(), table[b].to_numpy()) for a, b in pairs
    ]
    rankings = [
        f"{b} suffers more than {a}" if test.effect > 0 else f"{a} suffers more than {b}"
        for (a, b), test, p in zip(pairs, tests, statistics.holm([t.p for t in tests]), strict=True)
        if p <= statistics.LEVEL
    ]
    if rankings:
        return f"Here {listing(rankings)}."
    return "These runs cannot tell which arm suffers most." if pairs else ""
