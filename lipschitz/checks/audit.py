"""Takes the same weights and global batch through one device and through several replicas."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from lipschitz.checks import diagnosis, precision
from lipschitz.checks.diagnosis import Cause, relative_error
from lipschitz.data.base import Dataset
from lipschitz.data.tasks import Batch
from lipschitz.training import state
from lipschitz.training.adaptation import has_local_batch_norm
from lipschitz.training.aggregation import Aggregation, shard
from lipschitz.training.conventions import describe
from lipschitz.training.devices import Devices
from lipschitz.training.settings import Training
from lipschitz.training.trainer import Trainer
from lipschitz.training.validation import penalty_reaches_weights

CPU_TOLERANCE = 1e-4
HARDWARE_TOLERANCE = 2e-3  # other kernels round otherwise, and may put a ReLU on its other side
_WEIGHT_ALLOWANCE = 100  # an update is far smaller than the weights in which it is rounded
# An error in the products moves ReLUs to their other side, and so grows on its way to a gradient.
_AMPLIFICATION = 60
_MOST_TOLERANCE = 0.2  # beyond which a fault could hide, whatever the hardware is like
_WARM_UP = range(5, 301, 5)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Observation:
    """A critic update and a generator update, each from the same state. Vectors are float64.

    Attributes:
        logs: The logged terms of both.
        gradients: By network.
        updates: By network, the change of its weights on each replica of this host.
        fakes: What each replica of this host generated.
    """

    logs: dict[str, float]
    gradients: dict[str, np.ndarray]
    updates: dict[str, np.ndarray]
    fakes: list[np.ndarray]


def observe(trainer: Trainer, start: state.State) -> Observation:
    """Runs the trainer's own update functions on the next batch after `start`."""
    strategy = trainer.strategy
    trainer.restore(start)
    batch = trainer.next_batch()

    def on_replicas(function: Callable, *batches: Batch) -> tuple:
        trainer.restore(start)
        run = tf.function(
            lambda: strategy.run(function, [shard(strategy, x) for x in batches]), autograph=False
        )
        return strategy.experimental_local_results(run())

    def critic(share: Batch) -> tuple:
        _, fake = trainer.algorithm.examples(share, trainer.draws(0))
        return fake, trainer.update_critic(share, 0)

    fakes, descents = zip(*on_replicas(critic, batch), strict=True)
    results = {"critic": (descents[0], _updates(trainer, "critic", start))}
    if trainer.gan.generator:
        descent = on_replicas(trainer.update_generator, batch)[0]
        results["generator"] = descent, _updates(trainer, "generator", start)
    return Observation(
        logs={name: float(x) for d, _ in results.values() for name, x in d.logs.items()},
        gradients={role: flat(d.gradients) for role, (d, _) in results.items()},
        updates={role: updates for role, (_, updates) in results.items()},
        fakes=[flat([fake]) for fake in fakes],
    )


def flat(tensors: Sequence[Any]) -> np.ndarray:
    """Returns tensors as one float64 vector."""
    return np.concatenate([np.ravel(tensor) for tensor in tensors]).astype(np.float64)


def _updates(trainer: Trainer, role: str, start: state.State) -> np.ndarray:
    trainable = {id(weight) for weight in trainer.gan.models[role].trainable_weights}
    variables = {name: v for name, v in trainer.gan.variables.items() if id(v) in trainable}
    copies = [trainer.strategy.experimental_local_results(v.value) for v in variables.values()]
    before = flat([start[name] for name in variables])
    return np.stack([flat(copy) - before for copy in zip(*copies, strict=True)])


class _WithoutPenalty(Aggregation):
    def share(self, term: str, values: tf.Tensor) -> tf.Tensor:
        return super().share(term, tf.zeros_like(values) if term == "penalty" else values)


