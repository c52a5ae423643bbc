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
def hardware(kind: str) -> str:
    """Returns the name of what devices of this kind are here."""
    processor = platform.processor() or platform.machine()
    with contextlib.suppress(OSError):
        if match := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = match[1]
    if kind == "cpu":
        return processor
    accelerators = [d for d in tf.config.list_physical_devices() if d.device_type != "CPU"]
    details = (tf.config.experimental.get_device_details(device) for device in accelerators)
    names = {detail.get("device_name", kind.upper()) for detail in details}
    return ", ".join([*sorted(names), processor])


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
