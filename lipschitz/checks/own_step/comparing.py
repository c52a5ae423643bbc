"""Compares a user's step on several replicas with the same step on one."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from lipschitz.checks import diagnosis
from lipschitz.checks.diagnosis import Cause, Factors, ratio
from lipschitz.checks.own_step.building import ROLES
from lipschitz.checks.own_step.objective import Objective
from lipschitz.checks.own_step.reading import Reading

TOLERANCE = 1e-3
_IN_HALF_PRECISION = {"bfloat16": 0.03, "float16": 0.004}  # four units of rounding
# Which of a step's several losses it may log.
_SUMMARIES: list[Callable[[np.ndarray], Any]] = [lambda x: x[-1], np.mean, lambda x: x[0], np.sum]
FIGURES = (
    *("logged_factor", "gradient_scale", "gradient_cosine"),
    *("lambda_factor", "effective_lambda", "generator_scale"),
)
_ANOTHER_WAY = Cause(
    "",
    "the critic's gradient points another way, so the step mixes the examples of a batch",
    "Compute each example's terms from that example alone, or all-reduce what they share.",
)


class Truth:
    """The step on one replica, corrected by its own scale, since it can be wrong there too.

    Attributes:
        tolerance: The share of a gradient by which several replicas may differ from it.
    """

    def __init__(
        self, alone: Reading, without_penalty: np.ndarray, objective: Objective, batch_size: int
    ) -> None:
        """`without_penalty` is the critic's gradient in `alone`, less the penalty's part."""
        self.tolerance = max(_IN_HALF_PRECISION.get(x, TOLERANCE) for x in alone.compute_dtypes)
        self._alone = alone
        self._batch_size = batch_size
        self._mixes_examples = objective.mixes_examples
        self._scales = {role: objective.scales.get(role, 1.0) for role in ROLES}
        scale = self._scales["critic"]
        self._wasserstein = without_penalty / scale
        self._penalty = (alone.gradient("critic") - without_penalty) / scale
        self._weight = objective.penalty_weight / scale
        self._logs = {role: _find_log(alone, role) for role in ROLES}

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
        # A fault that mixes examples has been named, and would show again as a wrong gradient.
        faults = [] if self._mixes_examples else list(self._critic_faults(seen, factors, replicas))
        if generator:
            faults += self._generator_faults(generator, replicas, faults)
        return figures, faults

    def _critic_faults(self, seen: Reading, factors: Factors, replicas: int) -> Iterator[Cause]:
        """A wrong lambda is judged apart from a wrong scale, so that each can be named."""
        if not factors.residual < self.tolerance:
            yield _ANOTHER_WAY
            return
        scale, logged = factors.gradient_scale, factors.logged_factor
        weight = dataclasses.replace(factors, gradient_scale=1, logged_factor=1)
        if cause := self._scaling_cause(weight, replicas):
            yield cause
            # That fault is in the log too. What is left to judge is how the loss becomes the log.
            name, summary = self._logs["critic"]
            logged = (
                scale * ratio(seen.logs[name], summary(seen.losses("critic")))
                if summary
                else math.nan
            )
        rest = dataclasses.replace(factors, lambda_factor=1, logged_factor=logged)
        if cause := self._scaling_cause(rest, replicas):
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
        if not factors.residual < self.tolerance:
            problem = _ANOTHER_WAY.problem.replace("critic", "generator")
            return [] if _ANOTHER_WAY in known else [_ANOTHER_WAY._replace(problem=problem)]
        if not (cause := self._scaling_cause(factors, replicas)):
            return []
        too = " too" if cause in known else ""
        return [cause._replace(problem=f"in the generator's update{too}, {cause.problem}")]

    def _scaling_cause(self, factors: Factors, replicas: int) -> Cause | None:
        return diagnosis.scaling_cause(factors, replicas, self._batch_size, self.tolerance)

    def _logged_factor(self, seen: Reading, role: str) -> float:
        name, summary = self._logs[role]
        truth = self._alone.logs[name] / (self._scales[role] if summary else 1)
        return ratio(seen.logs[name], truth)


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
