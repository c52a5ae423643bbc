"""The lower end of the bracket: a search for the critic's steepest point."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from lipschitz.constraints.base import Score
from lipschitz.constraints.gradients import input_gradient, norm
from lipschitz.evaluation.bracket.dense import DenseNetwork

NO_ASCENT = (
    "the critic has no second derivative, so the search for its steepest slope moves at random"
)
_TEMPERATURES = (1.0, 0.02)  # in deviations of what enters a gate: at the start, and at the end
_STRIDES = (0.5, 0.02)  # in deviations of the starting points


class SlopeSearch:
    """Gradient ascent on the norm of the input gradient, for any critic.

    A ReLU network's slope is constant in patches, where ascent has nothing to follow. So each move
    is also jittered, and is kept unless it leads somewhere flatter.

    Attributes:
        can_climb: Whether the critic has the second derivative that ascent needs.
    """

    def __init__(
        self, critic: Callable[[tf.Tensor], Score], inputs: tf.TensorSpec, labels: tf.TensorSpec
    ) -> None:
        """`critic` returns the score function for some labels, which may have no columns."""

        def climbing(x: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            with tf.GradientTape() as tape:
                tape.watch(x)
                gradient = input_gradient(critic(labels), x)
                height = norm(gradient)
            return gradient, tape.gradient(height, x, unconnected_gradients="zero")

        def wandering(x: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return input_gradient(critic(labels), x), tf.zeros_like(x)

        def traced(probe: Callable) -> Callable:
            return tf.function(probe, autograph=False).get_concrete_function(inputs, labels)

        self._inputs = inputs
        try:
            self._probe, self.can_climb = traced(climbing), True
        except LookupError:
            self._probe, self.can_climb = traced(wandering), False

    def __call__(self, starts: np.ndarray, labels: np.ndarray, steps: int) -> float:
        """Returns the steepest slope found in `steps` moves from each of `starts`."""
        random, x = np.random.RandomState(0), starts.reshape(len(starts), -1)

        def look(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            arguments = (x.reshape(starts.shape), labels)
            outputs = self._probe(*(tf.constant(y, self._inputs.dtype) for y in arguments))
            gradient, uphill = (y.numpy().reshape(x.shape).astype(np.float64) for y in outputs)
            return np.linalg.norm(gradient, axis=1, keepdims=True), _unit(uphill)

        slopes, uphill = look(x)
        reach = np.linalg.norm(x.std(axis=0)) or 1.0
        for stride in reach * np.geomspace(1, 0.005, steps):
            moved = x + stride * (uphill + 0.5 * _unit(random.normal(size=x.shape)))
            found, direction = look(moved)
            x, uphill = (
                np.where(found >= slopes, *pair) for pair in ((moved, x), (direction, uphill))
            )
            slopes = np.fmax(slopes, found)
        return float(slopes.max())


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)


def steered_search(network: DenseNetwork, starts: np.ndarray, steps: int) -> float:
    """Returns the steepest slope of a ReLU network that `steps` moves from each of `starts` find.

    The slopes that count are true ones. Only the direction of a move is taken as if each gate were
    a sigmoid, whose temperature falls: that shows which gates are worth opening or closing.
    """
    x = starts.reshape(len(starts), -1).astype(np.float64)
    reach, momentum, best = np.linalg.norm(x.std(axis=0)) or 1.0, np.zeros_like(x), 0.0
    temperatures, strides = np.geomspace(*_TEMPERATURES, steps), np.geomspace(*_STRIDES, steps)
    for temperature, stride in zip(temperatures, strides, strict=True):
        entering = network.gate_inputs(x)
        best = max(best, network.slopes(network.gates(entering)).max())
        momentum = 0.7 * momentum + 0.3 * _unit(_uphill(network, entering, temperature))
        x = x + stride * reach * momentum
    return float(max(best, network.slopes(network.gates(network.gate_inputs(x))).max()))


def _uphill(network: DenseNetwork, entering: list[np.ndarray], temperature: float) -> np.ndarray:
    """Returns the gradient, with respect to the input, of the slope under smooth gates."""
    gates, steepness = [], []
    for z, leak in zip(entering, network.leaks, strict=True):
        width = temperature * np.maximum(z.std(axis=0), 1e-300)
        opened = 0.5 + 0.5 * np.tanh(z / width)
        gates.append(leak + (1 - leak) * opened)
        steepness.append((1 - leak) * opened * (1 - opened) / width)
    gradient, *backward = network.gradients(gates)
    # The slope is u' W1 g1 W2 g2 ... w for the gradient's direction u, and so linear in each gate.
    forward, pulls = _unit(gradient), []
    for kernel, gate, behind, rate in zip(
        network.kernels, gates, backward, steepness, strict=False
    ):
        forward = forward @ kernel
        pulls.append(forward * behind * rate)
        forward = forward * gate
    uphill = np.zeros_like(pulls[-1])
    for kernel, gate, pull in reversed(list(zip(network.kernels, gates, pulls, strict=False))):
        uphill = (pull + gate * uphill) @ kernel.T
    return uphill
