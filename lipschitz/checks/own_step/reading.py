"""Runs a user's step once on some CPU replicas, and records what it computes."""

import collections
import contextlib
import dataclasses
import functools
import inspect
import itertools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from lipschitz import keras_adapter
from lipschitz.checks.audit import flat
from lipschitz.checks.own_step import draws
from lipschitz.checks.own_step.interface import UserStep
from lipschitz.checks.patching import replaced
from lipschitz.errors import InputError
from lipschitz.training.aggregation import shard
from lipschitz.training.devices import Devices, strategy_for
from lipschitz.training.randomness import Draws, key

ROLES = ("generator", "critic")


@dataclasses.dataclass(frozen=True)
class Reading:
    """What a step did. An event is a list of arrays.

    Attributes:
        logs: What the loop would log, by name.
        events: By kind, then by replica, in the order in which they happened. The kinds are:
            ROLE gradient: what an optimizer was handed for that network.
            ROLE loss: a loss whose gradient for that network was taken.
            latents, draw: the generator's input, and the output of a random op.
            And on one replica, for each loss:
            ROLE scores: its derivative by each of the critic's scores that it is made of.
            ROLE terms: its gradient, and the same without the part that a penalty adds.
            slopes: the critic's gradients by its input, and the loss's derivative by those.
        served: The draws that it was given.
        has_local_batch_norm: Whether a network was built with batch norm that is not synchronised.
    """

    logs: dict[str, float]
    events: Mapping[str, Mapping[int, list[list[np.ndarray]]]]
    served: draws.GlobalDraws
    has_local_batch_norm: bool

    def of(self, kind: str) -> list[list[np.ndarray]]:
        """Returns the first replica's events of a kind."""
        return self.events[kind][0]

    def gradient(self, role: str) -> np.ndarray:
        """Returns the sum of a network's gradients, over replicas and updates; 0 if it had none."""
        events = itertools.chain(*self.events[f"{role} gradient"].values())
        return np.atleast_1d(sum(map(flat, events)))

    def losses(self, role: str) -> np.ndarray:
        """Returns the loss of each of a network's updates, summed over the replicas."""
        each = [list(map(np.sum, x)) for x in self.events[f"{role} loss"].values() if x]
        return np.sum(each or [[]], axis=0)


