"""Traces a user's step on some CPU replicas, runs it, and records what it computes."""

import collections
import dataclasses
import itertools
import random
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from lipschitz.checks.observation import flat
from lipschitz.checks.own_step import draws
from lipschitz.checks.own_step.building import ROLES, Builder, Built, scalars_of
from lipschitz.checks.own_step.listening import (
    Differentiate,
    Listener,
    not_converted,
    times,
    with_value,
)
from lipschitz.training.aggregation import shard
from lipschitz.training.devices import Devices, strategy_for


@dataclasses.dataclass(frozen=True, kw_only=True)
class Setup:
    """What a reading changes in the step.

    Attributes:
        steps: How often it runs, so that a lazy penalty comes due.
        serve: Whether its random ops are served from one global draw, or left as they are.
        synchronize: Whether its batch norm is made to work on the global batch.
        steepening: Multiplies the slopes that it takes, so that a one-sided penalty acts.
        hold_slopes: Whether no gradient passes through those, which leaves out the penalty's.
        amplification: Multiplies the gradients that it takes, so that any clipping acts.
        unclipped: The roles whose gradients are recorded as taken, and not as handed over.
    """

    steps: int = 1
    serve: bool = True
    synchronize: bool = True
    steepening: float = 1.0
    hold_slopes: bool = False
    amplification: float = 1.0
    unclipped: frozenset[str] = frozenset()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Reading:
    """What a step did. An event is a list of arrays.

    Attributes:
        logs: What the loop would log, by name.
        events: By kind, then by replica, in the order in which they happened. The kinds are:
            ROLE gradient: what an optimizer would sum over the replicas, for that network.
            ROLE loss: a loss whose gradient for that network was taken.
            latents, draw: the generator's input, and the output of a random op.
            slopes: a gradient by a tensor, as a penalty takes it.
            A kind is there as soon as it is traced, even in a branch that did not run.
        served: The draws that it was given.
        has_local_batch_norm: Whether a network was built with batch norm that is not synchronised.
        compute_dtypes: Those of the networks' layers.
    """

    logs: dict[str, float]
    events: Mapping[str, Mapping[int, list[list[np.ndarray]]]]
    served: draws.GlobalDraws
    has_local_batch_norm: bool
    compute_dtypes: set[str]

    def of(self, kind: str, replica: int = 0) -> list[list[np.ndarray]]:
        """Returns a replica's events of a kind."""
        return self.events.get(kind, {}).get(replica, [])

    def gradient(self, role: str) -> np.ndarray:
        """Returns the sum of a network's gradients, over replicas and updates; 0 if it had none."""
        events = itertools.chain(*self.events.get(f"{role} gradient", {}).values())
        return np.atleast_1d(sum(map(flat, events)))

    def losses(self, role: str) -> np.ndarray:
        """Returns the loss of each of a network's updates, summed over the replicas."""
        replicas = self.events.get(f"{role} loss", {}).values()
        each = [list(map(np.sum, events)) for events in replicas if events]
        return np.sum(each or [[]], axis=0)


class Reader:
    """Makes readings of one step. The first must be on one replica."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._shapes: Sequence[tuple] = ()
        self._readings = 0

    def read(self, replicas: int, setup: Setup) -> Reading:
        """Runs the step, with the global batch shared among some replicas."""
        strategy = strategy_for(Devices("cpu", replicas))
        with strategy.scope():
            built = self._builder.build()
        was_built = all(network.built for network in built.networks.values())
        local = [x for role in ROLES for x in built.batch_norms(role) if not x.synchronized]
        for layer in local:
            layer.synchronized = setup.synchronize
        # A draw from NumPy becomes a constant of the trace. This makes two readings differ by it.
        self._readings += 1
        np.random.seed(self._readings)
        random.seed(self._readings)

        served = draws.GlobalDraws(self._builder.batch_size, replicas, self._shapes)
        recorder = _Recorder(built.networks, setup, served)
        results: list[Any] = []
        run = _traced(built, strategy, built.arguments, results)
        with recorder.listening(), draws.watching(recorder.on_draw):
            for _ in range(setup.steps):
                scalars = strategy.reduce(built.user.reduce, run(), axis=None)
        logs = built.logs(results[0], scalars)
        if not was_built and not self._builder.symbolic_inputs and recorder.inputs:
            # The step has built a network, and so has drawn weights too. Now its shape is known.
            self._builder.symbolic_inputs = recorder.inputs
            return self.read(replicas, setup)
        self._shapes = self._shapes or served.shapes
        return Reading(
            logs=logs,
            events=recorder.events,
            served=served,
            has_local_batch_norm=bool(local),
            compute_dtypes=built.compute_dtypes(),
        )

    def takes_batch_of(self, size: int) -> bool:
        """Whether the step can be traced for a batch that is shorter than the one it was given."""
        built = self._builder.build()
        arguments = tf.nest.map_structure(lambda x: x[:size], built.arguments)
        run = _traced(built, tf.distribute.get_strategy(), arguments, [])
        try:
            with _Recorder(built.networks, Setup(serve=False), None).listening():
                run.get_concrete_function()
        except Exception:  # The whole batch was traced, so whatever goes wrong is due to the size.
            return False
        return True


def _traced(built: Built, strategy: tf.distribute.Strategy, arguments: list, results: list) -> Any:
    """Returns the step as a `tf.function` of nothing. Each replica's result goes to `results`."""

    @not_converted
    def keep(result: Any) -> dict[str, tf.Tensor]:
        results.append(result)
        return scalars_of(result)

    def step(*shards: Any) -> dict[str, tf.Tensor]:
        return keep(built.step(*shards))

    return tf.function(
        lambda: strategy.run(step, [shard(strategy, x) for x in arguments]),
        autograph=bool(built.user.step),  # `fit` does not convert a `train_step`.
    )


