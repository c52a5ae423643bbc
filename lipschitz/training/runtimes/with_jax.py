"""Runs the loop's StableHLO on JAX's devices. TensorFlow only traces it."""

import importlib.util
from types import ModuleType
from typing import Any

import numpy as np

from lipschitz import keras_adapter, tpu_host
from lipschitz.errors import InputError
from lipschitz.runtime import muted_stderr
from lipschitz.training.runtimes import lowering
from lipschitz.training.runtimes.base import Feed, Runtime

_INSTALLS = {"cpu": "jax", "gpu": "'jax[cuda12]'", "tpu": "'.[tpu]'"}


class JaxRuntime(Runtime):
    """The values move to the devices when the loop is compiled, and stay there between calls."""

    def __init__(self, loop: Any, kind: str, replicas: int) -> None:
        super().__init__(loop)
        self._kind = kind
        self._replicas = replicas
        self._compiled: Any = None
        self._places: dict[int, int] = {}  # among the program's values, by the id of a handle

    def compile(self, feed: Feed) -> None:
        if self._compiled:
            return
        devices = devices_of(self._kind)[: self._replicas]
        try:
            lowered = lowering.lower(self.loop)
        except lowering.NotForXlaError as error:
            raise InputError(
                f"JAX runs only what XLA compiles. {error}", "Training.runtime"
            ) from None
        with muted_stderr():
            self._compiled = adapter(self._kind).Loop(lowered.text, lowered.values(), devices)
        self._places = {id(x): place for place, x in enumerate(lowered.captured)}

    def call(self, feed: Feed, steps: int, updates: int) -> None:
        self.compile(feed)
        self._compiled([feed[name] for name in sorted(feed)], steps, updates)

    def copies(self, variable: Any) -> list[np.ndarray]:
        if (place := self._place(variable)) is None:
            return [self.read(variable)] * self._replicas
        return [self._compiled.read(place, replica) for replica in range(self._replicas)]

    def read(self, variable: Any) -> np.ndarray:
        if (place := self._place(variable)) is None:
            return np.array(variable.numpy())
        return self._compiled.read(place)

    def write(self, variable: Any, value: Any) -> None:
        if (place := self._place(variable)) is None:
            variable.assign(value)
        else:
            self._compiled.write(place, value)

    def _place(self, variable: Any) -> int | None:
        """Returns None for a variable that still lives in TensorFlow, or that the loop ignores."""
        return self._places.get(id(keras_adapter.backend_variable(variable).handle))


def adapter(kind: str) -> ModuleType:
    """Returns the module `pjrt`, or says how to install the JAX that it needs."""
    if not importlib.util.find_spec("jax"):
        raise InputError(
            f"The runtime 'jax' needs JAX. Run: pip install {_INSTALLS[kind]}", "Training.runtime"
        )
    from lipschitz.training.runtimes import pjrt

    try:
        pjrt.require_known_version()
    except RuntimeError as error:
        raise InputError(str(error), "Training.runtime") from None
    return pjrt


def devices_of(kind: str) -> list[Any]:
    """Starts JAX's devices of a kind. It never falls back to others."""
    pjrt = adapter(kind)
    log = tpu_host.log() if kind == "tpu" else None
    try:
        with muted_stderr(log):
            return pjrt.devices(kind)
    except RuntimeError as error:
        message = f"JAX found no {kind.upper()}: {str(error).strip()[:400]}\n"
        if log:
            message += tpu_host.last_messages() + "A TPU serves one process at a time. "
        raise InputError(
            f"{message}JAX needs: pip install {_INSTALLS[kind]}", "Training.devices"
        ) from None
