"""The two one-parameter networks of the Dirac-GAN (Mescheder, Geiger and Nowozin 2018)."""

import dataclasses
import math

import keras
from keras import layers

from lipschitz.networks.base import Architecture, Shape


@dataclasses.dataclass(frozen=True, kw_only=True)
class DiracNetworks(Architecture):
    """The generator gives the point theta whatever its latents, and the critic is psi x.

    Attributes:
        theta: Where the generator starts.
        psi: Where the critic starts.
    """

    theta: float = 1.0
    psi: float = 0.5

    def generator(self, latent_size: int, shape: Shape) -> keras.Model:
        latents, start = keras.Input([latent_size]), keras.initializers.Constant(self.theta)
        point = layers.Dense(math.prod(shape), kernel_initializer="zeros", bias_initializer=start)
        outputs = layers.Reshape(shape)(point(layers.Rescaling(0.0)(latents)))
        return keras.Model(latents, outputs, name="generator")

    def critic(self, shape: Shape) -> keras.Model:
        examples, start = keras.Input(shape), keras.initializers.Constant(self.psi)
        line = layers.Dense(1, use_bias=False, kernel_initializer=start)
        return keras.Model(examples, line(layers.Flatten()(examples)), name="critic")
