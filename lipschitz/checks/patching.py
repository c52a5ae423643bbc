"""Lets a check observe a user's code, by standing in for a library function that the code calls."""

import contextlib
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def replaced(owner: object, name: str, function: Callable) -> Iterator[None]:
    """Makes `function` the attribute `name` of a module or a class, until the block ends."""
    original = getattr(owner, name)
    setattr(owner, name, function)
    try:
        yield
    finally:
        setattr(owner, name, original)
