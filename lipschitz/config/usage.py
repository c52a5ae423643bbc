"""Accounts for every binding. One that no run uses is an error, unless that is on purpose."""

import itertools
from collections.abc import Mapping, Sequence

from lipschitz.config import catalogue
from lipschitz.config.overrides import require_deliberate
from lipschitz.config.syntax import Binding, Origin, owner, references
from lipschitz.config.variant import Variant
from lipschitz.effects import Mark
from lipschitz.errors import InputError, suggestion

# Settings that need a sweep, and why they have no effect without it.
_OF_A_SWEEP = {
    "Sweep.trials": "it counts the points of Sweep.ranges, and applies to none",
    "Sweep.widen": "it extends Sweep.grid or Sweep.ranges, and applies to neither",
    "Sweep.halving": "it shortens the trials of Sweep.grid or Sweep.ranges, and applies to neither",
    "Sweep.rungs": "it counts the lengths of Sweep.halving, and applies to none",
}


def _needs_generator(key: str) -> bool:
    return Mark.NEEDS_GENERATOR in catalogue.parameter(key.rpartition("/")[2]).marks


def scopes_left_out(written: Sequence[Binding], arms: Sequence[str]) -> set[str]:
    """Returns the scopes that are no arm, but that a shipped block or an overridden list names."""
    listed = {arm for binding in written if binding.key == "Study.arms" for arm in binding.value}
    listed |= {binding.scope for binding in written if binding.origin.in_shipped_block}
    for binding in written:
        if binding.scope and binding.scope not in listed:
            raise binding.origin.error(
                f"The scope {binding.scope} is no arm of this study. "
                f"{suggestion(binding.scope, arms)} A new arm must be added to Study.arms."
            )
    left_out = listed - {"", *arms}
    lists = [binding.origin for binding in written if binding.key == "Study.arms"]
    for binding in written:
        if binding.scope in left_out:
            require_deliberate(binding.origin, lists[-1:], f"{binding.scope} is not in Study.arms")
    return left_out


class Usage:
    """What the variants that were added make use of."""

    def __init__(self, written: Sequence[Binding]) -> None:
        """Takes all the bindings, overridden ones too."""
        self._written = written
        self._defaults = {
            f"{name}.{parameter}": spec.default
            for name in catalogue.SHIPPED
            for parameter, spec in catalogue.parameters(name).items()
        }
        self._variants: list[Variant] = []
        self._used: set[tuple[str, str]] = set()  # scope and key
        self._reached: set[str] = set()

    def add(self, variant: Variant, bindings: Mapping[str, Binding]) -> None:
        """Constructs a variant's settings. `bindings` are those that hold for its arm."""
        with variant.settings.applied() as (training, _):
            keys = set(variant.settings.values)
            idle = set(filter(_needs_generator, keys)) if training.critic_only else set()
        keys -= idle
        for key in variant.point.keys() - keys:
            raise InputError(
                f"The arm {variant.arm} does not use {key if key in idle else owner(key)}, so "
                f"sweeping {key} would change nothing. Scope the sweep: ARM/Sweep.grid.",
                key,
            )
        self._variants.append(variant)
        self._reached |= keys | {f"{variant.arm}/{key}" for key in keys}
        if "Sweep.ranges" in bindings and bindings["Sweep.ranges"].value:
            keys.add("Sweep.trials")
        if variant.point:
            keys |= {"Sweep.widen", "Sweep.halving"}
            keys |= {"Sweep.rungs"} if "Sweep.halving" in bindings else set()
        self._used |= {
            (bindings[key].scope, key) for key in (keys - variant.varied.keys()) & bindings.keys()
        }

    def require_reached(self, key: str) -> None:
        """Checks that a condition's key, which may have a scope, changes some run."""
        if key not in self._reached:
            name = key if _needs_generator(key) else owner(key)
            raise InputError(
                f"No arm uses {name}, so {key} would change nothing.", "Study.conditions"
            )

    def is_idle(self, binding: Binding) -> bool:
        """Whether a binding that holds reaches no run."""
        planning = owner(binding.key) in ("Study", "Sweep") and binding.key not in _OF_A_SWEEP
        return not planning and (binding.scope, binding.key) not in self._used

    def why_idle(self, binding: Binding) -> str:
        """Returns why an idle binding has no effect, or raises InputError if it is a slip."""
        key = binding.key
        variants = [variant for variant in self._variants if binding.scope in ("", variant.arm)]
        if any(key in variant.varied for variant in variants):
            why = "a sweep or a condition sets it"
            deciding = {key}
        elif not binding.scope and key in self._reached:
            why = "every arm that uses it has its own value"
            deciding = {key}
        elif key in _OF_A_SWEEP:
            why = _OF_A_SWEEP[key]
            deciding = {"Sweep.grid", "Sweep.ranges", "Sweep.halving", key}
        elif _needs_generator(key):
            return "on a known pair, only the critic trains and no samples are scored"
        else:
            why = self._why_unused(binding)
            deciding = self._keys_leading_to(owner(key))
        winners = [x.origins[k] for x in variants for k in sorted(deciding) if k in x.origins]
        if key in _OF_A_SWEEP:  # a sweep that is there takes nothing away
            winners = [origin for origin in winners if self._switches_off(origin, key)]
        require_deliberate(binding.origin, winners + self._narrowing(binding), why)
        return why

    def _why_unused(self, binding: Binding) -> str:
        scope = binding.scope
        name = owner(binding.key)
        why = f"the arm {scope} does not use {name}" if scope else f"no arm uses {name}"
        related = [b.value for b in self._written if not scope or b.scope in ("", scope)]
        defaults = [spec.default for spec in catalogue.parameters("Training").values()]
        if name not in references(related + defaults):
            raise binding.origin.error(
                f"{binding.key} would change nothing, since {why}. "
                f"Bind a setting to @{name}(), or remove this line."
            )
        return why

    def _keys_leading_to(self, name: str) -> set[str]:
        """Returns the settings through which a configurable would be used, but for other lines."""
        values = [*self._defaults.items(), *((b.key, b.value) for b in self._written)]
        keys: set[str] = set()
        names = {name}
        while new := {key for key, value in values if names & {*references(value)}} - keys:
            keys |= new
            names |= set(map(owner, new))
        return keys

    def _switches_off(self, origin: Origin, key: str) -> bool:
        """Whether a line empties a part of a sweep, or gives an arm its own value of `key`."""
        return any(b.origin == origin and (b.key == key or not b.value) for b in self._written)

    def _narrowing(self, binding: Binding) -> list[Origin]:
        """Returns the lines that replaced the arms, the conditions or a sweep.

        The runs that those have removed may have used the binding.
        """
        found = []
        for key in ("Study.arms", "Study.conditions", "Sweep.grid", "Sweep.ranges"):
            lines = [other for other in self._written if other.key == key]
            for earlier, later in itertools.combinations(lines, 2):
                if later.scope in ("", earlier.scope) and _drops_from(later, earlier, binding):
                    found.append(later.origin)
        return found


def _drops_from(later: Binding, earlier: Binding, idle: Binding) -> bool:
    """Whether a new list of arms, or a new grid, lacks something that may have used a binding."""
    if later.key == "Study.arms":
        return not idle.scope and not set(earlier.value) <= set(later.value)
    return later.value != earlier.value
