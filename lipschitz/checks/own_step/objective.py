"""Checks that a user's step, on one replica, trains a Wasserstein GAN or one of its relatives."""

import dataclasses
import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from lipschitz.checks.own_step import adversarial, interpolation, penalty
from lipschitz.checks.own_step.building import ROLES, Builder
from lipschitz.checks.own_step.outcome import Findings
from lipschitz.checks.own_step.probing import Gradient, Probe, Run, run_step

AMPLIFICATION = 1e8  # which takes a gradient beyond any limit that it is clipped to
_MOST_STEPS = 32  # to wait for a lazy penalty
_INFLATION = 1e3


@dataclasses.dataclass(kw_only=True)
class Objective:
    """What the comparison of replicas needs to know of the step on one.

    Attributes:
        steps: How many it takes until the penalty has acted and both networks were updated.
        scales: By role, the factor by which a loss is wrong even on one replica.
        penalty_weight: Lambda, if the penalty has a known form.
        has_penalty: Whether a penalty on the critic's slopes trains it.
        steepening: What the critic's slopes must be multiplied by for that to act.
        mixes_examples: Whether a fault has been named that makes examples depend on each other.
        clipping: By role, "norm" or "value" if its gradients are clipped so.
        clips_instead_of_weights: Whether that has been named as a fault of the critic's update.
    """

    steps: int = 1
    scales: dict[str, float] = dataclasses.field(default_factory=dict)
    penalty_weight: float = math.nan
    has_penalty: bool = False
    steepening: float = 1.0
    mixes_examples: bool = False
    clipping: dict[str, str] = dataclasses.field(default_factory=dict)
    clips_instead_of_weights: bool = False


class _UnsteadyError(Exception):
    """The step's runs cannot be compared."""


def examine(builder: Builder, traced: Collection[str], findings: Findings) -> Objective:
    """Probes a step. `traced` are the kinds of events that a reading of it has."""
    try:
        return _Examination(builder, traced, findings).objective()
    except _UnsteadyError as error:
        findings.not_checked.append(f"the losses, the penalty and any clipping, since {error}")
        return Objective()


