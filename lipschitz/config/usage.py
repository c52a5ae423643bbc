"""Accounts for every binding. One that no run uses is an error, or at least gets a notice."""

from collections.abc import Mapping, Sequence

from lipschitz.config import catalogue
from lipschitz.config.syntax import Binding, owner, references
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
    return listed - {"", *arms}


class Usage:
    """What the variants that were added make use of."""

    def __init__(self, written: Sequence[Binding]) -> None:
        """Takes all the bindings, overridden ones too."""
        self._written = written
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
        key, scope, name = binding.key, binding.scope, owner(binding.key)
        variants = [variant for variant in self._variants if scope in ("", variant.arm)]
        if any(key in variant.varied for variant in variants):
            return "a sweep or a condition sets it"
        if not scope and key in self._reached:
            return "every arm that uses it has its own value"
        if key in _OF_A_SWEEP:
            return _OF_A_SWEEP[key]
        if _needs_generator(key):
            return "on a known pair, only the critic trains and no samples are scored"
        why = f"the arm {scope} does not use {name}" if scope else f"no arm uses {name}"
        related = [b.value for b in self._written if not scope or b.scope in ("", scope)]
        defaults = [spec.default for spec in catalogue.parameters("Training").values()]
        if name not in references(related + defaults):
            raise binding.origin.error(
                f"{key} would change nothing, since {why}. "
                f"Bind a setting to @{name}(), or remove this line."
            )
        return why
