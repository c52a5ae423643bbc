"""Finds the classes of a package, so that a new one needs no entry in a list."""

import importlib
import inspect
import pkgutil
from collections.abc import Iterator


def classes_in(package: str, kinds: type | tuple[type, ...]) -> Iterator[type]:
    """Yields the public, concrete subclasses of `kinds` that the package's modules define."""
    for found in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        for name, value in vars(importlib.import_module(found.name)).items():
            own = inspect.isclass(value) and value.__module__ == found.name and name[0] != "_"
            if own and issubclass(value, kinds) and not inspect.isabstract(value):
                yield value
