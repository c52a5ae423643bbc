"""Dense critics with orthonormal kernels."""

from typing import Annotated

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from lipschitz.constraints.base import Constraint, Update
from lipschitz.constraints.group_sort import ACTIVATIONS, SortedPairs
from lipschitz.constraints.normalization import LayerwiseNormalization, Scale
from lipschitz.constraints.reparametrized import TINY, Reparametrized, has_kernel
from lipschitz.effects import Neutral
from lipschitz.errors import require_at_least


class _Orthonormal(Reparametrized):
    def __init__(self, layer: keras.Layer, iterations: int) -> None:
        super().__init__(layer)
        self._iterations = iterations

    def transform(self, matrix: tf.Tensor) -> tf.Tensor:
        wide = matrix.shape[0] < matrix.shape[1]
        w = tf.transpose(matrix) if wide else matrix
        # This scale brings every singular value into [0, 1], and the iteration keeps it there.
        w *= (tf.reduce_sum(tf.square(tf.matmul(w, w, transpose_a=True))) + TINY) ** -0.25
        for _ in range(self._iterations):
            w = 1.5 * w - 0.5 * w @ tf.matmul(w, w, transpose_a=True)
        return tf.transpose(w) if wide else w


class _KeptOrthonormal(Reparametrized):
    """Its stored kernel is orthonormal already, so one iteration gives the right gradient."""

    def __init__(self, layer: keras.Layer) -> None:
        super().__init__(layer)
        left, _, right = np.linalg.svd(layer.get_weights()[0], full_matrices=False)
        layer.kernel.assign(left @ right)

    def transform(self, matrix: tf.Tensor) -> tf.Tensor:
        return _bjorck_step(matrix, _gram(matrix))

    def project(self) -> None:
        """Brings the kernel back after an update."""
        gram = _gram(matrix := self.matrix())
        # The iteration needs singular values below the root of 3. Gershgorin's circles bound them.
        shrinkage = tf.minimum(2 / tf.reduce_max(tf.reduce_sum(tf.abs(gram), axis=1)), 1)
        matrix = _bjorck_step(matrix * tf.sqrt(shrinkage), gram * shrinkage)
        self.layer.kernel.assign(self.transform(matrix))


def _gram(w: tf.Tensor) -> tf.Tensor:
    """Returns the smaller of W' W and W W'."""
    wide = w.shape[0] < w.shape[1]
    return tf.matmul(w, w, transpose_a=not wide, transpose_b=wide)


def _bjorck_step(w: tf.Tensor, gram: tf.Tensor) -> tf.Tensor:
    """Moves each singular value s to 1.5 s - 0.5 s^3, which is nearer to 1 and never above it."""
    return 1.5 * w - 0.5 * (gram @ w if w.shape[0] < w.shape[1] else w @ gram)


class BjorckGroupSort(LayerwiseNormalization, Constraint):
    """Orthonormal kernels by Björck's iteration, and GroupSort for every activation (Anil, Lucas
    and Grosse 2019). It is for dense critics.

    Args:
        iterations: Those that each pass makes, from the stored kernel.
        warm_start: Keeps the stored kernels orthonormal instead, with two iterations after each
            update. That is several times as fast, and is another optimisation: the optimizer moves
            the orthonormal kernel itself.
        scale: Multiplies the score, and so is the Lipschitz constant that it aims at.

    Example:
        >>> import lipschitz
        >>> layer = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(2))
        >>> steep = keras.Sequential([keras.Input([1]), layer])  # f(x) = 2 x
        >>> critic = lipschitz.constrain(steep, BjorckGroupSort())
        >>> round(float(critic(tf.ones([1, 1]))[0]), 3)
        1.0
    """

    def __init__(
        self,
        iterations: int = 15,
        warm_start: Annotated[bool, Neutral(False)] = False,
        scale: Scale = 1.0,
    ) -> None:
        super().__init__(scale)
        self.iterations = iterations
        self.warm_start = warm_start
        require_at_least(1, self, "iterations")

    def build(self) -> None:
        self._kept: list[_KeptOrthonormal] = []

    def after_update(self, update: Update) -> None:
        for layer in self._kept:
            layer.project()

    def wrap_layer(self, layer: keras.Layer) -> keras.Layer:
        if isinstance(layer, ACTIVATIONS):
            return SortedPairs(name=layer.name, dtype=layer.dtype_policy)
        if not has_kernel(self, layer, (layers.Dense,)):
            return layer
        if not self.warm_start:
            return _Orthonormal(layer, self.iterations)
        self._kept.append(_KeptOrthonormal(layer))
        return self._kept[-1]
