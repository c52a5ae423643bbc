"""What a Dask worker does with a task: it hands it, unopened, to a process of its own.

That process is like a local worker, with the same threads and so the same results. A crash ends it
and not the Dask worker, which never imports TensorFlow or a study's plugins.
"""

import functools
import multiprocessing
import pickle
import threading

from lipschitz import runtime
from lipschitz.workers import processes

_IDLE_SECONDS = 120  # then the process of a study whose client was killed gives up its memory

_children: dict[tuple[str, int], processes.Child] = {}


def run(study: str, setup: bytes, threads: int, jax: bool, call: bytes) -> bytes:
    """Takes a pickled `Setup` and (task, item). Returns the outcome, twice packed."""
    from distributed import Status, get_worker

    worker, place = get_worker(), (study, threading.get_ident())
    task = worker.state.tasks[worker.get_current_task()]
    if place not in _children:
        multiprocessing.current_process().daemon = False  # or it could have no children
        start = functools.partial(_start, setup)
        environment = runtime.worker_environment(threads, jax=jax)
        _children[place] = processes.Child(start, environment, _IDLE_SECONDS)
    child = _children[place]

    def end_if_abandoned() -> None:
        """The client has gone, and with it the folder's lock; or the scheduler has."""
        if task.state == "cancelled" or worker.status not in (Status.running, Status.paused):
            _children.pop(place, child).close()

    return processes.pack(
        lambda: child.call(processes.with_state, _call, call, waiting=end_if_abandoned)
    )


def end(study: str) -> None:
    """Ends this worker's processes for a study."""
    for place in [place for place in _children if place[0] == study]:
        _children.pop(place).close()


def _start(setup: bytes) -> object:
    return pickle.loads(setup)()


def _call(worker: object, call: bytes) -> bytes:
    task, item = pickle.loads(call)
    return processes.pack(lambda: task(worker, item))  # which the Dask worker leaves unopened
