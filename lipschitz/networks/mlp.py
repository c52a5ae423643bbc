"""Fully connected networks."""

import dataclasses
import math
from typing import Annotated

import keras
from keras import layers

from lipschitz.effects import Neutral
from lipschitz.errors import require_at_least, require_choice, require_fraction
from lipschitz.networks.base import NORMALIZATIONS, Architecture, Shape, normalize


@dataclasses.dataclass(frozen=True, kw_only=True)
class Mlp(Architecture):
    """ReLU layers with He-uniform weights, as in Gulrajani et al.'s toy experiments.

    Attributes:
        width: Units in a hidden layer, in both networks.
        depth: Hidden layers, in both networks.
        critic_width: Replaces `width` in the critic.
        critic_depth: Replaces `depth` in the critic.
        leak: The activation's slope below zero.
        generator_normalization: None, "batch" or "layer", before each activation.
        critic_normalization: The same, in the critic.
        critic_normalizes_first: Whether that includes the critic's first hidden layer. Batch norm
            there hides the mean and the scale of the examples, so DCGAN leaves it out.
    """

    width: int = 128
    depth: int = 3
    critic_width: int | None = None
    critic_depth: int | None = None
    leak: float = 0.0
    generator_normalization: str | None = None
    critic_normalization: str | None = None
    critic_normalizes_first: Annotated[bool, Neutral(True)] = True

    def __post_init__(self) -> None:
        require_at_least(1, self, "width", "critic_width")
        require_at_least(0, self, "depth", "critic_depth")
        require_fraction(self, "leak")
        require_choice(NORMALIZATIONS, self, "generator_normalization")
        require_choice(NORMALIZATIONS, self, "critic_normalization")

    def generator(self, latent_size: int, shape: Shape) -> keras.Model:
        latents = keras.Input([latent_size])
        x = self._hidden(latents, self.width, self.depth, self.generator_normalization)
        x = layers.Reshape(shape)(layers.Dense(math.prod(shape))(x))
        if len(shape) == 3:  # images lie in [-1, 1]
            x = layers.Activation("tanh")(x)
        return keras.Model(latents, x, name="generator")

    def critic(self, shape: Shape, classes: int = 0) -> keras.Model:
        """With classes, the label is joined to the flattened example."""
        width = self.width if self.critic_width is None else self.critic_width
        depth = self.depth if self.critic_depth is None else self.critic_depth
        x = layers.Flatten()(inputs := keras.Input(shape))
        if classes:
            inputs = [inputs, keras.Input([classes])]
            x = layers.Concatenate()([x, inputs[1]])
        plain = 0 if self.critic_normalizes_first else min(depth, 1)
        x = self._hidden(x, width, plain, None)
        x = self._hidden(x, width, depth - plain, self.critic_normalization)
        return keras.Model(inputs, layers.Dense(1)(x), name="critic")

    def _hidden(
        self, x: keras.KerasTensor, width: int, depth: int, normalization: str | None
    ) -> keras.KerasTensor:
        # Batch norm cancels a bias, whose gradient is then rounding noise that Adam magnifies.
        use_bias = normalization != "batch"
        for _ in range(depth):
            x = layers.Dense(width, kernel_initializer="he_uniform", use_bias=use_bias)(x)
            activation = layers.LeakyReLU(self.leak) if self.leak else layers.Activation("relu")
            x = activation(normalize(x, normalization))
        return x
