"""From how a step on several replicas differs from the truth, to the likely cause and its fix."""

import dataclasses
import functools
import math
from typing import NamedTuple

import numpy as np

_CLOSE = 0.01


@dataclasses.dataclass(frozen=True, kw_only=True)
class Factors:
    """A critic update on some replicas, relative to the true one. All are 1 if it is right.

    Attributes:
        logged_factor: The logged loss over the true loss.
        gradient_scale: The factor on the gradient of the Wasserstein term.
        gradient_cosine: The cosine between the whole gradient and the true one.
        lambda_factor: The effective penalty weight over the intended one; NaN with no penalty.
        residual: The share of the gradient that no factors on the two terms explain.
    """

    logged_factor: float
    gradient_scale: float
    gradient_cosine: float
    lambda_factor: float
    residual: float


def cosine(first: np.ndarray, second: np.ndarray) -> float:
    """Returns the cosine between two vectors; NaN if one is zero."""
    return ratio(first @ second, np.linalg.norm(first) * np.linalg.norm(second))


def ratio(value: float, unit: float | np.floating) -> float:
    """Divides, and gives NaN for a unit of zero."""
    return float(value / unit) if unit else math.nan


def relative_error(value: np.ndarray, truth: np.ndarray) -> float:
    """Returns the norm of the difference, relative to that of the truth."""
    distance = float(np.linalg.norm(value - truth))
    return distance / (float(np.linalg.norm(truth)) or 1e-30)


def factors(
    gradient: np.ndarray, *, wasserstein: np.ndarray, penalty: np.ndarray, logged_factor: float
) -> Factors:
    """Fits a gradient as a sum of multiples of the true gradients of the two terms."""
    active = np.linalg.norm(penalty) > 1e-4 * np.linalg.norm(wasserstein)
    basis = np.stack([wasserstein, penalty] if active else [wasserstein], axis=1)
    if np.isfinite(basis).all() and np.isfinite(gradient).all():
        weights = np.linalg.lstsq(basis, gradient)[0]
    else:
        weights = np.full(basis.shape[1], np.nan)
    return Factors(
        logged_factor=logged_factor,
        gradient_scale=float(weights[0]),
        gradient_cosine=cosine(gradient, wasserstein + penalty),
        lambda_factor=ratio(weights[-1], weights[0]) if active else math.nan,
        residual=relative_error(basis @ weights, gradient),
    )


class Cause(NamedTuple):
    """A convention's class name, or "" if none matches; what goes wrong; and what to do."""

    convention: str
    problem: str
    fix: str


_SUM_OVER_B = "Sum the per-example losses and divide by the global batch size"
SHARED_NOISE = Cause(
    "SharedNoise",
    "every replica draws the same noise, so the batch holds copies of a few latents",
    "Draw for the global batch and share it out, or mix the replica's id into the seed.",
)
LOCAL_BATCH_NORM = Cause(
    "LocalBatchNorm",
    "batch norm takes its statistics from each replica's examples alone",
    "Use BatchNormalization(synchronized=True), or layer norm.",
)


def scaling_cause(
    found: Factors, replicas: int, batch_size: int, tolerance: float = 0.0
) -> Cause | None:
    """Returns the fault of scale that the factors show; None if they show none, or another kind.

    `tolerance` is the relative error that the hardware's rounding may cause.
    """
    if not found.residual < max(1e-3, tolerance):
        return None
    near = functools.partial(is_near, tolerance=max(_CLOSE, 2 * tolerance))
    r, b = replicas, batch_size
    logged, scale, weight = found.logged_factor, found.gradient_scale, found.lambda_factor
    if not math.isnan(weight) and not near(weight, 1):
        if near(weight, r) and near(scale, 1):
            return Cause(
                "PenaltyLocalMean",
                f"the penalty is a mean over one replica's examples, so lambda is {r} times larger",
                f"{_SUM_OVER_B}, for the penalty too. No optimizer cancels this.",
            )
        problem = f"the terms are scaled differently, so lambda is {weight:.3g} times its value"
        return Cause("", problem, f"{_SUM_OVER_B}, for every term alike.")
    local = f"each replica takes its own mean, so their summed gradient is {r} times too large"

    def shows(log_factor: float, gradient_factor: float) -> bool:
        return (math.isnan(logged) or near(logged, log_factor)) and near(scale, gradient_factor)

    if shows(1, 1):  # first, since on one replica most faults have these factors too
        return None
    if shows(1 / r, 1):
        return Cause(
            "MeanMetric",
            f"shares of the loss go into a mean metric, which logs 1/{r} of it; training is right",
            "Multiply by num_replicas_in_sync for the metric alone, or reduce the shares by SUM.",
        )
    if shows(r, 1):
        return Cause(
            "ScaledSum",
            f"shares are multiplied by {r} and summed, so the log is too large; training is right",
            "Do not multiply by num_replicas_in_sync before a SUM.",
        )
    if shows(1, r):
        return Cause(
            "LocalMean",
            f"{local}, though the log looks right",
            f"{_SUM_OVER_B}; then multiply by num_replicas_in_sync for a mean metric alone.",
        )
    if shows(r, r):
        return Cause("ScaledLocalMean", f"{local}, and so is the log", f"{_SUM_OVER_B}.")
    if shows(r / b, r / b):
        return Cause(
            "LocalMeanOverBatch",
            f"a mean is divided by the batch size again, which leaves {r}/{b} of loss and gradient",
            f"{_SUM_OVER_B}; do not take their mean first.",
        )
    problem = f"the log is {logged:.3g} times the true loss, and the gradient {scale:.3g} times"
    return Cause("", problem, f"{_SUM_OVER_B}, and reduce the result by SUM.")


def is_near(value: float, target: float, tolerance: float = _CLOSE) -> bool:
    """Whether a factor is the target, up to a relative error."""
    return abs(value / target - 1) < tolerance
