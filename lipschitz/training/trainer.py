"""Runs the algorithm on some replicas, many steps to one call."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from lipschitz import keras_adapter, tpu_host
from lipschitz.constraints.base import Update
from lipschitz.data.base import Dataset
from lipschitz.data.tasks import Batch, task_for
from lipschitz.errors import InputError
from lipschitz.training import branch_logs, randomness, state
from lipschitz.training.adaptation import contains
from lipschitz.training.aggregation import once
from lipschitz.training.algorithm import Algorithm, Descent
from lipschitz.training.devices import Devices
from lipschitz.training.gan import Gan
from lipschitz.training.placement import Placement
from lipschitz.training.runtimes import lowering
from lipschitz.training.settings import Training
from lipschitz.training.tally import Tally

_MOST_STEPS_A_CALL = 50
_MOST_VALUES_A_CALL = 2**23  # of examples, which the host hands over for a whole call
_FEWEST_BATCHES_A_CALL = 4  # which an audit needs
_AVERAGE_WARMUP = 9  # as in tf.train.ExponentialMovingAverage, counted from a decay of 0
_GENERATOR_UPDATE = 2**31 - 1  # its number within a step, the same whatever `critic_steps` is


class Divergence(NamedTuple):
    """The step, counted from 1, in which a term was first not finite."""

    step: int
    term: str


class Trainer:
    """The variables and the traced loop of a run. `start` begins a run, and can begin another.

    Attributes:
        variables: All that a checkpoint holds. Read and write them through `runtime`.
        gradients: Variables with each network's last gradient, by which an audit sees in.
        notes: What the user should know of how it trains.
    """

    def __init__(
        self, training: Training, dataset: Dataset, placement: Placement | None = None
    ) -> None:
        self.training = training
        self.task = task_for(training.data, dataset)
        self.placement = placement or Placement()
        self.strategy = self.placement.strategy
        self._replica_batch = training.batch_size // self.placement.replicas
        with self.placement.scope():
            self.gan = Gan(training, dataset.space)
            self._seed, self._step, self._iteration = clocks = [
                tf.Variable(0, dtype=tf.int64, trainable=False) for _ in range(3)
            ]
            self._optimizers = {role: self._optimizer(role) for role in training.rates}
            self._tallies = {role: Tally(f"{role}_log", training.dtype) for role in training.rates}
            self.gradients = {role: _room_for_gradient(x) for role, x in self.gan.models.items()}
        self.algorithm = Algorithm(self.gan, training.aggregation)

        self.variables = self.gan.variables | state.numbered("clock", clocks)
        for role, optimizer in self._optimizers.items():
            self.variables |= state.numbered(f"{role}_optimizer", optimizer.variables)
            self.variables |= self._tallies[role].variables
        self._blank = state.read(self.variables)

        self.notes: list[str] = []
        self.feed = self._empty_feed()
        self._make_runtime(self._suits_xla())

    @classmethod
    def on(cls, devices: Devices, training: Training, dataset: Dataset) -> "Trainer":
        """Starts some devices, and returns a trainer on them."""
        return cls(training, dataset, Placement.of(devices))

    # On the devices.

    def _loop(self, feed: Batch, steps: tf.Tensor, updates: tf.Tensor) -> None:
        """Runs steps of `updates` critic updates, each on the next global batch of `feed`."""

        def step(index: tf.Tensor) -> None:
            def shares(number: tf.Tensor) -> Any:
                # With a slice, XLA would compile again for each value of `updates`.
                batch = {name: tf.gather(x, index * updates + number) for name, x in feed.items()}
                return self.placement.shard(batch)

            _repeat(updates, lambda n: self.strategy.run(self.update_critic, (shares(n), n)))
            if self.gan.generator:
                last = tf.maximum(updates - 1, 0)  # An audit asks for a step with no critic update.
                self.strategy.run(self.update_generator, (shares(last),))

        _repeat(steps, step)

    def update_critic(self, batch: Batch, number: tf.Tensor | int) -> Descent:
        """One replica's part in the critic update with the given number within its step."""
        descent = self.algorithm.critic(batch, self.draws(number), self.iteration)
        self._apply("critic", descent)
        once(self._after_critic_update, descent.logs)
        if descent.scores and (augmentation := self.gan.augmentation):
            once(lambda scores: augmentation.after_update(*scores), descent.scores)
        return descent

    def update_generator(self, batch: Batch) -> Descent:
        """One replica's part in the generator update, which ends a step."""
        draws = self.draws(_GENERATOR_UPDATE)
        descent = self.algorithm.generator(batch, draws, self.iteration)
        self._apply("generator", descent)
        if self.gan.averaged:
            self._average(batch, draws)
        once(lambda _: self._step.assign_add(1))
        return descent

    @property
    def iteration(self) -> tf.Tensor:
        """The number of critic updates done."""
        return self._iteration.read_value()

    def draws(self, number: tf.Tensor | int) -> randomness.Draws:
        """Returns this replica's draws for the update with the given number within the step."""
        return randomness.Draws(
            key=randomness.key(self._seed, self._step, number),
            first=self.training.aggregation.first_position(self._replica_batch),
            count=self._replica_batch,
            dtype=self.training.dtype,
        )

    def _apply(self, role: str, descent: Descent) -> None:
        # A gradient need not depend on its own weight, and TensorFlow's graph optimizer can drop
        # the order of that weight's read and write. The loss depends on every read, so wait for it.
        with tf.control_dependencies(descent.logs.values()):
            gradients = [tf.identity(gradient) for gradient in descent.gradients]
        self._optimizers[role].apply(gradients, self.gan.models[role].trainable_weights)
        once(functools.partial(self._keep_gradient, role), gradients)
        logs = descent.logs | {f"{role}_gradient_norm": tf.linalg.global_norm(descent.gradients)}
        # Replicas hand structures over with their keys sorted, which would lose the terms' order.
        once(lambda x: self._tallies[role].add({n: x[n] for n in logs}, self._iteration), logs)

    def _keep_gradient(self, role: str, gradients: list[tf.Tensor]) -> None:
        for variable, gradient in zip(self.gradients[role], gradients, strict=True):
            variable.assign(gradient)

    def _average(self, batch: Batch, draws: randomness.Draws) -> None:
        """Moves the averaged generator's weights towards those that were just trained."""
        averaged = self.gan.averaged

        def move(_: object) -> None:
            decay = self._decay()
            trained = self.gan.generator.trainable_weights
            for mean, now in zip(averaged.trainable_weights, trained, strict=True):
                mean.assign(decay * mean.value + (1 - decay) * now.value)

        once(move)
        if averaged.non_trainable_weights:  # batch norm's statistics must be those of its weights
            latents = draws.normal("latents", [self.training.latent_size])
            self.gan.call(averaged, latents, batch.get("labels"), draws.within("generator"))

    def _decay(self) -> tf.Tensor | float:
        """Returns the average's decay in this step. It never depends on the run's length."""
        decay = self.training.generator_average or 0.0
        if not self.training.average_warmup:
            return decay
        done = tf.cast(self._step.read_value(), self.training.dtype)
        return tf.minimum(done / (done + _AVERAGE_WARMUP), decay)

    def _after_critic_update(self, logs: dict[str, tf.Tensor]) -> None:
        update = Update(
            variables=self.gan.critic.trainable_weights,
            iteration=self.iteration,
            logs={name.removeprefix("constraint/"): value for name, value in logs.items()},
        )
        self.gan.constraint.after_update(update)
        self._iteration.assign_add(1)
        if not self.gan.generator:
            self._step.assign_add(1)

    # On the host.

    def start(self, seed: int, training: Training | None = None) -> None:
        """Goes to step 0 of the run with this seed.

        Args:
            seed: Decides the initial weights, the order of the data and every draw.
            training: New settings, which may differ from the first only in the constraint's
                hyperparameters, constant learning rates, the length and the intervals.
        """
        training = training or self.training
        with tf.device("CPU:0"):  # other devices would draw other weights
            fresh = Gan(training, self.gan.space, seed)
        self.restore(self._blank | state.read(fresh.variables))
        self.runtime.write(self._seed, seed)
        for role, rate in training.rates.items():
            if not callable(rate):
                self.set_rate(role, rate)

    def set_rate(self, role: str, rate: float) -> None:
        """Changes a network's learning rate, which must be a number and no schedule."""
        self.runtime.write(self._optimizers[role].learning_rate, float(rate))

    def restore(self, saved: state.State) -> None:
        """Goes to a state that `read_state` gave, on any devices and under any runtime."""
        for name, variable in self.variables.items():
            self.runtime.write(variable, saved[name])

    def next_batches(self, count: int) -> dict[str, np.ndarray]:
        """Returns the global batches of the next critic updates, stacked: [count, batch, ...]."""
        seed = int(self.runtime.read(self._seed))
        first = int(self.runtime.read(self._iteration))
        return self._batches(seed, range(first, first + count))

    def next_batch(self) -> Any:
        """Returns the global `Batch` of the next critic update, as tensors."""
        return {name: tf.constant(x[0]) for name, x in self.next_batches(1).items()}

    def next_descent(self, role: str = "critic") -> Descent:
        """Computes a network's next gradient eagerly, on one replica, and applies none."""
        return getattr(self.algorithm, role)(self.next_batch(), self.draws(0), self.iteration)

    @property
    def loop(self) -> Any:
        """The `tf.function` that the runtime runs."""
        return self.runtime.loop

    def compile(self) -> None:
        """Traces and compiles the loop, so that the time of `advance` is training time."""
        try:
            self.runtime.compile(self.feed)
        except (tf.errors.InvalidArgumentError, tf.errors.UnimplementedError) as error:
            if not self.uses_xla:
                raise
            cause = f"XLA cannot compile the step ({lowering.cause(error.message)})"
            if self.training.xla:
                raise InputError(f"{cause}. Bind Training.xla = False.", "Training.xla") from None
            self.notes.append(f"{cause}, so it runs without. A TPU could not run it.")
            self._make_runtime(xla=False)
            self.compile()

    @property
    def step(self) -> int:
        """The number of steps done."""
        return int(self.runtime.read(self._step))

    def advance(self, limit: int) -> None:
        """Makes one call of the loop, which ends at step `limit` or before it."""
        first, updates_in = self.step, self.training.updates_in
        updates = updates_in(first)
        coming = range(first, min(limit, first + len(self.feed["real"]) // updates))
        steps = len(list(itertools.takewhile(lambda step: updates_in(step) == updates, coming)))
        self.call(steps, updates)

    def call(self, steps: int, updates: int) -> None:
        """Makes one call of the loop, of any length that fits the feed, on the next batches."""
        for name, batches in self.next_batches(max(steps * updates, 1)).items():
            self.feed[name][: len(batches)] = batches
        self.runtime.call(self.feed, steps, updates)

    def logs(self) -> dict[str, float]:
        """Returns the logged values' means, and the largest gradient norms, since `clear_logs`."""
        logs: dict[str, float] = {}
        for role, tally in self._tallies.items():
            norm = f"{role}_gradient_norm"
            logs |= tally.means(self.runtime)
            logs[f"{norm}_max"] = tally.peak(self.runtime, norm)
        return branch_logs.where_logged(logs)

    def clear_logs(self) -> None:
        """Starts new means."""
        for tally in self._tallies.values():
            tally.clear(self.runtime)

    def divergence(self) -> Divergence | None:
        """Returns where the run first went non-finite, if it has."""
        # A tally's clock counts critic updates, so a generator update has the next step's first.
        failures = [
            (failure[0] - 0.5 * (role == "generator"), failure[1])
            for role, tally in self._tallies.items()
            if (failure := tally.first_failure(self.runtime))
        ]
        if not failures:
            return None
        clock, term = min(failures)
        done = itertools.accumulate(map(self.training.updates_in, itertools.count()))
        return Divergence(next(n for n, updates in enumerate(done, 1) if updates > clock), term)

    def _make_runtime(self, xla: bool) -> None:
        self.uses_xla = xla
        self.runtime = self.placement.runtime(self._loop, self.feed, xla=xla)
        self.read_state = self.runtime.reader(self.variables)

    def _batches(self, seed: int, numbers: range) -> dict[str, np.ndarray]:
        batches = self.task.batches(seed, self.training.batch_size, numbers)
        return {name: np.asarray(x, self.training.dtype) for name, x in batches.items()}

    def _empty_feed(self) -> dict[str, np.ndarray]:
        """Returns room for the batches of one call of the loop, which holds at least one step."""
        training, one = self.training, self._batches(0, range(1))
        fitting = _MOST_VALUES_A_CALL // sum(x.size for x in one.values())
        usual = training.updates_a_step
        longest = max(usual, training.critic_warmup.updates if training.critic_warmup else 0)
        length = max(min(fitting, _MOST_STEPS_A_CALL * usual), longest, _FEWEST_BATCHES_A_CALL)
        return {name: np.zeros((length, *x.shape[1:]), x.dtype) for name, x in one.items()}

    def _optimizer(self, role: str) -> keras.Optimizer:
        rate = self.training.rates[role]
        return self.training.optimizer.build(
            functools.partial(rate, self._step) if callable(rate) else float(rate),
            self.gan.models[role].trainable_weights,
        )

    def _suits_xla(self) -> bool:
        """XLA cannot compile across mirrored variables, and is slow on a CPU's convolutions."""
        if self.placement.jax_kind:
            return True
        if self.placement.has_mirrors:
            return False
        if self.placement.accelerator:
            return self.training.xla is not False
        if self.training.xla is not None:
            return self.training.xla
        convolves = any(contains(x, keras_adapter.CONVOLUTIONS) for x in self.gan.models.values())
        return not convolves and not tpu_host.has_tpu_wheel()


def _room_for_gradient(model: keras.Model) -> list[tf.Variable]:
    zeros = (np.zeros(weight.shape, weight.dtype) for weight in model.trainable_weights)
    return [tf.Variable(value, trainable=False) for value in zeros]


def _repeat(count: tf.Tensor | int, body: Callable[[tf.Tensor], object]) -> None:
    """Calls `body` with 0, 1, ..., count - 1, in a loop that is part of the graph."""

    def iterate(index: tf.Tensor) -> list[tf.Tensor]:
        body(index)
        return [index + 1]

    tf.while_loop(lambda index: index < count, iterate, [0], parallel_iterations=1)
