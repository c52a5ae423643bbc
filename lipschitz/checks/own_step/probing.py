"""Runs a user's step eagerly on one replica, with scores and slopes of the audit's choosing.

By the chain rule, a loss's gradient is decided by its derivatives by the critic's scores and by the
critic's slopes. These are called its pulls here. They come from the step's own tape, so they show
what trains, and not what is only logged. At the initial weights a hinge or a one-sided penalty
would not show its form, so the step is given values that cover the range in which it works.
"""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from lipschitz.checks.diagnosis import relative_error
from lipschitz.checks.observation import flat
from lipschitz.checks.own_step.building import Builder, scalars_of
from lipschitz.checks.own_step.listening import Differentiate, Listener, times, with_value


@dataclasses.dataclass(frozen=True, kw_only=True)
class Probe:
    """What a run changes in the step. The step's own draws are the same in every run.

    Attributes:
        steps: How often the step runs.
        steepness: The examples' slopes get random directions, and norms from a quarter of this
            to four times this.
        steeper: The numbers of some slopes, which are made eight times as steep again.
        scores: From the number of a call of the critic, to each example's score in it.
        nudge: The size of a fixed pattern that is added to all that the generator returns.
        amplification: Multiplies the gradients that the step takes.
        inflation: Multiplies the critic's kernels before the step.
    """

    steps: int = 1
    steepness: float = 2.0
    steeper: frozenset[int] = frozenset()
    scores: dict[int, np.ndarray] = dataclasses.field(default_factory=dict)
    nudge: float = 0.0
    amplification: float = 1.0
    inflation: float = 1.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Call:
    """A call of the critic: its inputs, and a score for each example."""

    inputs: list[np.ndarray]
    scores: np.ndarray


@dataclasses.dataclass(frozen=True, kw_only=True)
class Slopes:
    """A gradient of the critic by its input, as the step took it.

    Attributes:
        points: The input.
        given: What the step got for the gradient.
        true_norms: Each example's norm, before the gradient was replaced.
        is_of_mean: Whether it is the gradient of the batch's mean score, and not of each score.
    """

    points: np.ndarray
    given: np.ndarray
    true_norms: np.ndarray
    is_of_mean: bool


@dataclasses.dataclass(kw_only=True)
class Gradient:
    """A gradient that the step took of a loss, by a network's weights.

    Attributes:
        by_scores: The loss's pulls on the scores that it reaches, by the number of their call.
        by_slopes: The same for slopes.
        update: The number of the update that it went into, if any.
        factor: What it was multiplied by on its way there.
    """

    role: str
    loss: float
    norm: float
    by_scores: dict[int, np.ndarray]
    by_slopes: dict[int, np.ndarray]
    update: int | None = None
    factor: float = 0.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Update:
    """What an optimizer would apply to a network.

    Attributes:
        norm: Its size.
        is_explained: Whether it is a sum of multiples of the gradients that the step had taken.
        share_at_limit: The share of its non-zero values that are as large as its largest.
    """

    role: str
    norm: float
    is_explained: bool
    share_at_limit: float


@dataclasses.dataclass(kw_only=True)
class Run:
    """What a step did, each list in the order in which it happened.

    Attributes:
        real: The arrays of the batch.
        fakes: What the generator returned.
        calls, slopes, gradients, updates: See their classes.
        other_slopes: The number of gradients by tensors that were not seen to be the critic's.
        logs: What the loop would log, by name.
        kernel_sizes: The largest value in each of the critic's kernels, before the step and after.
        has_batch_norm: Whether batch norm in the critic worked on the batch's statistics.
        steps: How often the step ran.
    """

    real: list[np.ndarray]
    fakes: list[np.ndarray] = dataclasses.field(default_factory=list)
    calls: list[Call] = dataclasses.field(default_factory=list)
    slopes: list[Slopes] = dataclasses.field(default_factory=list)
    gradients: list[Gradient] = dataclasses.field(default_factory=list)
    updates: list[Update] = dataclasses.field(default_factory=list)
    other_slopes: int = 0
    logs: dict[str, float] = dataclasses.field(default_factory=dict)
    kernel_sizes: list[tuple[float, float]] = dataclasses.field(default_factory=list)
    has_batch_norm: bool = False
    steps: int = 0

    @property
    def outline(self) -> tuple:
        """Is the same for two runs whose events can be matched by their numbers."""
        return (
            [call.scores.shape for call in self.calls],
            [slopes.given.shape for slopes in self.slopes],
            [gradient.role for gradient in self.gradients],
            [update.role for update in self.updates],
        )


