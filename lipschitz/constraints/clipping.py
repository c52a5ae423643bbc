"""Weight clipping (Arjovsky, Chintala and Bottou 2017)."""

import tensorflow as tf

from lipschitz.constraints.base import Constraint, Update
from lipschitz.errors import require_positive


class WeightClipping(Constraint):
    """Clips every parameter of the critic into [-limit, limit] after each update.

    Args:
        limit: The largest size of a weight or a bias; c in the paper.

    Example:
        >>> weights = tf.Variable([-2.0, 0.25])
        >>> WeightClipping(0.5).after_update(Update(variables=[weights], iteration=0, logs={}))
        >>> weights.numpy().tolist()
        [-0.5, 0.25]
    """

    published_optimizer = "RMSProp"

    def __init__(self, limit: float = 0.01) -> None:
        self.limit = self.hyperparameter(limit, search=(0.005, 0.5, "log"))
        require_positive(self, "limit")

    def after_update(self, update: Update) -> None:
        for variable in update.variables:
            variable.assign(tf.clip_by_value(variable, -self.limit, self.limit))
