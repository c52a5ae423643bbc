"""All the settings of one run, complete and with no scopes."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from lipschitz.config import catalogue
from lipschitz.config.syntax import Reference, leaves, owner, references, render, transform
from lipschitz.constraints.base import Constraint
from lipschitz.data import seeds
from lipschitz.data.base import Dataset, DataSource
from lipschitz.data.known import KnownPair
from lipschitz.data.scaling import as_dataset
from lipschitz.effects import Affects, Mark
from lipschitz.errors import InputError
from lipschitz.evaluation.settings import Evaluation
from lipschitz.training.devices import Devices
from lipschitz.training.settings import Training

_GIN_TYPES = (int, float, str, Path, Reference, type(None))


def in_effect(bound: Mapping[str, Any], roots: list[str]) -> dict[str, Any]:
    """Returns every value, defaults too, of `roots` and of the configurables that they refer to."""
    values: dict[str, Any] = {}

    def visit(name: str, parents: tuple[str, ...]) -> None:
        for parameter, spec in catalogue.parameters(name).items():
            key = f"{name}.{parameter}"
            value = bound.get(key, spec.default)
            if value is catalogue.NO_DEFAULT and name in catalogue.SHIPPED:
                raise InputError(f"{name} needs a value for {key}. Bind it.")
            # A default that gin could not write is part of its module's code.
            if all(isinstance(leaf, _GIN_TYPES) for leaf in leaves(value)):
                values[key] = value
            for other in references(values.get(key)):
                if other in (*parents, name):
                    raise InputError(f"{key} makes {other} a part of itself.", key)
                visit(other, (*parents, name))

    for root in roots:
        visit(root, ())
    return values


def own_names(values: Mapping[str, Any]) -> set[str]:
    """Returns the user's configurables that some values belong to or refer to."""
    return {*map(owner, values), *references(values)} - catalogue.SHIPPED.keys()


@dataclasses.dataclass(frozen=True)
class RunSettings:
    """A run's settings.

    Attributes:
        values: Those in effect, by "Configurable.parameter".
        one_device: Whether the run has just one of `Training.devices`.
        split_by_seed: Whether its seed decides its training and test examples.
    """

    values: dict[str, Any]
    one_device: bool = False
    split_by_seed: bool = False

    def changed(self, values: Mapping[str, Any]) -> "RunSettings":
        """Returns these settings with some other values."""
        return dataclasses.replace(self, values={**self.values, **values})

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

    def affecting(self, *effects: Affects) -> dict[str, Any]:
        """Returns the values that have one of these effects, apart from neutral ones."""
        found = {}

        def visit(name: str, inherited: Affects) -> None:
            for key, value in self.values.items():
                if owner(key) == name and not self._is_neutral(key):
                    effect = catalogue.parameter(key).affects or inherited
                    if effect in effects:
                        found[key] = value
                    for other in references(value):
                        visit(other, effect)

        parts = references(self.values)
        for root in dict.fromkeys(map(owner, self.values)):
            if root not in parts:
                visit(root, Affects.SCORING if root == "Evaluation" else Affects.TRAINING)
        return found

    def _is_neutral(self, key: str) -> bool:
        parameter = catalogue.parameter(key)
        has_average = self.values.get("Training.generator_average") is not None
        if Mark.NEEDS_AVERAGE in parameter.marks and not has_average:
            return True
        return parameter.is_neutral(self.values[key])

    @property
    def devices(self) -> Devices:
        """Where the run trains."""
        return self.all_devices.one_of_them() if self.one_device else self.all_devices

    @property
    def all_devices(self) -> Devices:
        """What `Training.devices` names."""
        return Devices.resolve(self.values["Training.devices"], self.values["Training.runtime"])

    @property
    def fault(self) -> Any:
        """The class of its aggregation, if that is a faulty one."""
        kind = catalogue.target(self.values["Training.aggregation"].name)
        return kind if getattr(kind, "faulty", False) else None

    @property
    def structure(self) -> str:
        """A key that settings share if they differ only in real numbers, length or intervals."""
        values = self.affecting(Affects.TRAINING, Affects.TRACE, Affects.SCORING)
        return render({key: x for key, x in values.items() if not isinstance(x, float)})

    @property
    def files(self) -> list[Path]:
        """The files and folders that a worker reads. The data is not among them: it is sent."""
        data = self.part("Training.data")
        others = {key: value for key, value in self.values.items() if key not in data}
        return [leaf for leaf in leaves(others) if isinstance(leaf, Path)]

    @property
    def data_files(self) -> list[Path]:
        """The files and folders that the data's settings name."""
        return [leaf for leaf in leaves(self.part("Training.data")) if isinstance(leaf, Path)]

    @property
    def is_known_pair(self) -> bool:
        """Whether the data draws its examples, where other data holds them."""
        source = catalogue.target(self.values["Training.data"].name)
        return isinstance(source, type) and issubclass(source, KnownPair)

    def part(self, key: str) -> dict[str, Any]:
        """Returns the value of `key`, and the values of all that it refers to."""
        return {key: self.values[key]} | in_effect(self.values, references(self.values[key]))


class Datasets(dict[str, Dataset]):
    """The data that a command has loaded. Workers get a copy, so all runs see the same."""

    def of(self, settings: RunSettings) -> Dataset:
        """Returns a run's data, which is loaded on first use."""
        values = settings.part("Training.data")
        if own_names(values):  # then it may call any other configurable of the user's
            others = settings.affecting(Affects.TRAINING).items()
            values |= {key: x for key, x in others if owner(key) not in catalogue.SHIPPED}
        values = transform(values, lambda x: x.resolve() if isinstance(x, Path) else x)
        if (key := render([values, settings.split_by_seed])) not in self:
            with settings.applied() as (training, _):
                dataset = as_dataset(training.data)
                if settings.split_by_seed:
                    dataset = seeds.split_by_seed(training.data, dataset)
            self[key] = dataset
        return self[key]
