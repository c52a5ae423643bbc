"""Connects TensorFlow to a TPU, for TPUStrategy."""

import os

import tensorflow as tf

from lipschitz import tpu_host
from lipschitz.errors import InputError
from lipschitz.runtime import muted_stderr

_PLACE = {"project": "CLOUDSDK_CORE_PROJECT", "zone": "CLOUDSDK_COMPUTE_ZONE"}
_started: set[str | None] = set()  # a process keeps a TPU until it ends


def require_free() -> None:
    """Checks that this machine has a TPU, which this process has not taken from its workers."""
    require_attached()
    if _started & {None, "local"}:
        raise _refusal(
            "This process has already claimed the whole TPU, so no worker can have it. Start a "
            "new one, or bind Training.runtime = 'tensorflow'."
        )


def require_attached() -> None:
    """Checks that this machine has a TPU."""
    if not tpu_host.is_attached():
        raise _refusal(
            "'tpu' asks for this machine's TPU, and it has none. Run on a TPU VM, or bind "
            "'cpu:8' to rehearse with eight replicas."
        )


def strategy(name: str | None) -> tf.distribute.TPUStrategy:
    """Starts the named TPU, or else this machine's, and returns a strategy over all its cores."""
    if name is None:
        require_attached()
    place = _place(name)
    try:
        with muted_stderr(tpu_host.log()):
            resolver = tf.distribute.cluster_resolver.TPUClusterResolver(name or "local", **place)
            tf.config.experimental_connect_to_cluster(resolver)
            tf.tpu.experimental.initialize_tpu_system(resolver)
            _started.add(name)
            return tf.distribute.TPUStrategy(resolver)
    except (tf.errors.OpError, ValueError, RuntimeError, ImportError, OSError) as error:
        raise _refusal(
            f"The TPU {name or 'of this machine'} did not start: {str(error).strip()[:400]}\n"
            f"{tpu_host.last_messages()}TPUStrategy needs tensorflow-tpu in place of tensorflow, "
            "and a TPU serves one process at a time. docs/devices.md has the steps."
        ) from None


def _place(name: str | None) -> dict[str, str]:
    """Returns a named TPU's project and zone, so that the resolver asks no metadata server."""
    if name is None or name == "local" or name.startswith("grpc://"):
        return {}
    if missing := [variable for variable in _PLACE.values() if not os.environ.get(variable)]:
        raise _refusal(f"To find the TPU {name}, set {' and '.join(missing)} in the environment.")
    return {argument: os.environ[variable] for argument, variable in _PLACE.items()}


def _refusal(message: str) -> InputError:
    return InputError(message, "Training.devices")
