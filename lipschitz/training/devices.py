"""From the value of `Training.devices` to a distribution strategy."""

import dataclasses
import functools
import os
import re
from pathlib import Path

import tensorflow as tf

from lipschitz import tpu_host
from lipschitz.errors import InputError
from lipschitz.runtime import muted_stderr
from lipschitz.training import cluster, tpu

SETTING = "Training.devices"
RUNTIMES = ("tensorflow", "jax")
_MOST_CPU_REPLICAS = 256
_DEVICE_FILES = Path("/dev")
_FORM = re.compile(r"(auto|cpu|gpu|tpu|multi_worker)|cpu:([1-9]\d*)|tpu:(\S+)")


@dataclasses.dataclass(frozen=True)
class Devices:
    """A parsed value of `Training.devices`.

    Attributes:
        alone: Whether a run has just one of them, in a process that sees no other.
        uses_jax: Whether JAX runs the loop on them, and not TensorFlow.
    """

    kind: str
    cpu_replicas: int = 1
    tpu_name: str | None = None
    alone: bool = False
    uses_jax: bool = False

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
    def resolve(cls, text: str, runtime: str | None = None) -> "Devices":
        """Reads the value, and settles what 'auto' and `Training.runtime` mean on this machine."""
        devices = cls.parse(text)
        if devices.kind == "auto":
            devices = cls(automatic_choice()[0])
        if runtime is None:
            uses_jax = devices.kind == "tpu" and devices.are_local
        else:
            uses_jax = runtime == "jax"
        if uses_jax and not devices.are_local:
            raise InputError(
                f"The runtime 'jax' uses this machine's devices, and not {str(devices)!r}. "
                "Bind 'tensorflow'.",
                "Training.runtime",
            )
        return dataclasses.replace(devices, uses_jax=uses_jax)

    def __str__(self) -> str:
        detail = self.tpu_name or (self.cpu_replicas if self.cpu_replicas > 1 else None)
        return f"{self.kind}:{detail}" if detail else self.kind

    @property
    def are_local(self) -> bool:
        """Whether they are all in this machine, so that each could take runs of its own."""
        return self.kind != "multi_worker" and self.tpu_name is None

    @property
    def owned_by_one_process(self) -> bool:
        """Whether runs must stay in the process that the user started."""
        return self.kind in ("tpu", "multi_worker") and not self.uses_jax

    def one_of_them(self) -> "Devices":
        """Returns the devices of a run that has one of these."""
        return Devices(self.kind, alone=True, uses_jax=self.uses_jax)


@functools.cache
def automatic_choice() -> tuple[str, str]:
    """Returns what 'auto' means here, and why. It looks at this machine alone."""
    if cluster.is_configured() and tpu_host.is_attached():
        raise InputError(
            "This machine has a TPU and TF_CONFIG is set, but a run cannot span the TPUs of "
            f"several hosts. Bind {SETTING} = 'tpu' for this host's chips, or 'multi_worker' for "
            "the CPUs.",
            SETTING,
        )
    if cluster.is_configured():
        return "multi_worker", "TF_CONFIG is set"
    if tpu_host.is_attached():
        return "tpu", "this machine has a TPU"
    if _gpus():
        return "gpu", "TensorFlow sees a GPU"
    if _nvidia_gpus():
        return "cpu", (
            "TensorFlow cannot use this machine's NVIDIA GPU. It needs CUDA's libraries: pip "
            "install 'tensorflow[and-cuda]'"
        )
    return "cpu", "no TPU, GPU or TF_CONFIG was found"


def environments(devices: Devices) -> list[dict[str, str]]:
    """Returns, for each of some devices, the variables of a process that is to have it alone."""
    if devices.kind == "tpu":
        tpu.require_attached()
        return tpu_host.chip_environments()
    if devices.kind == "gpu":
        entries = _nvidia_gpus() if devices.uses_jax else _visible(_gpu_count())
        return [{"CUDA_VISIBLE_DEVICES": entry} for entry in entries] or [{}]
    return [{}] * devices.cpu_replicas


def sole_accelerator(devices: Devices) -> str | None:
    """Returns TensorFlow's name of the one GPU that a run has, if it has just one."""
    if devices.kind == "gpu" and (devices.alone or _gpu_count() == 1):
        return "GPU:0"
    return None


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
        return tpu.strategy(devices.tpu_name)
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


def _nvidia_gpus() -> list[str]:
    """Returns the GPUs that the driver offers this process, whatever libraries are installed."""
    return _visible(len(list(_DEVICE_FILES.glob("nvidia[0-9]*"))))


def _visible(count: int) -> list[str]:
    """Returns what CUDA_VISIBLE_DEVICES calls each of up to `count` GPUs."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return list(map(str, range(count)))
    entries = (entry.strip() for entry in visible.split(","))
    return [entry for entry in entries if entry not in ("", "-1")][:count]


def _gpus() -> list[tf.config.PhysicalDevice]:
    with muted_stderr():
        return tf.config.get_visible_devices("GPU")
