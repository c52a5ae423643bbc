"""Spectral normalisation: each kernel is divided by an estimate of its norm."""

from typing import Annotated

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from lipschitz.constraints.base import Constraint, Update
from lipschitz.constraints.normalization import LayerwiseNormalization, Scale
from lipschitz.constraints.reparametrized import TINY, Reparametrized, has_kernel
from lipschitz.effects import Neutral
from lipschitz.errors import InputError
from lipschitz.keras_adapter import PLAIN_CONVOLUTIONS

_DIRECTIONS = 2  # oneDNN convolves a batch of one hundreds of times more slowly
_FIRST_ITERATIONS = 30


class _Spectral(Reparametrized):
    def __init__(self, layer: keras.Layer) -> None:
        super().__init__(layer)
        matrix = layer.get_weights()[0].reshape(-1, layer.kernel.shape[-1])
        direction = np.linalg.svd(matrix, full_matrices=False).Vh[:1].T
        self.direction = self.add_weight(direction.shape, "zeros", trainable=False)
        self.direction.assign(direction)

    def transform(self, matrix: tf.Tensor) -> tf.Tensor:
        return matrix * tf.math.rsqrt(tf.reduce_sum(tf.square(matrix @ self.direction)) + TINY)

    def iterate(self) -> None:
        """Moves the direction towards the top singular vector."""
        matrix = self.matrix()
        direction = tf.matmul(matrix, matrix @ self.direction, transpose_a=True)
        self.direction.assign(tf.math.l2_normalize(direction, epsilon=TINY))


class _SpectralOperator(Reparametrized):
    """Its directions are whole inputs, so its sigma is that of the convolution's whole matrix."""

    def __init__(self, layer: keras.Layer) -> None:
        super().__init__(layer)
        shape = layer.get_build_config()["input_shape"][1:]
        if None in shape:
            raise InputError(
                f"The norm of the convolution {layer.name} depends on its input's size, which is "
                "left open. Give the critic's Input a fixed shape.",
                "Training.critic",
            )
        start = np.random.RandomState(0).normal(size=(_DIRECTIONS, *shape))
        directions = tf.constant(start, self.variable_dtype)
        for _ in range(_FIRST_ITERATIONS):
            directions = self._iterated(directions)
        self.directions = self.add_weight(start.shape, "zeros", trainable=False)
        self.directions.assign(directions)

    def transform(self, matrix: tf.Tensor) -> tf.Tensor:
        kernel = tf.reshape(matrix, self.layer.kernel.shape)
        outputs = self.layer.convolution_op(tf.convert_to_tensor(self.directions), kernel)
        squares = tf.reduce_sum(tf.square(tf.reshape(outputs, [_DIRECTIONS, -1])), axis=1)
        return matrix * tf.math.rsqrt(tf.reduce_max(squares) + TINY)

    def iterate(self) -> None:
        """Moves each direction towards the top singular vector."""
        self.directions.assign(self._iterated(tf.convert_to_tensor(self.directions)))

    def _iterated(self, directions: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(directions)
            outputs = self.layer.convolution_op(directions, tf.convert_to_tensor(self.layer.kernel))
        back = tape.gradient(outputs, directions, outputs)  # the transposed convolution
        return tf.math.l2_normalize(back, axis=list(range(1, back.shape.rank)), epsilon=TINY)


class SpectralNormalization(LayerwiseNormalization, Constraint):
    """W / sigma(W), with one power iteration an update (Miyato et al. 2018).

    The gradient passes through sigma.

    Args:
        scale: Multiplies the score, and so is the Lipschitz constant that it aims at. At 1, the
            scores of nearby examples may never come as far apart as a hinge loss's margin.
        operator: Whether a convolution's sigma is that of its whole matrix (Farnia, Zhang and Tse
            2019). If not, it is that of the reshaped kernel, as in the paper, and the normalised
            convolution's own norm can be well above 1.

    Example:
        >>> import lipschitz
        >>> layer = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(2))
        >>> steep = keras.Sequential([keras.Input([1]), layer])  # f(x) = 2 x
        >>> critic = lipschitz.constrain(steep, SpectralNormalization(scale=3))
        >>> round(float(critic(tf.ones([1, 1]))[0]), 3)
        3.0
    """

    published_loss = "Hinge"

    def __init__(
        self, scale: Scale = 1.0, operator: Annotated[bool, Neutral(False)] = False
    ) -> None:
        super().__init__(scale)
        self.operator = operator

    def build(self) -> None:
        self._layers: list[_Spectral | _SpectralOperator] = []

    def wrap_layer(self, layer: keras.Layer) -> keras.Layer:
        if not has_kernel(self, layer, (layers.Dense, *PLAIN_CONVOLUTIONS)):
            return layer
        if self.operator and isinstance(layer, PLAIN_CONVOLUTIONS):
            self._layers.append(_SpectralOperator(layer))
        else:
            self._layers.append(_Spectral(layer))
        return self._layers[-1]

    def after_update(self, update: Update) -> None:
        for layer in self._layers:
            layer.iterate()
