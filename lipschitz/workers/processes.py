"""Child processes, which need no `if __name__ == "__main__"` in the user's script."""

import concurrent.futures as futures
import os
import threading
import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import loky

from lipschitz import runtime

_LEAST_ROOM = 1_200_000_000  # loky's own 300 MB are filled by one compiled step
_POLL_SECONDS = 0.25
_state: Any = None  # in a child: what its initializer returned


class Child(futures.Executor):
    """One process, which starts with the first task and ends with its parent.

    A death fails only the task under way. The next gets a new process, as it does once the old one
    has grown by `room` bytes or has been idle for `idle_seconds`.
    """

    def __init__(
        self,
        initializer: Callable[[], object] = tuple,
        environment: Mapping[str, str] | None = None,
        idle_seconds: float | None = None,
        room: int = 0,
    ) -> None:
        # loky warns from a thread of its own, at any time, so this filter has to stay.
        warnings.filterwarnings("ignore", "A worker (stopped|was restarted) while some jobs")
        self._options = {
            "initializer": _start,
            "initargs": (initializer, os.getpid(), max(room, _LEAST_ROOM)),
            "env": dict(environment or {}),
            "timeout": idle_seconds,
        }
        self._executor = loky.ProcessPoolExecutor(1, **self._options)

    def submit(self, task: Callable[..., Any], /, *arguments: Any, **named: Any) -> futures.Future:
        try:
            return self._executor.submit(task, *arguments, **named)
        except futures.BrokenExecutor:
            self._executor.shutdown(wait=False)
            self._executor = loky.ProcessPoolExecutor(1, **self._options)
            return self._executor.submit(task, *arguments, **named)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Ends the process, also if it is busy."""
        self._executor.shutdown(kill_workers=True)


def _start(initializer: Callable[[], object], parent: int, room: int) -> None:
    global _state
    loky.process_executor._MAX_MEMORY_LEAK_SIZE = room
    runtime.collect_garbage_rarely()
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    _state = initializer()


def with_state(task: Callable[..., Any], *arguments: Any) -> Any:
    """In a child, calls a task with what the initializer returned as its first argument."""
    return task(_state, *arguments)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_POLL_SECONDS)
    os._exit(1)
