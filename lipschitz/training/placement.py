"""Where a loop is traced and run: a strategy, perhaps one accelerator, and a runtime."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from lipschitz.training import aggregation
from lipschitz.training.devices import Devices, sole_accelerator, strategy_for
from lipschitz.training.runtimes import with_jax
from lipschitz.training.runtimes.base import Feed, Runtime
from lipschitz.training.runtimes.with_tensorflow import TensorFlowRuntime, placed_on
from lipschitz.training.runtimes.xla_replicas import XlaReplicas


@dataclasses.dataclass(frozen=True)
class Placement:
    """By default, one replica on the CPU under TensorFlow.

    Attributes:
        accelerator: TensorFlow's name of the one GPU that a run has, if it has just one.
        jax_kind: The kind of JAX's devices, if JAX runs the loop.
    """

    strategy: tf.distribute.Strategy = dataclasses.field(default_factory=tf.distribute.get_strategy)
    accelerator: str | None = None
    jax_kind: str | None = None

    @classmethod
    def of(cls, devices: Devices) -> "Placement":
        """Starts some devices."""
        if not devices.uses_jax:
            return cls(strategy_for(devices), sole_accelerator(devices))
        found = len(with_jax.devices_of(devices.kind))
        if devices.kind == "cpu" or devices.alone:
            return cls.for_jax(devices.kind, devices.cpu_replicas)
        return cls.for_jax(devices.kind, found)

    @classmethod
    def for_jax(cls, kind: str, replicas: int) -> "Placement":
        """Returns one whose loop can be lowered. That needs neither JAX nor the devices."""
        if replicas == 1:
            return cls(jax_kind=kind)
        return cls(XlaReplicas(replicas), jax_kind=kind)

    @property
    def replicas(self) -> int:
        """The number that share a batch."""
        return self.strategy.num_replicas_in_sync

    @property
    def has_mirrors(self) -> bool:
        """Whether TensorFlow itself spreads the variables over devices."""
        return not self.jax_kind and type(self.strategy) is not type(tf.distribute.get_strategy())

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """Variables are created in this block."""
        with self.strategy.scope(), placed_on(self.accelerator):
            yield

    def shard(self, batch: Any) -> Any:
        """Deals a batch of the loop's feed out to the replicas, unless the host has done that."""
        return batch if self.jax_kind else aggregation.shard(self.strategy, batch)

    def runtime(self, loop: Callable, feed: Feed, *, xla: bool) -> Runtime:
        """Returns what runs `loop(feed, steps, updates)`, for feeds of the same shapes."""
        shares = self.replicas if self.jax_kind else 1
        specs = {
            name: tf.TensorSpec([len(x), x.shape[1] // shares, *x.shape[2:]], x.dtype)
            for name, x in feed.items()
        }
        signature = [specs, tf.TensorSpec([], tf.int32), tf.TensorSpec([], tf.int32)]
        xla = xla or bool(self.jax_kind)
        traced = tf.function(loop, input_signature=signature, jit_compile=xla, autograph=False)
        if self.jax_kind:
            return with_jax.JaxRuntime(traced, self.jax_kind, self.replicas)
        return TensorFlowRuntime(traced, self.strategy, self.accelerator, xla=xla)
