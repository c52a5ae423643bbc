"""What a constraint sees of an update: the protocols `Step` and `GeneratorStep`, implemented."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import tensorflow as tf

from lipschitz.constraints.base import Constraint, Score
from lipschitz.constraints.gradients import batch_size, input_gradient, norm
from lipschitz.errors import InputError, defined_at
from lipschitz.training import aggregation
from lipschitz.training.branch_logs import BranchLogs
from lipschitz.training.randomness import Draws, ExampleDraws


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

    hook = "penalty"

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
        self._draws = ExampleDraws(draws.within("constraint"), rank=len(real.shape) - 1)
        self._graph = tf.compat.v1.get_default_graph()
        self._branch_logs = BranchLogs(critic.branch_values)
        # Each call of the critic has its own dropout masks.
        self._critic_draws = (draws.within(f"critic {call}") for call in itertools.count())
        self._scores: tuple[tf.Tensor, tf.Tensor] | None = None

    @property
    def real_std(self) -> tf.Tensor:
        mean = aggregation.global_mean(tf.reshape(self.real, [-1]))
        variance = aggregation.global_mean(tf.reshape(tf.square(self.real - mean), [-1]))
        return tf.stop_gradient(tf.sqrt(variance))

    def global_mean(self, values: tf.Tensor) -> tf.Tensor:
        return tf.zeros_like(values) + aggregation.global_mean(self._of_examples(values))

    def global_max(self, values: tf.Tensor) -> tf.Tensor:
        return tf.zeros_like(values) + aggregation.global_max(self._of_examples(values))

    def scores(self) -> tuple[tf.Tensor, tf.Tensor]:
        if self._scores is not None:
            return self._scores
        if self._critic.takes_joined_batches:
            real, fake = tf.split(self.critic(tf.concat([self.real, self.fake], 0)), 2)
        else:
            real = self.critic(self.real)
            fake = self.critic(self.fake)
        if not self._is_in_a_branch():  # which no tensor can leave
            self._scores = real, fake
        return real, fake

    def critic(self, x: tf.Tensor) -> tf.Tensor:
        return self._critic.score(self._labels, next(self._critic_draws))(x)

    def features(self, x: tf.Tensor) -> tf.Tensor:
        return self._critic.features(x, self._labels, next(self._critic_draws))

    def gradient(self, x: tf.Tensor) -> tf.Tensor:
        return input_gradient(self.critic, x)

    def gradient_norm(self, x: tf.Tensor) -> tf.Tensor:
        return norm(self.gradient(x))

    def uniform(self, name: str, shape: Sequence[int] | None = None) -> tf.Tensor:
        return self._draws.uniform(name, shape)

    def normal(self, name: str, shape: Sequence[int] | None = None) -> tf.Tensor:
        return self._draws.normal(name, shape)

    def log(self, name: str, values: tf.Tensor) -> None:
        values = tf.cast(tf.convert_to_tensor(values), self.real.dtype)
        if values.shape != [] and not values.shape.is_compatible_with(self.real.shape[:1]):
            raise InputError(f"{name!r} has shape {values.shape}. Log one value an example.")
        if self._is_in_a_branch():
            self._branch_logs.write(name, tf.stop_gradient(values))
        elif name in self.logged:
            raise InputError(f"{name!r} is logged twice in one update. Use two names.")
        else:
            self.logged[name] = tf.broadcast_to(tf.stop_gradient(values), [batch_size(self.real)])

    def penalty(self) -> tf.Tensor | None:
        """Returns the constraint's penalty, once its shape and dtype have been checked."""
        constraint = self._critic.constraint
        hook = getattr(constraint, self.hook)
        penalty = hook(self)
        for name, value in self._branch_logs.collect().items():
            self.log(name, value)
        if penalty is None:
            return None
        wanted = tf.TensorSpec(self.real.shape[:1], self.real.dtype)
        if not tf.is_tensor(penalty) or not wanted.is_compatible_with(penalty):
            got = tf.convert_to_tensor(penalty)
            raise InputError(
                f"{defined_at(hook)}{type(constraint).__name__}.{self.hook} returned "
                f"{got.dtype.name} of shape {got.shape}. Return one {wanted.dtype.name} value an "
                f"example, shape {wanted.shape}; the trainer takes the mean.",
                "Training.constraint",
            )
        return tf.ensure_shape(penalty, wanted.shape)

    def _is_in_a_branch(self) -> bool:
        return tf.compat.v1.get_default_graph() is not self._graph

    def _of_examples(self, values: tf.Tensor) -> tf.Tensor:
        if not values.shape[:1].is_compatible_with(self.real.shape[:1]):
            raise InputError(
                f"A global mean or maximum got the shape {values.shape}. Give it the values of "
                "each example, [batch, ...].",
                "Training.constraint",
            )
        if self._is_in_a_branch():
            raise InputError(
                "Replicas cannot meet inside tf.cond. Take the global mean or maximum outside it.",
                "Training.constraint",
            )
        return values


class GeneratorStep(CriticStep):
    """The same for a generator update. `constraints.base.GeneratorStep` documents what is new."""

    hook = "generator_penalty"

    def __init__(
        self,
        critic: Critic,
        *,
        latents: tf.Tensor,
        generate: Callable[[tf.Tensor], tf.Tensor],
        **others: Any,
    ) -> None:
        super().__init__(critic, **others)
        self.latents = latents
        self.generate = generate
