"""Training as the host sees it: a row of pauses, at which it logs, evaluates and saves."""

import collections
import concurrent.futures as futures
import dataclasses
import time
from collections.abc import Callable, Generator

import numpy as np

from lipschitz.training.devices import Devices
from lipschitz.training.settings import Training
from lipschitz.training.state import State
from lipschitz.training.trainer import Divergence, Trainer
from lipschitz.workers import hosts

CURVE_POINTS = 20
_MOST_AHEAD = 16
_MOST_BYTES_AHEAD = 2**28


@dataclasses.dataclass(frozen=True, kw_only=True)
class Pause:
    """All that the host needs of a trainer at a step, so that the trainer can go on.

    Attributes:
        seconds: The training time up to here.
        logs: The means since the last logged row.
        stopping: Whether the run was told to stop. It is then the last pause.
    """

    step: int
    state: State
    seconds: float
    logs: dict[str, float]
    divergence: Divergence | None
    stopping: bool


Pauses = Generator[Pause, None, None]


def curve_every(training: Training) -> int:
    """Returns the steps between the points of the raw generator's curve.

    They fall on rows that the log has anyway, unless those are too few and the run is long enough.
    """
    longest = training.steps // CURVE_POINTS
    if 0 < longest < training.log_every:
        return longest
    return training.log_every * max(longest // training.log_every, 1)


def pauses(
    trainer: Trainer,
    training: Training,
    devices: Devices,
    seconds: float,
    should_stop: Callable[[], bool],
    *,
    with_curve: bool = False,
) -> Pauses:
    """Trains from the trainer's step, whose pause is the first, until the run ends or must stop."""
    intervals = [training.log_every, training.evaluate_every, training.checkpoint_every]
    if with_curve:
        intervals.append(curve_every(training))
    while True:
        step, state = trainer.step, trainer.read_state()
        pause = Pause(
            step=step,
            state=state,
            seconds=seconds,
            logs=trainer.logs(),
            divergence=trainer.divergence() or _broken_variables(state, step),
            stopping=should_stop(),
        )
        yield pause
        if pause.divergence or pause.stopping or step == training.steps:
            return
        if step % training.log_every == 0:
            trainer.clear_logs()
        limit = min(training.steps, *(step + n - step % n for n in intervals))
        began = time.perf_counter()
        hosts.tell(devices, "advance", limit)
        trainer.advance(limit)
        _ = trainer.step  # waits for the device
        seconds += time.perf_counter() - began


def running_ahead(source: Pauses) -> Pauses:
    """Yields the same pauses from another thread, so a chip trains while the host evaluates."""
    yield (first := next(source))
    size = sum(array.nbytes for array in first.state.values())
    depth = min(max(_MOST_BYTES_AHEAD // size, 1), _MOST_AHEAD)
    thread = futures.ThreadPoolExecutor(1)
    try:
        coming = collections.deque(thread.submit(next, source, None) for _ in range(depth))
        while pause := coming.popleft().result():
            coming.append(thread.submit(next, source, None))
            yield pause
    finally:
        thread.shutdown(cancel_futures=True)


def _broken_variables(state: State, step: int) -> Divergence | None:
    """Finds what the losses have not shown yet: the last update may have broken a weight."""
    broken = (name for name, array in state.items() if not np.isfinite(array).all())
    return next((Divergence(step, f"{name.partition('/')[0]}_variables") for name in broken), None)
