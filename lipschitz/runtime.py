"""Starts TensorFlow without its start-up noise, and with the settings that make it fast."""

import atexit
import contextlib
import ctypes
import gc
import importlib.metadata
import os
import platform
import sys
from collections.abc import Iterator
from pathlib import Path

from lipschitz import tpu_host
from lipschitz.errors import InputError
from lipschitz.text import listing

_BUILDS = ("tensorflow", "tensorflow-cpu", "tensorflow-tpu")  # which all own one import name
_X86 = ("x86_64", "AMD64")
# Without these, XLA multiplies by a transposed matrix, as in a kernel's gradient, a third slower.
_XLA_ON_ONEDNN = "--xla_cpu_use_onednn=true --xla_cpu_experimental_onednn_custom_call=true"


def is_verbose() -> bool:
    """Whether the user has asked for TensorFlow's messages, and for tracebacks of bad input."""
    return bool(os.environ.get("LIPSCHITZ_VERBOSE"))


@contextlib.contextmanager
def muted_stderr(log: Path | None = None) -> Iterator[None]:
    """Discards what C++ libraries print, or adds it to `log`, unless LIPSCHITZ_VERBOSE is set."""
    if is_verbose():
        yield
        return
    sys.stderr.flush()
    original = os.dup(2)
    sink = os.open(log or os.devnull, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        os.dup2(sink, 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
        os.close(sink)


def collect_garbage_rarely() -> None:
    """Spares a process of our own the seconds that Python spends on TensorFlow's many objects."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


def release_memory() -> None:
    """Gives the system what tracing and compiling have left over, which glibc would keep."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def worker_environment(threads: int, *, tpu: bool = False, jax: bool = False) -> dict[str, str]:
    """Returns the variables for a process that trains on so many threads, or with 0 on all."""
    libraries = ("OMP", "OPENBLAS", "MKL") if threads else ()
    variables = {f"{name}_NUM_THREADS": str(threads) for name in libraries}
    variables |= {} if tpu else tpu_host.WITHOUT_TPU
    if jax:
        # The TPU is JAX's, and so TensorFlow must not take it. JAX's XLA may know other flags.
        variables["TF_PLUGGABLE_DEVICE_LIBRARY_PATH"] = ""
        variables["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        if threads:
            variables["PJRT_NPROC"] = str(threads)
        return variables
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        # XLA ends the process at a flag that it does not know. The user's flags come last, and win.
        release = importlib.metadata.version("tensorflow").split(".")[:2]
        if release == ["2", "22"] and platform.machine() in _X86:
            variables["XLA_FLAGS"] = f"{_XLA_ON_ONEDNN} {os.environ.get('XLA_FLAGS', '')}".strip()
    return variables


def keep_xla_off_onednn() -> None:
    """Takes back the flags of `worker_environment`, in a worker that has yet to compile."""
    os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "").removeprefix(_XLA_ON_ONEDNN).strip()


def import_tensorflow() -> None:
    """Imports TensorFlow and Keras quietly. Every way into code that needs them calls this."""
    for name, value in tpu_host.environment().items():
        os.environ.setdefault(name, value)
    if "keras" in sys.modules:
        return
    _require_one_build()
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # or it takes all of a GPU's memory
    os.environ["KERAS_BACKEND"] = "tensorflow"
    if platform.machine() in _X86:  # twice as fast on convolutions, and off on some processors
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if not is_verbose():
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    with muted_stderr(
        tpu_host.log() if os.environ.get("TF_PLUGGABLE_DEVICE_LIBRARY_PATH") else None
    ):
        import keras  # noqa: F401
        import tensorflow as tf
    if not is_verbose():
        tf.get_logger().setLevel("ERROR")


def _require_one_build() -> None:
    found = [name for name in _BUILDS if any(importlib.metadata.distributions(name=name))]
    if len(found) > 1:
        reinstall = (
            "sh scripts/use-tpu-wheel.sh" if _BUILDS[-1] in found else "pip install tensorflow"
        )
        raise InputError(
            f"{listing(found)} are installed together, and have overwritten each other's files. "
            f"Run: pip uninstall --yes {' '.join(found)} && {reinstall}"
        )
