"""The names that a gin file can use. The package's classes meet gin here and nowhere else."""

import contextlib
import dataclasses
import functools
import importlib
import inspect
import sys
import typing
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import gin

from lipschitz import redefinition
from lipschitz.augmentation.base import Augmentation
from lipschitz.config import constants
from lipschitz.config.study_settings import Study, Sweep
from lipschitz.config.syntax import Reference, transform
from lipschitz.constraints.base import Constraint
from lipschitz.data.base import DataSource
from lipschitz.discovery import classes_in, classes_of
from lipschitz.effects import Affects, Neutral
from lipschitz.errors import InputError, suggestion
from lipschitz.evaluation.features import Features
from lipschitz.evaluation.settings import Evaluation
from lipschitz.networks.base import Architecture
from lipschitz.training import aggregation, conventions, losses, optimizers
from lipschitz.training.aggregation import Aggregation
from lipschitz.training.losses import Loss
from lipschitz.training.optimizers import LinearDecay, Optimizer
from lipschitz.training.settings import Training
from lipschitz.training.warmup import CriticWarmup

SHIPPED: dict[str, type] = {
    cls.__name__: cls
    for cls in (
        *(Study, Sweep, Training, Evaluation, LinearDecay, CriticWarmup),
        *classes_in("lipschitz.constraints", Constraint),
        *classes_in("lipschitz.augmentation", Augmentation),
        *classes_in("lipschitz.data", DataSource),
        *classes_in("lipschitz.networks", Architecture),
        *classes_of(aggregation, Aggregation),
        *classes_of(conventions, Aggregation),
        *classes_of(losses, Loss),
        *classes_of(optimizers, Optimizer),
        *classes_in("lipschitz.evaluation", Features),
    )
}
for _cls in SHIPPED.values():
    gin.register(module="lipschitz")(_cls)

NO_DEFAULT: Any = inspect.Parameter.empty


@dataclasses.dataclass(frozen=True)
class Parameter:
    """A parameter's annotation, its default as a gin value, and its marks from `effects.py`."""

    annotation: Any
    default: Any
    marks: tuple

    @property
    def affects(self) -> Affects | None:
        """What the parameter affects, if it says so itself."""
        return next((mark for mark in self.marks if isinstance(mark, Affects)), None)

    def is_neutral(self, value: Any) -> bool:
        """Whether the parameter changes nothing at this gin value."""
        return any(isinstance(x, Neutral) and _as_gin(x.value) == value for x in self.marks)


def _as_gin(value: Any) -> Any:
    """Returns a shipped default as gin has it: an object as a reference, and a tuple as a list."""
    if type(value) in SHIPPED.values():
        return Reference(type(value).__name__)
    return list(value) if isinstance(value, tuple) else value


def selector(name: str) -> str:
    """Returns gin's full name. The package's names are kept short, and others have their module."""
    return f"lipschitz.{name}" if name in SHIPPED else name


def target(name: str) -> Callable:
    """Returns the class or function with this name."""
    return gin.config._REGISTRY[selector(name)].wrapped


@functools.lru_cache(maxsize=1024)
def _parameters(function: Callable) -> dict[str, Parameter]:
    constructor = function.__init__ if isinstance(function, type) else function  # type: ignore[misc]
    try:
        hints = typing.get_type_hints(inspect.unwrap(constructor))
    except (NameError, TypeError):  # annotations that exist only for a type checker
        hints = {}
    shipped = function in SHIPPED.values()
    found = list(inspect.signature(constructor).parameters.values())
    if isinstance(function, type):
        del found[0]  # self
    return {
        p.name: Parameter(
            hints.get(p.name, Any),
            _as_gin(p.default) if shipped else p.default,
            getattr(p.annotation, "__metadata__", ()),
        )
        for p in found
        if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
    }


def parameters(name: str) -> dict[str, Parameter]:
    """Returns the parameters of a configurable that can be bound."""
    return _parameters(target(name))


def parameter(key: str) -> Parameter:
    """Returns the parameter "Configurable.parameter"."""
    owner, _, name = key.rpartition(".")
    return parameters(owner)[name]


