"""What a Dask worker does with a task: it hands it, unopened, to a process of its own.

That process is like a local worker, with the same threads and so the same results. A crash ends it
and not the Dask worker, which never imports TensorFlow or a study's plugins.
"""

import concurrent.futures as futures
import functools
import multiprocessing
import pickle
import threading

from lipschitz import runtime
from lipschitz.workers import processes

_POLL_SECONDS = 0.25
_IDLE_SECONDS = 120  # then the process of a study whose client was killed gives up its memory

_children: dict[tuple[str, int], processes.Child] = {}


def run(study: str, setup: bytes, threads: int, call: bytes) -> bytes:
    """Takes a pickled `Setup` and (task, item). Returns (True, result) or (False, error)."""
    from distributed import get_worker

    worker, place = get_worker(), (study, threading.get_ident())
    task = worker.state.tasks[worker.get_current_task()]
    if place not in _children:
        multiprocessing.current_process().daemon = False  # or it could have no children
        start, environment = functools.partial(_start, setup), runtime.worker_environment(threads)
        _children[place] = processes.Child(start, environment, _IDLE_SECONDS)
    future = _children[place].submit(processes.with_state, _call, call)
    while not futures.wait([future], _POLL_SECONDS).done:
        if task.state == "cancelled":  # the client has gone, and with it the folder's lock
            _children.pop(place).shutdown()
            break
    return future.result()


def end(study: str) -> None:
    """Ends this worker's processes for a study."""
    for place in [place for place in _children if place[0] == study]:
        _children.pop(place).shutdown()


def _start(setup: bytes) -> object:
    return pickle.loads(setup)()


def _call(worker: object, call: bytes) -> bytes:
    task, item = pickle.loads(call)
    try:
        return pickle.dumps((True, task(worker, item)))
    except Exception as error:
        return pickle.dumps((False, error))
