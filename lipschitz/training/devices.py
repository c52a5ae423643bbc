"""From the value of `Training.devices` to a distribution strategy."""

import dataclasses
import functools
import os
import re

import tensorflow as tf

from lipschitz import tpu_host
from lipschitz.errors import InputError
from lipschitz.runtime import muted_stderr
from lipschitz.training import cluster, tpu

SETTING = "Training.devices"
_MOST_CPU_REPLICAS = 256
_FORM = re.compile(r"(auto|cpu|gpu|tpu|multi_worker)|cpu:([1-9]\d*)|tpu:(\S+)")


@dataclasses.dataclass(frozen=True)
class Devices:
    """A parsed value of `Training.devices`.

    Attributes:
        alone: Whether a run has just one of them, in a process that sees no other.
    """

    kind: str
    cpu_replicas: int = 1
    tpu_name: str | None = None
    alone: bool = False

    @classmethod
    def parse(cls, text: str) -> "Devices":
        """Reads the value, without looking at the machine."""
        if not (match := _FORM.fullmatch(text)):
            raise InputError(
                f"{SETTING} cannot be {text!r}. Use 'auto', 'cpu', 'cpu:N' for N replicas, 'gpu', "
                "'tpu', 'tpu:NAME' or 'multi_worker'.",
                SETTING,
            )
        kind, replicas, name = match.groups()
        if int(replicas or 1) > _MOST_CPU_REPLICAS:
            raise InputError(f"{SETTING} can have {_MOST_CPU_REPLICAS} replicas at most.", SETTING)
        return cls(kind or text[:3], int(replicas or 1), name)

    @classmethod
    def resolve(cls, text: str) -> "Devices":
        """Reads the value, and settles what 'auto' means on this machine."""
        devices = cls.parse(text)
        return cls(automatic_choice()[0]) if devices.kind == "auto" else devices

    def __str__(self) -> str:
        detail = self.tpu_name or (self.cpu_replicas if self.cpu_replicas > 1 else None)
        return f"{self.kind}:{detail}" if detail else self.kind

    @property
    def owned_by_one_process(self) -> bool:
        """Whether runs must stay in the process that the user started."""
        return self.kind in ("tpu", "multi_worker") and not self.alone

    @property
    def can_be_shared_out(self) -> bool:
        """Whether they are all in this machine, so that each could take runs of its own."""
        return self.kind != "multi_worker" and self.tpu_name is None


@functools.cache
def automatic_choice() -> tuple[str, str]:
    """Returns what 'auto' means here, and why. It looks at this machine alone."""
    if cluster.is_configured():
        return "multi_worker", "TF_CONFIG is set"
    if tpu_host.is_attached():
        return "tpu", "this machine has a TPU"
    if _gpus():
        return "gpu", "TensorFlow sees a GPU"
    return "cpu", "no TPU, GPU or TF_CONFIG was found"


def environments(devices: Devices) -> list[dict[str, str]]:
    """Returns, for each of some devices, the variables of a process that is to have it alone."""
    if devices.kind == "tpu":
        tpu.require_attached()
        return tpu_host.chip_environments()
    if devices.kind == "gpu":
        numbers = map(str, range(_gpu_count()))
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        entries = visible.split(",")[: _gpu_count()] if visible else numbers
        return [{"CUDA_VISIBLE_DEVICES": entry.strip()} for entry in entries]
    return [{}] * devices.cpu_replicas


def sole_accelerator(devices: Devices) -> str | None:
    """Returns TensorFlow's name of the one TPU core or GPU that a run has, if it has just one."""
    if devices.kind == "gpu" and (devices.alone or _gpu_count() == 1):
        return "GPU:0"
    return "TPU:0" if devices.kind == "tpu" and devices.alone else None


def configure_process(*, threads: int, cpu_replicas: int, overlapping: bool = False) -> None:
    """Sets what TensorFlow fixes at its first operation. Zero threads means all cores.

    `overlapping` lets evaluation run while a call of the training loop is under way.
    """
    with muted_stderr():
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        tf.config.threading.set_inter_op_parallelism_threads(threads + overlapping)
        cpu = tf.config.list_physical_devices("CPU")[0]
        logical = [tf.config.LogicalDeviceConfiguration()] * cpu_replicas
        tf.config.set_logical_device_configuration(cpu, logical)


def hide_gpus() -> None:
    """Keeps a process that trains on the CPU from claiming the GPUs' memory."""
    with muted_stderr():
        tf.config.set_visible_devices([], "GPU")


@functools.cache
def strategy_for(devices: Devices) -> tf.distribute.Strategy:
    """Returns the strategy, or says why there is none. It never falls back to other devices."""
    if devices.kind == "tpu":
        whole = tpu.strategy(devices.tpu_name)  # which also starts it
        return tf.distribute.get_strategy() if devices.alone else whole
    if devices.kind == "multi_worker":
        return cluster.strategy()
    if devices.kind == "gpu" and _gpu_count() > 1 and not devices.alone:
        return tf.distribute.MirroredStrategy([f"GPU:{index}" for index in range(_gpu_count())])
    if devices.cpu_replicas == 1:
        return tf.distribute.get_strategy()
    # With the default cross-device ops, a second strategy in a process breaks the collectives.
    return tf.distribute.MirroredStrategy(
        [f"CPU:{index}" for index in range(devices.cpu_replicas)],
        cross_device_ops=tf.distribute.ReductionToOneDevice(),
    )


def _gpu_count() -> int:
    if not (found := _gpus()):
        raise InputError(
            f"{SETTING} is 'gpu', but TensorFlow sees no GPU. Check that nvidia-smi lists one "
            "and that tensorflow[and-cuda] is installed, or bind 'cpu'.",
            SETTING,
        )
    return len(found)


def _gpus() -> list[tf.config.PhysicalDevice]:
    with muted_stderr():
        return tf.config.get_visible_devices("GPU")
