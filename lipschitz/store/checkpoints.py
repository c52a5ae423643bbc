"""A run's checkpoint-STEP.npz."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipschitz.store import files, migrations

_SECONDS, _LOGGED_STEP, _LOG, _STAMPS = "train_seconds", "logged_step", "log", "log_stamps"


class Checkpoint(NamedTuple):
    """All that a run needs to go on from a step.

    Attributes:
        state: The trainer's variables.
        train_seconds: The training time up to here.
        logged_step: The step of the log's last row.
        log: What metrics.csv held, in case that is lost.
        log_stamps: The scorings of that log's columns.
    """

    step: int
    state: dict[str, np.ndarray]
    train_seconds: float
    logged_step: int = 0
    log: bytes = b""
    log_stamps: tuple[str, ...] = ()


def write(path: Path, checkpoint: Checkpoint) -> None:
    """Writes the variables under their names, and the rest beside them."""
    others = {
        _SECONDS: np.array(checkpoint.train_seconds),
        _LOGGED_STEP: np.array(checkpoint.logged_step),
        _LOG: np.frombuffer(checkpoint.log, np.uint8),
        _STAMPS: np.frombuffer(" ".join(checkpoint.log_stamps).encode(), np.uint8),
    }
    files.write_arrays(path, checkpoint.state | others)


def read(path: Path, step: int) -> Checkpoint:
    """Reads a checkpoint, or raises DamagedError."""
    state = migrations.checkpoint(files.read_arrays(path))
    if not {_SECONDS, _LOGGED_STEP} <= state.keys():
        raise files.DamagedError.of(path)
    seconds, logged_step = float(state.pop(_SECONDS)), int(state.pop(_LOGGED_STEP))
    log, stamps = (bytes(state.pop(name)) for name in (_LOG, _STAMPS))
    return Checkpoint(step, state, seconds, logged_step, log, tuple(stamps.decode().split()))
