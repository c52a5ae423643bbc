"""Bindings that are given from Python, as a dict."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lipschitz.config.capture import Captured
from lipschitz.config.syntax import Reference, render
from lipschitz.errors import InputError

Bindings = str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]]


def as_lines(bindings: Bindings, captured: Captured) -> list[str]:
    """Returns gin lines. The classes and functions among the values are added to `captured`."""
    lines = []
    for item in [bindings] if isinstance(bindings, str | Mapping) else bindings:
        if isinstance(item, str):
            lines.append(item)
            continue
        given: dict[str, tuple[str, str]] = {}
        for key, value in item.items():
            own = _lines(key, value, captured)
            _require_agreement(key, own[1:], given)
            lines += own
    return lines


def _require_agreement(key: str, arguments: list[str], given: dict[str, tuple[str, str]]) -> None:
    """Checks that no other object of the dict has given one of these arguments another value."""
    for line in arguments:
        setting = line.partition(" = ")[0]
        other_key, other_line = given.setdefault(setting, (key, line))
        if other_line != line:
            raise InputError(
                f"The object for {other_key} has {other_line}, and that for {key} has {line}. An "
                "arm has one value for each of a class's settings, so give both the same."
            )


def _lines(key: str, value: Any, captured: Captured) -> list[str]:
    """Returns a binding's line, and one for each argument of the objects in its value."""
    scope, more, instances = "".join(key.rpartition("/")[:2]), list[str](), set[type]()

    def text(value: Any) -> str:
        match value:
            case str() if value.startswith(("@", "%")):
                return value
            case np.ndarray() | np.generic():
                return text(value.tolist())
            case Mapping():
                return "{" + ", ".join(f"{k!r}: {text(x)}" for k, x in value.items()) + "}"
            case list() | tuple() | range():
                return f"[{', '.join(map(text, value))}]"
            case float():
                return render(float(value))
            case None | int() | str() | Path():
                return render(value)
        if inspect.isclass(value) or inspect.isfunction(value):
            return render(Reference(captured.name_of(value), call=inspect.isclass(value)))
        if type(value) in instances:
            raise InputError(
                f"{key} has two objects of {type(value).__name__}, and an arm has one value for "
                "each of a class's settings. Give the class, and sweep its setting."
            )
        instances.add(type(value))
        name = captured.name_of(type(value))
        for parameter, argument in arguments_of(key, value).items():
            more.extend(_lines(f"{scope}{name}.{parameter}", argument, captured))
        return render(Reference(name))

    return [f"{key} = {text(value)}", *more]


def arguments_of(key: str, instance: Any) -> dict[str, Any]:
    """Returns the arguments that make an object again, from its attributes of the same names."""
    kind = type(instance)
    parameters = list(inspect.signature(kind.__init__).parameters.values())[1:]
    names = [x.name for x in parameters if x.kind in (x.POSITIONAL_OR_KEYWORD, x.KEYWORD_ONLY)]
    if all(hasattr(instance, name) for name in names):
        arguments = {name: getattr(instance, name) for name in names}
        again = kind(**arguments)
        if all(np.array_equal(getattr(again, name), arguments[name]) for name in names):
            return arguments
    raise InputError(
        f"{key} is an object of {kind.__name__}, whose arguments cannot be read from its "
        f"attributes. Give the class, and bind each argument as '{kind.__name__}.NAME'."
    )
