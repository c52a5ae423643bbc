"""The arms that `compare` is asked for: shipped ones by name, and the user's own."""

import dataclasses
import inspect
import keyword
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lipschitz import shipped_files
from lipschitz.config import catalogue, python_bindings, syntax
from lipschitz.config.capture import Captured
from lipschitz.config.plugins import Plugins
from lipschitz.config.syntax import Binding, Import, Reference
from lipschitz.constraints.base import Constraint
from lipschitz.constraints.chain import Chain
from lipschitz.errors import InputError, suggestion

DEFAULT = ("clipping", "gp", "one_sided_gp")


@dataclasses.dataclass(frozen=True)
class Arm:
    """An arm, with the bindings that it needs beyond its shipped block, if it has one."""

    name: str
    bindings: Sequence[str | dict[str, Any]] = ()
    is_own: bool = False

    @property
    def block(self) -> str:
        """The shipped file that defines it, unless it is the user's own."""
        return f"constraints/{self.name}.gin"


def arms_for(constraints: Sequence[Any]) -> list[Arm]:
    """Returns the shipped arms among `constraints`, or else the default ones, and the user's own.

    Args:
        constraints: Each a shipped arm's name, the path of a .py file, a class or an object.
    """
    found = [arm for constraint in constraints for arm in _arms_of(constraint)]
    shipped = [arm for arm in found if not arm.is_own] or [Arm(name) for name in DEFAULT]
    arms = shipped + [arm for arm in found if arm.is_own]
    names = [arm.name for arm in arms]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Two arms would be called {name}. Give each constraint once.")
    return arms


def _shipped() -> dict[str, type]:
    """Returns the constraint of each shipped arm, by the arm's name."""
    found = {}
    for path in sorted((shipped_files.BLOCKS / "constraints").glob("*.gin")):
        for line in syntax.read(path):
            if isinstance(line, Binding) and line.key == "Training.constraint":
                found[line.scope] = catalogue.SHIPPED[line.value.name]
    return found


def _arms_of(constraint: Any) -> Iterator[Arm]:
    if isinstance(constraint, Path) or str(constraint).endswith(".py"):
        yield from _arms_in(Path(constraint).expanduser())
    elif isinstance(constraint, str):
        if constraint not in (shipped := _shipped()):
            fix = suggestion(constraint, shipped)
            raise InputError(f"No shipped constraint is called {constraint!r}. {fix}")
        yield Arm(constraint)
    else:
        yield _arm_of_code(constraint)


def _arm_of_code(constraint: Any) -> Arm:
    """An object's arguments are kept, and so not tuned, where they differ from the defaults."""
    kind = constraint if inspect.isclass(constraint) else type(constraint)
    if not issubclass(kind, Constraint):
        raise InputError(f"{kind.__name__} is no subclass of lipschitz.Constraint.")
    blocks = [name for name, other in _shipped().items() if other is kind]
    shipped = min(blocks, key=lambda name: name != kind.__name__.lower(), default=None)
    if isinstance(constraint, Chain):  # The shipped chain has other links.
        shipped = None
    name = shipped or _own_name(kind)
    bindings: dict[str, Any] = {}
    if not shipped:
        bindings[f"{name}/Training.constraint"] = kind
    if constraint is not kind:
        bindings |= _changed_arguments(name, constraint)
    return Arm(name, [bindings], is_own=not shipped)


def _changed_arguments(arm: str, constraint: Constraint) -> dict[str, Any]:
    """Returns the bindings of an object's arguments that differ from its class's defaults."""
    bindings: dict[str, Any] = {}
    kind = type(constraint)
    arguments = python_bindings.arguments_of(arm, constraint)
    if isinstance(constraint, Chain):
        arguments["constraints"] = links = [type(link) for link in constraint.constraints]
        if len(set(links)) < len(links):
            raise InputError("A Chain has one class twice, and an arm has one of each class.")
        for link in constraint.constraints:
            bindings |= _changed_arguments(arm, link)
    defaults = inspect.signature(kind).parameters
    for parameter, value in arguments.items():
        if not np.array_equal(value, defaults[parameter].default):
            bindings[f"{arm}/{kind.__name__}.{parameter}"] = value
    return bindings


def _arms_in(path: Path) -> list[Arm]:
    """Imports a file for a moment, and returns an arm for each constraint that it defines."""
    if not path.is_file() or path.suffix != ".py":
        raise InputError(f"{path} is not a Python file. Name the .py file with your constraint.")
    module = path.stem
    if not module.isidentifier() or keyword.iskeyword(module):
        raise InputError(
            f"Python cannot import a file called {path.name}. Rename it, with only letters, digits "
            "and underscores, as in my_constraint.py."
        )
    line = syntax.import_line(module, path.absolute().parent)
    imports = [x for x in syntax.read(None, [line]) if isinstance(x, Import)]
    try:
        with Plugins.find(imports, Captured()).install():
            kinds = {x: catalogue.registered_name(x) for x in catalogue.constraints_in(module)}
    except InputError as error:
        raise InputError(str(error).removeprefix(f"{imports[0].origin}: ")) from error.__cause__
    if not kinds:
        raise InputError(f"{path} defines no subclass of lipschitz.Constraint.")
    arms = []
    for kind, registered in kinds.items():
        if registered is None:
            raise InputError(f"{path}: a shipped class is called {kind.__name__}. Rename yours.")
        name = _own_name(kind)
        binding = f"{name}/Training.constraint = {syntax.render(Reference(registered))}"
        arms.append(Arm(name, [line, binding], is_own=True))
    return arms


def _own_name(kind: type) -> str:
    """Returns "my_gp" for MyGP, and "own_r1" for a class whose name a shipped arm has."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", kind.__name__)
    name = words.lower()
    return f"own_{name}" if name in _shipped() else name
