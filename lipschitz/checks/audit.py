"""Takes the same weights and global batch through one device and through several replicas."""

import dataclasses
import functools
from typing import Any

import numpy as np
import tensorflow as tf

from lipschitz.checks import diagnosis, precision
from lipschitz.checks.diagnosis import Cause, relative_error
from lipschitz.checks.observation import Observation, observe
from lipschitz.data.base import Dataset
from lipschitz.training import state
from lipschitz.training.adaptation import has_local_batch_norm
from lipschitz.training.aggregation import Aggregation
from lipschitz.training.conventions import describe
from lipschitz.training.devices import Devices
from lipschitz.training.settings import Training
from lipschitz.training.trainer import Trainer
from lipschitz.training.validation import penalty_reaches_weights

CPU_TOLERANCE = 1e-4
HARDWARE_TOLERANCE = 2e-3  # other kernels round otherwise, and may put a ReLU on its other side
WEIGHT_ALLOWANCE = 100  # an update is far smaller than the weights in which it is rounded
# An error in the products moves ReLUs to their other side, and so grows on its way to a gradient.
AMPLIFICATION = 60
MOST_TOLERANCE = 0.2  # beyond which a fault could hide, whatever the hardware is like
_WARM_UP = range(5, 301, 5)
_SEVERAL_STEPS = "logs of several steps"


def warm_state(trainer: Trainer) -> state.State:
    """Trains a little, so that weights are clipped and the optimizer has a past.

    It goes on until a one-sided penalty has begun to act, whose weight cannot be measured before.
    """
    trainer.start(0)
    for steps in _WARM_UP if penalty_reaches_weights(trainer.gan) else _WARM_UP[:1]:
        trainer.clear_logs()
        while trainer.step < steps:
            trainer.advance(steps)
        if trainer.logs()["penalty"] != 0 and trainer.next_descent().logs["penalty"] != 0:
            break
    return state.read(trainer.variables)


def is_driven(gradient: np.ndarray) -> np.ndarray:
    """Where the true gradient is zero, Adam turns rounding noise into a full step."""
    return np.abs(gradient) > 1e-5 * np.abs(gradient).max()


class _WithoutPenalty(Aggregation):
    def share(self, term: str, values: tf.Tensor) -> tf.Tensor:
        return super().share(term, tf.zeros_like(values) if term == "penalty" else values)


