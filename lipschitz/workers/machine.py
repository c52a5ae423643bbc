"""What this machine has, and which versions run on it."""

import contextlib
import functools
import importlib.metadata
import platform
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

import keras
import loky
import numpy as np
import psutil
import scipy
import tensorflow as tf

from lipschitz.data.base import Dataset
from lipschitz.training.devices import Devices
from lipschitz.training.runtimes import with_jax

_WORKER_BYTES = 2**31  # TensorFlow and a few compiled steps, without the data
_CGROUP = Path("/sys/fs/cgroup")


def versions() -> dict[str, str]:
    """Returns the versions that can change a result."""
    libraries = {"tensorflow": tf, "keras": keras, "numpy": np, "scipy": scipy}
    return {
        "lipschitz": importlib.metadata.version("lipschitz"),
        "python": platform.python_version(),
        **{name: library.__version__ for name, library in libraries.items()},
    }


@functools.cache
def hardware(devices: Devices) -> str:
    """Returns the name of what some devices are here. Only the process that has them can ask."""
    if devices.kind == "cpu":
        names = set()
    elif devices.uses_jax:
        names = {device.device_kind for device in with_jax.devices_of(devices.kind)}
    else:
        accelerators = [d for d in tf.config.list_physical_devices() if d.device_type != "CPU"]
        details = (tf.config.experimental.get_device_details(device) for device in accelerators)
        names = {detail.get("device_name", devices.kind.upper()) for detail in details}
    described = ", ".join([*sorted(names), processor()])
    if devices.uses_jax:
        return f"{described}, through JAX {importlib.metadata.version('jax')}"
    return described


def processor() -> str:
    """Returns the name of this machine's CPU."""
    with contextlib.suppress(OSError):
        if match := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return match[1]
    return platform.processor() or platform.machine()


def has_bfloat16() -> bool:
    """Whether the processor has instructions that multiply in bfloat16, as far as Linux says."""
    with contextlib.suppress(OSError):
        return bool(re.search(r"\b(amx_|avx512_)?bf16\b", Path("/proc/cpuinfo").read_text()))
    return False


def free_memory() -> int:
    """Returns the bytes that new processes can have, also inside a container."""
    free = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):  # no limit reads "max"
        limit = int((_CGROUP / "memory.max").read_text())
        used = dict(line.split() for line in (_CGROUP / "memory.stat").read_text().splitlines())
        free = min(free, limit - int(used.get("anon", 0)))
    return free


def free_disk(path: Path) -> int:
    """Returns the bytes that can be written at `path`, which need not exist yet."""
    return shutil.disk_usage(next(x for x in (path, *path.parents) if x.exists())).free


def worker_count(threads: int, datasets: Mapping[str, Dataset]) -> int:
    """Returns as many workers as the cores and the free memory allow, and at least one."""
    return max(1, min(loky.cpu_count() // threads, workers_in_memory(datasets)))


def workers_in_memory(datasets: Mapping[str, Dataset]) -> int:
    """Returns as many workers as the free memory allows, and at least one."""
    data_bytes = sum(getattr(dataset.examples, "nbytes", 0) for dataset in datasets.values())
    return max(1, free_memory() // (_WORKER_BYTES + 2 * data_bytes))
