"""The answer to the question: what does faulty aggregation do?"""

import dataclasses

import numpy as np

from lipschitz.analysis import conventions, faults
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.faults import Harm


@dataclasses.dataclass(frozen=True, kw_only=True)
class Divergence:
    """How many runs diverge under a fault in one setting, and how many do without it."""

    fault: str
    setting: str
    runs: int
    faulty: int
    right: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class Aggregation:
    """What faulty aggregation does.

    Attributes:
        check: What the audit says of the right convention, if there is an audit.
        harmful: The faults that make some arm's result worse, beyond noise.
        harmed: The arms to which some fault does that, or none if it is all of them.
        divergence: The fault and setting with the most diverged runs beyond those of the right one.
    """

    check: conventions.Check | None
    harmful: tuple[str, ...]
    harmed: tuple[str, ...]
    divergence: Divergence | None


def find(study: Comparison) -> Aggregation:
    """Returns the answer of a study that sets faulty runs beside right ones."""
    effects = faults.effects(study)
    audit = faults.audit_as_trained(study)
    divergences = []
    for setting, fault in dict.fromkeys((x.setting, x.fault) for x in effects):
        own = [x for x in effects if (x.setting, x.fault) == (setting, fault)]
        divergence = Divergence(
            fault=fault,
            setting=setting,
            runs=sum(len(x.faulty) for x in own),
            faulty=sum(int(np.isinf(x.faulty).sum()) for x in own),
            right=sum(int(np.isinf(x.right).sum()) for x in own),
        )
        if divergence.faulty > divergence.right:
            divergences.append(divergence)
    worse = [effect for effect in effects if effect.verdict is Harm.WORSE]
    harmed = tuple(dict.fromkeys(effect.arm for effect in worse))
    return Aggregation(
        check=None if audit is None else conventions.check(audit),
        harmful=tuple(dict.fromkeys(effect.fault for effect in worse)),
        harmed=harmed if len(harmed) < len(study.arms) else (),
        divergence=max(divergences, key=lambda x: x.faulty - x.right, default=None),
    )
