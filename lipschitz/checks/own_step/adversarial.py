"""Explains the losses' pulls on the scores as known terms, and checks their signs."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from lipschitz.checks.diagnosis import is_near, relative_error
from lipschitz.checks.own_step.outcome import Findings
from lipschitz.checks.own_step.probing import Run

_TOLERANCE = 0.01
_GOLDEN_RATIO = (1 + 5**0.5) / 2
# The derivative of each known term by a score that it pushes down. Mirrored, it pushes it up.
_FORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "Wasserstein": np.ones_like,
    "hinge": lambda scores: (scores > -1).astype(float),
    "logistic": special.expit,
}

Origins = list[np.ndarray]  # for each call of the critic, which of its examples are generated


@dataclasses.dataclass(frozen=True, kw_only=True)
class Term:
    """What a network's loss does with the scores of real examples, or with those of fakes.

    Attributes:
        sign: 1 if the loss grows with every such score, -1 if it falls, and otherwise 0.
        form: The name of the known term that explains it, or "".
        has_drift: Whether that also takes a small multiple of the squared score.
        scale: The known term's size, relative to a mean over the examples.
        scores: In rising order.
        pulls: The loss's derivative by each.
    """

    sign: int
    form: str = ""
    has_drift: bool = False
    scale: float = 1.0
    scores: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0))
    pulls: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0))

    @property
    def is_convex(self) -> bool:
        """Whether the pull never falls as the score rises, and so depends on nothing else."""
        if len(self.pulls) < 3:
            return False
        return bool(np.diff(self.pulls).min() > -1e-4 * np.abs(self.pulls).max())

    def signed_at(self, score: float) -> "Term":
        """Returns this term with the sign that it has at one score, if it has none throughout."""
        if self.sign or not self.is_convex:
            return self
        pull = np.interp(score, self.scores, self.pulls)
        is_clear = abs(pull) > 0.02 * np.abs(self.pulls).max()
        return dataclasses.replace(self, sign=int(np.sign(pull)) if is_clear else 0)


@dataclasses.dataclass(frozen=True)
class Losses:
    """What the other checks need to know of the losses.

    Attributes:
        form: The name of the critic's known loss, or "".
        scales: By role, the factor by which a loss is wrong even on one replica.
    """

    form: str = ""
    scales: dict[str, float] = dataclasses.field(default_factory=dict)


def origins_of(plain: Run, nudged: Run) -> Origins:
    """An example is generated if it moves with the generator's output, however it is augmented."""
    origins = []
    for before, after in zip(plain.calls, nudged.calls, strict=True):
        size = len(before.scores)
        pairs = zip(before.inputs, after.inputs, strict=True)
        moved = [(x != y).reshape(size, -1).any(axis=1) for x, y in pairs if len(x) == size]
        origins.append(np.any([np.zeros(size, bool), *moved], axis=0))
    return origins


def gives_probabilities(run: Run) -> bool:
    """Whether all scores lie between 0 and 1, as they do after a sigmoid."""
    return bool(run.calls) and all(((x.scores > 0) & (x.scores < 1)).all() for x in run.calls)


def spread_scores(plain: Run, origins: Origins, batch_size: int) -> dict[int, np.ndarray]:
    """Returns scores on both sides of any margin. An example has the same one in every call."""
    low, high = (0.05, 0.95) if gives_probabilities(plain) else (-np.pi, np.pi)
    scores = {}
    for number, is_fake in enumerate(origins):
        places = np.where(is_fake, np.cumsum(is_fake), np.cumsum(~is_fake)) % batch_size
        # Any few multiples of the golden ratio are spread evenly.
        scores[number] = low + (high - low) * ((places * _GOLDEN_RATIO + 0.37 * is_fake) % 1)
    return scores


def check(spread: Run, origins: Origins, factors: Sequence[float], findings: Findings) -> Losses:
    """Checks the signs and the scales of both losses.

    Args:
        spread: A run with the scores that `spread_scores` chose.
        origins: See `origins_of`.
        factors: What each of the run's gradients counts for in its update.
        findings: Gets what is found.
    """
    term = functools.partial(_term, spread, origins, factors)
    real = term("critic", generated=False)
    fake = term("critic", generated=True)
    generator = term("generator", generated=True)
    if (balance := _balance(real, fake)) is not None:
        real, fake, generator = (x.signed_at(balance) for x in (real, fake, generator))
    if not real.sign or not fake.sign:
        findings.not_checked.append(
            "the form and the signs of both losses, since the critic's was not seen to push all "
            "real scores one way and all fake scores one way"
        )
        return Losses()
    if real.sign == fake.sign:
        findings.fail(
            "the critic's two terms have the same sign, so it moves real and fake scores the same "
            "way and never learns to tell them apart",
            "Let the critic minimise critic(fake) - critic(real).",
        )
        return Losses()
    _describe_critic(real, fake, findings)
    if generator.sign == fake.sign:
        right = "-critic(fake)" if fake.sign > 0 else "+critic(fake)"
        findings.fail(
            "the generator's loss has the wrong sign for the critic's, so it helps the critic to "
            "tell its fakes from real examples",
            f"With this critic, let the generator minimise {right}.",
        )
    elif generator.sign:
        findings.checked.append("the generator's loss has the sign that opposes the critic's")
    else:
        findings.not_checked.append(
            "the generator's loss, since no update of it was seen to push all its scores one way"
        )
    return Losses(fake.form, _wrong_scales(fake, generator))