def _replica() -> int:
    return int(tf.get_static_value(tf.distribute.get_replica_context().replica_id_in_sync_group))


class _Recorder(Listener):
    """Adds ops to the step as it is traced, which record its values as it runs."""

    def __init__(
        self, networks: dict[str, keras.Layer], setup: Setup, served: draws.GlobalDraws | None
    ) -> None:
        super().__init__(networks)
        self._setup = setup
        self._served = served if setup.serve else None
        self.events: Any = collections.defaultdict(lambda: collections.defaultdict(list))
        self.inputs: dict[str, Any] = {}  # a symbolic input for each network that was called

    def is_in_step(self) -> bool:
        return bool(tf.inside_function() and tf.distribute.get_replica_context())

    def on_draw(self, op_type: str, output: tf.Tensor) -> tf.Tensor:
        """Serves a random op, or records what it draws."""
        if self._served:
            return self._served.serve(_replica(), op_type, output)
        self._emit("draw", [output, tf.constant("dropout" in output.name.lower())])
        return output

    def on_call(self, role: str, inputs: Any, outputs: Any) -> Any:
        self.inputs[role] = tf.nest.map_structure(
            lambda x: keras.KerasTensor((None, *x.shape[1:]), x.dtype), inputs
        )
        if role == "generator":
            self._emit("latents", _latents(inputs))
        return outputs

    def on_slopes(self, differentiate: Differentiate, points: list[tf.Tensor]) -> list:
        found = differentiate(points)
        self._emit("slopes", [slopes for slopes in found if slopes is not None])
        return [None if slopes is None else self._changed(slopes) for slopes in found]

    def on_gradient(self, differentiate: Differentiate, loss: Any, weights: list) -> list:
        found = differentiate(weights)
        for role, gradients in self.by_network(found, weights).items():
            self._emit(f"{role} loss", tf.nest.flatten(loss))
            if role in self._setup.unclipped:
                self._emit(f"{role} gradient", gradients)
        return found if self._setup.amplification == 1 else times(self._setup.amplification, found)

    def on_update(self, role: str, gradients: list[tf.Tensor]) -> None:
        if role not in self._setup.unclipped:
            self._emit(f"{role} gradient", gradients)

    def _changed(self, slopes: tf.Tensor) -> tf.Tensor:
        value = self._setup.steepening * slopes
        if self._setup.hold_slopes:
            # A stopped gradient would be None, for which the step may not be ready.
            return with_value(0 * slopes, value)
        return slopes if self._setup.steepening == 1 else with_value(slopes, value)

    def _emit(self, kind: str, tensors: Sequence[tf.Tensor]) -> None:
        """Has the tensors' values recorded whenever the traced step computes them."""
        events = self.events[kind][_replica()]
        values = [tf.stop_gradient(tf.convert_to_tensor(tensor)) for tensor in tensors]
        tf.numpy_function(lambda *arrays: events.append(list(map(np.array, arrays))), values, [])


def _latents(inputs: Any) -> list[tf.Tensor]:
    """Returns the first of a generator's inputs that is no integer label."""
    tensors = map(tf.convert_to_tensor, tf.nest.flatten(inputs))
    return [x for x in tensors if x.dtype.is_floating][:1]
