"""The interface between a constraint and the trainer."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, Protocol

import keras
import tensorflow as tf

Score = Callable[[tf.Tensor], tf.Tensor]
Range = tuple[float, float] | tuple[float, float, str]
Search = Range | Literal[False] | None


class Step(Protocol):
    """One replica's view of a critic update. `batch` is that replica's share of the examples.

    Example:
        >>> def penalty(self, step: Step) -> tf.Tensor:
        ...     nearby = step.real + 0.1 * step.normal("noise", step.real.shape[1:])
        ...     return tf.square(step.gradient_norm(nearby) - 1)
    """

    @property
    def real(self) -> tf.Tensor:
        """Training examples, [batch, ...]."""

    @property
    def fake(self) -> tf.Tensor:
        """Generated examples, [batch, ...]."""

    @property
    def real_std(self) -> tf.Tensor:
        """The standard deviation of all values in the global real batch; a scalar."""

    @property
    def iteration(self) -> tf.Tensor:
        """The number of critic updates so far; an int64 scalar."""

    def scores(self) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the scores of `real` and of `fake`. The critic's loss has them already."""

    def critic(self, x: tf.Tensor) -> tf.Tensor:
        """Returns the critic's scores, [batch]. With classes, each x has its pair's label."""

    def features(self, x: tf.Tensor) -> tf.Tensor:
        """Returns the critic's last hidden layer, [batch, features]."""

    def gradient(self, x: tf.Tensor) -> tf.Tensor:
        """Returns the gradient of each score with respect to its input, in the shape of `x`."""

    def gradient_norm(self, x: tf.Tensor) -> tf.Tensor:
        """Returns the Euclidean norm of each example's gradient, [batch]."""

    def global_mean(self, values: tf.Tensor) -> tf.Tensor:
        """Replaces each example's values, [batch, ...], by their mean over the global batch.

        The gradient reaches every replica. Call it outside any `tf.cond`.
        """

    def global_max(self, values: tf.Tensor) -> tf.Tensor:
        """Like `global_mean`, with the maximum. Of equal values, the first gets the gradient."""

    def uniform(self, name: str, shape: Sequence[int] | None = None) -> tf.Tensor:
        """Returns draws from U(0, 1), [batch, *shape]. One name gives one draw in an update.

        Without a shape there is one value an example, which broadcasts against `real`.
        """

    def normal(self, name: str, shape: Sequence[int] | None = None) -> tf.Tensor:
        """Like `uniform`, from N(0, 1)."""

    def log(self, name: str, values: tf.Tensor) -> None:
        """Logs the global mean of `values`, [batch] or a scalar, as the column constraint/NAME.

        Inside a branch of `tf.cond`, the mean is over the updates that take that branch.
        """


class GeneratorStep(Step, Protocol):
    """One replica's view of a generator update. `fake` has a gradient to the generator's weights.

    `real` is the batch of the step's last critic update.

    Example:
        >>> def generator_penalty(self, step: GeneratorStep) -> tf.Tensor:  # feature matching
        ...     real = step.global_mean(step.features(step.real))
        ...     fake = step.global_mean(step.features(step.fake))
        ...     return tf.reduce_sum(tf.square(real - fake), axis=1)
    """

    @property
    def latents(self) -> tf.Tensor:
        """What `fake` was generated from, [batch, size]."""

    def generate(self, latents: tf.Tensor) -> tf.Tensor:
        """Returns examples for as many other latents, with the same labels and dropout masks."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Update:
    """A critic update that has just been applied.

    Attributes:
        variables: The critic's trainable variables.
        iteration: The number of critic updates before this one, as in `Step`.
        logs: Global means of this update's losses and of what `Step.log` was given, by name.

    Example:
        >>> weights = keras.Variable([-2.0, 0.5])
        >>> update = Update(variables=[weights], iteration=tf.constant(0), logs={})
        >>> [variable.shape.as_list() for variable in update.variables]
        [[2]]
    """

    variables: Sequence[keras.Variable]
    iteration: tf.Tensor
    logs: Mapping[str, tf.Tensor]


class Hyperparameter(float):
    """A number that the trainer moves into a variable. See `Constraint.hyperparameter`."""

    search: Search

    def __new__(cls, value: float, search: Search = None) -> "Hyperparameter":
        number = super().__new__(cls, value)
        number.search = search
        return number


class Constraint:
    """A way of keeping the critic Lipschitz. Override any of the six hooks.

    A constraint reduces over the batch only through its `step`, never sees the number of replicas
    and never seeds anything, so it computes the same on any hardware.

    Attributes:
        dtype: That of the weights, examples and scores. It is set before `build` is called.
        lipschitz_constant: The constant that it aims at, against which reports and warnings judge
            the critic's slopes. Set it to None if it aims at none, as a pull towards 0 does.
        published_optimizer: The gin name of the optimizer that it is meant for. `Sweep.auto` and
            `lipschitz compare` give it that one, unless the experiment binds another.
        published_loss: The same, for the loss.

    Example:
        >>> class SlopeAtReal(Constraint):
        ...     def __init__(self, weight: float = 10.0):
        ...         self.weight = self.hyperparameter(weight)
        ...
        ...     def penalty(self, step):
        ...         return self.weight * tf.square(tf.nn.relu(step.gradient_norm(step.real) - 1))
        >>> SlopeAtReal(2).weight
        2.0
    """

    dtype: str = "float32"
    lipschitz_constant: float | None = 1.0
    published_optimizer: str = "Adam"
    published_loss: str = "Wasserstein"

    def build(self) -> None:
        """Creates variables, once, in the strategy's scope. They are checkpointed."""

    def wrap_layer(self, layer: keras.Layer) -> keras.Layer:
        """Returns what the critic should use in place of one of its layers, which is built."""
        return layer

    def wrap_critic(self, critic: Score) -> Score:
        """Returns what every caller should use in place of the score function."""
        return critic

    def penalty(self, step: Step) -> tf.Tensor | None:
        """Returns a term of the critic's loss for each example, [batch], or None for no term."""
        return None

    def generator_penalty(self, step: GeneratorStep) -> tf.Tensor | None:
        """Returns a term of the generator's loss for each example, [batch], or None for no term."""
        return None

    def after_update(self, update: Update) -> None:
        """Acts on variables after each critic update, once for all replicas."""

    def hyperparameter(self, value: float, search: Search = None) -> float:
        """Declares a number that a sweep may change without the step being traced again.

        In `__init__`, write `self.weight = self.hyperparameter(weight)`. In the hooks, that
        attribute is then a scalar variable.

        Args:
            value: One of the arguments of `__init__`.
            search: Where `Sweep.auto` looks for its best value: (low, high), or (low, high, "log").
                By default that is a factor of 30 each way from `value`. False leaves it untuned.
        """
        return Hyperparameter(value, search)
