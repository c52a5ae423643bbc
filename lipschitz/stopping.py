"""Ctrl-C and SIGTERM, and what must not outlive a command that they end."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import NoReturn

_pending: dict["Cleanup", None] = {}  # in the order of their making


class Cleanup:
    """An action that is done once: when it is called, after a `with` block, or by `exit_now`."""

    def __init__(self, action: Callable[[], object]) -> None:
        self._action = action
        _pending[self] = None

    def __call__(self) -> None:
        if self in _pending:
            self._action()
            _pending.pop(self, None)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self()


def exit_now(status: int) -> NoReturn:
    """Does every pending `Cleanup`, and ends the process whatever its threads are doing.

    An exception would not do, since an import or a finaliser may swallow it.
    """
    for action in [*reversed(list(_pending)), sys.stdout.flush, sys.stderr.flush]:
        with contextlib.suppress(OSError, RuntimeError):  # a stream may be closed, or in use
            action()
    os._exit(status)


@contextlib.contextmanager
def handling_signals(handler: Callable[[signal.Signals], object]) -> Iterator[None]:
    """Calls `handler` at each Ctrl-C or SIGTERM in the block, if this is the main thread."""
    allowed = threading.current_thread() is threading.main_thread()
    before = {
        number: signal.signal(number, lambda received, _: handler(signal.Signals(received)))
        for number in ((signal.SIGINT, signal.SIGTERM) if allowed else ())
    }
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
