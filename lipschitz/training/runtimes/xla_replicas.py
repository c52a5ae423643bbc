"""A strategy that traces the program of one replica among several, with XLA's own collectives."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops
from tensorflow.python.distribute.one_device_strategy import OneDeviceExtended


class XlaReplicas(tf.distribute.Strategy):
    """Its functions can be lowered, and TensorFlow itself cannot run them."""

    def __init__(self, replicas: int) -> None:
        super().__init__(_OneOfMany(self, replicas))


class _OneOfMany(OneDeviceExtended):
    def __init__(self, strategy: tf.distribute.Strategy, replicas: int) -> None:
        super().__init__(strategy, "CPU:0")
        self._replicas = replicas

    @property
    def _num_replicas_in_sync(self) -> int:
        return self._replicas

    def _call_for_each_replica(self, fn: Callable, args: Any, kwargs: Any) -> Any:
        with _Replica(self._container_strategy(), gen_xla_ops.xla_replica_id()):
            return fn(*args, **kwargs)


class _Replica(tf.distribute.ReplicaContext):
    def all_reduce(self, reduce_op: Any, value: Any, options: Any = None) -> Any:
        replicas = self.num_replicas_in_sync
        groups = [list(range(replicas))]
        is_mean = getattr(reduce_op, "value", reduce_op).upper() == "MEAN"

        @tf.custom_gradient
        def total(x: tf.Tensor) -> tuple[tf.Tensor, Callable]:
            return gen_xla_ops.xla_all_reduce(x, groups, "Add", "CrossReplica"), total

        return tf.nest.map_structure(lambda x: total(x / replicas if is_mean else x), value)
