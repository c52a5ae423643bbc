"""Several constraints at once."""

import functools
from collections.abc import Sequence

import keras
import tensorflow as tf

from lipschitz.constraints.base import Constraint, GeneratorStep, Score, Step, Update


class Chain(Constraint):
    """Calls each hook of each constraint in turn, and adds the penalties up.

    Args:
        constraints: In the order in which their hooks are called.

    Example:
        >>> import lipschitz
        >>> layer = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(2))
        >>> steep = keras.Sequential([keras.Input([1]), layer])  # f(x) = 2 x
        >>> critic = lipschitz.constrain(steep, Chain([lipschitz.R1(1), lipschitz.Dragan(1)]))
        >>> round(float(critic.penalty([[1.0]], [[0.0]])[0]), 3)
        3.0
    """

    def __init__(self, constraints: Sequence[Constraint]) -> None:
        self.constraints = list(constraints)

    def build(self) -> None:
        for constraint in self.constraints:
            constraint.build()

    def wrap_layer(self, layer: keras.Layer) -> keras.Layer:
        return functools.reduce(lambda x, link: link.wrap_layer(x), self.constraints, layer)

    def wrap_critic(self, critic: Score) -> Score:
        return functools.reduce(lambda f, link: link.wrap_critic(f), self.constraints, critic)

    def penalty(self, step: Step) -> tf.Tensor | None:
        return _total([link.penalty(step) for link in self.constraints])

    def generator_penalty(self, step: GeneratorStep) -> tf.Tensor | None:
        return _total([link.generator_penalty(step) for link in self.constraints])

    def after_update(self, update: Update) -> None:
        for constraint in self.constraints:
            constraint.after_update(update)


def _total(penalties: list[tf.Tensor | None]) -> tf.Tensor | None:
    terms = [term for term in penalties if term is not None]
    return tf.add_n(terms) if terms else None