class Reader:
    """Builds the user's models afresh for each reading, always with the same weights."""

    def __init__(self, user: UserStep) -> None:
        self._user, self._real = user, tf.nest.flatten(user.real)[0]
        self.batch_size = len(self._real)
        self._weights: dict[str, list[np.ndarray]] = {}
        self._shapes: Sequence[tuple] = ()
        self._symbolic_inputs: dict[str, Any] = {}
        self._readings = 0

    def read(self, replicas: int, *, serve: bool = True, synchronize: bool = True) -> Reading:
        """Runs the step. The first reading must be on one replica.

        Args:
            replicas: How many share the batch.
            serve: Whether its random ops are served from one global draw, or left as they are.
            synchronize: Whether its batch norm is made to work on the global batch.
        """
        user, strategy = self._user, strategy_for(Devices("cpu", replicas))
        keras.utils.set_random_seed(0)
        with strategy.scope():
            built = user.build()
            networks = dict(zip(ROLES, _networks(built), strict=True))
            inputs = self._inputs(networks)
            for role, symbolic in self._symbolic_inputs.items():
                if not networks[role].built:
                    networks[role](symbolic)
        ready = all(network.built for network in networks.values()) or bool(self._symbolic_inputs)
        for role, network in networks.items():
            if network.built:
                network.set_weights(self._weights.setdefault(role, network.get_weights()))
        local = [
            layer
            for network in networks.values()
            for layer in keras_adapter.all_layers(network)
            if isinstance(layer, keras.layers.BatchNormalization) and not layer.synchronized
        ]
        for layer in local:
            layer.synchronized = synchronize
        # A draw from NumPy becomes a constant of the trace. This makes two readings differ by it.
        self._readings += 1
        np.random.seed(self._readings)
        random.seed(self._readings)

        served = draws.GlobalDraws(self.batch_size, replicas, self._shapes)
        recorder, results = _Recorder(networks, served if serve else None, replicas), []

        @_not_converted
        def keep(result: Any) -> dict[str, tf.Tensor]:
            results.append(result if isinstance(result, Mapping) else {"loss": result})
            return {k: x for k, x in results[-1].items() if tf.is_tensor(x) and x.shape == []}

        def step(*shards: Any) -> Any:
            return keep(user.step(built, *shards) if user.step else built.train_step(*shards))

        with recorder.listening():
            run = tf.function(
                lambda: strategy.run(step, [shard(strategy, x) for x in inputs]),
                autograph=bool(user.step),  # `fit` does not convert a `train_step`
            )
            logs = strategy.reduce(user.reduce, run(), axis=None)
        logs |= {name: x.result() for name, x in results[0].items() if isinstance(x, keras.Metric)}
        if user.logged:
            logs = {"loss": user.logged(built)}
        if not logs:
            raise InputError(
                "The step returned no loss. Return the logged critic loss, as a scalar, a Keras "
                "metric or in a dict" + ", or say where it is with logged=" * bool(user.step) + "."
            )
        if not ready and recorder.inputs:
            # The step has built a network, and so has drawn weights too. Now its shape is known.
            self._symbolic_inputs = recorder.inputs
            return self.read(replicas, serve=serve, synchronize=synchronize)
        self._shapes = self._shapes or served.shapes
        return Reading({k: float(x) for k, x in logs.items()}, recorder.events, served, bool(local))

    def _inputs(self, networks: dict[str, keras.Layer]) -> list[Any]:
        """Returns the step's arguments for the global batch, and builds the networks if it can."""
        user, generator, critic = self._user, networks["generator"], networks["critic"]
        dtype = critic.variable_dtype
        if not user.step:
            return [tf.nest.map_structure(functools.partial(_tensor, dtype=dtype), user.real)]
        declared = keras_adapter.input_shape(generator)
        if not user.latent_size and not declared:
            raise InputError("The generator does not know its input's shape. Give latent_size.")
        latent_shape = (user.latent_size,) if user.latent_size else (declared or ())[1:]
        for network, shape in ((generator, latent_shape), (critic, self._real.shape[1:])):
            if not network.built:
                network(keras.Input(shape))
        given = Draws(key=key(0), first=0, count=self.batch_size, dtype=dtype)
        return [
            tf.constant(self._real, dtype),
            given.normal("latents", latent_shape),
            given.uniform("epsilon", [1] * (self._real.ndim - 1)),
        ]


def _networks(built: Any) -> list[keras.Layer]:
    if isinstance(built, tuple | list):
        found = list(built[:2])
    else:
        get = built.get if isinstance(built, Mapping) else lambda name: getattr(built, name, None)
        found = [get("generator"), get("critic") or get("discriminator")]
    if len(found) < 2 or not all(isinstance(model, keras.Layer) for model in found):
        raise InputError(
            "build() must return (generator, critic, ...), or an object or dict with a generator "
            "and a critic or discriminator. Both must be Keras models."
        )
    return found


def _tensor(array: np.ndarray, dtype: str) -> tf.Tensor:
    return tf.constant(array, dtype if array.dtype.kind == "f" else None)


def _replica() -> int:
    return int(tf.get_static_value(tf.distribute.get_replica_context().replica_id_in_sync_group))


