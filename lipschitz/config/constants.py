"""The values that a user's modules have named with `gin.constant`."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import gin

from lipschitz.config.syntax import leaves
from lipschitz.errors import InputError


class Constant(NamedTuple):
    """A value that a gin file could also have written out, as a study's replay does."""

    value: Any


@contextlib.contextmanager
def redefinable() -> Iterator[None]:
    """Lets a module that is imported again name its constants again, which gin would refuse."""
    registry = gin.config._CONSTANTS
    before = dict(registry.items())
    registry.clear()
    try:
        yield
    finally:
        for name, value in before.items():
            if name not in registry:
                registry[name] = value


def find(name: str) -> Constant | None:
    """Returns the constant whose name is, or ends in, `name`."""
    registry = gin.config._CONSTANTS
    if not (matches := registry.matching_selectors(name)):
        return None
    if len(matches) > 1:
        raise InputError(f"%{name} could be {' or '.join(sorted(matches))}. Write one of those.")
    value = registry[matches[0]]
    if not all(type(leaf) in (bool, int, float, str, type(None)) for leaf in leaves(value)):
        raise InputError(
            f"%{name} is a {type(value).__name__}, which a study could not store. Use numbers and "
            "text, or refer to a configurable function that returns it."
        )
    return Constant(value)
