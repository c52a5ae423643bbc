"""Workers on a Dask cluster. `relay.py` is the other end."""

import concurrent.futures as futures
import contextlib
import logging
import math
import time
import warnings
from collections.abc import Iterator
from typing import Any

import cloudpickle

from lipschitz.errors import InputError, LostHostError
from lipschitz.workers import processes, relay
from lipschitz.workers.pool import Item, Setup, Work, Workers

_CONNECT_SECONDS = 15
_PATIENCE_SECONDS = 120
# These log what they also raise. Dask gives its client a level of its own.
_LOGGERS = ("distributed", "distributed.client", "asyncio", "tornado")


class DaskWorkers(Workers):
    """A slot for each thread of the cluster's workers, which may come and go."""

    def __init__(self, address: str, setup: Setup, most: int | None) -> None:
        """Connects to the scheduler. No more than `most` tasks run at once."""
        try:
            import distributed
        except ImportError:
            raise InputError(
                "--scheduler needs Dask. In the project's folder, run: pip install '.[cluster]'"
            ) from None
        self._undo = contextlib.ExitStack()
        for logger in map(logging.getLogger, _LOGGERS):
            self._undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        self._address, self._most = address, most
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            self._undo.close()
            raise InputError(
                f"No Dask scheduler answers at {address} ({error}). Start one with `dask "
                "scheduler`, and give the address that it prints, such as tcp://HOST:8786."
            ) from None
        self._executor = self._client.get_executor(pure=False)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of large data
            # As a task, and not scattered, it outlives the workers that hold it.
            self._setup = self._client.submit(bytes, cloudpickle.dumps(setup), pure=False)
        self._threads = setup.threads
        self._uses_jax = bool(setup.jax_kinds)
        self._empty_since = math.inf  # the time from which the cluster has had no worker

    def count(self) -> int:
        with self._asking_the_scheduler():
            threads = sum(self._client.nthreads().values())
        self._empty_since = math.inf if threads else min(self._empty_since, time.monotonic())
        if time.monotonic() - self._empty_since > _PATIENCE_SECONDS:
            raise self._loss(f"has had no worker for {_PATIENCE_SECONDS} seconds")
        return max(min(threads, self._most or threads), 1)

    @contextlib.contextmanager
    def _asking_the_scheduler(self) -> Iterator[None]:
        try:
            yield
        except Exception:  # a closed client raises a plain Exception
            raise self._loss("has lost its scheduler") from None

    def _loss(self, problem: str) -> LostHostError:
        return LostHostError(
            f"The cluster at {self._address} {problem}. Start it, and the same command goes on "
            "from the last checkpoints."
        )

    def submit(self, slot: int, task: Work[Item], item: Item) -> futures.Future:
        call, result = cloudpickle.dumps((task, item)), futures.Future[Any]()

        def unpack(sent: futures.Future) -> None:
            try:
                result.set_result(processes.unpack(processes.unpack(sent.result())))
            except futures.CancelledError:  # by the cluster, since nothing here cancels a task
                result.set_exception(self._loss("has lost its scheduler"))
            except Exception as error:
                result.set_exception(error)

        arguments = (self._client.id, self._setup, self._threads, self._uses_jax, call)
        with self._asking_the_scheduler():
            self._executor.submit(relay.run, *arguments).add_done_callback(unpack)
        return result

    def close(self) -> None:
        with contextlib.suppress(LostHostError), self._asking_the_scheduler():
            if self._client.status == "running":
                self._client.run(relay.end, self._client.id, on_error="ignore")
            self._client.close()
        self._undo.close()
