"""Names every fault that readings of a user's step show."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lipschitz.checks import diagnosis
from lipschitz.checks.audit import flat
from lipschitz.checks.diagnosis import Cause, Factors, is_near, ratio, relative_error
from lipschitz.checks.own_step.interface import StepAudit, UserStep
from lipschitz.checks.own_step.reading import Reader, Reading
from lipschitz.errors import InputError

_TOLERANCE = 1e-3
# Which of a step's several losses it may log.
_SUMMARIES: list[Callable[[np.ndarray], Any]] = [lambda x: x[-1], np.mean, lambda x: x[0], np.sum]
_FIGURES = (
    *("logged_factor", "gradient_scale", "gradient_cosine"),
    *("lambda_factor", "effective_lambda", "generator_scale"),
)
_ANOTHER_WAY = Cause(
    "",
    "the critic's gradient points another way, so the step mixes the examples of a batch",
    "Compute each example's terms from that example alone, or all-reduce what they share.",
)


def judge(user: UserStep, counts: Sequence[int]) -> StepAudit:
    """Audits a step on each number of replicas, of which the first is 1."""
    reader = Reader(user)
    alone = reader.read(1)
    if not alone.gradient("critic").any():
        raise InputError(
            "The step handed no gradient of the critic to a Keras 3 optimizer, so there is "
            "nothing to compare. Update the critic with optimizer.apply_gradients."
        )
    readings = {1: alone} | {replicas: reader.read(replicas) for replicas in counts[1:]}
    uncontrolled = _uncontrolled(reader, readings)
    # What the audit has put right in those readings, so that it cannot hide other faults.
    shared, notes = _shared_draws(reader.read(counts[1], serve=False))
    if alone.has_local_batch_norm and _batch_norm_matters(reader, readings[counts[1]], counts[1]):
        shared.append(diagnosis.LOCAL_BATCH_NORM)

    truth = _Truth(alone, reader.batch_size)
    rows: list[dict[str, Any]] = []
    worst: list[Cause] = []
    for replicas, reading in readings.items():
        figures, faults = (
            (dict.fromkeys(_FIGURES, math.nan), [uncontrolled])
            if uncontrolled
            else truth.compare(reading, replicas)
        )
        faults += shared if replicas > 1 else []
        worst = faults or worst
        rows.append({"replicas": replicas, **figures, "passed": not faults, **_joined(faults)})
    if alone.of("slopes") and not uncontrolled and math.isnan(rows[0]["lambda_factor"]):
        notes.append("The penalty is zero on this batch, so its weight could not be checked.")
    return StepAudit(pd.DataFrame(rows), tuple(worst), tuple(notes))


def _joined(faults: list[Cause]) -> dict[str, str]:
    return {
        "convention": ", ".join(dict.fromkeys(filter(None, (x.convention for x in faults)))),
        "problem": "; and ".join(fault.problem for fault in faults),
        "fix": " ".join(dict.fromkeys(fault.fix for fault in faults)),
    }


def _uncontrolled(reader: Reader, readings: dict[int, Reading]) -> Cause | None:
    reason = next(filter(None, (x.served.uncontrolled for x in readings.values())), "")
    if not reason and _differ(reader.read(1), readings[1]):
        reason = "two traces differ, as they do if a draw comes from NumPy or Python"
    if not reason:
        return None
    return Cause(
        "",
        f"nothing can be measured, since a random draw cannot be controlled: {reason}",
        "For the audit, draw only uniform or normal values, with keras.random or tf.random.",
    )


def _differ(first: Reading, second: Reading) -> bool:
    roles = ("critic", "generator")
    return any(relative_error(first.gradient(x), second.gradient(x)) > _TOLERANCE for x in roles)


def _batch_norm_matters(reader: Reader, synchronized: Reading, replicas: int) -> bool:
    """It does not if the step uses only its moving averages."""
    return _differ(reader.read(replicas, synchronize=False), synchronized)


def _shared_draws(natural: Reading) -> tuple[list[Cause], list[str]]:
    """Looks at the draws as the step itself makes them, on the first two replicas."""

    def same(kind: str) -> Iterator[list[np.ndarray]]:
        pairs = zip(natural.events[kind][0], natural.events[kind][1], strict=False)
        return (first for first, second in pairs if np.array_equal(first[0], second[0]))

    faults = [diagnosis.SHARED_NOISE] if any(same("latents")) else []
    note = (
        "Every replica draws the same dropout masks. The gradient is still right on average, and "
        "only a little noisier."
    )
    return faults, [note] if any(is_dropout for _, is_dropout in same("draw")) else []


class _Truth:
    """The step on one replica, corrected by its own scale, since it can be wrong there too."""

    def __init__(self, alone: Reading, batch_size: int) -> None:
        self._alone, self._batch_size = alone, batch_size
        self._scales = {role: _own_scale(alone, role) for role in ("critic", "generator")}
        whole = alone.gradient("critic")
        terms = np.array(alone.of("critic terms") or [[whole, whole]], np.float64)
        taken, wasserstein = terms.sum(axis=0)
        if relative_error(taken, whole) > _TOLERANCE:  # the step changes it before it is applied
            wasserstein = whole
        scale = self._scales["critic"]
        self._wasserstein, self._penalty = wasserstein / scale, (whole - wasserstein) / scale
        self._weight = _penalty_weight(alone) / scale
        self._logs = {role: _find_log(alone, role) for role in self._scales}

    def compare(self, seen: Reading, replicas: int) -> tuple[dict[str, float], list[Cause]]:
        """Returns the figures of a row of the table, and the faults of scale."""
        factors = diagnosis.factors(
            seen.gradient("critic"),
            wasserstein=self._wasserstein,
            penalty=self._penalty,
            logged_factor=self._logged_factor(seen, "critic"),
        )
        generator = self._generator_factors(seen)
        figures = {key: x for key, x in dataclasses.asdict(factors).items() if key != "residual"}
        figures["effective_lambda"] = self._weight * factors.lambda_factor
        figures["generator_scale"] = generator.gradient_scale if generator else math.nan
        faults = list(self._critic_faults(seen, factors, replicas))
        if generator:
            faults += self._generator_faults(generator, replicas, faults)
        return figures, faults

    def _critic_faults(self, seen: Reading, factors: Factors, replicas: int) -> Iterator[Cause]:
        """A wrong lambda is judged apart from a wrong scale, so that each can be named."""
        if not factors.residual < _TOLERANCE:
            yield _ANOTHER_WAY
            return
        scale, logged = factors.gradient_scale, factors.logged_factor
        weight = dataclasses.replace(factors, gradient_scale=1, logged_factor=1)
        if cause := diagnosis.scaling_cause(weight, replicas, self._batch_size):
            yield cause
            # That fault is in the log too. What is left to judge is how the loss becomes the log.
            name, summary = self._logs["critic"]
            logged = (
                scale * ratio(seen.logs[name], summary(seen.losses("critic")))
                if summary
                else math.nan
            )
        rest = dataclasses.replace(factors, lambda_factor=1, logged_factor=logged)
        if cause := diagnosis.scaling_cause(rest, replicas, self._batch_size):
            yield cause

    def _generator_factors(self, seen: Reading) -> Factors | None:
        if not (truth := self._alone.gradient("generator") / self._scales["generator"]).any():
            return None
        logs_it = self._logs["generator"][1] is not None
        return diagnosis.factors(
            seen.gradient("generator"),
            wasserstein=truth,
            penalty=0 * truth,
            logged_factor=self._logged_factor(seen, "generator") if logs_it else math.nan,
        )

    def _generator_faults(self, factors: Factors, replicas: int, known: list[Cause]) -> list[Cause]:
        if not factors.residual < _TOLERANCE:
            problem = _ANOTHER_WAY.problem.replace("critic", "generator")
            return [] if _ANOTHER_WAY in known else [_ANOTHER_WAY._replace(problem=problem)]
        if not (cause := diagnosis.scaling_cause(factors, replicas, self._batch_size)):
            return []
        too = " too" * (cause in known)
        return [cause._replace(problem=f"in the generator's update{too}, {cause.problem}")]

    def _logged_factor(self, seen: Reading, role: str) -> float:
        name, summary = self._logs[role]
        truth = self._alone.logs[name] / (self._scales[role] if summary else 1)
        return ratio(seen.logs[name], truth)


def _own_scale(alone: Reading, role: str) -> float:
    """Returns a Wasserstein loss's size, relative to a mean over the batch; 1 for any other loss.

    Such a loss has the same derivative by every score, but for the sign.
    """
    events = alone.of(f"{role} scores")
    sizes = np.abs(flat(events[0])) if events and events[0] else np.zeros(1)
    if not sizes.all() or np.ptp(sizes) > _TOLERANCE * sizes.max():
        return 1.0
    scale = float(sizes.sum()) / (2 if role == "critic" else 1)  # a critic scores two batches
    return 1.0 if is_near(scale, 0.5) else scale  # a mean over both at once is a matter of taste


def _penalty_weight(alone: Reading) -> float:
    """Returns lambda, if the penalty is the two-sided or the one-sided one; or else NaN."""
    if not (events := alone.of("slopes")):
        return math.nan
    slopes, derivative = (x.reshape(len(x), -1).astype(np.float64) for x in events[0])
    norms = np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), 1e-30)
    for excess in (norms - 1, np.maximum(norms - 1, 0)):
        unit = (2 * excess * slopes / norms / len(slopes)).ravel()
        weight = ratio(unit @ derivative.ravel(), unit @ unit)
        if relative_error(weight * unit, derivative.ravel()) < _TOLERANCE:
            return weight
    return math.nan


def _find_log(alone: Reading, role: str) -> tuple[str, Callable | None]:
    """Returns the name under which a network's loss is logged, and which of its losses that is.

    If none of them is logged as it stands, the name is a guess.
    """
    if len(losses := alone.losses(role)):
        for summary in _SUMMARIES:
            for name, value in alone.logs.items():
                if math.isclose(value, summary(losses), rel_tol=1e-4):
                    return name, summary
    likely = (name for name in alone.logs if name.lower().startswith(("c", "d")))
    return next(likely, next(iter(alone.logs))), None
