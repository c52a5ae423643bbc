"""Runs the algorithm on a strategy's replicas, many steps to one call."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from lipschitz import tpu_host
from lipschitz.constraints.base import Update
from lipschitz.data.base import Dataset
from lipschitz.data.known import KnownPair
from lipschitz.training import randomness, state
from lipschitz.training.adaptation import contains
from lipschitz.training.aggregation import once, shard
from lipschitz.training.algorithm import Algorithm, Descent
from lipschitz.training.batches import Batches, PairBatches
from lipschitz.training.gan import Gan
from lipschitz.training.settings import Training
from lipschitz.training.tally import Tally

_MOST_STEPS_A_CALL = 50
_MOST_VALUES_A_CALL = 2**23  # of real examples, which the host hands over for a whole call
_GENERATOR_UPDATE = 2**31 - 1  # its number within a step, the same whatever `critic_steps` is
_CONVOLUTIONS = tuple(kind for name, kind in vars(keras.layers).items() if "Conv" in name)


class Divergence(NamedTuple):
    """The step, counted from 1, in which a term was first not finite."""

    step: int
    term: str


class Trainer:
    """The variables and the traced loop of a run. `start` begins a run, and can begin another."""

    def __init__(
        self, training: Training, dataset: Dataset, strategy: tf.distribute.Strategy | None = None
    ) -> None:
        self.training, self.dataset = training, dataset
        self.strategy = strategy or tf.distribute.get_strategy()
        self._replica_batch = training.batch_size // self.strategy.num_replicas_in_sync
        shape = dataset.space.network_shape
        with self.strategy.scope():
            self.gan = Gan(training, shape)
            self._seed, self._step, self._iteration = clocks = [
                tf.Variable(0, dtype=tf.int64, trainable=False) for _ in range(3)
            ]
            self._optimizers = {role: self._optimizer(role) for role in training.rates}
            self._tallies = {role: Tally(f"{role}_log", training.dtype) for role in training.rates}
        self.algorithm = Algorithm(self.gan, training.aggregation)

        self.variables = self.gan.variables | state.numbered("clock", clocks)
        for role, optimizer in self._optimizers.items():
            self.variables |= state.numbered(f"{role}_optimizer", optimizer.variables)
            self.variables |= self._tallies[role].variables
        self._blank, self.read_state = state.read(self.variables), state.reader(self.variables)

        self.example_shape = (2, *shape) if training.critic_only else shape
        batch = (training.batch_size, *self.example_shape)
        usual = training.updates_a_step
        fitting = min(_MOST_VALUES_A_CALL // math.prod(batch), _MOST_STEPS_A_CALL * usual)
        longest = max(usual, training.critic_warmup.updates if training.critic_warmup else 0)
        self._feed = np.zeros((max(fitting, longest), *batch), training.dtype)
        count = tf.TensorSpec([], tf.int32)
        signature = [tf.TensorSpec(self._feed.shape, training.dtype), count, count]
        self.loop = tf.function(
            self._loop, input_signature=signature, jit_compile=self.uses_xla, autograph=False
        )

    # On the devices.

    def _loop(self, real: tf.Tensor, steps: tf.Tensor, updates: tf.Tensor) -> None:
        """Runs steps of `updates` critic updates, each on the next of the global batches `real`."""

        def step(index: tf.Tensor) -> None:
            def update(number: tf.Tensor) -> None:
                # With a slice, XLA would compile again for each value of `updates`.
                batch = shard(self.strategy, tf.gather(real, index * updates + number))
                self.strategy.run(self.update_critic, (batch, number))

            _repeat(updates, update)
            if not self.training.critic_only:
                self.strategy.run(self.update_generator)

        _repeat(steps, step)

    def update_critic(self, real: tf.Tensor, number: tf.Tensor | int) -> Descent:
        """One replica's part in the critic update with the given number within its step."""
        descent = self.algorithm.critic(real, self.draws(number), self.iteration)
        self._apply("critic", descent)
        once(self._after_critic_update, descent.logs)
        return descent

    def update_generator(self) -> Descent:
        """One replica's part in the generator update, which ends a step."""
        descent = self.algorithm.generator(self.draws(_GENERATOR_UPDATE))
        self._apply("generator", descent)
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
        self._optimizers[role].apply(descent.gradients, self.gan.models[role].trainable_weights)
        logs = descent.logs | {f"{role}_gradient_norm": tf.linalg.global_norm(descent.gradients)}
        # Replicas hand structures over with their keys sorted, which would lose the terms' order.
        once(lambda x: self._tallies[role].add({n: x[n] for n in logs}, self._iteration), logs)

    def _after_critic_update(self, logs: dict[str, tf.Tensor]) -> None:
        update = Update(
            variables=self.gan.critic.trainable_weights,
            iteration=self.iteration,
            logs={name.removeprefix("constraint/"): value for name, value in logs.items()},
        )
        self.gan.constraint.after_update(update)
        self._iteration.assign_add(1)
        if self.training.critic_only:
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
            fresh = Gan(training, self.gan.shape, seed)
        self.restore(self._blank | state.read(fresh.variables) | {"clock/0": np.array(seed)})
        for role, rate in training.rates.items():
            if not callable(rate):
                self._optimizers[role].learning_rate = float(rate)

    def restore(self, saved: state.State) -> None:
        """Goes to a state that `state.read(trainer.variables)` gave, on any devices."""
        state.write(self.variables, saved)
        seed, size, source = int(saved["clock/0"]), self.training.batch_size, self.training.data
        self.batches = (
            PairBatches(source, seed=seed, size=size)
            if isinstance(source, KnownPair)
            else Batches(self.dataset.splits["train"], seed=seed, size=size)
        )

    def compile(self) -> None:
        """Traces and compiles the loop, so that the time of `advance` is training time."""
        self.loop(self._feed, 0, 1)

    @property
    def step(self) -> int:
        """The number of steps done."""
        return int(self._step.numpy())

    def advance(self, limit: int) -> None:
        """Makes one call of the loop, which ends at step `limit` or before it."""
        first, updates_in = self.step, self.training.updates_in
        updates = updates_in(first)
        coming = range(first, min(limit, first + len(self._feed) // updates))
        steps = len(list(itertools.takewhile(lambda step: updates_in(step) == updates, coming)))
        self._feed[: steps * updates] = self.batches.take(int(self.iteration), steps * updates)
        self.loop(self._feed, steps, updates)

    def logs(self) -> dict[str, float]:
        """Returns the logged values' means, and the largest gradient norms, since `clear_logs`."""
        logs: dict[str, float] = {}
        for role, tally in self._tallies.items():
            norm = f"{role}_gradient_norm"
            logs |= tally.means() | {f"{norm}_max": tally.peak(norm)}
        return logs

    def clear_logs(self) -> None:
        """Starts new means."""
        for tally in self._tallies.values():
            tally.clear()

    def divergence(self) -> Divergence | None:
        """Returns where the run first went non-finite, if it has."""
        # A tally's clock counts critic updates, so a generator update has the next step's first.
        failures = [
            (failure[0] - 0.5 * (role == "generator"), failure[1])
            for role, tally in self._tallies.items()
            if (failure := tally.first_failure())
        ]
        if not failures:
            return None
        clock, term = min(failures)
        done = itertools.accumulate(map(self.training.updates_in, itertools.count()))
        return Divergence(next(n for n, updates in enumerate(done, 1) if updates > clock), term)

    def _optimizer(self, role: str) -> keras.Optimizer:
        rate = self.training.rates[role]
        return self.training.optimizer.build(
            functools.partial(rate, self._step) if callable(rate) else float(rate),
            self.gan.models[role].trainable_weights,
        )

    @property
    def uses_xla(self) -> bool:
        """XLA cannot compile across mirrored variables, and is slow on a CPU's convolutions."""
        if type(self.strategy) is not type(tf.distribute.get_strategy()):
            return False
        if self.training.xla is not None:
            return self.training.xla
        return not tpu_host.has_tpu_wheel() and not any(
            contains(m, _CONVOLUTIONS) for m in self.gan.models.values()
        )


def _repeat(count: tf.Tensor | int, body: Callable[[tf.Tensor], object]) -> None:
    """Calls `body` with 0, 1, ..., count - 1, in a loop that is part of the graph."""

    def iterate(index: tf.Tensor) -> list[tf.Tensor]:
        body(index)
        return [index + 1]

    tf.while_loop(lambda index: index < count, iterate, [0], parallel_iterations=1)
