"""Runs the loop in TensorFlow, on the variables themselves."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from lipschitz import keras_adapter, runtime
from lipschitz.training import compile_cache, state
from lipschitz.training.program import Program
from lipschitz.training.runtimes.base import Feed, Runtime


class TensorFlowRuntime(Runtime):
    """On a strategy's replicas, or else on one device: `accelerator`, or the CPU."""

    def __init__(
        self, loop: Any, strategy: tf.distribute.Strategy, accelerator: str | None, *, xla: bool
    ) -> None:
        super().__init__(loop)
        self._strategy = strategy
        self._accelerator = accelerator
        self._may_be_kept = xla and not accelerator
        self._program: Program | None = None

    def compile(self, feed: Feed) -> None:
        if self._may_be_kept and not self._program:
            self._program = self._compiled_program(feed)
            runtime.release_memory()
        self.call(feed, 0, 1)

    def call(self, feed: Feed, steps: int, updates: int) -> None:
        with placed_on(self._accelerator):
            (self._program or self.loop)(feed, steps, updates)

    def copies(self, variable: Any) -> list[np.ndarray]:
        held = keras_adapter.backend_variable(variable)
        return [copy.numpy() for copy in self._strategy.experimental_local_results(held)]

    def read(self, variable: Any) -> np.ndarray:
        return np.array(variable.numpy())

    def write(self, variable: Any, value: Any) -> None:
        variable.assign(value)

    def reader(self, variables: state.Variables) -> Callable[[], state.State]:
        return state.reader(variables)

    def _compiled_program(self, feed: Feed) -> Program | None:
        """Returns None if XLA fails. The loop then fails too, with the names of the user's ops."""
        program = Program(self.loop.get_concrete_function())
        with contextlib.suppress(tf.errors.OpError), compile_cache.keeping(program):
            program(feed, 0, 1)
            return program
        return None


def placed_on(accelerator: str | None) -> contextlib.AbstractContextManager:
    """Puts a block's variables and operations on an accelerator, if there is one."""
    return tf.device(accelerator) if accelerator else contextlib.nullcontext()
