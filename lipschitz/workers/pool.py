"""Where tasks run: in worker processes, or in this one if it must own the devices."""

import concurrent.futures as futures
import dataclasses
import functools
import shutil
import signal
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from loky.backend import resource_tracker

from lipschitz import runtime
from lipschitz.config.plugins import Plugins
from lipschitz.config.run_settings import Datasets
from lipschitz.stopping import Cleanup
from lipschitz.training import compile_cache, devices
from lipschitz.training.runtimes import with_jax
from lipschitz.workers import forking, machine, processes
from lipschitz.workers.threads import DaemonThread
from lipschitz.workers.worker import Worker

Item = TypeVar("Item")
Work = Callable[[Worker, Item], Any]
_POLL_SECONDS = 0.25
_SAVING_SECONDS = 10


@dataclasses.dataclass(frozen=True)
class Setup:
    """What a worker process must know before its first TensorFlow operation."""

    plugins: Plugins
    datasets: Datasets
    cpu_replicas: int
    threads: int = 1
    kinds: frozenset[str] = frozenset({"cpu"})  # of the devices that it trains on
    jax_kinds: frozenset[str] = frozenset()  # those of them on which JAX runs the loop
    overlapping: bool = False  # whether it evaluates while it trains
    keeps_programs: bool = False  # whether the cache of compiled programs suits all its steps
    scratch: Path | None = None  # a private folder for that cache, on the worker's own machine

    def environment(self) -> dict[str, str]:
        """Returns the variables with which its process must start."""
        has_tpu = "tpu" in self.kinds
        return runtime.worker_environment(self.threads, tpu=has_tpu, jax=bool(self.jax_kinds))

    def __call__(self) -> Worker:
        """Makes this process a worker, for the rest of its life."""
        worker = Worker(self.datasets)
        signal.signal(signal.SIGTERM, lambda *_: setattr(worker, "terminated", True))
        if self.scratch:
            compile_cache.use(self.scratch, self.threads)
        devices.configure_process(
            threads=self.threads, cpu_replicas=self.cpu_replicas, overlapping=self.overlapping
        )
        if "gpu" not in self.kinds - self.jax_kinds:
            devices.hide_gpus()
        if self.jax_kinds:
            with_jax.adapter(max(self.jax_kinds)).configure(self.jax_kinds, self.cpu_replicas)
        worker.lifetime.enter_context(self.plugins.install())
        return worker


class Workers:
    """Slots that take one task at a time. A subclass says where a slot's task runs."""

    def count(self) -> int:
        """Returns the number of slots."""
        raise NotImplementedError

    def submit(self, slot: int, task: Work[Item], item: Item) -> futures.Future:
        """Starts `task(worker, item)` in a free slot."""
        raise NotImplementedError

    def close(self) -> None:
        """Ends the workers' processes, also if they are busy."""

    def call(self, task: Work[Item], item: Item) -> Any:
        """Returns `task(worker, item)`, from a worker."""
        ((_, future),) = self.each(task, [item])
        return future.result()

    def each(
        self,
        task: Work[Item],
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

    def __init__(self, datasets: Datasets) -> None:
        self.worker = Worker(datasets)
        self._last: futures.Future | None = None

    def count(self) -> int:
        return 1

    def submit(self, slot: int, task: Work[Item], item: Item) -> futures.Future:
        self._last = _own_thread().submit(task, self.worker, item)
        return self._last

    def close(self) -> None:
        """A thread cannot be killed, so a run under way gets some time in which to save itself."""
        last, self._last = self._last, None
        if last and not last.done():
            self.worker.terminated = True
            futures.wait([last], _SAVING_SECONDS)


@functools.cache
def _own_thread() -> DaemonThread:
    """Leaves the main thread to signals and the progress bar.

    It is always the same one, since TensorFlow remembers a connection to a TPU by thread.
    """
    return DaemonThread()


class LocalWorkers(Workers):
    """A process for each slot, on this machine."""

    def __init__(
        self, setup: Setup, count: int | None = None, slots: Sequence[dict[str, str]] = ()
    ) -> None:
        """By default there are as many as the cores and the memory allow.

        `slots` has the variables that give each its own device, if it is to have one.
        """
        self._count = count or machine.worker_count(setup.threads, setup.datasets)
        self._threads = futures.ThreadPoolExecutor(self._count)  # which wait for the children
        # A new process has to trace again, so each may keep as many steps as memory allows.
        room = machine.free_memory() // (2 * self._count)
        shared = setup.environment()
        on_cpu = setup.kinds == {"cpu"}
        self._remove_scratch: Callable[[], None] = lambda: None
        if on_cpu and setup.keeps_programs and forking.IS_SAFE:
            scratch, self._remove_scratch = _temporary_folder()
            setup = dataclasses.replace(setup, scratch=scratch)
        self._children = [
            processes.Child(
                setup,
                shared | (slots[slot] if slots else {}),
                room=room,
                forked=on_cpu,
            )
            for slot in range(self._count)
        ]

    def count(self) -> int:
        return self._count

    def submit(self, slot: int, task: Work[Item], item: Item) -> futures.Future:
        return self._threads.submit(self._children[slot].call, processes.with_state, task, item)

    def close(self) -> None:
        for child in self._children:
            child.close()
        self._threads.shutdown()
        self._remove_scratch()


def _temporary_folder() -> tuple[Path, Cleanup]:
    """Returns a new folder, and what removes it. After a SIGKILL, loky's tracker does."""
    path = tempfile.mkdtemp(prefix="lipschitz-")
    resource_tracker.register(path, "folder")

    def remove() -> None:
        shutil.rmtree(path, ignore_errors=True)
        resource_tracker.unregister(path, "folder")

    return Path(path), Cleanup(remove)