class Names:
    """Looks names up among the package's and those that imported modules have registered."""

    def __init__(self) -> None:
        self._own = [
            full
            for full, _ in gin.config._REGISTRY.items()
            if full.removeprefix("lipschitz.") not in SHIPPED and not full.startswith("gin.")
        ]

    def find(self, written: str, *, shipped_only: bool = False) -> str:
        """Returns the name that `written` means. A user's class hides a shipped one of its name."""
        own = [] if shipped_only else self._matches(written)
        if len(own) > 1:
            raise InputError(f"{written} could be {' or '.join(own)}. Write one of those.")
        if own:
            return own[0]
        if (short := written.removeprefix("lipschitz.")) in SHIPPED:
            return short
        known = [*SHIPPED, *(full.rpartition(".")[2] for full in self._own)]
        raise InputError(
            f"Nothing is called {written}. {suggestion(written, known)} "
            "A class of your own needs @gin.configurable, and an import line in the gin file."
        )

    def find_key(self, written: str, *, shipped_only: bool = False) -> str:
        """Returns the "Configurable.parameter" that `written` means."""
        owner, _, parameter = written.rpartition(".")
        if not owner:
            raise InputError(f"{written!r} names no parameter. Write Name.parameter.")
        name = self.find(owner, shipped_only=shipped_only)
        if parameter not in (known := parameters(name)):
            fix = suggestion(f"{owner}.{parameter}", (f"{owner}.{other}" for other in known))
            homes = [other for other in SHIPPED if parameter in parameters(other)]
            if homes:
                fix = f"Did you mean {' or '.join(f'{home}.{parameter}' for home in homes)}?"
            raise InputError(f"{owner} has no parameter {parameter}. {fix}")
        return f"{name}.{parameter}"

    def spell(self, name: str) -> str:
        """Returns the shortest way to write a name that `find` takes back to it."""
        return selector(name) if self._matches(name) else name

    def _matches(self, written: str) -> list[str]:
        return [full for full in self._own if f".{full}".endswith(f".{written}")]


def replace_registrations(modules: Collection[str], entries: Mapping[str, Any]) -> dict[str, Any]:
    """Makes `entries` all that gin knows of some modules, and returns what it knew before."""
    registry = gin.config._REGISTRY
    own = [name for name, entry in registry.items() if _module(entry) in modules]
    before = {name: registry.pop(name) for name in own}
    for name, entry in entries.items():
        registry[name] = entry
    return before


def registered_in(module: str) -> dict[str, Any]:
    """Returns the classes and functions that a module has registered, by their gin names."""
    entries = (entry for _, entry in gin.config._REGISTRY.items())
    return {entry.name: entry.wrapped for entry in entries if _module(entry) == module}


def registered_name(code: Any) -> str | None:
    """Returns gin's full name of a class or a function, if it has one."""
    entry = gin.config._INVERSE_REGISTRY.get(inspect.unwrap(code))
    return entry and entry.selector


def _module(entry: Any) -> str | None:
    return getattr(entry.wrapped, "__module__", None)


def import_module(name: str) -> None:
    """Imports a module, which may register its configurables whatever state gin is in.

    Its constraints need no decorator, unless they would hide a shipped class of their name.
    """
    redefinition.allow()
    with gin.unlock_config(), constants.redefinable():
        importlib.import_module(name)
        for kind in constraints_in(name):
            if not registered_name(kind) and kind.__name__ not in SHIPPED:
                gin.register(kind)


def constraints_in(module: str) -> list[type]:
    """Returns the constraints that an imported module defines, but for private or abstract ones."""
    public = (x for name, x in vars(sys.modules[module]).items() if not name.startswith("_"))
    classes = dict.fromkeys(x for x in public if inspect.isclass(x) and x.__module__ == module)
    return [x for x in classes if issubclass(x, Constraint) and not inspect.isabstract(x)]


@contextlib.contextmanager
def bound(values: Mapping[str, Any]) -> Iterator[None]:
    """Makes `values` all of gin's bindings for a while, and then puts the caller's back."""

    def for_gin(value: Any) -> Any:
        if isinstance(value, Reference):
            return gin.config.ConfigurableReference(selector(value.name), value.call)
        return value

    before = dict(gin.config._CONFIG)
    gin.config._CONFIG.clear()
    try:
        with gin.unlock_config(), gin.config_scope(None):
            for key, value in values.items():
                name, _, parameter = key.rpartition(".")
                gin.bind_parameter(f"{selector(name)}.{parameter}", transform(value, for_gin))
            yield
    finally:
        gin.config._CONFIG.clear()
        gin.config._CONFIG.update(before)


def own_bindings() -> dict[str, Any]:
    """Returns the values that are bound to the user's configurables now."""
    return {
        f"{name}.{parameter}": value
        for (_, name), values in list(gin.config._CONFIG.items())
        for parameter, value in values.items()
        if name.removeprefix("lipschitz.") not in SHIPPED
    }


def create(name: str) -> Any:
    """Calls a configurable with the bindings that `bound` has set."""
    return gin.get_configurable(selector(name))()
