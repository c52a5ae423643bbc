"""Turns statements into checked bindings, and settles which of them hold.

In gin, `gp/X.weight = 10` beats a later `X.weight = 3` in silence. Here a later file, or the
command line, overrides every arm. Within one file the scoped binding holds, as in gin. Either way
there is a notice. A line of the user's that another one replaces by mistake is an error.
"""

import collections
import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

from lipschitz.config import constants, syntax, typecheck
from lipschitz.config.catalogue import Names
from lipschitz.config.overrides import require_deliberate
from lipschitz.config.syntax import Binding, Macro, Origin, Reference, references, render, transform
from lipschitz.errors import InputError, suggestion

_GRIDS = ("Study.conditions", "Sweep.grid", "Sweep.ranges")
_REQUIRED = Macro("gin.REQUIRED")


def checked(statements: Sequence[Binding], names: Names) -> list[Binding]:
    """Returns the bindings with macros filled in, full names, and values of the right type."""
    definitions = list(filter(None, map(_as_macro, statements)))
    macros = {macro.key: macro for macro in definitions}
    _require_none_lost([macro for macro in definitions if macro.value != _REQUIRED])
    statements = _without_required([x for x in statements if not _as_macro(x)])
    used: set[str] = set()

    def resolve(value: Any, origin: Origin, within: tuple[str, ...] = ()) -> Any:
        if isinstance(value, Macro):
            if value == _REQUIRED and within:
                raise InputError(f"%{within[-1]} is required. Bind it, as with -b.")
            if value.name not in macros and (constant := constants.find(value.name)):
                return constant.value
            if value.name not in macros or value.name in within:
                others = macros.keys() - {value.name}
                raise InputError(f"%{value.name} has no value. {suggestion(value.name, others)}")
            used.add(value.name)
            inner = (*within, value.name)
            return transform(macros[value.name].value, lambda x: resolve(x, origin, inner))
        if isinstance(value, Reference):
            if "/" in value.name:
                raise InputError(
                    f"{render(value)} has a scope, which would hide the arm's own. Scopes are for "
                    f"arms only: write @{value.name.rpartition('/')[2]}()."
                )
            name = names.find(value.name, shipped_only=origin.in_shipped_block)
            return Reference(name, value.call)
        return value

    def check(binding: Binding) -> Binding:
        origin = binding.origin
        try:
            key = names.find_key(binding.key, shipped_only=origin.in_shipped_block)
            value = transform(binding.value, lambda x: resolve(x, origin))
            value = typecheck.conform(key, value, origin.folder)
            if value and key in _GRIDS:
                value = _checked_grid(value, names, origin, key)
        except InputError as error:
            raise origin.error(error) from None
        if binding.scope and key.startswith("Study."):
            raise origin.error(f"{key} holds for the whole study. Remove {binding.scope}/.")
        return dataclasses.replace(binding, key=key, value=value)

    bindings = list(map(check, statements))
    for name in sorted(macros.keys() - used):
        homes = [binding.key for binding in bindings if binding.key.endswith(f".{name}")]
        fix = f"Did you mean {homes[0]}?" if homes else "A binding reads Name.parameter = value."
        if "/" in name:
            fix = "A macro's scope is only a part of its name. Scope the binding that uses it."
        raise macros[name].origin.error(f"{name} is a macro that nothing uses. {fix}")
    bindings = _with_implied_data(bindings)
    _require_none_lost(bindings)
    return bindings


def _as_macro(statement: Binding) -> Binding | None:
    """Returns a macro's definition under its whole name. Gin also has `NAME/macro.value = 1`."""
    if statement.scope and statement.key in ("macro.value", "gin.macro.value"):
        return dataclasses.replace(statement, scope="", key=statement.scope)
    if "." in statement.key:
        return None
    name = "/".join(filter(None, [statement.scope, statement.key]))
    return dataclasses.replace(statement, scope="", key=name)


def _without_required(statements: Sequence[Binding]) -> list[Binding]:
    """Checks that a later line gives a value to each setting that is %gin.REQUIRED."""
    for place, statement in enumerate(statements):
        later = (x for x in statements[place + 1 :] if x.scope in ("", statement.scope))
        if statement.value == _REQUIRED and statement.key not in (x.key for x in later):
            raise statement.origin.error(f"{statement.key} is required. Bind it, as with -b.")
    return [statement for statement in statements if statement.value != _REQUIRED]


