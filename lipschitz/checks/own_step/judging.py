"""Audits a user's step: first what it computes on one replica, and then on several."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lipschitz.checks import diagnosis
from lipschitz.checks.diagnosis import Cause, relative_error
from lipschitz.checks.observation import flat
from lipschitz.checks.own_step.building import ROLES, Builder
from lipschitz.checks.own_step.comparing import FIGURES, TOLERANCE, Truth
from lipschitz.checks.own_step.objective import AMPLIFICATION, Objective, examine
from lipschitz.checks.own_step.outcome import Findings, StepAudit
from lipschitz.checks.own_step.reading import Reader, Reading, Setup
from lipschitz.checks.own_step.subject import UserStep
from lipschitz.errors import InputError


def judge(user: UserStep, counts: Sequence[int]) -> StepAudit:
    """Audits a step on each number of replicas, of which the first is 1."""
    builder = Builder(user)
    reader = Reader(builder)
    findings = Findings()
    alone = reader.read(1, Setup())
    if "critic gradient" not in alone.events:
        raise _no_gradient()
    objective = examine(builder, set(alone.events), findings)
    _try_a_short_batch(reader, builder.batch_size, findings)

    # Faults that the later readings put right, so that they cannot hide others.
    amplification = AMPLIFICATION if objective.clipping else 1.0
    as_written = Setup(steps=objective.steps, serve=False, amplification=amplification)
    natural = reader.read(counts[1], as_written)
    clipped = frozenset(role for role in objective.clipping if _clips_before_sum(natural, role))
    put_right = [*_clipping_faults(objective, clipped), *_shared_draws(natural, findings)]

    setup = Setup(steps=objective.steps, steepening=objective.steepening, unclipped=clipped)
    if setup != Setup():
        alone = reader.read(1, setup)
    if not alone.gradient("critic").any():
        raise _no_gradient()
    readings = {1: alone} | {replicas: reader.read(replicas, setup) for replicas in counts[1:]}
    if alone.has_local_batch_norm:
        # It does not matter if the step uses only its moving averages.
        local = reader.read(counts[1], dataclasses.replace(setup, synchronize=False))
        if _gradients_differ(local, readings[counts[1]]):
            put_right.append(diagnosis.LOCAL_BATCH_NORM)
    held = reader.read(1, dataclasses.replace(setup, hold_slopes=True))

    truth = Truth(alone, held.gradient("critic"), objective, builder.batch_size)
    if truth.tolerance > TOLERANCE:
        findings.not_checked.append(
            f"differences between replicas of less than {truth.tolerance:.1%}, since the step "
            "computes in half precision"
        )
    uncontrolled = _uncontrolled(readings, held)
    rows: list[dict[str, Any]] = []
    worst: list[Cause] = []
    for replicas, reading in readings.items():
        if uncontrolled:
            figures = dict.fromkeys(FIGURES, math.nan)
            faults = [uncontrolled]
        else:
            figures, faults = truth.compare(reading, replicas)
        faults = [*dict.fromkeys(findings.faults), *faults]
        if replicas > 1:
            faults += put_right
        worst = faults or worst
        rows.append({"replicas": replicas, **figures, "passed": not faults, **_joined(faults)})
    if objective.has_penalty and not uncontrolled and math.isnan(rows[0]["lambda_factor"]):
        findings.not_checked.append(
            "the penalty's weight on several replicas, since its gradient is too small to measure"
        )
    return StepAudit(
        pd.DataFrame(rows),
        faults=tuple(worst),
        notes=_distinct(findings.notes),
        checked=_distinct(findings.checked),
        not_checked=_distinct(findings.not_checked),
    )


def _no_gradient() -> InputError:
    return InputError(
        "The step handed no gradient of the critic to a Keras 3 optimizer, so there is "
        "nothing to compare. Update the critic with optimizer.apply_gradients."
    )


def _distinct(sentences: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(sentences))


def _joined(faults: list[Cause]) -> dict[str, str]:
    return {
        "convention": ", ".join(dict.fromkeys(filter(None, (x.convention for x in faults)))),
        "problem": "; and ".join(fault.problem for fault in faults),
        "fix": " ".join(dict.fromkeys(fault.fix for fault in faults)),
    }


def _try_a_short_batch(reader: Reader, batch_size: int, findings: Findings) -> None:
    if batch_size > 1 and not reader.takes_batch_of(batch_size - 1):
        findings.notes.append(
            f"A short last batch would break the step, which fails on {batch_size - 1} examples. "
            "Batch with drop_remainder=True, or take every size from tf.shape(real)[0]."
        )


def _uncontrolled(readings: dict[int, Reading], again: Reading) -> Cause | None:
    """`again` is a second trace on one replica."""
    reason = next(filter(None, (x.served.uncontrolled for x in readings.values())), "")
    if not reason and _values_differ(again, readings[1]):
        reason = "two traces differ, as they do if a draw comes from NumPy or Python"
    if not reason:
        return None
    return Cause(
        "",
        f"nothing can be measured, since a random draw cannot be controlled: {reason}",
        "For the audit, draw only uniform or normal values, with keras.random or tf.random.",
    )


def _values_differ(first: Reading, second: Reading) -> bool:
    def values(reading: Reading, kind: str) -> np.ndarray:
        return flat([[], *(array for event in reading.of(kind) for array in event)])

    for kind in ("latents", "slopes", "critic loss", "generator loss"):
        one = values(first, kind)
        other = values(second, kind)
        if one.shape != other.shape or relative_error(one, other) > TOLERANCE:
            return True
    return False


def _gradients_differ(first: Reading, second: Reading) -> bool:
    return any(relative_error(first.gradient(x), second.gradient(x)) > TOLERANCE for x in ROLES)


def _clips_before_sum(amplified: Reading, role: str) -> bool:
    """A gradient that is clipped after it is summed is the same on every replica."""
    kind = f"{role} gradient"
    pairs = zip(amplified.of(kind, 0), amplified.of(kind, 1), strict=False)
    return any(relative_error(flat(first), flat(second)) > TOLERANCE for first, second in pairs)


def _clipping_faults(objective: Objective, before_sum: frozenset[str]) -> list[Cause]:
    roles = set(before_sum)
    if objective.clips_instead_of_weights:
        roles.discard("critic")
    return [
        Cause(
            "",
            f"the {role}'s gradients are clipped by {objective.clipping[role]} on each replica "
            "before they are summed, so the update depends on the number of replicas",
            "All-reduce the gradients, clip the sum, and hand that over divided by "
            "num_replicas_in_sync. An optimizer's own clipping comes before its sum.",
        )
        for role in sorted(roles)
    ]


def _shared_draws(natural: Reading, findings: Findings) -> list[Cause]:
    """Looks at the draws as the step itself makes them, on the first two replicas."""

    def same(kind: str) -> Iterator[list[np.ndarray]]:
        pairs = zip(natural.of(kind, 0), natural.of(kind, 1), strict=False)
        return (one for one, other in pairs if one and np.array_equal(one[0], other[0]))

    if any(is_dropout for _, is_dropout in same("draw")):
        findings.notes.append(
            "Every replica draws the same dropout masks. The gradient is still right on average, "
            "and only a little noisier."
        )
    return [diagnosis.SHARED_NOISE] if any(same("latents")) else []
