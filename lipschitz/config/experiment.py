"""An experiment file, read and checked: its arms, conditions and sweeps."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from lipschitz import shipped_files
from lipschitz.config import bindings as rules
from lipschitz.config import catalogue, syntax, typecheck
from lipschitz.config.plugins import Plugins
from lipschitz.config.run_settings import (
    RunSettings,
    gin_lines,
    in_effect,
    loaded_datasets,
    owner,
    plain,
    relative_to,
)
from lipschitz.config.study_settings import Study, Sweep, require_few_runs
from lipschitz.config.syntax import Binding, Import
from lipschitz.config.usage import Usage, scopes_left_out
from lipschitz.config.variant import Variant
from lipschitz.errors import InputError, from_user_code, suggestion
from lipschitz.terminal import say
from lipschitz.text import assignments

Point = Mapping[str, Any]


class Experiment:
    """Reads a gin file and command-line bindings. Only `load_data` loads the data.

    Attributes:
        name: The file's name without its extension.
        study: The study's own settings.
        conditions: The bindings of each condition, by its label; {"": {}} if there are none.
        sweeps: The points that each arm is tuned over; none for an arm that is not tuned.
        notices: What the user should know about bindings that do not hold.
    """

    def __init__(self, experiment: str | Path, bindings: Sequence[str] = ()) -> None:
        self.path = shipped_files.find_experiment(experiment)
        self.name = self.path.stem
        statements = list(syntax.read(self.path, bindings))
        self.plugins = Plugins.find([line for line in statements if isinstance(line, Import)])
        self.plugins.load()
        loaded_datasets().clear()
        self.names = catalogue.Names(without=self.plugins.strangers)
        self._all = rules.checked([x for x in statements if isinstance(x, Binding)], self.names)

        self._held = self._all
        if not any(binding.key == "Study.arms" for binding in self._all):
            raise InputError(
                f"{self.path} does not say what to compare. Add a line such as: Study.arms = ['gp']"
            )
        with self.blaming(""):
            self.study = Study(**self._arguments("", "Study"))
            self.conditions = _labelled(self.study.condition_points())
        self._held, self.notices = rules.settled(self._all, self.study.arms)
        left_out = scopes_left_out(self._all, self.study.arms)
        for scope in dict.fromkeys(b.scope for b in self._held if b.scope in left_out):
            self.notices.append(f"{scope} is not in Study.arms, and does not run.")
        self._held = [binding for binding in self._held if binding.scope not in left_out]
        self.sweeps = {arm: self._sweep(arm) for arm in self.study.arms}
        with self.blaming(""):
            require_few_runs(self._run_count(), "Study.seeds")
        self._idle = self._account_for_bindings(left_out)

    def announce(self) -> None:
        """Prints the notices."""
        for notice in self.notices:
            say(f"Note: {notice}")

    def recipe(self, arm: str, varied: Point) -> RunSettings:
        """Returns the settings of an arm, under a condition's and a sweep point's bindings."""
        bound = {key: binding.value for key, binding in self.bindings(arm).items()} | dict(varied)
        if "Training.constraint" not in bound:
            scopes = {b.scope for b in self._all if b.key == "Training.constraint"} - {""}
            raise InputError(
                f"The arm {arm} has no constraint. Include its block, or bind "
                f"{arm}/Training.constraint. {suggestion(arm, scopes) if scopes else ''}".strip(),
                "Study.arms",
            )
        # A user's configurable that nothing refers to may be called by their other code.
        mentioned = set(syntax.references([binding.value for binding in self._all]))
        helpers = sorted(set(map(owner, bound)) - mentioned - catalogue.SHIPPED.keys())
        return RunSettings(in_effect(bound, ["Training", "Evaluation", *helpers]), self.plugins)

    def variants(self, arm: str) -> Iterator[Variant]:
        """Yields an arm in each of its conditions, at each of its sweep points."""
        for label, condition in self.conditions.items():
            own = {
                key.rpartition("/")[2]: value
                for scope in ("", arm)
                for key, value in condition.items()
                if key.rpartition("/")[0] == scope
            }
            for point in self.sweeps[arm] or [{}]:
                with self.blaming(arm, own | point):
                    recipe = self.recipe(arm, own | point)
                yield Variant(arm, label, point, own | point, recipe)

    def all_variants(self) -> list[Variant]:
        """Returns the variants of every arm."""
        return [variant for arm in self.study.arms for variant in self.variants(arm)]

    def load_data(self) -> None:
        """Reads and splits the data of every variant, so that a fault in it shows at once."""
        for variant in self.all_variants():
            with self.blaming(variant.arm, variant.varied):
                _ = variant.recipe.dataset().splits

    def distinct_steps(self) -> list[Variant]:
        """Returns one variant for each set of those that differ only in real numbers or length."""
        distinct: dict[tuple[str, str], Variant] = {}
        for variant in self.all_variants():
            distinct.setdefault((variant.arm, variant.recipe.shaping), variant)
        return list(distinct.values())

    def bindings(self, arm: str) -> dict[str, Binding]:
        """Returns the bindings that hold for an arm, by key."""
        return {b.key: b for scope in ("", arm) for b in self._held if b.scope == scope}

    @contextlib.contextmanager
    def blaming(self, arm: str, varied: Point | None = None) -> Iterator[None]:
        """Restates an error in the block as bad input, at the line that is to blame."""
        try:
            yield
        except Exception as cause:
            error = from_user_code(cause, f"Setting up the arm {arm}")
            bindings, setting = self.bindings(arm), error.setting or ""
            if setting in (varied or {}):
                swept = any(setting in point for point in self.sweeps[arm])
                grids = ["Sweep.ranges", "Sweep.grid"] if swept else ["Study.conditions"]
                setting = next(k for k in grids if k in bindings and bindings[k].value)
            where = bindings[setting].origin if setting in bindings else self.path
            raise InputError(f"{where}: {error}") from None

    def gin_text(self, folder: Path) -> str:
        """Returns one file, for `folder`, that replays the study, with the defaults spelt out."""
        shared: dict[str, Any] = {}
        for variant in self.all_variants():
            given = self.bindings(variant.arm).keys() | variant.varied.keys()
            shared |= {k: value for k, value in variant.recipe.values.items() if k not in given}
        live = [binding for binding in self._held if binding not in self._idle]
        shared |= {binding.key: binding.value for binding in live if not binding.scope}
        order = {"Study": 0, "Sweep": 1, "Training": 2}
        shared = dict(sorted(shared.items(), key=lambda x: (order.get(owner(x[0]), 3), x[0])))
        groups = [list(dict.fromkeys(f"import {line.module}" for line in self.plugins.imports))]
        groups.append(gin_lines(relative_to(folder, shared), self.names))
        for arm in self.study.arms:
            own = {binding.key: binding.value for binding in live if binding.scope == arm}
            groups.append(gin_lines(relative_to(folder, own), self.names, arm))
        return "\n\n".join("\n".join(lines) for lines in groups if lines) + "\n"

    def _arguments(self, arm: str, name: str) -> dict[str, Any]:
        bindings = self.bindings(arm).values()
        return {b.key.rpartition(".")[2]: b.value for b in bindings if owner(b.key) == name}

    def _sweep(self, arm: str) -> list[dict[str, Any]]:
        with self.blaming(arm):
            sweep = Sweep(**self._arguments(arm, "Sweep"))
            points = sweep.points()
            for key in {key for point in points for key in point}:
                if any({key, f"{arm}/{key}"} & point.keys() for point in self.conditions.values()):
                    raise InputError(f"{key} is both a condition and swept.", "Study.conditions")
            whole = {key for key in sweep.ranges or {} if typecheck.takes_whole_numbers(key)}
        rounded = [{k: round(v) if k in whole else v for k, v in p.items()} for p in points]
        return list({syntax.render(point): point for point in rounded}.values())

    def _run_count(self) -> int:
        tuning = sum(map(len, self.sweeps.values())) * len(self.study.seeds_for("tune"))
        confirming = len(self.study.arms) * len(self.study.seeds_for("confirm"))
        return len(self.conditions) * (tuning + confirming)

    def _account_for_bindings(self, left_out: set[str]) -> list[Binding]:
        """Constructs every run's settings, and returns the bindings that none of them uses."""
        usage = Usage(self._all)
        for variant in self.all_variants():
            with self.blaming(variant.arm, variant.varied):
                usage.add(variant, self.bindings(variant.arm))
        with self.blaming(""):
            for key in dict.fromkeys(key for point in self.conditions.values() for key in point):
                if key.rpartition("/")[0] not in left_out:
                    usage.require_reached(key)
        idle = list(filter(usage.is_idle, self._held))
        for binding in idle:
            if not binding.origin.in_shipped_block:  # a suggestion, which one may move on from
                self.notices.append(f"{binding.origin} has no effect: {usage.excuse(binding)}.")
        return idle


def _labelled(conditions: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Labels conditions by what all arms share in them, and numbers those that this confuses."""
    labels = [
        assignments({key: plain(value) for key, value in condition.items() if "/" not in key})
        for condition in conditions
    ]
    if len(set(labels)) < len(labels):
        labels = [f"{label} ({number})".strip() for number, label in enumerate(labels, 1)]
    return dict(zip(labels, conditions, strict=True))