class _Recorder:
    """Stands in for the library functions through which a step's values pass as it is traced."""

    def __init__(
        self, networks: dict[str, keras.Layer], served: draws.GlobalDraws | None, replicas: int
    ) -> None:
        self._networks, self._served, self._alone = networks, served, replicas == 1
        self.events: Any = collections.defaultdict(lambda: collections.defaultdict(list))
        self.inputs: dict[str, Any] = {}  # a symbolic input for each network that was called
        self._scores: list[tf.Tensor] = []
        self._slopes: list[tf.Tensor] = []
        self._gradients = tf.gradients

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """Records while the block traces. Gradients that an optimizer is handed are not applied."""
        listeners: list[tuple[Any, str, Callable]] = [
            *(
                (x, "call", functools.partial(self._on_call, role))
                for role, x in self._networks.items()
            ),
            (tf.GradientTape, "gradient", lambda found, _, *rest: self._on_gradient(found, *rest)),
            (tf, "gradients", self._on_gradient),
        ]
        with contextlib.ExitStack() as stack:
            stack.enter_context(draws.watching(self._on_draw))  # the replicas' threads inherit it
            for owner, name, listener in listeners:
                stack.enter_context(replaced(owner, name, _heard(getattr(owner, name), listener)))
            apply = _not_converted(
                lambda optimizer, *rest, **named: self._on_apply(optimizer, *rest, **named)
            )
            stack.enter_context(replaced(keras.Optimizer, "apply", apply))
            yield

    def _on_draw(self, op_type: str, output: tf.Tensor) -> tf.Tensor:
        """Serves a random op, or records what it draws."""
        if self._served:
            return self._served.serve(_replica(), op_type, output)
        self._emit("draw", [output, tf.constant("dropout" in output.name.lower())])
        return output

    def _on_call(self, role: str, outputs: Any, inputs: Any, *_: Any) -> None:
        self.inputs[role] = tf.nest.map_structure(
            lambda x: keras.KerasTensor((None, *x.shape[1:]), x.dtype), inputs
        )
        if role == "generator":
            self._emit("latents", tf.nest.flatten(inputs)[:1])
        else:
            self._scores.append(tf.nest.flatten(outputs)[0])

    def _on_apply(self, optimizer: Any, grads: Sequence, trainable_variables: Any = None) -> None:
        weights = trainable_variables or keras_adapter.optimized_variables(optimizer)
        for role, gradients in self._by_network(grads, weights).items():
            self._emit(f"{role} gradient", gradients)

    def _on_gradient(self, found: Any, loss: tf.Tensor, sources: Any, *_: Any) -> None:
        found, sources = tf.nest.flatten(found), tf.nest.flatten(sources)
        if all(isinstance(source, tf.Tensor) for source in sources):
            self._slopes += [slope for slope in found if slope is not None]
            return
        for role, gradients in self._by_network(found, sources).items():
            self._emit(f"{role} loss", tf.nest.flatten(loss))
            if self._alone:
                self._take_apart(role, loss, gradients)

    def _take_apart(self, role: str, loss: Any, gradients: list[tf.Tensor]) -> None:
        """Differentiates a loss again, with the critic's slopes held still."""
        graph = tf.nest.flatten(loss)[0].graph
        scores, slopes = (
            [x for x in xs if x.graph is graph] for xs in (self._scores, self._slopes)
        )
        weights = self._networks[role].trainable_weights
        handles = [keras_adapter.backend_variable(weight).handle for weight in weights]
        sources = [*scores, *slopes, *map(graph.capture, handles)]
        found = iter(self._gradients(loss, sources, stop_gradients=slopes))
        by_score, by_slope = (list(itertools.islice(found, len(x))) for x in (scores, slopes))
        self._emit(f"{role} scores", [x for x in by_score if x is not None])
        without = self._by_network(list(found), weights)[role]
        self._emit(f"{role} terms", [_joined(gradients), _joined(without)])
        for slope, derivative in zip(slopes, by_slope, strict=True):
            if derivative is not None and role == "critic":
                self._emit("slopes", [slope, derivative])

    def _by_network(self, gradients: Sequence, weights: Sequence) -> dict[str, list[tf.Tensor]]:
        """Returns, for each network that some gradients are for, one for each of its weights."""
        given = {
            id(keras_adapter.backend_variable(weight)): gradient
            for gradient, weight in zip(gradients, weights, strict=True)
        }
        found = {}
        for role, network in self._networks.items():
            own = [keras_adapter.backend_variable(weight) for weight in network.trainable_weights]
            if any(id(weight) in given for weight in own):
                found[role] = [
                    tf.zeros(x.shape, x.dtype) if given.get(id(x)) is None else given[id(x)]
                    for x in own
                ]
        return found

    def _emit(self, kind: str, tensors: Sequence[tf.Tensor]) -> None:
        """Has the tensors' values recorded whenever the traced step computes them."""
        events = self.events[kind][_replica()]
        values = [tf.stop_gradient(tf.convert_to_tensor(tensor)) for tensor in tensors]
        tf.numpy_function(lambda *arrays: events.append(list(map(np.array, arrays))), values, [])


def _joined(tensors: Sequence[tf.Tensor]) -> tf.Tensor:
    return tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], axis=0)


_not_converted = tf.autograph.experimental.do_not_convert


def _heard(function: Callable, listener: Callable) -> Callable:
    """Returns `function`, after which `listener` gets its result and arguments while tracing."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def heard(*arguments: Any, **named: Any) -> Any:
        result = function(*arguments, **named)
        if tf.inside_function() and tf.distribute.get_replica_context():
            _not_converted(listener)(result, *signature.bind(*arguments, **named).args)
        return result

    return heard
