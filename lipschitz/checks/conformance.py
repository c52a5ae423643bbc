"""Tests of a constraint and an augmentation. Each raises InputError with what to change."""

import dataclasses
import functools
from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf

from lipschitz.checks.audit import Audit
from lipschitz.checks.declared_constant import require_declared_constant
from lipschitz.checks.observation import flat
from lipschitz.checks.patching import replaced
from lipschitz.data.base import Dataset
from lipschitz.errors import InputError, from_user_code
from lipschitz.training import constraining, state, validation
from lipschitz.training.aggregation import Aggregation
from lipschitz.training.devices import Devices
from lipschitz.training.settings import Training
from lipschitz.training.step import CriticStep, GeneratorStep
from lipschitz.training.trainer import Trainer

REPLICAS = 4
_BATCH = 16
_DIRECTIONS = 3


class _Trainers:
    """Trainers of one constraint on a small batch, for the checks to use."""

    def __init__(self, training: Training, dataset: Dataset) -> None:
        plain = {"batch_size": _BATCH, "aggregation": Aggregation(), "xla": False}
        self.training = dataclasses.replace(training, precision="float32", **plain)  # type: ignore[arg-type]
        self.dataset = dataset

    def new(self, **changes: object) -> Trainer:
        """Returns a trainer at step 0."""
        trainer = Trainer(dataclasses.replace(self.training, **changes), self.dataset)  # type: ignore[arg-type]
        trainer.start(0)
        return trainer

    @functools.cached_property
    def traced(self) -> Trainer:
        """A trainer whose loop has been traced."""
        return self.trace("float32")

    def trace(self, precision: str) -> Trainer:
        """Returns a new trainer, whose loop has been traced at this precision."""
        trainer = Trainer(dataclasses.replace(self.training, precision=precision), self.dataset)
        validation.trace(trainer)
        return trainer


def _descend(trainer: Trainer, role: str) -> tuple[float, np.ndarray]:
    """Returns a network's loss and its gradient, computed eagerly and not applied."""
    descent = trainer.next_descent(role)
    return float(descent.logs[f"{role}_loss"]), flat(descent.gradients)


def _roles(trainer: Trainer) -> list[str]:
    """Returns the networks whose gradients the constraint or the augmentation has a part in."""
    gan = trainer.gan
    is_involved = gan.augmentation or constraining.overrides(gan.constraint, "generator_penalty")
    return ["critic", "generator"] if gan.generator and is_involved else ["critic"]


def _shapes(trainers: _Trainers) -> None:
    validation.require_differentiable_augmentation(trainers.traced.gan)
    validation.require_sound_penalty(trainers.traced.gan)
    validation.require_sound_generator_penalty(trainers.traced)
    for precision in ("float64", "bfloat16"):
        try:
            trainers.trace(precision)
        except Exception as error:
            cause = from_user_code(error, f"With {precision} it")
            raise InputError(f"{cause} Take dtypes from the tensors that you are given.") from None


def _finite(trainers: _Trainers) -> None:
    for where, zero in (("the initial weights", False), ("a critic whose gradient is zero", True)):
        trainer = trainers.traced
        trainer.start(0)
        for weight in trainer.gan.critic.trainable_weights if zero else ():
            weight.assign(tf.zeros(weight.shape, weight.dtype))
        trainer.advance(1)
        broken = not all(np.isfinite(x).all() for x in state.read(trainer.gan.variables).values())
        if (divergence := trainer.divergence()) or broken:
            raise InputError(
                f"With {where}, {divergence.term if divergence else 'a variable'} is not finite. "
                "Use step.gradient_norm, or add a small number under a root and in a divisor."
            )


def _finite_differences(trainers: _Trainers) -> None:
    trainer = trainers.new(precision="float64")
    for role in _roles(trainer):
        _require_right_gradient(trainer, role)


def _require_right_gradient(trainer: Trainer, role: str) -> None:
    held = []
    stop = tf.stop_gradient
    weights = trainer.gan.models[role].trainable_weights
    random = np.random.RandomState(0)
    # Zero biases can leave a ReLU exactly on its kink.
    start = [weight.numpy() + random.normal(0, 0.01, weight.shape) for weight in weights]
    for weight, value in zip(weights, start, strict=True):
        weight.assign(value)

    def hold(value: tf.Tensor, name: str | None = None) -> tf.Tensor:
        held.append(stop(value))
        return held[-1]

    def loss_at(shift: float, direction: list[np.ndarray]) -> float:
        for weight, value, step in zip(weights, start, direction, strict=True):
            weight.assign(value + shift * step)
        # What the constraint holds constant on purpose keeps its value from the starting point.
        values = iter(held)
        with replaced(tf, "stop_gradient", lambda *_, **__: next(values)):
            return _descend(trainer, role)[0]

    with replaced(tf, "stop_gradient", hold):
        _, gradient = _descend(trainer, role)
    errors = []
    for _ in range(_DIRECTIONS):
        direction = [random.normal(size=value.shape) for value in start]
        slope = (loss_at(1e-8, direction) - loss_at(-1e-8, direction)) / 2e-8
        errors.append(abs(slope - gradient @ flat(direction)) / (np.linalg.norm(gradient) + 1e-3))
    if not np.median(errors) < 1e-3:  # one direction may well cross a ReLU's kink
        raise InputError(
            f"The {role}'s gradient is off by {np.median(errors):.1%} from finite differences. "
            "Look for a wrong custom gradient, and mark constants with tf.stop_gradient."
        )


