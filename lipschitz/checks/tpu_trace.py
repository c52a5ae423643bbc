"""Traces the trainer's step for a TPU that is not there."""

import collections
import dataclasses
import re
import types
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops
from tensorflow.python.distribute.one_device_strategy import OneDeviceExtended

from lipschitz.data.base import Dataset
from lipschitz.training import validation
from lipschitz.training.settings import Training
from lipschitz.training.trainer import Trainer, xla_cause

# Ops that call back into the host. XLA knows some of them, and then drops them without a word.
_HOST_OPS = {"EagerPyFunc", "PyFunc", "PyFuncStateless", "PrintV2", "Print", "WriteScalarSummary"}
_FIRST_PHASE = "tf-replicated-clustering-bridge-v2"  # the later ones are only in the TPU build


class NotForTpuError(Exception):
    """The step has an op that a TPU cannot run. The message names it."""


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


def trace(training: Training, dataset: Dataset, cores: int) -> Trainer:
    """Returns a trainer whose loop has been traced under TPUStrategy."""
    before = tf.config.get_soft_device_placement()
    tf.config.set_soft_device_placement(True)  # the variables fall back to the CPU
    try:
        strategy = tf.distribute.TPUStrategy(_AbsentTpu(cores))
        strategy._enable_packed_variable_in_eager_mode = False
        trainer = Trainer(training, dataset, strategy)
        trainer.loop.get_concrete_function()
        return trainer
    finally:
        tf.config.set_soft_device_placement(before)


def cluster(traced: Trainer) -> int:
    """Runs the first phase of TensorFlow's rewrite for a TPU, and returns the programs it forms."""
    module = tf.mlir.experimental.convert_function(traced.loop.get_concrete_function(), "")
    try:
        rewritten = tf.mlir.experimental.run_pass_pipeline(module, _FIRST_PHASE)
    except tf.errors.OpError as error:
        raise NotForTpuError(f"The rewrite for a TPU failed: {_cause(error.message)}") from None
    return rewritten.count("tf_device.cluster_func")


def count_ops(traced: Trainer) -> collections.Counter[str]:
    """Counts ops by type, unless one of them cannot run on a TPU."""
    nodes = list(validation.nodes(traced))
    for node in nodes:
        if node.op in _HOST_OPS or "_xla_outside_compilation" in node.attr:
            raise NotForTpuError(f"The op {node.op} ({node.name}) runs only on the host.")
    return collections.Counter(node.op for node in nodes)


class _Replica(tf.distribute.ReplicaContext):
    def all_reduce(self, reduce_op: Any, value: Any, options: Any = None) -> Any:
        replicas = self.num_replicas_in_sync

        @tf.custom_gradient
        def total(x: tf.Tensor) -> tuple[tf.Tensor, Callable]:
            return gen_xla_ops.xla_all_reduce(
                x, [list(range(replicas))], "Add", "CrossReplica"
            ), total

        mean = tf.distribute.ReduceOp(getattr(reduce_op, "value", reduce_op).upper()).name == "MEAN"
        return tf.nest.map_structure(lambda x: total(x / replicas if mean else x), value)


class _OneOfMany(OneDeviceExtended):
    """Traces one replica's program with XLA's own collectives.

    The stock build's compiler for the CPU has no kernel for TPUStrategy's CrossReplicaSum.
    XlaAllReduce lowers to the same all-reduce on any host.
    """

    def __init__(self, strategy: tf.distribute.Strategy, replicas: int) -> None:
        super().__init__(strategy, "CPU:0")
        self._replicas = replicas

    @property
    def _num_replicas_in_sync(self) -> int:
        return self._replicas

    def _call_for_each_replica(self, fn: Callable, args: Any, kwargs: Any) -> Any:
        with _Replica(self._container_strategy(), gen_xla_ops.xla_replica_id()):
            return fn(*args, **kwargs)


class _XlaReplicas(tf.distribute.Strategy):
    def __init__(self, replicas: int) -> None:
        super().__init__(_OneOfMany(self, replicas))


def lower(training: Training, dataset: Dataset, cores: int) -> dict[str, str]:
    """Returns the StableHLO of the two programs that a core runs: each network's update."""
    strategy = _XlaReplicas(cores)
    trainer = Trainer(training, dataset, strategy)
    share = {name: x[: len(x) // cores] for name, x in trainer.next_batch().items()}

    def program(update: Callable, *arguments: Any) -> str:
        def run(*arguments: Any) -> None:
            strategy.run(update, arguments)

        return _stablehlo(tf.function(run, jit_compile=True, autograph=False), *arguments)

    texts = {"critic": program(trainer.update_critic, share, tf.constant(0))}
    if trainer.gan.generator:
        texts["generator"] = program(trainer.update_generator, share)
    return texts


def lower_loop(training: Training, dataset: Dataset) -> str:
    """Returns the StableHLO of the one program that a chip runs alone: a whole call of the loop."""
    trainer = Trainer(dataclasses.replace(training, xla=True), dataset)
    feed, *counts = trainer.loop.input_signature
    arguments = {name: tf.zeros(spec.shape, spec.dtype) for name, spec in feed.items()}
    return _stablehlo(trainer.loop, arguments, *(tf.ones([], spec.dtype) for spec in counts))


def _stablehlo(function: Any, *arguments: Any) -> str:
    try:
        text = function.experimental_get_compiler_ir(*arguments)(stage="stablehlo")
    except (ValueError, tf.errors.OpError) as error:
        raise NotForTpuError(_cause(str(error))) from None
    # TensorFlow leaves copies in, which StableHLO has no op for. A conversion is an identity.
    return re.sub(r"\bmhlo\.copy\b", "stablehlo.convert", text)


def _cause(message: str) -> str:
    cause = xla_cause(message)
    return f"{cause[:1].upper()}{cause[1:]}."
