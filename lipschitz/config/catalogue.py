"""The names that a gin file can use. The package's classes meet gin here and nowhere else."""

import contextlib
import dataclasses
import functools
import inspect
import typing
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import gin

from lipschitz.config.study_settings import Study, Sweep
from lipschitz.config.syntax import Reference, transform
from lipschitz.constraints.base import Constraint
from lipschitz.constraints.chain import Chain
from lipschitz.constraints.clipping import WeightClipping
from lipschitz.constraints.gradient_normalization import GradientNormalization
from lipschitz.constraints.penalties import (
    AdaptiveGradientPenalty,
    Dragan,
    GradientPenalty,
    OneSidedGradientPenalty,
)
from lipschitz.constraints.reparametrized import BjorckGroupSort, SpectralNormalization
from lipschitz.constraints.zero_centred import R1, R2
from lipschitz.data.digits import Digits
from lipschitz.data.files.source import FashionMnist, FileData
from lipschitz.data.known import Blurred, Funnels, PointMasses
from lipschitz.data.toys import EightGaussians, SwissRoll, TwentyFiveGaussians
from lipschitz.errors import InputError, suggestion
from lipschitz.evaluation.features import ModelFeatures, RandomFeatures
from lipschitz.evaluation.settings import Evaluation
from lipschitz.networks.convolutional import Dcgan, ResNet
from lipschitz.networks.mlp import Mlp
from lipschitz.networks.saved import KerasFiles
from lipschitz.training.conventions import CONVENTIONS
from lipschitz.training.losses import Hinge, NonSaturating, Wasserstein
from lipschitz.training.optimizers import SGD, Adam, LinearDecay, RMSProp
from lipschitz.training.settings import Training
from lipschitz.training.warmup import CriticWarmup

SHIPPED: dict[str, type] = {
    cls.__name__: cls
    for cls in (
        *(Study, Sweep, Training, Evaluation),
        *(Constraint, GradientPenalty, OneSidedGradientPenalty, WeightClipping, R1, R2, Dragan),
        *(AdaptiveGradientPenalty, SpectralNormalization, GradientNormalization, BjorckGroupSort),
        *(Chain, Wasserstein, Hinge, NonSaturating, PointMasses, Funnels, Blurred, KerasFiles),
        *(Digits, EightGaussians, TwentyFiveGaussians, SwissRoll, FashionMnist, FileData),
        *(RandomFeatures, ModelFeatures),
        *(Dcgan, ResNet, Mlp, Adam, RMSProp, SGD, LinearDecay, CriticWarmup),
        *CONVENTIONS,
    )
}
for _cls in SHIPPED.values():
    gin.register(module="lipschitz")(_cls)

NO_DEFAULT: Any = inspect.Parameter.empty


@dataclasses.dataclass(frozen=True)
class Parameter:
    """A parameter's annotation, and its default as a gin value."""

    annotation: Any
    default: Any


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
    fields = dataclasses.fields(function) if dataclasses.is_dataclass(function) else ()
    shipped = {cls: Reference(name) for name, cls in SHIPPED.items()}
    factories: dict[str, Any] = {
        f.name: shipped[cls] for f in fields for cls in shipped if f.default_factory is cls
    }
    factories |= {f.name: [] for f in fields if f.default_factory is list}
    found = list(inspect.signature(constructor).parameters.values())
    if isinstance(function, type):
        del found[0]  # self
    return {
        p.name: Parameter(hints.get(p.name, Any), factories.get(p.name, p.default))
        for p in found
        if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
    }


def parameters(name: str) -> dict[str, Parameter]:
    """Returns the parameters of a configurable that can be bound."""
    return _parameters(target(name))


class Names:
    """Looks names up among the package's and those that imported modules have registered."""

    def __init__(self, without: Collection[str] = ()) -> None:
        """Leaves out the modules `without`, which other experiments in this process imported."""
        self._own = [
            full
            for full, entry in gin.config._REGISTRY.items()
            if full.removeprefix("lipschitz.") not in SHIPPED
            and not full.startswith("gin.")
            and getattr(entry.wrapped, "__module__", None) not in without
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


def create(name: str) -> Any:
    """Calls a configurable with the bindings that `bound` has set."""
    return gin.get_configurable(selector(name))()
