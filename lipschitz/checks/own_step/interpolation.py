"""Explains the points at which a penalty is taken as mixtures of real and generated examples."""

import itertools

import numpy as np

from lipschitz.checks.own_step.adversarial import Origins
from lipschitz.checks.own_step.outcome import Findings
from lipschitz.checks.own_step.probing import Run

_TOLERANCE = 0.01
_MOST_VALUES = 512  # of an example, which are enough to tell how it was mixed
_MARGIN = 0.25  # by which weights may pass 0 or 1 on purpose
_FIX = "Draw one weight for each example from U(0, 1), in the shape [batch, 1, ..., 1]."


def check(number: int, runs: tuple[Run, Run], origins: Origins, findings: Findings) -> None:
    """Checks where the slopes with some number are taken, from a plain run and a nudged one."""
    shape = runs[0].slopes[number].points.shape
    points = _sample([run.slopes[number].points for run in runs])
    pairs = list(itertools.product(*_ends(runs, origins, shape)))
    for real, fake in pairs:
        weights = _on_lines(points, real, fake)
        if weights is not None:
            _check_weights(weights, findings)
            return
    if any(_is_mixed_by_value(points, real, fake) for real, fake in pairs):
        findings.fail(
            "the interpolation weights are drawn for each pixel and not for each example, so the "
            "penalty is taken off the lines between real and fake examples",
            _FIX,
        )
        return
    findings.not_checked.append(
        "where the penalty is taken, since that is not on lines between real and fake examples"
    )


def _check_weights(weights: np.ndarray, findings: Findings) -> None:
    """A weight is 0 at the real example, and 1 at the fake one."""
    if weights.min() < -_MARGIN or weights.max() > 1 + _MARGIN:
        findings.fail(
            "the interpolation weights leave [0, 1], as normal draws do, so the penalty is taken "
            "beyond the real and fake examples",
            f"{_FIX} Then take real + weight * (fake - real).",
        )
    elif np.abs(weights).max() < _TOLERANCE:
        findings.checked.append("the penalty is taken at real examples")
    elif np.abs(weights - 1).max() < _TOLERANCE:
        findings.checked.append("the penalty is taken at fake examples")
    else:
        findings.checked.append("the penalty is taken on lines between real and fake examples")
        if len(weights) > 1 and np.ptp(weights) < _TOLERANCE:
            findings.notes.append(
                "All examples share one interpolation weight. If it is drawn anew in each update, "
                "the gradient is still right on average, and only noisier."
            )


def _ends(runs: tuple[Run, Run], origins: Origins, shape: tuple) -> list[list[np.ndarray]]:
    """Returns the batches that may have been mixed, real and fake, each as [run, example, value].

    They are those that the step was given or generated, and those that it made of them for the
    critic, by scaling or augmenting them or by joining labels to them.
    """
    real = list(zip(*(run.real for run in runs), strict=True))
    fake = list(zip(*(run.fakes for run in runs), strict=True))
    scored = {number for gradient in runs[0].gradients for number in gradient.by_scores}
    for number in sorted(scored):
        is_fake = origins[number]
        for inputs in zip(*(run.calls[number].inputs for run in runs), strict=True):
            if len(inputs[0]) == len(is_fake):
                real.append(tuple(x[~is_fake] for x in inputs))
                fake.append(tuple(x[is_fake] for x in inputs))
    return [[_sample(list(x)) for x in side if x[0].shape == shape] for side in (real, fake)]


def _sample(batches: list[np.ndarray]) -> np.ndarray:
    """Stacks batches, and keeps the same few values of each example."""
    size = batches[0][0].size
    kept = np.random.default_rng(0).permutation(size)[:_MOST_VALUES]
    return np.stack([x.reshape(len(x), size)[:, kept] for x in batches]).astype(np.float64)


def _on_lines(points: np.ndarray, real: np.ndarray, fake: np.ndarray) -> np.ndarray | None:
    """Returns each point's place on the line through its two examples, if all lie on theirs.

    The place must be the same in both runs, since in one dimension any point lies on that line.
    """
    span = fake - real
    lengths = np.linalg.norm(span, axis=(0, 2))
    if not lengths.all():
        return None
    weights = np.sum((points - real) * span, axis=(0, 2)) / lengths**2
    errors = np.linalg.norm(real + weights[:, None] * span - points, axis=(0, 2))
    return weights if (errors < _TOLERANCE * lengths).all() else None


def _is_mixed_by_value(points: np.ndarray, real: np.ndarray, fake: np.ndarray) -> bool:
    """Whether each value has a weight of its own, which also predicts it in the nudged run."""
    span = fake - real
    apart = np.abs(span[0]) > 0.1 * np.abs(span[0]).mean()
    weights = np.divide(points[0] - real[0], span[0], out=np.zeros_like(span[0]), where=apart)
    moved = (points[1] - points[0])[apart]
    errors = (real[1] + weights * span[1] - points[1])[apart]
    return bool(np.linalg.norm(errors) < _TOLERANCE * np.linalg.norm(moved))