def _replaces(later: Binding, earlier: Binding) -> bool:
    """Whether a later binding of the same key leaves nothing of an earlier one."""
    if later.scope == earlier.scope:
        return True
    in_one_file = later.origin.path is not None and later.origin.path == earlier.origin.path
    return not later.scope and not in_one_file


def _require_none_lost(bindings: Sequence[Binding]) -> None:
    """Checks that each binding which is replaced by another value is so on purpose."""
    by_key = collections.defaultdict(list)
    for binding in bindings:
        by_key[binding.key].append(binding)
    for rivals in by_key.values():
        for place, binding in enumerate(rivals):
            later = [other for other in rivals[place + 1 :] if _replaces(other, binding)]
            if later and later[-1].value != binding.value:
                winners = [other.origin for other in reversed(later)]
                require_deliberate(binding.origin, winners, f"{binding.key} is set again later")


def _with_implied_data(bindings: list[Binding]) -> list[Binding]:
    """Naming a file chooses it as the data, unless the experiment refers to FileData itself."""
    if "FileData" in references([binding.value for binding in bindings]):
        return bindings
    result = []
    for binding in bindings:
        varied = binding.key == "Study.conditions" and "'FileData.path'" in render(binding.value)
        if varied or binding.key == "FileData.path":
            result.append(
                dataclasses.replace(binding, key="Training.data", value=Reference("FileData"))
            )
        result.append(binding)
    return result


def _checked_grid(grid: Any, names: Names, origin: Origin, owner: str) -> Any:
    if isinstance(grid, list):
        return [_checked_grid(item, names, origin, owner) for item in grid]
    result = {}
    spellings: dict[str, str] = {}
    for written, values in grid.items():
        scope, slash, unscoped = written.rpartition("/")
        if scope and owner != "Study.conditions":
            raise InputError(f"{written!r} has a scope. Scope the whole sweep: ARM/Sweep.grid.")
        key = names.find_key(unscoped)
        if key.startswith(("Study.", "Sweep.")):
            raise InputError(f"{key} is no setting of a run, so it cannot be varied.")
        if (other := spellings.setdefault(scope + slash + key, written)) != written:
            raise InputError(f"{other!r} and {written!r} are the same setting. Keep one.")
        if not values:
            raise InputError(f"The grid of {key} is empty. Give at least one value.")
        if owner != "Sweep.ranges":
            values = [typecheck.conform(key, value, origin.folder) for value in values]
        result[scope + slash + key] = values
    return result


def arguments_of(name: str, lines: Sequence[str]) -> dict[str, Any]:
    """Returns the arguments that command-line bindings, and no others, give one configurable."""
    statements = [line for line in syntax.read(None, lines) if isinstance(line, Binding)]
    bindings = checked(statements, Names())
    for binding in bindings:
        if not binding.key.startswith(f"{name}."):
            raise binding.origin.error(f"Only bindings of {name} apply here.")
    return {binding.key.removeprefix(f"{name}."): binding.value for binding in bindings}


def settled(bindings: Iterable[Binding], arms: Sequence[str]) -> tuple[list[Binding], list[str]]:
    """Returns the bindings that are not overridden, in order, and notices for the user."""
    held: dict[tuple[str, str], Binding] = {}
    notices = []
    for binding in bindings:
        rivals = [] if binding.scope else [held.get((arm, binding.key)) for arm in arms]
        for rival in filter(None, rivals):
            name = f"{rival.scope}/{rival.key} = {render(rival.value)}"
            if not _replaces(binding, rival):
                notices.append(
                    f"{binding.origin}: the arm {rival.scope} keeps {name}, since a scoped binding "
                    "wins within one file."
                )
            else:
                del held[rival.scope, rival.key]
                if rival.value != binding.value:
                    notices.append(f"{binding.origin} replaces {name} ({rival.origin}).")
        held.pop((binding.scope, binding.key), None)
        shared = held.get(("", binding.key))
        own = shared and not shared.origin.is_suggestion and shared.value != binding.value
        if shared and own and binding.origin.is_suggestion:
            notices.append(
                f"{shared.origin} is overridden for the arm {binding.scope} by {binding.origin}. "
                "To keep it, put it below the include."
            )
        held[binding.scope, binding.key] = binding
    return list(held.values()), notices
