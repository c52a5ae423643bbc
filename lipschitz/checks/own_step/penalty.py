"""Explains a loss's pull on the critic's slopes as a known penalty, and checks that penalty.

A penalty is a function of norms. Its pull on a slope is therefore parallel to that slope along just
the axes that each norm is taken over, and its length there is the function's derivative.
"""

import dataclasses
import itertools
import math
from collections.abc import Sequence

import numpy as np

from lipschitz.checks.diagnosis import is_near, relative_error
from lipschitz.checks.own_step.outcome import Findings

_TOLERANCE = 0.02
_EXACT = 1e-4
_OVER_EACH_EXAMPLE = (
    "Sum the squares over every axis but the first, so that each example has one norm."
)

Pull = tuple[np.ndarray, np.ndarray]  # the slopes that a step was given, and its pull on them


@dataclasses.dataclass(frozen=True, kw_only=True)
class Penalty:
    """A function of the slopes' norms.

    Attributes:
        axes: Those that each norm is taken over.
        form: "two-sided", "one-sided" or "zero-centred"; or "" if it is none of them.
        weight: Its factor on the mean of the squared excess over the target; lambda.
        target: The norm at which it is least.
        error: The share of its pulls that this form does not explain.
        steep_sign: 1 if it grows with the norm at steep slopes, -1 if it falls, and otherwise 0.
        flat_up_to: The largest norm at which it was seen to have no pull.
        spares_steep_slopes: Whether it only ever pulls slopes up, and leaves steep ones alone.
    """

    axes: tuple[int, ...]
    form: str = ""
    weight: float = math.nan
    target: float = math.nan
    error: float = math.inf
    steep_sign: int = 0
    flat_up_to: float = 0.0
    spares_steep_slopes: bool = False


def explain(pulls: Sequence[Pull]) -> Penalty | None:
    """Returns the penalty that has these pulls, if any does. The last slopes are the steepest."""
    rank = pulls[0][0].ndim
    right = _over(tuple(range(1, rank)), pulls)
    if right and right.error < _EXACT:
        return right
    every = (x for size in range(rank, -1, -1) for x in itertools.combinations(range(rank), size))
    found = [penalty for axes in every if (penalty := _over(axes, pulls))]
    if known := [penalty for penalty in found if penalty.form]:
        # The norm of a large batch is so far above 1 that its penalty is nearly zero-centred.
        best = min(known, key=lambda penalty: penalty.error)
        return right if right and right.error < 10 * best.error else best
    # A pull is parallel to a single value whatever the penalty, so that shows nothing.
    shape = pulls[0][0].shape
    return right or next((x for x in found if math.prod(shape[n] for n in x.axes) > 1), None)


def check(penalty: Penalty, shape: Sequence[int], is_of_mean: bool, findings: Findings) -> None:
    """Checks a penalty on slopes of some shape. See `probing.Slopes` for `is_of_mean`."""
    faults_before = len(findings.faults)
    if 0 in penalty.axes and shape[0] > 1:
        findings.fail(
            "the gradient's norm is taken over the whole batch, so no example's slope is held to "
            "the target",
            _OVER_EACH_EXAMPLE,
        )
    elif left_out := [n for n in range(1, len(shape)) if n not in penalty.axes and shape[n] > 1]:
        findings.fail(
            f"the gradient's norm is taken over the wrong axes: it leaves out {left_out} of the "
            f"shape {list(shape)}, so each example has several norms",
            _OVER_EACH_EXAMPLE,
        )
    if penalty.steep_sign < 0:
        findings.fail(
            "the penalty is subtracted, so it rewards a steep critic",
            "Add the penalty to the loss that the critic minimises, under either sign convention.",
        )
    if penalty.spares_steep_slopes:
        findings.fail(
            "the penalty acts only on slopes below its target, and leaves steep ones alone",
            "Penalise max(0, norm - 1), and not max(0, 1 - norm).",
        )
    if is_of_mean and is_near(penalty.target, 1, _TOLERANCE):
        findings.fail(
            f"the slopes are those of the batch's mean score, so they are {shape[0]} times too "
            f"small, and the penalty pulls the true ones to {shape[0]}",
            "Differentiate the scores themselves, or their sum.",
        )
    if len(findings.faults) == faults_before:
        _describe(penalty, math.prod(shape[1:]), findings)


def _describe(penalty: Penalty, size: int, findings: Findings) -> None:
    if not penalty.form:
        resists = ", and resists steep slopes" if penalty.steep_sign else ""
        findings.checked.append(f"the penalty trains, and takes one norm an example{resists}")
        findings.not_checked.append(
            "the form of the penalty, which is not two-sided, one-sided or zero-centred"
        )
        return
    target = f" and target {penalty.target:.3g}" if penalty.target else ""
    findings.checked.append(
        f"the penalty trains, takes one norm an example, and is {penalty.form}, with weight "
        f"{penalty.weight:.3g}{target}"
    )
    if size > 1 and is_near(penalty.target, math.sqrt(size)):
        findings.notes.append(
            f"The penalty's target is the root of an example's {size} values. That is what comes "
            "of taking the mean of the squares, where a norm takes their sum."
        )


def _over(axes: tuple[int, ...], pulls: Sequence[Pull]) -> Penalty | None:
    """Returns the penalty on norms over some axes that has these pulls, if there is one."""
    norms = []
    lengths = []
    for slopes, pull in pulls:
        norm = np.sqrt(np.sum(np.square(slopes, dtype=np.float64), axis=axes, keepdims=True))
        direction = slopes / np.maximum(norm, 1e-30)
        length = np.sum(pull * direction, axis=axes, keepdims=True)
        if not relative_error(length * direction, pull) < _TOLERANCE:
            return None
        norms.append(norm.ravel())
        lengths.append(length.ravel() * length.size)  # The loss is a mean over the norms.
    norm = np.concatenate(norms)
    length = np.concatenate(lengths)
    steep_signs = set(np.sign(lengths[-1]))
    unknown = Penalty(
        axes=axes,
        steep_sign=int(steep_signs.pop()) if len(steep_signs) == 1 else 0,
        flat_up_to=float(norm[length == 0].max(initial=0)),
        spares_steep_slopes=bool((length <= 0).all() and not length[np.argmax(norm)]),
    )
    if unknown.spares_steep_slopes:
        return dataclasses.replace(unknown, steep_sign=0)
    return _with_form(unknown, norm, length)


def _with_form(penalty: Penalty, norms: np.ndarray, derivatives: np.ndarray) -> Penalty:
    """Fits the derivative of weight * (norm - target)^2, where the penalty acts at all."""
    acts = derivatives != 0
    if acts.sum() < 2:
        return penalty
    importance = 1 / (1 + norms)  # Without it, the steepest slopes alone would decide.
    rise, offset = np.polyfit(norms[acts], derivatives[acts], 1, w=importance[acts])
    target = -offset / rise if rise else math.nan
    forms = {
        "zero-centred": (0.0, norms),
        "two-sided": (target, norms - target),
        "one-sided": (target, np.maximum(norms - target, 0)),
    }
    for form, (centre, excess) in forms.items():
        error = relative_error(importance * rise * excess, importance * derivatives)
        # A later form has one more thing to fit, so it must explain the pulls far better.
        if centre >= 0 and error < _TOLERANCE and 10 * error + _EXACT < penalty.error:
            penalty = dataclasses.replace(
                penalty,
                form=form,
                weight=float(rise / 2),
                target=float(centre),
                error=error,
                steep_sign=int(np.sign(rise)),
                flat_up_to=float(centre) if form == "one-sided" else 0.0,
            )
    return penalty
