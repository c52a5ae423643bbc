"""Several hosts in step. The chief plans, evaluates and writes; the others do as they are told.

So the hosts need no shared disk: only the same experiment, data and version.
"""

import contextlib
import gc
import io
import json
import traceback
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import tensorflow as tf

from lipschitz.errors import InputError, LostHostError
from lipschitz.training import cluster
from lipschitz.training.devices import Devices, strategy_for
from lipschitz.training.state import State

DEVICES = Devices("multi_worker")
_LOSSES = (
    tf.errors.UnavailableError,
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
)
_NO_KERNEL = (tf.errors.NotFoundError, tf.errors.UnimplementedError)


def is_follower() -> bool:
    """Whether this host is not the chief."""
    return cluster.read().rank > 0


def tell(devices: Devices, *order: Any, state: State | None = None) -> None:
    """Sends an order from the chief to the other hosts, if there are any."""
    if devices == DEVICES:
        buffer = io.BytesIO()
        np.savez(buffer, order=json.dumps(order), **cast(Any, state or {}))
        _from_chief(buffer.getvalue())


def dismiss(*_: object) -> None:
    """A task that tells the other hosts that the study has ended."""
    tell(DEVICES, "end")


def listen() -> tuple[list[Any], State]:
    """Waits for the chief's next order."""
    with np.load(io.BytesIO(_from_chief(b"")), allow_pickle=False) as arrays:
        state = dict(arrays)
    return json.loads(str(state.pop("order"))), state


def require_agreement(fingerprint: str) -> None:
    """Checks, on every host, that all of them have the same study."""
    differs = _from_chief(fingerprint.encode()) != fingerprint.encode()
    if _sum(np.array([differs], np.int64), chief_alone=False).any():
        raise InputError(
            "The hosts do not have the same experiment, bindings, data and plugins. "
            "Start the same command on each, with the same files."
        )


@contextlib.contextmanager
def watching(devices: Devices) -> Iterator[None]:
    """Restates the many ways in which TensorFlow reports a lost host."""
    try:
        yield
    except tf.errors.OpError as error:
        is_loss = isinstance(error, _LOSSES) or "ollective" in error.message
        if devices != DEVICES or not is_loss or isinstance(error, _NO_KERNEL):
            raise
        # TensorFlow's frames hold a thread pool, which prints a traceback if it lives until exit.
        traceback.clear_frames(error.__traceback__)
        gc.collect()
        raise LostHostError(
            "Another host was lost, so this one stops. The last checkpoint is whole: start the "
            "same command on every host to go on from it."
        ) from None


def _from_chief(payload: bytes) -> bytes:
    (size,) = _sum(np.array([len(payload)], np.int64))
    words = np.frombuffer(payload[:size].ljust(size + -size % 8, b"\0"), np.int64)
    return _sum(words).tobytes()[:size]


def _sum(values: np.ndarray, *, chief_alone: bool = True) -> np.ndarray:
    """Adds int64 values over the replicas. GPUs have no all-reduce for int32."""

    def add() -> tf.Tensor:
        replica = tf.distribute.get_replica_context()
        counts = not chief_alone or int(replica.replica_id_in_sync_group) == 0
        return replica.all_reduce("SUM", tf.constant(values * counts))

    strategy = strategy_for(DEVICES)
    with watching(DEVICES):
        return strategy.experimental_local_results(strategy.run(add))[0].numpy()
