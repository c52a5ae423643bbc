"""Constraints that replace each kernel of the critic by a function of it."""

from typing import Annotated

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from lipschitz.constraints.base import Constraint, Update
from lipschitz.constraints.normalization import LayerwiseNormalization, Scale
from lipschitz.effects import Neutral
from lipschitz.errors import InputError, require_at_least
from lipschitz.keras_adapter import PLAIN_CONVOLUTIONS

_TINY = 1e-24  # under a square root, so that an all-zero kernel stays finite
_ACTIVATIONS = (layers.ReLU, layers.LeakyReLU, layers.ELU, layers.PReLU)


class _Reparametrized(keras.Layer):
    """A dense or convolutional layer that computes with `transform` of its kernel."""

    def __init__(self, layer: keras.Layer) -> None:
        # In the weights' own dtype, so that the transform is not made in bfloat16.
        super().__init__(
            name=f"{layer.name}_constrained", dtype=layer.variable_dtype, autocast=False
        )
        self.layer = layer
        self.built = True

    def transform(self, matrix: tf.Tensor) -> tf.Tensor:
        """Maps the kernel as a matrix, [inputs, outputs]."""
        raise NotImplementedError

    def matrix(self) -> tf.Tensor:
        """Returns the stored kernel as a matrix."""
        return tf.reshape(self.layer.kernel, [-1, self.layer.kernel.shape[-1]])

    def compute_output_spec(self, x: keras.KerasTensor) -> keras.KerasTensor:
        return self.layer.compute_output_spec(x)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        layer, dtype = self.layer, self.layer.compute_dtype
        x, kernel = tf.cast(x, dtype), tf.cast(self._kernel(), dtype)
        y = (
            keras.ops.matmul(x, kernel)
            if isinstance(layer, layers.Dense)
            else layer.convolution_op(x, kernel)
        )
        return y + tf.cast(layer.bias, dtype) if layer.use_bias else y

    def plain(self) -> keras.Layer:
        """Returns the ordinary layer that this one amounts to, for exports and Lipschitz bounds."""
        twin = type(self.layer).from_config(
            self.layer.get_config() | {"dtype": self.variable_dtype}
        )
        twin.build_from_config(self.layer.get_build_config())
        twin.set_weights([self._kernel().numpy(), *self.layer.get_weights()[1:]])
        return twin

    def _kernel(self) -> tf.Tensor:
        return tf.reshape(self.transform(self.matrix()), self.layer.kernel.shape)


def _has_kernel(constraint: Constraint, layer: keras.Layer, known: tuple[type, ...]) -> bool:
    """Whether a layer has a kernel to transform. Refuses one whose kernel is out of reach."""
    if type(layer) in known and getattr(layer, "data_format", None) != "channels_first":
        return True
    if any(len(weight.shape) > 1 for weight in layer.weights):
        raise InputError(
            f"{type(constraint).__name__} cannot constrain the layer {layer.name} "
            f"({type(layer).__name__}). Build the critic's kernels from "
            f"{', '.join(kind.__name__ for kind in known)}.",
            "Training.critic",
        )
    return False


class _Spectral(_Reparametrized):
    def __init__(self, layer: keras.Layer) -> None:
        super().__init__(layer)
        matrix = layer.get_weights()[0].reshape(-1, layer.kernel.shape[-1])
        direction = np.linalg.svd(matrix, full_matrices=False).Vh[:1].T
        self.direction = self.add_weight(direction.shape, "zeros", trainable=False)
        self.direction.assign(direction)

    def transform(self, matrix: tf.Tensor) -> tf.Tensor:
        return matrix * tf.math.rsqrt(tf.reduce_sum(tf.square(matrix @ self.direction)) + _TINY)

    def iterate(self) -> None:
        """Moves the direction towards the top singular vector."""
        matrix = self.matrix()
        direction = tf.matmul(matrix, matrix @ self.direction, transpose_a=True)
        self.direction.assign(tf.math.l2_normalize(direction, epsilon=_TINY))


class SpectralNormalization(LayerwiseNormalization, Constraint):
    """W / sigma(W), with one power iteration an update (Miyato et al. 2018).

    The gradient passes through sigma. As in the paper, a convolution's sigma is that of its
    reshaped kernel, which can be well below the convolution's own norm.

    Args:
        scale: Multiplies the score, and so is the Lipschitz constant that it aims at. At 1, the
            scores of nearby examples may never come as far apart as a hinge loss's margin.

    Example:
        >>> import lipschitz
        >>> layer = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(2))
        >>> steep = keras.Sequential([keras.Input([1]), layer])  # f(x) = 2 x
        >>> critic = lipschitz.constrain(steep, SpectralNormalization(scale=3))
        >>> round(float(critic(tf.ones([1, 1]))[0]), 3)
        3.0
    """

    published_loss = "Hinge"

    def build(self) -> None:
        self._layers: list[_Spectral] = []

    def wrap_layer(self, layer: keras.Layer) -> keras.Layer:
        if not _has_kernel(self, layer, (layers.Dense, *PLAIN_CONVOLUTIONS)):
            return layer
        self._layers.append(_Spectral(layer))
        return self._layers[-1]

    def after_update(self, update: Update) -> None:
        for layer in self._layers:
            layer.iterate()


class _Orthonormal(_Reparametrized):
    def __init__(self, layer: keras.Layer, iterations: int) -> None:
        super().__init__(layer)
        self._iterations = iterations

    def transform(self, matrix: tf.Tensor) -> tf.Tensor:
        wide = matrix.shape[0] < matrix.shape[1]
        w = tf.transpose(matrix) if wide else matrix
        # This scale brings every singular value into [0, 1], and the iteration keeps it there.
        w *= (tf.reduce_sum(tf.square(tf.matmul(w, w, transpose_a=True))) + _TINY) ** -0.25
        for _ in range(self._iterations):
            w = 1.5 * w - 0.5 * w @ tf.matmul(w, w, transpose_a=True)
        return tf.transpose(w) if wide else w


class _KeptOrthonormal(_Reparametrized):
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


class _SortedPairs(keras.Layer):
    """Sorts unit i and unit i + width / 2. It only permutes, so it keeps the gradient's norm."""

    lipschitz_constant = 1.0

    def call(self, x: tf.Tensor) -> tf.Tensor:
        if x.shape[-1] % 2:
            raise InputError(f"GroupSort sorts pairs, and {self.name} has {x.shape[-1]} units.")
        first, second = keras.ops.split(x, 2, axis=-1)
        return keras.ops.concatenate(
            [keras.ops.minimum(first, second), keras.ops.maximum(first, second)], -1
        )

    def plain(self) -> object:
        """Returns this layer as bare Keras operations."""
        return self.call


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
        if isinstance(layer, (layers.Activation, *_ACTIVATIONS)):
            return _SortedPairs(name=layer.name, dtype=layer.dtype_policy)
        if not _has_kernel(self, layer, (layers.Dense,)):
            return layer
        if not self.warm_start:
            return _Orthonormal(layer, self.iterations)
        self._kept.append(_KeptOrthonormal(layer))
        return self._kept[-1]
