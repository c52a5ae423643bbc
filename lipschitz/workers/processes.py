"""Child processes, which need no `if __name__ == "__main__"` in the user's script.

A child has one pipe to its parent, and no other process holds that pipe's ends. So whenever either
dies, the other's next read or write fails, and nothing waits for ever.
"""

import concurrent.futures as futures
import contextlib
import multiprocessing.util
import os
import pickle
import signal
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection, Pipe
from typing import Any

import cloudpickle
import psutil
from loky.backend.process import LokyProcess

from lipschitz import runtime
from lipschitz.errors import StudyError, WorkerDiedError
from lipschitz.stopping import Cleanup
from lipschitz.terminal import say
from lipschitz.workers import forking

TRIES = 3
_LEAST_ROOM = 1_200_000_000  # bytes by which a process may grow: a few compiled steps
_POLL_SECONDS = 0.25
_state: Any = None  # in a child: what its initializer returned


class Child(contextlib.AbstractContextManager):
    """One process at a time, which starts with the first task and ends with its parent.

    If it dies, a new one tries the task again, so a task must be safe to repeat.
    """

    def __init__(
        self,
        initializer: Callable[[], object] = tuple,
        environment: Mapping[str, str] | None = None,
        idle_seconds: float | None = None,
        room: int = 0,
        *,
        forked: bool = False,
    ) -> None:
        """The process is renewed once it has grown by `room` bytes, or been idle for so long.

        If it is `forked`, it starts with TensorFlow imported. That suits work on the CPU only,
        since an accelerator's library may claim its device as it is loaded.
        """
        self._initializer = initializer
        self._environment = dict(environment or {})
        # Not through the context "loky": importing joblib gives that name to its own copy.
        self._kind = forking.Copy if forked and forking.IS_SAFE else LokyProcess
        self._idle_seconds, self._room = idle_seconds, max(room, _LEAST_ROOM)
        self._process: _Process | None = None
        self._lock, self._closed = threading.RLock(), False
        self.close = Cleanup(self._close)  # which ends the process, also if it is busy

    def call(
        self, task: Callable[..., Any], *arguments: Any, waiting: Callable[[], None] = lambda: None
    ) -> Any:
        """Returns `task(*arguments)` from the process, and calls `waiting` a few times a second.

        Raises:
            StudyError: No process could be started.
            WorkerDiedError: The process died at this task, each time.
            CancelledError: Another thread has closed this child.
        """
        for tries_left in reversed(range(TRIES)):
            process = self._running()
            try:
                if not process.is_ready:
                    process.call(_initialize, [self._initializer], waiting)
                    process.is_ready = True
                result = process.call(task, arguments, waiting)
                if process.growth() > self._room:
                    process.end()
                return result
            except WorkerDiedError as death:
                if tries_left and not self._closed:
                    say(f"Note: a worker {death}. Another takes its place.")
                cause = f"{TRIES} workers in a row have ended. The last {death}."
        if process.is_ready:
            raise WorkerDiedError(cause)
        raise StudyError(f"No worker could start: {cause} LIPSCHITZ_VERBOSE=1 may show why.")

    def _close(self) -> None:
        with self._lock:
            self._closed = True
            if self._process:
                self._process.end()

    def __exit__(self, *_: object) -> None:
        self.close()

    def _running(self) -> "_Process":
        with self._lock:
            if self._closed:
                raise futures.CancelledError
            if self._process and not self._process.is_alive():
                self._process.end()
                self._process = None
            if self._process is None:
                self._process = _Process(self._kind, self._environment, self._idle_seconds)
            return self._process


class _Process:
    """The parent's end of one process."""

    def __init__(self, kind: type, environment: dict[str, str], idle_seconds: float | None) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            arguments = (theirs, os.getpid(), idle_seconds)
            self._process = kind(target=_serve, args=arguments, env=environment)
            self._process.start()
        self.is_ready, self._first_size = False, 0
        # Without the finaliser, a parent that never closes its child would wait for it at exit.
        self._finalize = multiprocessing.util.Finalize(None, self._kill, exitpriority=0)

    def call(self, task: Callable[..., Any], arguments: Any, waiting: Callable[[], None]) -> Any:
        request = cloudpickle.dumps((task, arguments))
        try:
            self._pipe.send_bytes(request)
            while not self._pipe.poll(_POLL_SECONDS) and self.is_alive():
                waiting()
            reply = self._pipe.recv_bytes() if self._pipe.poll() else None
        except (EOFError, ConnectionError):
            reply = None
        if reply is None:
            raise WorkerDiedError(self._how_it_ended())
        return unpack(reply)

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def growth(self) -> int:
        """Returns the bytes that it has gained since this was first asked."""
        with contextlib.suppress(psutil.Error):
            size = psutil.Process(self._process.pid).memory_info().rss
            self._first_size = self._first_size or size
            return size - self._first_size
        return 0

    def end(self) -> None:
        self._finalize()
        self._process.join()

    def _kill(self) -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            if self.is_alive():
                psutil.Process(self._process.pid).kill()

    def _how_it_ended(self) -> str:
        self._process.join(5)
        status = self._process.exitcode
        self.end()
        if status is None:
            return "has ended"
        if status >= 0:
            return f"exited with status {status}"
        name = signal.Signals(-status).name
        if name == "SIGKILL":
            return "was ended by SIGKILL, as happens when memory is short"
        return f"was ended by {name}"


def with_state(task: Callable[..., Any], *arguments: Any) -> Any:
    """In a child, calls a task with what the initializer returned as its first argument."""
    return task(_state, *arguments)


def pack(work: Callable[[], Any]) -> bytes:
    """Does some work, and returns its result or its error in the form that `unpack` takes."""
    try:
        return cloudpickle.dumps((True, work()))
    except BaseException as error:
        lines = traceback.format_exception(error)
        sent: Exception = RuntimeError(lines[-1].strip())
        with contextlib.suppress(Exception):  # not every error survives pickling
            if isinstance(error, Exception):  # a SystemExit would end the caller too
                sent = pickle.loads(cloudpickle.dumps(error))
        sent.add_note(f"In the worker:\n{''.join(lines)}")
        return cloudpickle.dumps((False, sent))


def unpack(packed: bytes) -> Any:
    """Returns the result, or raises the error."""
    returned, outcome = pickle.loads(packed)
    if returned:
        return outcome
    raise outcome


def _serve(pipe: Connection, parent: int, idle_seconds: float | None) -> None:
    """The life of a child."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets Ctrl-C too, and stops us
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    runtime.collect_garbage_rarely()
    with contextlib.suppress(EOFError, ConnectionError):
        while pipe.poll(idle_seconds):
            pipe.send_bytes(_answer(pipe.recv_bytes()))
    os._exit(0)


def _answer(request: bytes) -> bytes:
    def work() -> Any:
        task, arguments = pickle.loads(request)
        return task(*arguments)

    return pack(work)


def _initialize(initializer: Callable[[], object]) -> None:
    global _state
    _state = initializer()


def _end_with(parent: int) -> None:
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_POLL_SECONDS)
    os._exit(1)
