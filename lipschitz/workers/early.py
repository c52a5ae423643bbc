"""Starts a few CPU workers before the parent imports TensorFlow, so that all import side by side.

The experiment has not been read by then. If it turns out to need other workers, these are ended.
"""

import contextlib
import os
import sys
from collections.abc import Iterator

import loky

from lipschitz import runtime, tpu_host
from lipschitz.workers.processes import Child

_MOST = 2  # which even a machine with little memory can afford

_waiting: list[Child] = []


@contextlib.contextmanager
def started(jobs: int | None, scheduler: str | None) -> Iterator[None]:
    """Within the block, `hand_over` has processes to give."""
    elsewhere = scheduler or "TF_CONFIG" in os.environ or tpu_host.is_attached()
    is_pointless = elsewhere or "keras" in sys.modules
    for _ in range(0 if is_pointless else min(jobs or _MOST, _MOST, loky.cpu_count())):
        _waiting.append(Child(environment=runtime.worker_environment(1)))
        _waiting[-1].start("lipschitz.workers.tasks")
    try:
        yield
    finally:
        end_the_rest()


def hand_over(child: Child) -> None:
    """Gives a new child a process that has started early, if one suits it."""
    if _waiting and _waiting[-1].environment == child.environment:
        with _waiting.pop() as early:
            child.take_over(early)


def end_the_rest() -> None:
    """Ends the processes that nobody has taken."""
    while _waiting:
        _waiting.pop().close()
