"""Dense and convolutional critics that are Lipschitz by their construction."""

import itertools

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from lipschitz.constraints.base import Constraint
from lipschitz.constraints.group_sort import ACTIVATIONS, SortedPairs
from lipschitz.constraints.normalization import LayerwiseNormalization
from lipschitz.constraints.reparametrized import TINY, Reparametrized, has_kernel
from lipschitz.errors import InputError
from lipschitz.keras_adapter import PLAIN_CONVOLUTIONS

_UNBOUNDED = (layers.BatchNormalization, layers.LayerNormalization, layers.GroupNormalization)


class AlmostOrthogonal(LayerwiseNormalization, Constraint):
    """Rescales each layer's inputs so that its norm is at most 1 (Prach and Lampert 2022).

    Let G be a kernel's correlation with itself, for each pair of input channels and each shift.
    Channel i is divided by the root of the sum of |G_ij| over all j and shifts. That holds for any
    weights, with no iteration. Each activation becomes GroupSort, and each `Add` an average.

    Args:
        scale: Multiplies the score, and so is the Lipschitz constant that it cannot exceed.

    Example:
        >>> import lipschitz
        >>> layer = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(2))
        >>> steep = keras.Sequential([keras.Input([1]), layer])  # f(x) = 2 x
        >>> critic = lipschitz.constrain(steep, AlmostOrthogonal(scale=3))
        >>> round(float(critic(tf.ones([1, 1]))[0]), 3)
        3.0
    """

    def wrap_layer(self, layer: keras.Layer) -> keras.Layer:
        if isinstance(layer, ACTIVATIONS):
            return SortedPairs(name=layer.name, dtype=layer.dtype_policy)
        if isinstance(layer, layers.Add):
            return layers.Average(name=layer.name, dtype=layer.dtype_policy)
        if isinstance(layer, _UNBOUNDED):
            raise InputError(
                f"The critic's layer {layer.name} ({type(layer).__name__}) can be steeper than 1, "
                "so AlmostOrthogonal would bound nothing. Remove that layer.",
                "Training.critic",
            )
        if has_kernel(self, layer, (layers.Dense, *PLAIN_CONVOLUTIONS)):
            return _Rescaled(layer)
        return layer


class _Rescaled(Reparametrized):
    def transform(self, matrix: tf.Tensor) -> tf.Tensor:
        *taps, inputs, outputs = self.layer.kernel.shape
        kernel = tf.reshape(matrix, [-1, inputs, outputs])
        if taps:
            sums = tf.reduce_sum(tf.abs(_correlation(kernel, taps)), axis=[0, 2])
        elif outputs == 1:
            # G_ij is w_i w_j, so the matrix of a wide last layer need not be formed.
            sums = tf.abs(matrix[:, 0]) * tf.reduce_sum(tf.abs(matrix))
        else:
            sums = tf.reduce_sum(tf.abs(tf.matmul(matrix, matrix, transpose_b=True)), axis=1)
        return tf.reshape(kernel * tf.math.rsqrt(sums + TINY)[:, tf.newaxis], matrix.shape)


def _correlation(kernel: tf.Tensor, taps: list[int]) -> tf.Tensor:
    """Returns G, [shifts, inputs, inputs], of a kernel whose taps are flattened to one axis.

    It goes through the Hartley transform, which is a Fourier transform in real numbers. For 5x5
    taps, that takes a twelfth of the multiplications of convolving the kernel with itself.
    """
    sizes = [2 * count - 1 for count in taps]
    frequencies = _grid(sizes) * (2 * np.pi / np.array(sizes))
    at_taps = frequencies @ _grid(taps).T
    at_shifts = frequencies @ _grid(sizes).T

    def mixed(weights: np.ndarray, values: tf.Tensor) -> tf.Tensor:
        return tf.tensordot(tf.constant(weights, values.dtype), values, 1)

    cosine = mixed(np.cos(at_taps), kernel)
    sine = mixed(np.sin(at_taps), kernel)
    spectrum = tf.matmul(sine + cosine, cosine, transpose_b=True)
    spectrum += tf.matmul(sine - cosine, sine, transpose_b=True)
    return mixed((np.cos(at_shifts) + np.sin(at_shifts)) / len(at_shifts), spectrum)


def _grid(sizes: list[int]) -> np.ndarray:
    """Returns the coordinates of each point of a grid, [points, axes]."""
    return np.array(list(itertools.product(*map(range, sizes))))
