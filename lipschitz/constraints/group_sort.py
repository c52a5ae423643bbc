"""GroupSort, the activation that keeps a gradient's norm (Anil, Lucas and Grosse 2019)."""

import keras
import tensorflow as tf
from keras import layers

from lipschitz.errors import InputError

ACTIVATIONS = (layers.Activation, layers.ReLU, layers.LeakyReLU, layers.ELU, layers.PReLU)


class SortedPairs(keras.Layer):
    """Sorts unit i and unit i + width / 2. It only permutes, so it keeps the gradient's norm."""

    lipschitz_constant = 1.0

    def call(self, x: tf.Tensor) -> tf.Tensor:
        if x.shape[-1] % 2:
            raise InputError(f"GroupSort sorts pairs, and {self.name} has {x.shape[-1]} units.")
        first, second = keras.ops.split(x, 2, axis=-1)
        # The minimum and the maximum. Through a ReLU they are faster, and a tie still permutes.
        excess = keras.ops.relu(first - second)
        return keras.ops.concatenate([first - excess, second + excess], -1)

    def plain(self) -> object:
        """Returns this layer as bare Keras operations."""
        return self.call
