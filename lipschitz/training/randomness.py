"""Random draws that do not depend on the device, the compiler or the number of replicas.

TensorFlow's stateless generators give one set of values in a graph, another under XLA and a third
on a TPU. Here each value is a hash, in 32-bit integer operations, of its coordinates: the seed, the
stream's name, the step, the update within the step and the position in the global batch.
"""

import dataclasses
import math
import zlib
from collections.abc import Sequence

import tensorflow as tf

_BITS = 23  # (k + 1/2) / 2^23 is exact in float32, and is neither 0 nor 1


def stream_number(name: str) -> int:
    """Returns the 32-bit number that stands for a stream's name."""
    return zlib.crc32(name.encode())


def _mix(x: tf.Tensor) -> tf.Tensor:
    """A bijection of uint32 in which each bit affects every other: MurmurHash3's finaliser."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        x = (x ^ tf.bitwise.right_shift(x, shift)) * factor
    return x ^ tf.bitwise.right_shift(x, 16)


def key(*coordinates: tf.Tensor | int) -> tf.Tensor:
    """Hashes integers into a 64-bit key, uint32 [2]."""
    result = tf.constant([0x243F6A88, 0x13198A2E], tf.uint32)  # digits of pi
    for coordinate in coordinates:
        result = _mix(result ^ tf.cast(coordinate, tf.uint32))
    return result


@dataclasses.dataclass(frozen=True, kw_only=True)
class Draws:
    """Named streams of random values for `count` examples, from position `first` of the batch."""

    key: tf.Tensor
    first: tf.Tensor | int
    count: int
    dtype: str
    prefix: str = ""

    def within(self, name: str) -> "Draws":
        """Returns streams that are independent of these, whatever they are called."""
        return dataclasses.replace(self, prefix=f"{self.prefix}{name}/")

    def shared(self, name: str) -> "Draws":
        """Returns streams that are the same for all who ask for them in this update."""
        return dataclasses.replace(self, prefix=f"/{name}/")

    def uniform(self, name: str, shape: Sequence[int]) -> tf.Tensor:
        """Returns U(0, 1) values, [count, *shape], which are the same bit for bit everywhere."""
        size = math.prod(shape)
        index = tf.cast(tf.range(self.count * size), tf.uint32)
        index += tf.cast(self.first, tf.uint32) * size
        stream = _mix(self.key ^ stream_number(self.prefix + name))
        # Outside XLA, a GPU cannot unstack uint32.
        low, high = (tf.cast(x, tf.uint32) for x in tf.unstack(tf.cast(stream, tf.int64)))
        bits = tf.bitwise.right_shift(_mix(_mix(index ^ low) + high), 32 - _BITS)
        values = (tf.cast(tf.cast(bits, tf.int32), self.dtype) + 0.5) * 2.0**-_BITS
        return tf.reshape(values, [self.count, *shape])

    def normal(self, name: str, shape: Sequence[int]) -> tf.Tensor:
        """Returns N(0, 1) values, [count, *shape], which are the same everywhere up to rounding."""
        return math.sqrt(2) * tf.math.erfinv(2 * self.uniform(name, shape) - 1)


@dataclasses.dataclass(frozen=True)
class ExampleDraws:
    """Draws as a constraint or an augmentation asks for them, for examples of `rank` axes."""

    draws: Draws
    rank: int

    def uniform(self, name: str, shape: Sequence[int] | None = None) -> tf.Tensor:
        """Without a shape there is one value an example, which broadcasts against the examples."""
        return self.draws.uniform(name, self._shape(shape))

    def normal(self, name: str, shape: Sequence[int] | None = None) -> tf.Tensor:
        """Like `uniform`, and independent of it."""
        return self.draws.normal(f"normal {name}", self._shape(shape))

    def _shape(self, shape: Sequence[int] | None) -> list[int]:
        return [1] * self.rank if shape is None else list(shape)
