"""The answer to the question: what does faulty aggregation do?"""

import dataclasses
import math

from lipschitz.analysis import conventions, faults, pairs
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.faults import FaultEffect, Harm
from lipschitz.analysis.verdicts import ArmPair


@dataclasses.dataclass(frozen=True, kw_only=True)
class Aggregation:
    """What faulty aggregation does.

    Attributes:
        check: What the audit says of the right convention, if there is an audit.
        harmful: The faults that make some arm's result worse, beyond noise.
        harmed: The arms to which some fault does that, or none if it is all of them.
        worst: Of those harms, the one with the largest median change that is finite.
        upset: A pair that a harmed arm loses under a fault, and does not lose without it.
        divergence: The arm, fault and setting with the most diverged runs beyond the right ones.
    """

    check: conventions.Check | None
    harmful: tuple[str, ...]
    harmed: tuple[str, ...]
    worst: FaultEffect | None
    upset: ArmPair | None
    divergence: FaultEffect | None


def find(study: Comparison) -> Aggregation:
    """Returns the answer of a study that sets faulty runs beside right ones."""
    effects = faults.effects(study)
    audit = faults.audit_as_trained(study)
    worse = [effect for effect in effects if effect.verdict is Harm.WORSE]
    harmed = tuple(dict.fromkeys(effect.arm for effect in worse))
    sized = [effect for effect in worse if math.isfinite(effect.change.median())]
    diverging = [effect for effect in effects if effect.more_diverged]
    return Aggregation(
        check=None if audit is None else conventions.check(audit),
        harmful=tuple(dict.fromkeys(effect.fault for effect in worse)),
        harmed=harmed if len(harmed) < len(study.arms) else (),
        worst=max(sized, key=lambda effect: abs(effect.change.median()), default=None),
        upset=next((pair for effect in worse for pair in _upsets(study, effect)), None),
        divergence=max(diverging, key=lambda effect: effect.more_diverged, default=None),
    )


def _upsets(study: Comparison, effect: FaultEffect) -> list[ArmPair]:
    def losses(condition: str) -> list[ArmPair]:
        found = pairs.verdicts(study).within(condition)
        return [pair for pair in found if pair.decided and pair.other == effect.arm]

    ahead_anyway = {pair.leader for pair in losses(effect.right_condition)}
    return [pair for pair in losses(effect.condition) if pair.leader not in ahead_anyway]
