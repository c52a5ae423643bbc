"""Optimizers and learning-rate schedules, as settings from which Keras optimizers are made."""

import abc
import dataclasses
from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from lipschitz import keras_adapter
from lipschitz.errors import require_at_least, require_fraction, require_positive

Rate = float | Callable[[], tf.Tensor]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Optimizer(abc.ABC):
    """The base of the optimizers.

    Attributes:
        clip_norm: A limit on the norm of a network's whole gradient, after the sum over replicas.
    """

    clip_norm: float | None = None

    def __post_init__(self) -> None:
        require_positive(self, "clip_norm")

    def build(self, rate: Rate, variables: Sequence[keras.Variable]) -> keras.Optimizer:
        """Returns an optimizer for gradients that have already been summed over replicas."""
        optimizer = self._create(learning_rate=rate, global_clipnorm=self.clip_norm)
        keras_adapter.stop_summing_gradients(optimizer)
        optimizer.build(variables)
        return optimizer

    @abc.abstractmethod
    def _create(self, **common: object) -> keras.Optimizer: ...


@dataclasses.dataclass(frozen=True, kw_only=True)
class Adam(Optimizer):
    """Adam, by default with the moments of Gulrajani et al.'s code.

    Attributes:
        beta_1: The decay of the gradient's mean.
        beta_2: The decay of its mean square.
    """

    beta_1: float = 0.5
    beta_2: float = 0.9

    def __post_init__(self) -> None:
        super().__post_init__()
        require_fraction(self, "beta_1", "beta_2")

    def _create(self, **common: object) -> keras.Optimizer:
        return keras.optimizers.Adam(beta_1=self.beta_1, beta_2=self.beta_2, **common)


@dataclasses.dataclass(frozen=True, kw_only=True)
class RMSProp(Optimizer):
    """RMSProp.

    Attributes:
        rho: The decay of the mean square.
        epsilon: Added under the square root. Keras's own 1e-7 would swamp the tiny gradients of a
            clipped critic, and turn the optimizer into plain SGD.
    """

    rho: float = 0.9
    epsilon: float = 1e-14

    def __post_init__(self) -> None:
        super().__post_init__()
        require_fraction(self, "rho")
        require_positive(self, "epsilon")

    def _create(self, **common: object) -> keras.Optimizer:
        return keras.optimizers.RMSprop(rho=self.rho, epsilon=self.epsilon, **common)


@dataclasses.dataclass(frozen=True, kw_only=True)
class SGD(Optimizer):
    """Stochastic gradient descent.

    Attributes:
        momentum: The share of the last update that the next one keeps.
    """

    momentum: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_fraction(self, "momentum")

    def _create(self, **common: object) -> keras.Optimizer:
        return keras.optimizers.SGD(momentum=float(self.momentum), **common)


@dataclasses.dataclass(frozen=True, kw_only=True)
class LinearDecay:
    """A learning rate that falls from `initial` to zero over `horizon` steps, and stays there.

    Attributes:
        initial: The rate at step 0.
        horizon: The step at which it reaches zero, whatever `Training.steps` is.
    """

    initial: float
    horizon: int

    def __post_init__(self) -> None:
        require_positive(self, "initial")
        require_at_least(1, self, "horizon")

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        return self.initial * tf.nn.relu(1 - tf.cast(step, tf.float32) / self.horizon)