def _balance(real: Term, fake: Term) -> float | None:
    """Returns the score that the critic would give a perfect fake, if its loss has a target.

    Least squares and smoothed labels pull a score from either side, so their signs count there.
    """
    if (real.sign and fake.sign) or not real.is_convex or not fake.is_convex:
        return None
    total = real.pulls + np.interp(real.scores, fake.scores, fake.pulls)
    if not total[0] < 0 < total[-1]:
        return None
    return float(np.interp(0, total, real.scores))


def _describe_critic(real: Term, fake: Term, findings: Findings) -> None:
    side = "higher" if real.sign < 0 else "lower"
    if real.form and real.form == fake.form and is_near(real.scale, fake.scale):
        drift = " with a drift term" if real.has_drift or fake.has_drift else ""
        findings.checked.append(
            f"the critic has the {real.form} loss{drift}, and learns to score real examples {side}"
        )
        return
    findings.checked.append(f"the critic learns to score real examples {side}")
    findings.not_checked.append(
        "the form of the critic's loss, which is no Wasserstein, hinge or logistic loss with "
        "terms of equal weight"
    )


def _wrong_scales(critic: Term, generator: Term) -> dict[str, float]:
    """A sum, or a mean that is divided by the batch size again, is wrong in any loss.

    Other weights are a matter of taste, unless they keep the critic's loss from being the
    Wasserstein distance, or half of it: a mean over real and fake examples at once gives that.
    """
    scales = {}
    is_distance = critic.form in ("Wasserstein", "hinge")
    if is_distance and not is_near(critic.scale, 1) and not is_near(critic.scale, 0.5):
        scales["critic"] = critic.scale
    for role, term in (("critic", critic), ("generator", generator)):
        wrong = list(scales.values())
        if (examples := len(term.scores)) > 2:
            wrong += [examples, 1 / examples]
        if term.form and any(is_near(term.scale, scale) for scale in wrong):
            scales[role] = term.scale
    return scales


def _term(
    run: Run, origins: Origins, factors: Sequence[float], role: str, *, generated: bool
) -> Term:
    """Adds up the pulls on each score, over all calls of the critic and all of a role's updates."""
    scores = []
    pulls = []
    updates = set()
    for gradient, factor in zip(run.gradients, factors, strict=True):
        for number, pull in gradient.by_scores.items():
            rows = origins[number] == generated
            if gradient.role == role and factor and pull[rows].any():
                scores.append(run.calls[number].scores[rows])
                pulls.append(factor * pull[rows])
                updates.add(gradient.update)
    if not pulls or not np.isfinite(np.concatenate(pulls)).all():
        return Term(sign=0)
    distinct, places = np.unique(np.concatenate(scores), return_inverse=True)
    return _explain(distinct, np.bincount(places, np.concatenate(pulls)) / len(updates))


def _explain(scores: np.ndarray, pulls: np.ndarray) -> Term:
    for has_drift, (name, form), mirror in itertools.product(
        (False, True), _FORMS.items(), (1, -1)
    ):
        known = form(mirror * scores)
        basis = np.stack([known, scores] if has_drift else [known], axis=1)
        weight, *drift = weights = np.linalg.lstsq(basis, pulls)[0]
        is_small = not drift or abs(drift[0]) * np.pi < abs(weight)
        # A drift term is about a thousandth of the loss, and must not pass for rounding.
        tolerance = _TOLERANCE if has_drift else 1e-4
        fits = relative_error(basis @ weights, pulls) < tolerance
        if fits and is_small and len(scores) > len(weights):
            return Term(
                sign=int(np.sign(weight)),
                form=name,
                has_drift=has_drift and abs(drift[0]) > 1e-4 * abs(weight),
                scale=abs(weight) * len(scores),
                scores=scores,
                pulls=pulls,
            )
    signs = set(np.sign(pulls[np.abs(pulls) > 1e-3 * np.abs(pulls).max()]))
    sign = int(signs.pop()) if len(signs) == 1 and len(scores) > 2 else 0
    return Term(sign=sign, scores=scores, pulls=pulls)
