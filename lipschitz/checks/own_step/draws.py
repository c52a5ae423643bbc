"""Serves a step's own random ops from one global draw, the same on any number of replicas.

Keras and `tf.random` both end in a handful of TensorFlow ops, whose outputs are replaced while the
step is traced. Draws are told apart by their order within a replica.
"""

import collections
import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from scipy import stats
from tensorflow.python.framework import op_callbacks

_STANDARD: dict[str, Any] = {
    "RandomUniform": stats.uniform,
    "RandomStandardNormal": stats.norm,
    "RandomNormal": stats.norm,
    "TruncatedNormal": stats.truncnorm(-2, 2),
}
_NO_DRAWS = ("StatelessRandomGet",)  # these only turn a seed into a key


@contextlib.contextmanager
def watching(on_draw: Callable[[str, tf.Tensor], tf.Tensor]) -> Iterator[None]:
    """Replaces the output of each random op that the block traces by `on_draw(op_type, output)`."""

    def callback(
        op_type: str,
        inputs: Any,
        attrs: Any,
        outputs: Sequence,
        op_name: str = "",
        graph: Any = None,
    ) -> list[tf.Tensor] | None:
        random = any(word in op_type for word in ("Random", "TruncatedNormal", "Multinomial"))
        if graph is None or not random or op_type.startswith(_NO_DRAWS):
            return None
        return [on_draw(op_type, outputs[0]), *outputs[1:]]

    op_callbacks.add_op_callback(callback)
    try:
        yield
    finally:
        op_callbacks.remove_op_callback(callback)


class GlobalDraws:
    """The draws of one trace of a step.

    Attributes:
        shapes: Of each draw on one replica, which are the global shapes.
        uncontrolled: Why some draw could not be served, or "".
    """

    def __init__(self, batch_size: int, replicas: int, shapes: Sequence[tuple] = ()) -> None:
        """With several replicas, `shapes` are those that the trace on one has found."""
        self._batch_size, self._replicas = batch_size, replicas
        self._counts: collections.Counter[int] = collections.Counter()
        self.shapes, self.uncontrolled = list(shapes), ""

    def serve(self, replica: int, op_type: str, output: tf.Tensor) -> tf.Tensor:
        """Returns a replica's part of its next draw."""
        number = self._counts[replica]
        self._counts[replica] += 1
        kind = op_type.removeprefix("Stateless").removesuffix("V2")
        if kind not in _STANDARD or not output.dtype.is_floating:
            return self._refuse(f"the op {op_type} is no uniform or normal draw of reals", output)
        if not output.shape.is_fully_defined():
            return self._refuse(f"the shape of {output.name} is known only as it runs", output)
        shape = tuple(output.shape)
        if self._replicas == 1 and number == len(self.shapes):
            self.shapes.append(shape)
        if number >= len(self.shapes):
            return self._refuse("it makes more draws on several replicas than on one", output)
        whole = _STANDARD[kind].rvs(size=self.shapes[number], random_state=number)
        if np.size(whole) == math.prod(shape):  # for the global batch, or for no batch at all
            return tf.constant(np.reshape(whole, shape), output.dtype)
        if shape and whole.shape == (shape[0] * self._replicas, *shape[1:]):
            # A draw for several batches at once, such as real and fake, keeps them apart.
            batches = 1 if len(whole) % self._batch_size else len(whole) // self._batch_size
            parts = whole.reshape(batches, self._replicas, -1, *shape[1:])
            return tf.constant(parts[:, replica].reshape(shape), output.dtype)
        return self._refuse(f"{output.name} has no axis that follows the batch", output)

    def _refuse(self, reason: str, output: tf.Tensor) -> tf.Tensor:
        self.uncontrolled = self.uncontrolled or reason
        return output
