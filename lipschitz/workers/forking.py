"""Workers that are copies of a template: a process that has imported TensorFlow but not used it.

A copy starts in milliseconds where an import takes seconds, and all copies share the memory of the
imported modules. The template never runs an operation or a user's code, so it has no thread pools
or locks that a copy could not use, and each copy is as fresh as a new process.
"""

import contextlib
import gc
import importlib
import math
import multiprocessing
import multiprocessing.util
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path
from typing import Any

import psutil
from loky.backend.process import LokyProcess

from lipschitz import runtime, tpu_host

IS_SAFE = sys.platform == "linux"  # The system libraries of macOS do not survive a fork.

_IDLE_SECONDS = 300  # then a template with no copies gives up its memory
_POLL_SECONDS = 0.005
_templates: dict[frozenset, "_Template"] = {}  # by their variables
_lock = threading.Lock()


def import_once() -> None:
    """Imports TensorFlow, and makes the template of CPU workers as a copy of this process.

    Only a program of our own may call this, and as the first thing that it does: its linear algebra
    then has one thread, as a worker's has.
    """
    if _is_too_late_or_pointless():
        return
    environment = runtime.worker_environment(1)
    with _variables(environment):
        _import_modules()
        _templates[_key(environment)] = _Template(environment, is_copy=True)


def import_beside() -> None:
    """Starts that template as a new process, which imports TensorFlow while this one does."""
    if not _is_too_late_or_pointless():
        _template(runtime.worker_environment(1))


class Copy:
    """A process that is forked from a template, with the methods of a `multiprocessing.Process`."""

    def __init__(
        self, target: Callable[..., object], args: tuple[Any, ...], env: Mapping[str, str]
    ) -> None:
        """It calls `target(*args)`, whose first argument is a pipe. `env` adds variables."""
        self._target = target
        self._arguments = args
        self._environment = env
        self._process: psutil.Process | None = None
        self.pid: int | None = None
        self.exitcode: int | None = None

    def start(self) -> None:
        """If the template has died, this process has ended in the same way."""
        self._template = _template(self._environment)
        pipe, *others = self._arguments
        place = (dict(os.environ) | dict(self._environment), Path.cwd(), sys.path)
        try:
            self.pid = self._template.ask("fork", (place, self._target, others), pipe)
            self._process = psutil.Process(self.pid)
        except (EOFError, ConnectionError, psutil.NoSuchProcess):
            self.exitcode = self._template.process.exitcode

    def is_alive(self) -> bool:
        """Whether it has started, and has not ended."""
        with contextlib.suppress(psutil.NoSuchProcess):
            if self._process and self._process.is_running():
                return self._process.status() != psutil.STATUS_ZOMBIE
        return False

    def join(self, timeout: float | None = None) -> None:
        """Waits for its end. If the template has died too, `exitcode` stays None."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while self.is_alive():
            if time.monotonic() > deadline:
                return
            time.sleep(_POLL_SECONDS)
        if self._process:
            self._process = None
            with contextlib.suppress(EOFError, ConnectionError):
                self.exitcode = self._template.ask("wait", self.pid)


class _Template:
    """The parent's end of a template, which ends when its pipe closes."""

    def __init__(self, environment: Mapping[str, str], *, is_copy: bool = False) -> None:
        self._lock = threading.RLock()  # a signal's handler may end a copy
        self._pipe, theirs = Pipe()
        self.process: Any
        if is_copy:
            context = multiprocessing.get_context("fork")
            self.process = context.Process(target=_serve, args=(theirs, self._pipe))
        else:
            self.process = LokyProcess(target=_serve, args=(theirs,), env=dict(environment))
        with theirs:
            self.process.start()
        # Without the finaliser, the parent would wait for it at exit.
        multiprocessing.util.Finalize(None, self.process.terminate, exitpriority=0)

    def ask(self, request: str, subject: Any, pipe: Connection | None = None) -> Any:
        """Returns its answer. If this is cut short, it is ended, or its answers would lag."""
        with self._lock:
            try:
                self._pipe.send((request, subject))
                if pipe is not None:
                    send_handle(self._pipe, pipe.fileno(), self.process.pid)
                return self._pipe.recv()
            except BaseException as error:
                if not isinstance(error, EOFError | ConnectionError):
                    self.process.terminate()
                self.process.join()
                raise


def _template(environment: Mapping[str, str]) -> _Template:
    key = _key(environment)
    with _lock:
        if key not in _templates or not _templates[key].process.is_alive():
            _templates[key] = _Template(environment)
        return _templates[key]


def _key(environment: Mapping[str, str]) -> frozenset:
    return frozenset(environment.items())


def _is_too_late_or_pointless() -> bool:
    trains_here = "TF_CONFIG" in os.environ or tpu_host.is_attached()
    return not IS_SAFE or trains_here or "keras" in sys.modules


@contextlib.contextmanager
def _variables(environment: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in environment if name in os.environ}
    os.environ.update(environment)
    try:
        yield
    finally:
        for name in environment:
            del os.environ[name]
        os.environ.update(before)


def _import_modules() -> None:
    runtime.import_tensorflow()
    importlib.import_module("lipschitz.workers.tasks")
    gc.freeze()  # A collection writes to every object, and so would make each copy its own pages.


def _serve(pipe: Connection, parents_end: Connection | None = None) -> None:
    """The life of a template."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets Ctrl-C too, and stops us
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if parents_end is not None:
        parents_end.close()
    runtime.collect_garbage_rarely()
    with contextlib.suppress(Exception):  # a copy's first task will meet it again, and report it
        _import_modules()
    copies: set[int] = set()
    with contextlib.suppress(EOFError, ConnectionError):
        while pipe.poll(None if copies else _IDLE_SECONDS):
            match pipe.recv():
                case "fork", order:
                    pid = _fork(pipe, *order)
                    copies.add(pid)
                    pipe.send(pid)
                case "wait", pid:
                    copies.remove(pid)
                    pipe.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def _fork(pipe: Connection, place: tuple, target: Callable[..., object], others: list) -> int:
    """Starts a copy where a new process would start: in the parent's present surroundings."""
    with Connection(recv_handle(pipe)) as theirs:
        if pid := os.fork():
            return pid
        try:
            pipe.close()
            variables, folder, sys.path[:] = place
            os.environ.update(variables)
            os.chdir(folder)
            target(theirs, *others)
        finally:
            os._exit(1)