class Audit:
    """The truth for some settings, from one CPU device, and comparisons with it."""

    def __init__(self, training: Training, dataset: Dataset) -> None:
        self._training = training
        self._dataset = dataset
        self._product_errors: dict[tuple[Devices, bool], float] = {}
        with tf.device("CPU:0"):
            trainer = self._plain(Aggregation())
            self._start = warm_state(trainer)
            self._truth = observe(trainer, self._start)
            bare = self._plain(_WithoutPenalty())
            self._wasserstein = observe(bare, self._start).gradients["critic"]

    def rows(self, aggregation: Aggregation, devices: Devices) -> list[dict[str, Any]]:
        """Returns the row of `compare`, and if its products are coarse, one with exact ones too.

        The second is not the program that trains, but shows faults that the first would hide.
        """
        row = self.compare(aggregation, devices)
        if AMPLIFICATION * row["product_error"] <= HARDWARE_TOLERANCE:
            return [row]
        audit = self._in_float32 if self._training.precision == "bfloat16" else self
        with precision.full_precision():
            return [row, audit.compare(aggregation, devices) | {"precision": "full float32"}]

    def compare(self, aggregation: Aggregation, devices: Devices) -> dict[str, Any]:
        """Returns a row of audit.csv, for the very program that a run on these devices has."""
        training = dataclasses.replace(self._training, aggregation=aggregation)
        trainer = Trainer.on(devices, training, self._dataset)
        seen = observe(trainer, self._start)
        measured = self._product_error(trainer, devices)
        least = CPU_TOLERANCE if devices.kind == "cpu" else HARDWARE_TOLERANCE
        tolerance = min(max(least, AMPLIFICATION * measured), MOST_TOLERANCE)
        row = self._row(trainer, devices, seen, tolerance)
        row |= {"product_error": measured, "tolerance": tolerance}
        # In float32, one ReLU that rounds to its other side can look like a small fault.
        doubtful = not row["passed"] and max(row["loss_error"], row["gradient_error"]) < 0.03
        if doubtful and tolerance == CPU_TOLERANCE and self._training.precision == "float32":
            return self._in_float64.compare(aggregation, devices)
        return row

    @functools.cached_property
    def _in_float32(self) -> "Audit":
        return Audit(dataclasses.replace(self._training, precision="float32"), self._dataset)

    @functools.cached_property
    def _in_float64(self) -> "Audit":
        return Audit(dataclasses.replace(self._training, precision="float64"), self._dataset)

    def _plain(self, aggregation: Aggregation) -> Trainer:
        """Returns a trainer whose ops TensorFlow runs one by one, on one CPU device."""
        training = dataclasses.replace(self._training, aggregation=aggregation, xla=False)
        return Trainer(training, self._dataset)

    def _product_error(self, trainer: Trainer, devices: Devices) -> float:
        key = devices, tf.config.experimental.tensor_float_32_execution_enabled()
        if key not in self._product_errors:
            product = precision.Product(trainer.placement, self._training, xla=trainer.uses_xla)
            self._product_errors[key] = product.error()
        return self._product_errors[key]

    def _row(
        self, trainer: Trainer, devices: Devices, seen: Observation, limit: float
    ) -> dict[str, Any]:
        truth = self._truth
        aggregation = trainer.training.aggregation
        losses = {f"logged {name}": x for name, x in _log_errors(seen.logs, truth.logs).items()}
        if truth.still_logs:
            errors = _log_errors(seen.still_logs, truth.still_logs)
            losses[_SEVERAL_STEPS] = np.max(list(errors.values()))
        gradients = {
            f"{role} gradient": relative_error(seen.gradients[role], gradient)
            for role, gradient in truth.gradients.items()
        }
        weights = {f"{role} weights": self._weight_error(seen, role) for role in truth.updates}
        terms = [term for term, error in (losses | gradients).items() if not error <= limit]
        allowed = min(WEIGHT_ALLOWANCE * limit, max(MOST_TOLERANCE, 3 * limit))
        terms += [term for term, error in weights.items() if not error <= allowed]
        if len(terms) > 1 and _SEVERAL_STEPS in terms:  # which follows from the others
            terms.remove(_SEVERAL_STEPS)
        factors = diagnosis.factors(
            seen.gradients["critic"],
            wasserstein=self._wasserstein,
            penalty=truth.gradients["critic"] - self._wasserstein,
            logged_factor=diagnosis.ratio(seen.logs["critic_loss"], truth.logs["critic_loss"]),
        )
        cause = self._cause(trainer, factors, terms, limit) if terms else Cause("", "", "")
        return {
            "aggregation": type(aggregation).__name__,
            "description": describe(type(aggregation)),
            "multiplies_logs": aggregation.multiplies_logs,
            "devices": str(devices),
            "runtime": "jax" if devices.uses_jax else "tensorflow",
            "replicas": trainer.placement.replicas,
            "batch_size": self._training.batch_size,
            "precision": self._training.precision,
            **dataclasses.asdict(factors),
            "loss_error": np.max(list(losses.values())),
            "gradient_error": np.max(list(gradients.values())),
            "weight_error": np.max(list(weights.values())),
            "passed": not terms,
            "terms": ", ".join(terms),
            **cause._asdict(),
        }

    def _weight_error(self, seen: Observation, role: str) -> float:
        driven = is_driven(self._truth.gradients[role])
        (truth,) = self._truth.updates[role][:, driven]
        return np.max([relative_error(update[driven], truth) for update in seen.updates[role]])

    def _cause(
        self,
        trainer: Trainer,
        factors: diagnosis.Factors,
        terms: list[str],
        limit: float,
    ) -> Cause:
        replicas, gan = trainer.strategy.num_replicas_in_sync, trainer.gan
        if not np.isfinite(list(self._truth.logs.values())).all():
            return Cause("", "training diverges on one device too", "Lower the learning rate.")
        if gan.generator and replicas > 1 and _draw_alike(trainer.training.aggregation):
            return diagnosis.SHARED_NOISE
        if terms == [_SEVERAL_STEPS]:
            return Cause(
                "",
                "single updates match, but the loop does not carry its state or its batches on",
                "Try the other value of Training.runtime, or Training.xla = False.",
            )
        if has_local_batch_norm(*gan.models.values()):
            return diagnosis.LOCAL_BATCH_NORM
        if cause := diagnosis.scaling_cause(factors, replicas, self._training.batch_size, limit):
            return cause
        if "logged critic_gap" in terms or "logged generator_loss" in terms:
            return Cause(
                "",
                "a network, or a wrapper of it, mixes examples or draws its own random numbers",
                "Compute each example's output from that example alone.",
            )
        if all(term.endswith("weights") for term in terms):
            return Cause(
                "",
                "the gradients match, but the optimizer or after_update gives other weights",
                "Keep after_update free of randomness, and let it read only what it is given.",
            )
        return Cause(
            "",
            "the penalty mixes examples, or draws its own random numbers",
            "Do not reduce over the batch in penalty(), and draw with step.uniform or step.normal.",
        )


def _log_errors(seen: dict[str, float], truth: dict[str, float]) -> dict[str, float]:
    """A term may be near 0, so its error is relative to the size of the losses as well."""
    size = sum(abs(truth.get(name, 0)) for name in ("critic_gap", "penalty", "generator_loss"))
    return {
        name: abs(seen.get(name, np.nan) - value) / (max(size, abs(value)) or 1e-30)
        for name, value in truth.items()
    }


def _draw_alike(aggregation: Aggregation) -> bool:
    """Whether two replicas take their draws from the same places in the streams."""
    places = set()
    for replica in range(2):
        with tf.distribute.ReplicaContext(tf.distribute.get_strategy(), replica):
            places.add(int(aggregation.first_position(1)))
    return len(places) == 1
