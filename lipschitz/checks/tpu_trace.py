"""Traces the trainer's step under TPUStrategy, for a TPU that is not there."""

import collections
import contextlib
import types
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from lipschitz.training.placement import Placement
from lipschitz.training.runtimes import lowering

_FIRST_PHASE = "tf-replicated-clustering-bridge-v2"  # the later ones are only in the TPU build


class _AbsentTpu(tf.distribute.cluster_resolver.SimpleClusterResolver):
    """Describes TPU cores to TPUStrategy, and contacts nothing."""

    def __init__(self, cores: int) -> None:
        super().__init__(tf.train.ClusterSpec({}))
        self._cores = cores

    def get_tpu_system_metadata(self) -> tf.tpu.experimental.TPUSystemMetadata:
        names = (f"/job:localhost/replica:0/task:0/device:TPU:{i}" for i in range(self._cores))
        return tf.tpu.experimental.TPUSystemMetadata(
            num_cores=self._cores,
            num_hosts=1,
            num_of_cores_per_host=self._cores,
            topology=None,
            devices=[types.SimpleNamespace(name=name, device_type="TPU") for name in names],
        )


@contextlib.contextmanager
def absent_tpu(cores: int) -> Iterator[Placement]:
    """Yields a placement under TPUStrategy, on which loops can be built and traced."""
    before = tf.config.get_soft_device_placement()
    tf.config.set_soft_device_placement(True)  # the variables fall back to the CPU
    try:
        strategy = tf.distribute.TPUStrategy(_AbsentTpu(cores))
        strategy._enable_packed_variable_in_eager_mode = False
        yield Placement(strategy)
    finally:
        tf.config.set_soft_device_placement(before)


def cluster(loop: Any) -> int:
    """Runs the first phase of TensorFlow's rewrite for a TPU, and returns the programs it forms."""
    module = tf.mlir.experimental.convert_function(loop.get_concrete_function(), "")
    try:
        rewritten = tf.mlir.experimental.run_pass_pipeline(module, _FIRST_PHASE)
    except tf.errors.OpError as error:
        cause = lowering.sentence(error.message)
        raise lowering.NotForXlaError(f"The rewrite for a TPU failed: {cause}") from None
    return rewritten.count("tf_device.cluster_func")


def count_ops(loop: Any) -> collections.Counter[str]:
    """Counts ops by type, unless one of them cannot run on a TPU."""
    lowering.require_no_host_op(loop)
    return collections.Counter(node.op for node in lowering.nodes(loop))
