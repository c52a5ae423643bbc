"""Holds a bound value to its parameter's annotation."""

import collections.abc
import types
import typing
from pathlib import Path
from typing import Any

from lipschitz.config import catalogue
from lipschitz.config.syntax import Reference, render
from lipschitz.errors import InputError, defined_at

_WORDS = {
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    str: "text in quotes",
    Path: "a path in quotes",
    type(None): "None",
    collections.abc.Callable: "a function such as @my_function",
}
_LISTS = (list, tuple, collections.abc.Sequence)
_DICTS = (dict, collections.abc.Mapping)


class _MismatchError(Exception):
    pass


def conform(key: str, value: Any, folder: Path) -> Any:
    """Returns the value in the one form that its parameter takes, or says what is expected.

    So 10 and 10.0 are the same weight, @Adam and @Adam() the same optimizer, and a path is
    relative to `folder`.
    """
    annotation = catalogue.parameter(key).annotation
    try:
        return _conform(value, annotation, folder)
    except _MismatchError:
        place = defined_at(catalogue.target(value.name)) if isinstance(value, Reference) else ""
        source = f" ({place.removesuffix(': ')})" if place else ""
        raise InputError(
            f"{key} cannot be {render(value)}{source}. Give {_words(annotation)}."
        ) from None


def takes_whole_numbers(key: str) -> bool:
    """Whether a value drawn from a range must be rounded for this parameter."""
    annotation = catalogue.parameter(key).annotation
    options = (annotation, *typing.get_args(annotation))
    return int in options and float not in options


def _conform(value: Any, annotation: Any, folder: Path) -> Any:
    kind, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if kind in (typing.Union, types.UnionType):
        if {str, Path} <= set(arguments) and isinstance(value, str):  # a name, unless it is there
            return path if (path := folder / Path(value).expanduser()).exists() else value
        for option in arguments:
            try:
                return _conform(value, option, folder)
            except _MismatchError:
                continue
    elif kind is Any or not isinstance(kind, type):
        return value
    elif isinstance(value, Reference):
        return _conform_reference(value, kind)
    elif kind in _LISTS:
        if isinstance(value, list | tuple):
            item = arguments[0] if arguments and kind is not tuple else Any
            return (tuple if kind is tuple else list)(_conform(x, item, folder) for x in value)
    elif kind in _DICTS:
        if isinstance(value, dict):
            key, item = arguments or (Any, Any)
            return _conform_dict(value, key, item, folder)
    elif kind is float and type(value) is int:
        return float(value)
    elif kind is Path and isinstance(value, str | Path):
        return folder / Path(value).expanduser()
    elif type(value) is kind or kind is object:
        return value
    raise _MismatchError


def _conform_dict(value: dict, key_type: Any, item_type: Any, folder: Path) -> dict:
    result = {}
    for written, item in value.items():
        key = _conform(written, key_type, folder)
        if key in result:
            raise InputError(f"The key {render(written)} repeats an earlier one. Keep one.")
        result[key] = _conform(item, item_type, folder)
    return result


def _conform_reference(reference: Reference, kind: type) -> Reference:
    target = catalogue.target(reference.name)
    if not isinstance(target, type):  # what a function returns is known only once it is called
        if reference.call or kind is collections.abc.Callable:
            return reference
    elif getattr(kind, "_is_protocol", False):
        return reference
    elif issubclass(target, kind):
        return Reference(reference.name, call=True)
    elif kind in (type, collections.abc.Callable) and not reference.call:
        return reference
    raise _MismatchError


def _words(annotation: Any) -> str:
    kind, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if kind in (typing.Union, types.UnionType):
        return ", or ".join(map(_words, arguments))
    if kind in _LISTS:
        return "a list" + (f" in which each item is {_words(arguments[0])}" if arguments else "")
    if kind in _DICTS:
        values = f" in which each value is {_words(arguments[1])}" if arguments else ""
        return f"a dictionary{values}"
    if kind in _WORDS:
        return _WORDS[kind]
    shipped = [name for name, cls in catalogue.SHIPPED.items() if issubclass(cls, kind)]
    example = f", such as @{shipped[-1]}()" if shipped else ""
    return f"a subclass of {getattr(kind, '__name__', kind)}{example}"
