"""All the settings of one run, complete and with no scopes."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from lipschitz.config import catalogue
from lipschitz.config.plugins import Plugins, Source
from lipschitz.config.syntax import Reference, references, render, transform
from lipschitz.constraints.base import Constraint
from lipschitz.data.base import Dataset, DataSource
from lipschitz.data.scaling import as_dataset
from lipschitz.errors import InputError
from lipschitz.evaluation.settings import Evaluation
from lipschitz.training.devices import Devices
from lipschitz.training.settings import Training

_GIN_TYPES = (int, float, str, Path, Reference, type(None))
_datasets: dict[str, Dataset] = {}


def owner(key: str) -> str:
    """Returns the configurable that a key belongs to."""
    return key.rpartition(".")[0]


def plain(value: Any) -> Any:
    """Returns a value as it stands in a table: a number, or short text."""
    if isinstance(value, Reference):
        return value.name.rpartition(".")[2]
    if isinstance(value, Path):
        return value.name
    return value if isinstance(value, int | float | str) else render(value)


def in_effect(bound: Mapping[str, Any], roots: list[str]) -> dict[str, Any]:
    """Returns every value, defaults too, of `roots` and of the configurables that they refer to."""
    values: dict[str, Any] = {}

    def visit(name: str, parents: tuple[str, ...]) -> None:
        for parameter, spec in catalogue.parameters(name).items():
            key = f"{name}.{parameter}"
            value = bound.get(key, spec.default)
            if value is catalogue.NO_DEFAULT and name in catalogue.SHIPPED:
                raise InputError(f"{name} needs a value for {key}. Bind it.")
            if _is_gin_value(value):  # any other default is part of the module's code
                values[key] = value
            for other in references(values.get(key)):
                if other in (*parents, name):
                    raise InputError(f"{key} makes {other} a part of itself.", key)
                visit(other, (*parents, name))

    for root in roots:
        visit(root, ())
    return values


def _is_gin_value(value: Any) -> bool:
    leaves: list[Any] = []
    transform(value, leaves.append)
    return all(isinstance(leaf, _GIN_TYPES) for leaf in leaves)


def gin_lines(values: Mapping[str, Any], names: catalogue.Names, scope: str = "") -> list[str]:
    """Returns bindings as gin text."""
    prefix = f"{scope}/" if scope else ""
    return [
        f"{prefix}{names.spell(owner(key))}.{key.rpartition('.')[2]} = {render(value, names.spell)}"
        for key, value in values.items()
    ]


def relative_to(folder: Path, values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the values with each path as it is written in a gin file in `folder`."""

    def relative(value: Any) -> Any:
        if not isinstance(value, Path):
            return value
        try:
            return Path(os.path.relpath(value.resolve(), folder.resolve()))
        except ValueError:  # on another drive
            return value

    return transform(dict(values), relative)


@dataclasses.dataclass(frozen=True)
class RunSettings:
    """Values by "Configurable.parameter", and the modules that define the user's configurables."""

    values: dict[str, Any]
    plugins: Plugins

    @contextlib.contextmanager
    def applied(self) -> Iterator[tuple[Training, Evaluation]]:
        """Yields the settings as objects. Builders read their bindings while the block lasts."""
        with catalogue.bound(self.values):
            training = catalogue.create("Training")
            for name, kind in (("constraint", Constraint), ("data", DataSource)):
                if not isinstance(value := getattr(training, name), kind):
                    raise InputError(
                        f"Training.{name} is a {type(value).__name__}. It must be a subclass of "
                        f"lipschitz.{kind.__name__}.",
                        f"Training.{name}",
                    )
            yield training, catalogue.create("Evaluation")

    @property
    def devices(self) -> Devices:
        """Where the run trains."""
        return Devices.resolve(self.values["Training.devices"])

    @property
    def shaping(self) -> str:
        """A key that recipes share if they differ only in real numbers or length."""
        values = self.values.items()
        return render(
            {k: x for k, x in values if not isinstance(x, float) and k != "Training.steps"}
        )

    def part(self, key: str) -> dict[str, Any]:
        """Returns the value of `key`, and the values of all that it refers to."""
        return {key: self.values[key]} | in_effect(self.values, references(self.values[key]))

    def dataset(self) -> Dataset:
        """Returns the data, which is loaded once in a process for as long as the study lasts."""
        foreign = {k: v for k, v in self.values.items() if owner(k) not in catalogue.SHIPPED}
        shipped = self.values["Training.data"].name in catalogue.SHIPPED
        key = render(self.part("Training.data") | ({} if shipped else foreign))
        if key not in _datasets:
            with self.applied() as (training, _):
                _datasets[key] = as_dataset(training.data)
        return _datasets[key]

    def sources(self) -> dict[str, Source]:
        """Returns the local modules that this run uses."""
        names = {*map(owner, self.values), *references(self.values)}
        return self.plugins.used_by(catalogue.target(name).__module__ for name in names)


def loaded_datasets() -> dict[str, Dataset]:
    """Returns this process's data, to be handed to a worker or to be cleared."""
    return _datasets
