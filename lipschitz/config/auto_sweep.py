"""Spells `Sweep.auto` out as the ordinary bindings that it stands for.

Nothing else knows of that setting. So a study's replay holds the ranges themselves, and stays the
same study if a later release declares others.
"""

import dataclasses
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

from lipschitz.config import catalogue, typecheck
from lipschitz.config.overrides import may_override
from lipschitz.config.run_settings import RunSettings
from lipschitz.config.study_settings import require_range, rounded
from lipschitz.config.syntax import Binding, Reference, owner
from lipschitz.constraints.base import Constraint, Hyperparameter
from lipschitz.errors import InputError, defined_at

AUTO = "Sweep.auto"
RATES = {
    "Training.learning_rate": [2e-4, 1e-2, "log"],
    "Training.critic_learning_rate": [2e-4, 1e-2, "log"],
}
_FACTOR = 30  # each way from a value whose constraint declares no range


@dataclasses.dataclass(frozen=True)
class AutoSweep:
    """The automatic search of one arm.

    Attributes:
        arm: Its scope.
        held: The bindings that hold for it, by key.
        varied: The settings that its grid or a condition varies.
        settings: Its settings, but for those.
        names: What the experiment's names mean.
    """

    arm: str
    held: Mapping[str, Binding]
    varied: set[str]
    settings: RunSettings
    names: catalogue.Names

    def spelt_out(self) -> tuple[list[Binding], list[str]]:
        """Returns the arm's new bindings, and notices for the user."""
        with self.settings.applied() as (training, _):
            declared = dict(self._declared_ranges())
            values = self._published_recipe(training.constraint)
            rates = dict(RATES)
            if training.critic_only:
                del rates["Training.critic_learning_rate"]

        notices = []
        if not declared and type(training.constraint) is not Constraint:
            notices.append(
                f"{type(training.constraint).__name__} declares no hyperparameter to tune, so the "
                f"arm {self.arm} searches only its learning rates. To tune an argument of its "
                "own, write self.weight = self.hyperparameter(weight)."
            )
        ranges = {}
        for key, bounds in (declared | rates).items():
            if self._is_fixed(key):
                notices.append(f"{self.held[key].origin} fixes {key}, so it is not tuned.")
            elif key not in self.varied:
                ranges[key] = bounds
        if written := self.held.get("Sweep.ranges"):
            ranges |= written.value or {}
        origin = self.held[AUTO].origin
        bindings = [Binding(self.arm, key, value, origin) for key, value in values.items()]
        if written and written.scope:  # The new binding replaces that line, and so stands for it.
            origin = written.origin
        return [*bindings, Binding(self.arm, "Sweep.ranges", ranges or None, origin)], notices

    def _is_fixed(self, key: str) -> bool:
        """Whether the user has chosen a value, as opposed to a file that they only build on."""
        if key not in self.held or self.held[key].origin.is_suggestion:
            return False
        origin = self.held[key].origin
        return origin.is_on_command_line or not may_override(self.held[AUTO].origin, origin)

    def _declared_ranges(self) -> Iterator[tuple[str, list]]:
        """Yields those of the constraint, and of the constraints that it holds."""
        for name in dict.fromkeys(map(owner, self.settings.part("Training.constraint"))):
            if name == "Training" or not isinstance(link := catalogue.create(name), Constraint):
                continue
            for parameter in catalogue.parameters(name):
                key = f"{name}.{parameter}"
                number = _hyperparameter_of(link, parameter, self.settings.values.get(key))
                if number is None or number.search is False:
                    continue
                try:
                    yield key, _range_of(key, number)
                except InputError as error:
                    raise InputError(f"{defined_at(type(link))}{error}", AUTO) from None

    def _published_recipe(self, constraint: Constraint) -> dict[str, Any]:
        """Returns the optimizer and the loss, unless the experiment chooses them."""
        values = {}
        for part in ("optimizer", "loss"):
            key = f"Training.{part}"
            name = getattr(constraint, f"published_{part}")
            if key in self.held or key in self.varied:
                continue
            try:
                if not isinstance(name, str):
                    raise InputError("Give its name in quotes.")
                reference = Reference(self.names.find(name))
                value = typecheck.conform(key, reference, self.held[AUTO].origin.folder)
            except InputError as error:
                kind = type(constraint)
                raise InputError(
                    f"{defined_at(kind)}{kind.__name__}.published_{part} is {name!r}. {error}", AUTO
                ) from None
            if value != self.settings.values[key]:
                values[key] = value
        return values


def _hyperparameter_of(link: Constraint, parameter: str, value: Any) -> Hyperparameter | None:
    """Returns what an argument was declared as, under its own name or under another."""
    if hasattr(link, parameter):
        candidates = [getattr(link, parameter)]
    else:
        arguments = inspect.signature(type(link)).parameters
        others = (x for name, x in vars(link).items() if name not in arguments)
        candidates = [x for x in others if isinstance(x, Hyperparameter) and x == value]
    return next((x for x in candidates if isinstance(x, Hyperparameter)), None)


def _range_of(key: str, number: Hyperparameter) -> list:
    if number.search is not None:
        require_range(key, number.search)
        return list(number.search or ())
    if number <= 0:
        raise InputError(
            f"{key} is {number:g}, from which no range follows. Declare one with "
            "self.hyperparameter(value, search=(low, high))."
        )
    return [rounded(number / _FACTOR), rounded(number * _FACTOR), "log"]
