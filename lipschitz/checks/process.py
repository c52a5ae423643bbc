"""Runs a check in a new process, since TensorFlow fixes its CPU devices at the first operation."""

from collections.abc import Callable
from typing import Any

from lipschitz import runtime
from lipschitz.workers import processes


def with_cpu_replicas(count: int, function: Callable, *arguments: Any) -> Any:
    """Returns `function(*arguments)` from a process that has `count` CPU devices."""
    environment = runtime.worker_environment(1)
    with processes.Child(lambda: _start(count), environment, forked=True) as child:
        return child.call(function, *arguments)


def _start(count: int) -> None:
    runtime.import_tensorflow()
    from lipschitz.training import devices

    devices.configure_process(threads=1, cpu_replicas=count)
    devices.hide_gpus()
