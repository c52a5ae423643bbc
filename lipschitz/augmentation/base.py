"""The interface between an augmentation and the trainer."""

import abc
from collections.abc import Sequence
from typing import Protocol

import tensorflow as tf


class Draws(Protocol):
    """Random values for each example, which are the same on any hardware."""

    def uniform(self, name: str, shape: Sequence[int] | None = None) -> tf.Tensor:
        """Returns draws from U(0, 1), [batch, *shape]. One name gives one draw in an update.

        Without a shape there is one value an example, which broadcasts against the examples.
        """

    def normal(self, name: str, shape: Sequence[int] | None = None) -> tf.Tensor:
        """Like `uniform`, from N(0, 1)."""


class Augmentation(abc.ABC):
    """Changes every example on its way into the critic, in the updates of both networks.

    Attributes:
        dtype: That of the examples. It is set before `build` is called.

    Example:
        >>> class InstanceNoise(Augmentation):
        ...     def __init__(self, deviation: float = 0.1):
        ...         self.deviation = deviation
        ...
        ...     def __call__(self, x, draws):
        ...         return x + self.deviation * draws.normal("noise", x.shape[1:])
        >>> InstanceNoise(0.2).deviation
        0.2
    """

    dtype: str = "float32"

    def build(self) -> None:  # noqa: B027
        """Creates variables, once, in the strategy's scope. They are checkpointed."""

    @abc.abstractmethod
    def __call__(self, x: tf.Tensor, draws: Draws) -> tf.Tensor:
        """Returns the changed examples, in the shape of `x`, with a gradient with respect to it."""

    def after_update(self, real: tf.Tensor, fake: tf.Tensor) -> None:  # noqa: B027
        """Acts on variables after each critic update, once for all replicas.

        Args:
            real: The scores of the global batch's real examples in that update.
            fake: Those of its generated ones.
        """

    def logs(self) -> dict[str, tf.Tensor]:
        """Returns scalars to log at each critic update, as the columns augmentation/NAME."""
        return {}
