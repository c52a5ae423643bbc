"""What a constraint's penalty sees of a critic update: the `Step` protocol, implemented."""

import itertools
from collections.abc import Sequence
from typing import Any, Protocol

import tensorflow as tf

from lipschitz.constraints.base import Constraint, Score
from lipschitz.constraints.gradients import batch_size, input_gradient, norm
from lipschitz.errors import InputError, defined_at
from lipschitz.training.aggregation import sum_over_replicas
from lipschitz.training.branch_logs import BranchLogs
from lipschitz.training.randomness import Draws


class Critic(Protocol):
    """A critic under its constraint: the trainer's `Gan`, or what `lipschitz.constrain` made."""

    constraint: Constraint
    branch_values: tf.Variable

    @property
    def takes_joined_batches(self) -> bool:
        """Whether real and fake examples may be scored in one pass."""

    def score(self, labels: Any, draws: Draws) -> Score:
        """Returns the constrained score function, from [batch, ...] to [batch]."""

    def features(self, x: tf.Tensor, labels: Any, draws: Draws) -> tf.Tensor:
        """Returns what enters the last layer with weights, [batch, features]."""


class CriticStep:
    """One replica's examples, draws and critic. `constraints.base.Step` documents the members."""

    def __init__(
        self,
        critic: Critic,
        *,
        real: tf.Tensor,
        fake: tf.Tensor,
        draws: Draws,
        iteration: tf.Tensor,
        labels: tf.Tensor | None = None,
    ) -> None:
        self.real = real
        self.fake = fake
        self.iteration = iteration
        self.logged: dict[str, tf.Tensor] = {}
        self._critic = critic
        self._labels = labels
        self._draws = draws.within("constraint")
        self._graph = tf.compat.v1.get_default_graph()
        self._branch_logs = BranchLogs(critic.branch_values)
        # Each call of the critic has its own dropout masks.
        self._critic_draws = (draws.within(f"critic {call}") for call in itertools.count())

    @property
    def real_std(self) -> tf.Tensor:
        def global_mean(values: tf.Tensor) -> tf.Tensor:
            # In a user's loop, a short last batch can leave a replica with no example at all.
            size = tf.cast(tf.size(values), values.dtype)
            mean = tf.where(size > 0, tf.reduce_mean(values), tf.zeros_like(size))
            return sum_over_replicas(mean * (size / sum_over_replicas(size)))

        variance = global_mean(tf.square(self.real - global_mean(self.real)))
        return tf.stop_gradient(tf.sqrt(variance))

    def scores(self) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the scores of the real and of the fake examples."""
        if self._critic.takes_joined_batches:
            return tuple(tf.split(self.critic(tf.concat([self.real, self.fake], 0)), 2))
        return self.critic(self.real), self.critic(self.fake)

    def critic(self, x: tf.Tensor) -> tf.Tensor:
        return self._critic.score(self._labels, next(self._critic_draws))(x)

    def features(self, x: tf.Tensor) -> tf.Tensor:
        return self._critic.features(x, self._labels, next(self._critic_draws))

    def gradient(self, x: tf.Tensor) -> tf.Tensor:
        return input_gradient(self.critic, x)

    def gradient_norm(self, x: tf.Tensor) -> tf.Tensor:
        return norm(self.gradient(x))

    def uniform(self, name: str, shape: Sequence[int] | None = None) -> tf.Tensor:
        return self._draws.uniform(name, self._shape(shape))

    def normal(self, name: str, shape: Sequence[int] | None = None) -> tf.Tensor:
        return self._draws.normal(f"normal {name}", self._shape(shape))

    def log(self, name: str, values: tf.Tensor) -> None:
        values = tf.cast(tf.convert_to_tensor(values), self.real.dtype)
        if values.shape != [] and not values.shape.is_compatible_with(self.real.shape[:1]):
            raise InputError(f"{name!r} has shape {values.shape}. Log one value an example.")
        if tf.compat.v1.get_default_graph() is not self._graph:
            self._branch_logs.write(name, tf.stop_gradient(values))
        elif name in self.logged:
            raise InputError(f"{name!r} is logged twice in one update. Use two names.")
        else:
            self.logged[name] = tf.broadcast_to(tf.stop_gradient(values), [batch_size(self.real)])

    def penalty(self) -> tf.Tensor | None:
        """Returns the constraint's penalty, once its shape and dtype have been checked."""
        constraint = self._critic.constraint
        penalty = constraint.penalty(self)
        for name, value in self._branch_logs.collect().items():
            self.log(name, value)
        if penalty is None:
            return None
        wanted = tf.TensorSpec(self.real.shape[:1], self.real.dtype)
        if not tf.is_tensor(penalty) or not wanted.is_compatible_with(penalty):
            got = tf.convert_to_tensor(penalty)
            raise InputError(
                f"{defined_at(constraint.penalty)}{type(constraint).__name__}.penalty returned "
                f"{got.dtype.name} of shape {got.shape}. Return one {wanted.dtype.name} value an "
                f"example, shape {wanted.shape}; the trainer takes the mean.",
                "Training.constraint",
            )
        return tf.ensure_shape(penalty, wanted.shape)

    def _shape(self, shape: Sequence[int] | None) -> list[int]:
        return [1] * (len(self.real.shape) - 1) if shape is None else list(shape)