def run_step(builder: Builder, probe: Probe, until: Callable[[Run], bool] = lambda _: False) -> Run:
    """Runs the step `probe.steps` times, or fewer if `until` says that enough has been seen."""
    built = builder.build()
    kernels = [x for x in built.networks["critic"].trainable_weights if len(x.shape) > 1]
    for kernel in kernels:
        kernel.assign(probe.inflation * kernel.numpy())
    sizes = [_largest(kernel) for kernel in kernels]
    means = [layer.moving_mean for layer in built.batch_norms("critic") if layer.built]
    means_before = [mean.numpy() for mean in means]

    run = Run(real=[x.numpy() for x in tf.nest.flatten(built.arguments[0])])
    with _Prober(built.networks, probe, run).listening(), _eagerly():
        while run.steps < probe.steps and not (run.steps and until(run)):
            result = built.step(*built.arguments)
            run.steps += 1
    run.logs = built.logs(result, scalars_of(result))
    # An optimizer would have applied each weight's Keras constraint.
    after = [_largest(x.constraint(x) if x.constraint else x) for x in kernels]
    run.kernel_sizes = list(zip(sizes, after, strict=True))
    run.has_batch_norm = not all(map(np.array_equal, means, means_before))
    return run


def _largest(values: Any) -> float:
    return float(np.abs(values.numpy()).max())


@contextlib.contextmanager
def _eagerly() -> Iterator[None]:
    """Makes each `tf.function` in the step run as plain Python, so that its values can be seen."""
    before = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(True)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(before)


