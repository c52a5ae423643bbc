"""The interface between the trainer and a runtime."""

import abc
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from lipschitz.training.state import State, Variables

Feed = Mapping[str, np.ndarray]  # global batches, stacked: [batches, batch, ...]


class Runtime(abc.ABC):
    """Runs `loop(feed, steps, updates)`, which returns nothing and changes variables.

    A runtime may keep the values elsewhere, so the host reads and writes them only through it.

    Attributes:
        loop: A `tf.function` with an input signature.
    """

    def __init__(self, loop: Any) -> None:
        self.loop = loop

    @abc.abstractmethod
    def compile(self, feed: Feed) -> None:
        """Traces and compiles the loop, and changes no variable."""

    @abc.abstractmethod
    def call(self, feed: Feed, steps: int, updates: int) -> None:
        """Starts the loop. Reading a variable waits for its end."""

    @abc.abstractmethod
    def copies(self, variable: Any) -> list[np.ndarray]:
        """Returns a variable's value on each replica of this host."""

    @abc.abstractmethod
    def read(self, variable: Any) -> np.ndarray:
        """Returns a variable's value."""

    @abc.abstractmethod
    def write(self, variable: Any, value: Any) -> None:
        """Gives a variable a value on every replica."""

    def reader(self, variables: Variables) -> Callable[[], State]:
        """Returns a function that reads all of some variables."""
        return lambda: {name: self.read(variable) for name, variable in variables.items()}