class _FixedStatistics(CriticStep):
    """The global statistics that a constraint may use are kept from changing."""

    @property
    def real_std(self) -> tf.Tensor:
        return tf.ones([], self.real.dtype)

    def global_mean(self, values: tf.Tensor) -> tf.Tensor:
        return tf.ones_like(values)

    def global_max(self, values: tf.Tensor) -> tf.Tensor:
        return tf.ones_like(values)


class _FixedGeneratorStatistics(_FixedStatistics, GeneratorStep):
    pass


def _coupling(trainers: _Trainers) -> None:
    trainer = trainers.new(precision="float64")
    half = _BATCH // 2
    batch = trainer.next_batch()
    draws = trainer.draws(0)
    real, fake = trainer.algorithm.examples(batch, draws)
    labels = batch.get("labels")

    def first_half(change: Callable[[tf.Tensor], tf.Tensor]) -> np.ndarray:
        def with_others(x: tf.Tensor) -> tf.Tensor:
            return tf.concat([x[:half], change(x[half:])], 0)

        seen = {"real": with_others(real), "fake": with_others(fake), "labels": labels}
        seen |= {"draws": draws, "iteration": trainer.iteration}
        step = _FixedStatistics(trainer.gan, **seen)
        terms = [step.critic(step.real), step.penalty()]
        if trainer.gan.generator:
            latents = with_others(draws.normal("latents", [trainer.gan.latent_width]))
            # Without draws, the generator's batch norm does not mix the examples.
            generate = functools.partial(trainer.gan.generate, labels=labels)
            step = _FixedGeneratorStatistics(
                trainer.gan, latents=latents, generate=generate, **seen
            )
            terms.append(step.penalty())
        return flat([term[:half] for term in terms if term is not None])

    if not np.allclose(first_half(lambda x: x), first_half(lambda x: 0.5 - 2 * x), 1e-9, 1e-12):
        raise InputError(
            "An example's score or penalty changes with the other examples, so it would change "
            "with the number of replicas. Reduce over the batch only with step.global_mean, "
            "step.global_max or step.real_std."
        )


def _randomness(trainers: _Trainers) -> None:
    validation.require_no_own_randomness(trainers.traced)
    trainer = trainers.new()
    if any(_descend(trainer, x)[0] != _descend(trainer, x)[0] for x in _roles(trainer)):
        raise InputError(
            "The same update gives two losses, so something draws from Python or NumPy. A traced "
            "step would freeze that draw. Use step.uniform or step.normal."
        )


def _replicas(trainers: _Trainers) -> None:
    row = Audit(trainers.training, trainers.dataset).compare(
        Aggregation(), Devices("cpu", REPLICAS)
    )
    if not row["passed"]:
        raise InputError(f"{row['terms']} differ: {row['problem']}. {row['fix']}")


def _xla(trainers: _Trainers) -> None:
    try:
        trainers.new(xla=True).compile()
    except InputError as error:
        raise InputError(
            f"{str(error).rpartition('. Bind')[0]}, so a TPU cannot either. Use numeric TensorFlow "
            "ops whose shapes do not depend on values."
        ) from None


def _checkpoints(trainers: _Trainers) -> None:
    trainer, ends = trainers.traced, []
    validation.require_no_hidden_state(trainer)
    trainer.start(0)
    trainer.advance(1)
    saved = state.read(trainer.variables)
    for _ in range(2):
        trainer.restore(saved)
        trainer.advance(2)
        ends.append(state.read(trainer.variables))
    if not all(np.array_equal(ends[0][name], ends[1][name]) for name in ends[0]):
        raise InputError(
            "A run that is restored from a checkpoint goes another way. Keep all that changes in "
            "variables that build() creates."
        )


def _constant(trainers: _Trainers) -> None:
    require_declared_constant(trainers.training, trainers.dataset.space)


CHECKS: dict[str, Callable[[_Trainers], None]] = {
    "shape and dtype": _shapes,
    "finite values": _finite,
    "no randomness of its own": _randomness,
    "no coupling between examples": _coupling,
    "finite differences": _finite_differences,
    "the constant that it declares": _constant,
    "state survives a checkpoint": _checkpoints,
    f"one and {REPLICAS} replicas": _replicas,
    "XLA compilation": _xla,
}


def run_checks(training: Training, dataset: Dataset) -> Iterator[tuple[str, str]]:
    """Yields each check's name, with "" or what is wrong. A failure of the first ends it."""
    trainers = _Trainers(training, dataset)
    for name, check in CHECKS.items():
        try:
            check(trainers)
            problem = ""
        except Exception as error:
            problem = str(from_user_code(error, "The check"))
        yield name, problem
        if problem and check is _shapes:
            return