class _Prober(Listener):
    """Changes what the step gets as a probe says, and writes what it does into a run."""

    def __init__(self, networks: dict[str, keras.Layer], probe: Probe, run: Run) -> None:
        super().__init__(networks)
        self._probe = probe
        self._run = run
        self._scores: list[tf.Tensor] = []
        self._slopes: list[tf.Tensor] = []
        self._waiting: dict[str, list[tuple[Gradient, np.ndarray]]] = {x: [] for x in networks}

    def is_in_step(self) -> bool:
        return tf.executing_eagerly()

    def on_call(self, role: str, inputs: Any, outputs: Any) -> Any:
        each = tf.nest.flatten(outputs)
        if role == "generator":
            each[0] += self._probe.nudge * tf.cast(_pattern(each[0].shape), each[0].dtype)
            self._run.fakes.append(_array(each[0]))
            return tf.nest.pack_sequence_as(outputs, each)
        # Beside its scores, a critic may return features or the logits of classes.
        place = int(np.argmin([math.prod(output.shape) for output in each]))
        scores = each[place]
        chosen = self._probe.scores.get(len(self._run.calls))
        if chosen is not None and len(chosen) == len(scores):
            each[place] = with_value(scores, _by_example(chosen, scores.shape))
        else:
            each[place] = with_value(scores, scores)
        self._scores.append(each[place])
        arrays = [_array(x) for x in tf.nest.flatten(inputs) if x is not None]
        self._run.calls.append(Call(inputs=arrays, scores=_rows(each[place]).mean(axis=1)))
        return tf.nest.pack_sequence_as(outputs, each)

    def on_slopes(self, differentiate: Differentiate, points: list[tf.Tensor]) -> list:
        everything = differentiate([*points, *self._scores])
        found = everything[: len(points)]
        by_scores = [_rows(x) for x in everything[len(points) :] if x is not None]
        if not by_scores:
            self._run.other_slopes += 1
            return found
        total = sum(float(x.sum()) for x in by_scores)
        is_of_mean = math.isclose(abs(total), 1, rel_tol=0.02) and len(by_scores[0]) > 1
        return [
            None if slopes is None else self._replace(slopes, at, is_of_mean)
            for slopes, at in zip(found, points, strict=True)
        ]

    def on_gradient(self, differentiate: Differentiate, loss: Any, weights: list) -> list:
        everything = iter(differentiate([*weights, *self._scores, *self._slopes]))
        found = times(self._probe.amplification, [next(everything) for _ in weights])
        by_scores = [next(everything) for _ in self._scores]
        by_slopes = list(everything)
        networks = self.by_network(found, weights)
        for role, gradients in networks.items():
            vector = flat(gradients)
            gradient = Gradient(
                role=role,
                loss=float(flat(tf.nest.flatten(loss)).sum()),
                norm=float(np.linalg.norm(vector)),
                by_scores={n: _rows(x).sum(axis=1) for n, x in _reached(by_scores)},
                by_slopes={n: _array(x) for n, x in _reached(by_slopes)},
            )
            if role == "generator" and len(networks) > 1:
                # One loss trains both networks, so its sign is turned where the audit cannot see.
                gradient.by_scores = {}
            self._run.gradients.append(gradient)
            self._waiting[role].append((gradient, vector))
        return found

    def on_update(self, role: str, gradients: list[tf.Tensor]) -> None:
        handed = flat(gradients)
        waiting = self._waiting[role]
        self._waiting[role] = []
        is_explained = False
        if waiting:
            taken = np.stack([vector for _, vector in waiting], axis=1)
            # The normal equations are far quicker, for a million weights and a few gradients.
            products = np.nan_to_num(taken.T @ taken)
            factors = np.linalg.lstsq(products, np.nan_to_num(handed @ taken))[0]
            is_explained = relative_error(taken @ factors, handed) < 1e-3
            for (gradient, _), factor in zip(waiting, factors, strict=True):
                gradient.update = len(self._run.updates)
                gradient.factor = float(factor)
        sizes = np.abs(handed[handed != 0])
        self._run.updates.append(
            Update(
                role=role,
                norm=float(np.linalg.norm(handed)),
                is_explained=is_explained,
                share_at_limit=float(np.mean(sizes == sizes.max())) if sizes.size else 0.0,
            )
        )

    def _replace(self, slopes: tf.Tensor, points: tf.Tensor, is_of_mean: bool) -> tf.Tensor:
        steepness = self._probe.steepness
        if len(self._slopes) in self._probe.steeper:
            steepness *= 8
        directions = _pattern(slopes.shape)
        lengths = np.linalg.norm(directions.reshape(len(directions), -1), axis=1)
        norms = steepness * np.geomspace(1 / 4, 4, len(directions))
        given = with_value(slopes, directions * _by_example(norms / lengths, slopes.shape))
        self._slopes.append(given)
        self._run.slopes.append(
            Slopes(
                points=_array(points),
                given=_array(given),
                true_norms=np.linalg.norm(_rows(slopes), axis=1),
                is_of_mean=is_of_mean,
            )
        )
        return given


def _reached(derivatives: list) -> list[tuple[int, tf.Tensor]]:
    return [(number, x) for number, x in enumerate(derivatives) if x is not None]


def _pattern(shape: tf.TensorShape) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(tuple(shape), np.float32)


def _by_example(values: np.ndarray, shape: tf.TensorShape) -> np.ndarray:
    """Shapes one value an example so that it broadcasts against a batch."""
    return values.reshape(-1, *[1] * (len(shape) - 1))


def _array(tensor: Any) -> np.ndarray:
    return np.atleast_1d(np.asarray(tf.convert_to_tensor(tensor), np.float32))


def _rows(tensor: tf.Tensor) -> np.ndarray:
    array = _array(tensor)
    return array.reshape(len(array), -1).astype(np.float64)
