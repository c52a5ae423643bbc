"""Finds the classes of a package, so that a new one needs no entry in a list."""

import importlib
import inspect
import pkgutil
from collections.abc import Iterator
from types import ModuleType


def classes_in(package: str, kinds: type | tuple[type, ...]) -> Iterator[type]:
    """Yields `classes_of` each module of a package. It imports all, so none may need an extra."""
    for found in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        yield from classes_of(importlib.import_module(found.name), kinds)


def classes_of(module: ModuleType, kinds: type | tuple[type, ...]) -> Iterator[type]:
    """Yields the public, concrete subclasses of `kinds` that a module defines."""
    for name, value in vars(module).items():
        own = inspect.isclass(value) and value.__module__ == module.__name__ and name[0] != "_"
        if own and issubclass(value, kinds) and not inspect.isabstract(value):
            yield value
