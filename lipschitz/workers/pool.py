"""Where tasks run: in worker processes, or in this one if it must own the devices."""

import concurrent.futures as futures
import dataclasses
import signal
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from lipschitz import runtime
from lipschitz.config.plugins import Plugins
from lipschitz.config.run_settings import loaded_datasets
from lipschitz.data.base import Dataset
from lipschitz.training import devices
from lipschitz.workers import machine, processes, tasks, traces

Item = TypeVar("Item")
_POLL_SECONDS = 0.25
# Tasks in this process leave the main thread to signals and the progress bar. It is always the same
# thread, since TensorFlow remembers a connection to a TPU by thread.
_OWN_THREAD = futures.ThreadPoolExecutor(1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Setup:
    """What a worker process must know before its first TensorFlow operation."""

    plugins: Plugins
    datasets: dict[str, Dataset]  # so that all runs see what was read at the start
    threads: int
    cpu_replicas: int
    gpus: bool

    def __call__(self) -> None:
        """Makes this process a worker."""
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C too, and says when
        signal.signal(signal.SIGTERM, tasks.terminate)
        devices.configure_process(threads=self.threads, cpu_replicas=self.cpu_replicas)
        if not self.gpus:
            devices.hide_gpus()
        self.plugins.load()
        loaded_datasets().update(self.datasets)


class Workers:
    """Slots that take one task at a time. A subclass says where a slot's task runs."""

    def count(self) -> int:
        """Returns the number of slots."""
        raise NotImplementedError

    def submit(self, slot: int, task: Callable[[Item], Any], item: Item) -> futures.Future:
        """Starts `task(item)` in a free slot."""
        raise NotImplementedError

    def close(self) -> None:
        """Ends the workers' processes, also if they are busy."""

    def call(self, task: Callable[[Item], Any], item: Item) -> Any:
        """Returns `task(item)`, from a worker."""
        ((_, future),) = self.each(task, [item])
        return future.result()

    def each(
        self,
        task: Callable[[Item], Any],
        items: Iterable[Item],
        waiting: Callable[[list[Item]], None] = lambda running: None,
    ) -> Iterator[tuple[Item, futures.Future]]:
        """Yields each item with its finished future. Items are taken as workers become free.

        `waiting` is called a few times a second, with the items under way.
        """
        queue = iter(items)
        busy: dict[futures.Future, tuple[int, Item]] = {}
        while True:
            free = sorted(set(range(self.count())) - {slot for slot, _ in busy.values()})
            for slot, item in zip(free, queue, strict=False):
                busy[self.submit(slot, task, item)] = slot, item
            if not busy:
                return
            done, _ = futures.wait(busy, _POLL_SECONDS, futures.FIRST_COMPLETED)
            for future in done:
                yield busy.pop(future)[1], future
            waiting([item for _, item in busy.values()])


class ThisProcess(Workers):
    """For devices that one process owns."""

    def __init__(self) -> None:
        traces.forget()
        self._last: futures.Future | None = None

    def count(self) -> int:
        return 1

    def submit(self, slot: int, task: Callable[[Item], Any], item: Item) -> futures.Future:
        self._last = _OWN_THREAD.submit(task, item)
        return self._last

    def close(self) -> None:
        """A thread cannot be killed, so a run under way saves itself after its current call."""
        if self._last and not self._last.done():
            tasks.terminate()
            futures.wait([self._last])
            tasks.resume()


class LocalWorkers(Workers):
    """A process for each slot, on this machine."""

    def __init__(self, count: int, setup: Setup) -> None:
        self._count, self._setup = count, setup
        self._children: dict[int, processes.Child] = {}
        # A new process has to trace again, so each may keep as many steps as memory allows.
        self._room = machine.free_memory() // (2 * count)

    def count(self) -> int:
        return self._count

    def submit(self, slot: int, task: Callable[[Item], Any], item: Item) -> futures.Future:
        if slot not in self._children:
            environment = runtime.worker_environment(self._setup.threads)
            self._children[slot] = processes.Child(self._setup, environment, room=self._room)
        return self._children[slot].submit(task, item)

    def close(self) -> None:
        for child in self._children.values():
            child.shutdown()
