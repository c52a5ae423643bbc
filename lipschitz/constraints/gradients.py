"""Per-example input gradients and their norms."""

import tensorflow as tf

from lipschitz.constraints.base import Score

# Keeps the derivative of the square root finite at a zero gradient.
_EPSILON = 1e-12


def batch_size(x: tf.Tensor) -> tf.Tensor | int:
    """Returns the number of examples, which in a user's loop may be known only as it runs."""
    return tf.shape(x)[0] if x.shape[0] is None else x.shape[0]


def input_gradient(critic: Score, x: tf.Tensor) -> tf.Tensor:
    """Returns d critic(x) / dx. An enclosing tape can differentiate the result again."""
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(x)
        scores = critic(x)
    return tape.gradient(scores, x, unconnected_gradients=tf.UnconnectedGradients.ZERO)


def norm(x: tf.Tensor) -> tf.Tensor:
    """Returns the Euclidean norm over all axes but the first: [batch, ...] -> [batch]."""
    return tf.sqrt(tf.reduce_sum(tf.square(x), axis=list(range(1, len(x.shape)))) + _EPSILON)
