"""Constraints that cap the critic's slope by its construction, at a constant of one's choice."""

from typing import Annotated, Any

import keras
import tensorflow as tf

from lipschitz.constraints.base import Constraint, Hyperparameter
from lipschitz.constraints.hyperparameters import held_by
from lipschitz.effects import Neutral
from lipschitz.errors import require_positive

Scale = Annotated[float, Neutral(1.0)]
_SCALES = (0.5, 64, "log")


class Normalization:
    """A mixin for a constraint that makes the critic 1-Lipschitz, and multiplies it by `scale`."""

    scale: float = Hyperparameter(1.0, _SCALES)
    lipschitz_constant: Any = property(lambda self: self.scale)

    def __init__(self, scale: Scale = 1.0) -> None:
        # At 1 nothing is multiplied, so the method is the published one, bit for bit.
        if scale != 1:
            self.scale = Hyperparameter(scale, _SCALES)
        require_positive(self, "scale")

    @property
    def is_scaled(self) -> bool:
        """Whether the score is multiplied at all."""
        return "scale" in vars(self)


class LayerwiseNormalization(Normalization):
    """Normalises the layers one by one. `with_scales` then makes the scale a last layer."""


class _Times(keras.Layer):
    """Multiplies by a constraint's variable, which is no weight of the critic's."""

    def __init__(self, factor: tf.Variable) -> None:
        super().__init__(dtype=factor.dtype.name)
        self._factor = factor
        self.built = True

    @property
    def lipschitz_constant(self) -> float:
        """The factor as it is now."""
        return float(self._factor.numpy())

    def plain(self) -> keras.Layer:
        """Returns the ordinary layer that this one amounts to."""
        return keras.layers.Rescaling(self.lipschitz_constant, dtype=self.variable_dtype)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return x * self._factor


def with_scales(critic: keras.Model, constraint: Constraint) -> keras.Model:
    """Returns a critic that ends in the scale of a constraint, and in those of all that it holds.

    As a layer, a scale is seen by all that reads the model, such as the bracket and the export.
    """
    for link in held_by(constraint):
        critic = with_scales(critic, link)
    if isinstance(constraint, LayerwiseNormalization) and constraint.is_scaled:
        scores = _Times(constraint.scale)(critic.outputs[0])
        return keras.Model(critic.input, scores, name=critic.name)
    return critic
