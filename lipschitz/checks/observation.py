"""What the trainer's own loop makes of one state, seen through the variables that it changes."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from lipschitz.training import state
from lipschitz.training.trainer import Trainer

# The critic updates in a step that shows a network's update, made from the step's first state.
UPDATES = {"critic": 1, "generator": 0}
STILL_STEPS = 2
STILL_UPDATES = 2
_GENERATORS_LOGS = ("generator_", "constraint/generator_")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Observation:
    """A critic update and a generator update, each from the same state. Vectors are float64.

    Attributes:
        logs: The logged terms of both.
        gradients: By network.
        updates: By network, the change of its weights on each replica of this host.
        still_logs: The means of several steps, in which rates of 0 keep rounding from growing.
            They show whether the loop gives each update its own batch and draws.
    """

    logs: dict[str, float]
    gradients: dict[str, np.ndarray]
    updates: dict[str, np.ndarray]
    still_logs: dict[str, float]


def observe(trainer: Trainer, start: state.State) -> Observation:
    """Calls the very program that trains a run, on the batches that come after `start`."""
    trainer.compile()
    logs: dict[str, float] = {}
    gradients = {}
    updates = {}
    for role in trainer.gan.models:
        _call(trainer, start, 1, UPDATES[role])
        logs |= {name: x for name, x in _terms(trainer).items() if _role_of(name) == role}
        gradients[role] = flat([trainer.runtime.read(x) for x in trainer.gradients[role]])
        updates[role] = _updates(trainer, role, start)
    still_logs = {}
    has_schedule = any(map(callable, trainer.training.rates.values()))
    if not has_schedule:
        _call(trainer, start, STILL_STEPS, STILL_UPDATES, still=True)
        still_logs = _terms(trainer)
    return Observation(logs=logs, gradients=gradients, updates=updates, still_logs=still_logs)


def flat(tensors: Sequence[Any]) -> np.ndarray:
    """Returns tensors as one float64 vector."""
    return np.concatenate([np.ravel(tensor) for tensor in tensors]).astype(np.float64)


def _call(
    trainer: Trainer, start: state.State, steps: int, updates: int, *, still: bool = False
) -> None:
    trainer.restore(start)
    trainer.clear_logs()
    if still:
        for role in trainer.training.rates:
            trainer.set_rate(role, 0)
    trainer.call(steps, updates)


def _terms(trainer: Trainer) -> dict[str, float]:
    """A value that is logged in a branch which no update took is NaN, and is left out."""
    return {
        name: value
        for name, value in trainer.logs().items()
        if "_gradient_norm" not in name and not (name.startswith("constraint/") and np.isnan(value))
    }


def _role_of(name: str) -> str:
    return "generator" if name.startswith(_GENERATORS_LOGS) else "critic"


def _updates(trainer: Trainer, role: str, start: state.State) -> np.ndarray:
    trainable = {id(weight) for weight in trainer.gan.models[role].trainable_weights}
    variables = {name: v for name, v in trainer.gan.variables.items() if id(v) in trainable}
    copies = [trainer.runtime.copies(variable) for variable in variables.values()]
    before = flat([start[name] for name in variables])
    return np.stack([flat(copy) - before for copy in zip(*copies, strict=True)])