class Audit:
    """The truth for some settings, from one CPU device, and comparisons with it."""

    def __init__(self, training: Training, dataset: Dataset) -> None:
        self._training = dataclasses.replace(training, precision=training.dtype, xla=False)
        self._dataset, self._product_error = dataset, functools.cache(precision.product_error)
        with tf.device("CPU:0"):
            trainer = self._trainer(Aggregation())
            trainer.start(0)
            # Train a little, so that weights are clipped, the optimizer has a past, and a
            # one-sided penalty has begun to act. Its weight cannot be measured before that.
            for steps in _WARM_UP if penalty_reaches_weights(trainer.gan) else _WARM_UP[:1]:
                trainer.clear_logs()
                while trainer.step < steps:
                    trainer.advance(steps)
                if trainer.logs()["penalty"] != 0 and trainer.next_descent().logs["penalty"] != 0:
                    break
            self._start = state.read(trainer.variables)
            self._truth = observe(trainer, self._start)
            bare = self._trainer(_WithoutPenalty())
            self._wasserstein = observe(bare, self._start).gradients["critic"]

    def compare(self, aggregation: Aggregation, devices: Devices) -> dict[str, Any]:
        """Returns a row of audit.csv."""
        on_cpu = devices.kind == "cpu"
        with precision.full_precision():
            measured = self._product_error(devices, self._training.dtype)
            least = CPU_TOLERANCE if on_cpu else HARDWARE_TOLERANCE
            tolerance = min(max(least, _AMPLIFICATION * measured), _MOST_TOLERANCE)
            row = self._compare(aggregation, devices, tolerance)
        row |= {"product_error": measured, "tolerance": tolerance}
        # In float32, one ReLU that rounds to its other side can look like a small fault.
        doubtful = not row["passed"] and max(row["loss_error"], row["gradient_error"]) < 0.03
        if doubtful and tolerance == CPU_TOLERANCE and self._training.precision == "float32":
            return self._exact.compare(aggregation, devices)
        return row

    @functools.cached_property
    def _exact(self) -> "Audit":
        return Audit(dataclasses.replace(self._training, precision="float64"), self._dataset)

    def _trainer(self, aggregation: Aggregation, devices: Devices | None = None) -> Trainer:
        training = dataclasses.replace(self._training, aggregation=aggregation)
        return Trainer.on(devices or Devices("cpu"), training, self._dataset)

    def _compare(self, aggregation: Aggregation, devices: Devices, limit: float) -> dict[str, Any]:
        trainer, truth = self._trainer(aggregation, devices), self._truth
        seen, replicas = observe(trainer, self._start), trainer.strategy.num_replicas_in_sync
        size = sum(
            abs(truth.logs.get(name, 0)) for name in ("critic_gap", "penalty", "generator_loss")
        )
        losses = {
            f"logged {name}": abs(seen.logs[name] - value) / (max(size, abs(value)) or 1e-30)
            for name, value in truth.logs.items()
        }
        gradients = {
            f"{role} gradient": relative_error(seen.gradients[role], gradient)
            for role, gradient in truth.gradients.items()
        }
        weights = {f"{role} weights": self._weight_error(seen, role) for role in truth.updates}
        terms = [term for term, error in (losses | gradients).items() if not error <= limit]
        allowed = min(_WEIGHT_ALLOWANCE * limit, max(_MOST_TOLERANCE, 3 * limit))
        terms += [term for term, error in weights.items() if not error <= allowed]
        factors = diagnosis.factors(
            seen.gradients["critic"],
            wasserstein=self._wasserstein,
            penalty=truth.gradients["critic"] - self._wasserstein,
            logged_factor=diagnosis.ratio(seen.logs["critic_loss"], truth.logs["critic_loss"]),
        )
        cause = self._cause(trainer, seen, factors, terms, limit) if terms else Cause("", "", "")
        return {
            "aggregation": type(aggregation).__name__,
            "description": describe(type(aggregation)),
            "multiplies_logs": aggregation.multiplies_logs,
            "devices": str(devices),
            "replicas": replicas,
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
        # Where the true gradient is zero, Adam turns rounding noise into a full step.
        gradient = np.abs(self._truth.gradients[role])
        driven = gradient > 1e-5 * gradient.max()
        (truth,) = self._truth.updates[role][:, driven]
        return np.max([relative_error(update[driven], truth) for update in seen.updates[role]])

    def _cause(
        self,
        trainer: Trainer,
        seen: Observation,
        factors: diagnosis.Factors,
        terms: list[str],
        limit: float,
    ) -> Cause:
        replicas, gan = trainer.strategy.num_replicas_in_sync, trainer.gan
        if not np.isfinite(list(self._truth.logs.values())).all():
            return Cause("", "training diverges on one device too", "Lower the learning rate.")
        if gan.generator and len(seen.fakes) > 1 and np.array_equal(seen.fakes[0], seen.fakes[1]):
            return diagnosis.SHARED_NOISE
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