class _Examination:
    """Three runs of a step, each with other slopes, and the checks that read them.

    In the second, the fakes are nudged and the gradients are amplified. In the third, the scores
    are spread out. Neither changes what a known penalty does with a slope.
    """

    def __init__(self, builder: Builder, traced: Collection[str], findings: Findings) -> None:
        self._builder = builder
        self._findings = findings
        try:
            self._plain = run_step(builder, Probe(steps=_MOST_STEPS), lambda x: _has_all(x, traced))
        except Exception as error:  # It has run as a graph, so it is no fault of the step's.
            raise _UnsteadyError(
                f"the step does not run eagerly ({type(error).__name__})"
            ) from None
        self._nudged = self._run(steepness=1 / 4, nudge=0.1, amplification=AMPLIFICATION)
        self._origins = adversarial.origins_of(self._plain, self._nudged)
        scores = adversarial.spread_scores(self._plain, self._origins, builder.batch_size)
        self._spread = self._run(steepness=16, scores=scores)
        self._misses_slopes = "slopes" in traced and not self._plain.slopes

    def objective(self) -> Objective:
        """Makes every check."""
        clipping = {role: kind for role in ROLES if (kind := self._clipping(role))}
        factors = self._factors(clipping)
        losses = adversarial.check(self._spread, self._origins, factors, self._findings)
        objective = Objective(steps=self._plain.steps, scales=losses.scales, clipping=clipping)
        acting = set()
        for number in range(len(self._plain.slopes)):
            if pulls := self._pulls(number, factors):
                self._check_penalty(number, pulls, objective)
                acting.add(number)
        idle = _idle_slopes(self._plain, acting)
        if idle and self._only_changes_the_loss(idle):
            for number in idle:
                self._check_points(number)
            self._findings.fail(
                "the penalty is computed outside the tape, or behind a stop_gradient, so it is "
                "logged but never trains",
                "Compute the whole penalty, with its inner tape, inside the tape of the critic's "
                "loss, and add it to that loss there.",
            )
        elif self._misses_slopes:
            self._findings.not_checked.append(
                f"the penalty, since in {_MOST_STEPS} steps the audit saw no gradient of the "
                "critic's scores by its input"
            )
        elif any(idle & gradient.by_slopes.keys() for gradient in self._gradients("critic")):
            self._findings.not_checked.append(
                f"a penalty that had no pull in {self._plain.steps} steps, at any slope up to 64"
            )
        elif not objective.has_penalty:
            self._check_other_constraints(objective, losses)
        elif self._plain.has_batch_norm:
            self._findings.notes.append(
                "Batch norm makes each of the critic's scores depend on the whole batch, so the "
                "penalty does not measure one example's slope. Layer norm would not."
            )
        return objective

    def _run(self, **changes: Any) -> Run:
        run = run_step(self._builder, Probe(steps=self._plain.steps, **changes))
        if run.outline != self._plain.outline:
            raise _UnsteadyError("the updates that the step makes depend on its values")
        return run

    def _gradients(self, role: str) -> list[Gradient]:
        return [x for x in self._plain.gradients if x.role == role and x.update is not None]

    def _clipping(self, role: str) -> str:
        """An update is clipped if it does not grow with the gradient."""
        pairs = zip(self._plain.updates, self._nudged.updates, strict=True)
        for number, (plain, amplified) in enumerate(pairs):
            taken = [_norm_taken(run, number) for run in (self._plain, self._nudged)]
            if plain.role == role and amplified.norm * taken[0] < 1e-3 * plain.norm * taken[1]:
                return "value" if amplified.share_at_limit > 0.5 else "norm"
        return ""

    def _factors(self, clipping: Collection[str]) -> list[float]:
        """Returns what each gradient counts for in its update, apart from any clipping."""
        changed = {x.role for x in self._plain.updates if not x.is_explained} - set(clipping)
        for role in sorted(changed):
            self._findings.not_checked.append(
                f"what the step does to the {role}'s gradient before it hands it to the optimizer"
            )
        return [
            float(np.sign(x.factor)) if x.role in {*changed, *clipping} else x.factor
            for x in self._plain.gradients
        ]

    def _pulls(self, number: int, factors: Sequence[float]) -> list[penalty.Pull]:
        """Returns the critic's pull on some slopes in each run; nothing if it has none."""
        pulls = []
        for run in (self._nudged, self._plain, self._spread):
            given = run.slopes[number].given
            pull = np.zeros(given.shape)
            for gradient, factor in zip(run.gradients, factors, strict=True):
                if gradient.role == "critic" and number in gradient.by_slopes:
                    pull += factor * gradient.by_slopes[number]
            pulls.append((given, pull))
        return pulls if any(pull.any() for _, pull in pulls) else []

    def _check_penalty(self, number: int, pulls: list[penalty.Pull], objective: Objective) -> None:
        slopes = self._plain.slopes[number]
        objective.has_penalty = True
        self._check_points(number)
        if not (found := penalty.explain(pulls)):
            self._findings.not_checked.append(
                "the form and the sign of the penalty, which is no function of Euclidean norms"
            )
            return
        penalty.check(found, slopes.given.shape, slopes.is_of_mean, self._findings)
        objective.mixes_examples |= 0 in found.axes or slopes.is_of_mean
        if math.isnan(objective.penalty_weight):
            objective.penalty_weight = found.weight
        if typical := float(np.median(slopes.true_norms)):
            objective.steepening = max(objective.steepening, 2 * found.flat_up_to / typical)

    def _check_points(self, number: int) -> None:
        interpolation.check(number, (self._plain, self._nudged), self._origins, self._findings)

    def _only_changes_the_loss(self, slopes: Collection[int]) -> bool:
        """Whether making some slopes steeper changes a loss, and yet no gradient."""
        plain = self._plain
        steeper = self._run(steeper=frozenset(slopes))
        before, after = ([x.norm for x in run.gradients] for run in (plain, steeper))
        if not np.allclose(before, after, rtol=1e-4, atol=0):
            return False
        # A slope that is logged under a name of its own is only being watched.
        names = [name for name in plain.logs if _is_a_whole_loss(name)]
        before, after = (
            [*(x.loss for x in run.gradients), *(run.logs[name] for name in names)]
            for run in (plain, steeper)
        )
        return not np.allclose(before, after, rtol=1e-3, atol=1e-6)

    def _check_other_constraints(self, objective: Objective, losses: adversarial.Losses) -> None:
        """Whatever constrains a critic without a penalty must undo a growth of its kernels."""
        findings = self._findings
        inflated = run_step(self._builder, Probe(steps=self._plain.steps, inflation=_INFLATION))
        is_bounded = adversarial.gives_probabilities(self._plain)
        is_plain_gan = is_bounded or losses.form == "logistic"  # which needs no constraint
        if any(after < before / 2 for before, after in inflated.kernel_sizes):
            findings.checked.append("the step limits the size of the critic's weights")
        elif _score_size(inflated) < 10 * _score_size(self._plain) and not is_bounded:
            findings.checked.append("the critic's scores do not grow with its weights")
        elif objective.clipping.get("critic") == "value" and not is_plain_gan:
            objective.clips_instead_of_weights = True
            findings.fail(
                "the critic's gradients are clipped by value where its weights were meant to be, "
                "so nothing limits its slope",
                "Clip the weights after each update, or give each weight a Keras constraint. An "
                "optimizer's clipvalue clips gradients.",
            )
        else:
            findings.notes.append(
                "Nothing in the step constrains the critic, as far as the audit can see: no "
                "penalty on its slope, no limit on its weights and no normalisation. A WGAN "
                "needs one, here or elsewhere in your loop."
            )


def _has_all(run: Run, traced: Collection[str]) -> bool:
    """Whether all that the step's graph holds has happened, and its penalty has had a pull."""
    updated = {update.role for update in run.updates if update.norm}
    if any(f"{role} gradient" in traced and role not in updated for role in ROLES):
        return False
    if "slopes" in traced and not run.slopes and not run.other_slopes:
        return False
    pulls = [pull for gradient in run.gradients for pull in gradient.by_slopes.values()]
    return not pulls or any(pull.any() for pull in pulls)


def _idle_slopes(run: Run, acting: Collection[int]) -> set[int]:
    """Leaves out those of a lazy penalty, which is computed in each step and acts in a few."""
    each_step = max(len(run.slopes) // run.steps, 1)
    places = {number % each_step for number in acting}
    return {number for number in range(len(run.slopes)) if number % each_step not in places}


def _norm_taken(run: Run, update: int) -> float:
    return sum(gradient.norm for gradient in run.gradients if gradient.update == update)


def _score_size(run: Run) -> float:
    return float(np.max([0, *(np.abs(call.scores).max() for call in run.calls)]))


def _is_a_whole_loss(name: str) -> bool:
    return "loss" in name.lower() and not any(x in name.lower() for x in ("gp", "pen", "grad"))
