"""A thread for tasks that may never return."""

import concurrent.futures as futures
import queue
import threading
from collections.abc import Callable
from typing import Any


class DaemonThread(futures.Executor):
    """Does tasks in turn. Unlike the threads of a ThreadPoolExecutor, it is not awaited at exit."""

    def __init__(self) -> None:
        self._tasks: queue.SimpleQueue = queue.SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    def submit(self, task: Callable[..., Any], /, *arguments: Any, **named: Any) -> futures.Future:
        future = futures.Future[Any]()
        self._tasks.put((future, lambda: task(*arguments, **named)))
        return future

    def _serve(self) -> None:
        while True:
            self._do(*self._tasks.get())

    @staticmethod
    def _do(future: futures.Future, work: Callable[[], Any]) -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)
