"""Writes a constraint into the configuration of a saved Keras model, and reads it back."""

import importlib
import inspect
from collections.abc import Iterator
from typing import Any

import keras

from lipschitz.constraints.base import Constraint
from lipschitz.errors import InputError


def to_config(value: Any) -> Any:
    """A constraint is its class, with each argument read from the attribute of the same name."""
    if isinstance(value, list | tuple):
        return list(map(to_config, value))
    if not isinstance(value, Constraint):
        return keras.saving.serialize_keras_object(value)
    kind = type(value)
    names = inspect.signature(kind).parameters
    if missing := [name for name in names if not hasattr(value, name)]:
        raise InputError(
            f"{kind.__name__} cannot be saved, since it keeps its argument {missing[0]!r} under "
            f"another name. Keep it as self.{missing[0]}, or save with save_weights."
        )
    return {
        "constraint": kind.__name__,
        "defined_in": kind.__module__,
        "arguments": {name: to_config(getattr(value, name)) for name in names},
    }


def from_config(config: Any) -> Any:
    """Undoes `to_config`. A saved file can make it import nothing but the shipped constraints."""
    if isinstance(config, list):
        return list(map(from_config, config))
    if not isinstance(config, dict) or "constraint" not in config:
        return keras.saving.deserialize_keras_object(config)
    name = config["constraint"]
    module = config["defined_in"]
    if module.startswith("lipschitz.constraints."):
        importlib.import_module(module)
    named = [kind for kind in _with_subclasses(Constraint) if kind.__name__ == name]
    if not named:
        raise InputError(f"The model has the constraint {name}. Import it before you load.")
    # A class of a script may since have moved into a module, or have been defined again.
    kind = ([kind for kind in named if kind.__module__ == module] or named)[-1]
    return kind(**{key: from_config(value) for key, value in config["arguments"].items()})


def _with_subclasses(kind: type[Constraint]) -> Iterator[type[Constraint]]:
    yield kind
    for subclass in kind.__subclasses__():
        yield from _with_subclasses(subclass)
