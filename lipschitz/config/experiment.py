"""An experiment file, read, checked and resolved into the settings of each of its runs."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lipschitz import shipped_files
from lipschitz.config import bindings as rules
from lipschitz.config import catalogue, python_bindings, syntax, typecheck, usage
from lipschitz.config.auto_sweep import AUTO, AutoSweep
from lipschitz.config.capture import Captured
from lipschitz.config.plugins import Plugins
from lipschitz.config.python_bindings import Bindings
from lipschitz.config.run_settings import Datasets, RunSettings, in_effect
from lipschitz.config.study_settings import Study, Sweep, as_grids, require_few_runs
from lipschitz.config.syntax import Binding, Import, Origin, located, owner, plain_values
from lipschitz.config.variant import Variant
from lipschitz.data.tasks import task_for
from lipschitz.errors import InputError, blaming_input, suggestion
from lipschitz.evaluation.evaluator import scorers_for
from lipschitz.evaluation.scorer import Scorer
from lipschitz.terminal import say
from lipschitz.text import assignments

Point = dict[str, Any]


@contextlib.contextmanager
def read_experiment(name: str | Path, bindings: Bindings = ()) -> Iterator["Experiment"]:
    """Reads a gin file and command-line bindings. Plugins stay imported until the block ends."""
    path = shipped_files.find_experiment(name)
    captured = Captured()
    statements = list(syntax.read(path, python_bindings.as_lines(bindings, captured)))
    bound = [line for line in statements if isinstance(line, Binding)]
    captured.add_mentioned(bound)
    plugins = Plugins.find([line for line in statements if isinstance(line, Import)], captured)
    with plugins.install():
        yield Experiment(path, bound, plugins)


class Experiment:
    """What `read_experiment` yields. Making one does not load the data.

    Attributes:
        study: The study's own settings.
        conditions: The bindings of each condition, by its label; {"": {}} if there are none.
        sweeps: What each arm is tuned over.
        variants: Each arm in each condition, at each point of its sweep.
        bindings: The bindings that hold and that some run uses.
        idle: Those that hold, and that no run uses.
        notices: What the user should know about the others.
        is_rehearsed: Whether the user's code has been tried, so that `plugins` knows what it reads.
    """

    def __init__(self, path: Path, statements: list[Binding], plugins: Plugins) -> None:
        self.path, self.plugins, self.names = path, plugins, catalogue.Names()
        self.datasets = Datasets()
        self.is_rehearsed = False
        self._written = self.bindings = rules.checked(statements, self.names)
        if "Study.arms" not in self._bindings_of(""):
            raise InputError(
                f"{path} does not say what to compare. Add a line such as: Study.arms = ['gp']"
            )
        with self._located(""):
            self.study = Study(**self._arguments("", "Study"))
            self.conditions = _labelled(self.study.condition_points())

        held, self.notices = rules.settled(self._written, self.study.arms)
        left_out = usage.scopes_left_out(self._written, self.study.arms)
        for scope in dict.fromkeys(b.scope for b in held if b.scope in left_out):
            self.notices.append(f"{scope} is not in Study.arms, and does not run.")
        self.bindings = [binding for binding in held if binding.scope not in left_out]

        if self.study.threshold is not None and "Study.select_by" not in self._bindings_of(""):
            self.notices.append(
                f"Study.threshold is taken as a value of {self.study.select_by}, since "
                "Study.select_by is not bound."
            )
        self._require_known_labels(left_out)
        self._spell_out_auto_sweeps()
        self.sweeps = {arm: self._sweep(arm) for arm in self.study.arms}
        self.variants: list[Variant] = []
        for arm, points in self._points().items():
            for label in self.conditions:
                for point in points or [{}]:
                    self.variants.append(self._variant(arm, label, point))
        self._drop_idle_bindings(left_out)
        if self.study.devices_per_run == 1:
            self.give_each_run_one_device()

    def why_not_one_device(self) -> str:
        """Returns why the runs cannot have one device each, or ""."""
        for variant in self.variants:
            if fault := variant.settings.fault:
                return f"{fault.__name__} is a fault of several replicas, which one would erase"
            if not (devices := variant.settings.all_devices).are_local:
                return f"the devices {str(devices)!r} are not all in this machine"
            if devices.owned_by_one_process:
                return "TensorFlow takes a whole TPU, and only the runtime 'jax' takes one chip"
        return ""

    def give_each_run_one_device(self) -> None:
        """Changes the variants so that each device can take runs of its own."""
        with self._located(""):
            if reason := self.why_not_one_device():
                raise InputError(
                    f"Study.devices_per_run cannot be 1, since {reason}. Bind 'all'.",
                    "Study.devices_per_run",
                )
        self.variants = [
            dataclasses.replace(x, settings=dataclasses.replace(x.settings, one_device=True))
            for x in self.variants
        ]

    def announce(self) -> None:
        """Prints the notices."""
        for notice in self.notices:
            say(f"Note: {notice}")

    def inputs(self) -> list[Path]:
        """Returns the gin files, the user's modules, and the files that they or settings name."""
        named = [variant.settings.values for variant in self.variants]
        return [
            *(binding.origin.path for binding in self._written if binding.origin.path),
            *(source.folder / source.path for source in self.plugins.sources.values()),
            *(x.path for x in self.plugins.seen.copy().reads if x.path and x.path.is_file()),
            *(leaf for leaf in syntax.leaves(named) if isinstance(leaf, Path)),
        ]

    def scorers(self, variant: Variant) -> dict[str, Scorer]:
        """Returns the scorers of a variant's runs, by name. It loads the data."""
        with variant.checking(), variant.settings.applied() as (training, evaluation):
            task = task_for(training.data, self.datasets.of(variant.settings))
            return scorers_for(task, evaluation)

    def first_variants(self) -> list[Variant]:
        """Returns the first variant of each arm."""
        return [next(x for x in self.variants if x.arm == arm) for arm in self.study.arms]

    def distinct_steps(self) -> list[Variant]:
        """Returns one variant for each set of those that differ only in real numbers or length."""
        distinct: dict[tuple[str, str], Variant] = {}
        for variant in self.variants:
            distinct.setdefault((variant.arm, variant.settings.structure), variant)
        return list(distinct.values())

    def load_data(self) -> None:
        """Reads and splits the data of every variant, so that a fault in it shows at once."""
        for variant in self.variants:
            with variant.checking():
                _ = self.datasets.of(variant.settings).splits

    def _bindings_of(self, arm: str) -> dict[str, Binding]:
        return {b.key: b for scope in ("", arm) for b in self.bindings if b.scope == scope}

    def _origins(self, arm: str) -> dict[str, Origin]:
        return {key: binding.origin for key, binding in self._bindings_of(arm).items()}

    def _located(self, arm: str) -> contextlib.AbstractContextManager:
        return located(self._origins(arm), self.path)

    def _arguments(self, arm: str, name: str) -> dict[str, Any]:
        bindings = self._bindings_of(arm).values()
        return {b.key.rpartition(".")[2]: b.value for b in bindings if owner(b.key) == name}

    def _require_known_labels(self, left_out: set[str]) -> None:
        for arm in (self.study.labels or {}).keys() - {*self.study.arms, *left_out}:
            with self._located(""):
                fix = suggestion(arm, self.study.arms)
                raise InputError(
                    f"Study.labels names {arm}, which is no arm. {fix}", "Study.labels"
                )

    def _spell_out_auto_sweeps(self) -> None:
        """Replaces `Sweep.auto` by the bindings that it stands for."""
        added: list[Binding] = []
        for arm in self.study.arms:
            sweep = self._arguments(arm, "Sweep")
            if not sweep.get("auto") or sweep.get("like") not in (None, arm):
                continue
            grids = as_grids(sweep.get("grid"))
            first = {key: values[0] for key, values in grids[0].items()}
            first |= self._condition_of(arm, next(iter(self.conditions)))
            varied = {key for grid in grids for key in grid}
            varied |= {key for label in self.conditions for key in self._condition_of(arm, label)}
            with self._located(arm), blaming_input(f"Setting up the arm {arm}", own_parts=True):
                settings = self._settings(arm, first)
                auto = AutoSweep(arm, self._bindings_of(arm), varied, settings, self.names)
                bindings, notices = auto.spelt_out()
            added += bindings
            self.notices += [notice for notice in notices if notice not in self.notices]
        replaced = {(binding.scope, binding.key) for binding in added}
        kept = [b for b in self.bindings if b.key != AUTO and (b.scope, b.key) not in replaced]
        self.bindings = kept + added
        self._written = self._written + added

    def _sweep(self, arm: str) -> Sweep:
        with self._located(arm):
            sweep = Sweep(**self._arguments(arm, "Sweep"))
            if sweep.like in (None, arm):  # an unscoped `like` also reaches the arm that it names
                return dataclasses.replace(sweep, like=None)
            own = {b.key for b in self.bindings if b.scope == arm and b.value}
            if own & {"Sweep.grid", "Sweep.ranges"}:
                raise InputError(f"{arm} has both Sweep.like and a search. Keep one.", "Sweep.like")
            return Sweep(like=sweep.like)

    def _points(self) -> dict[str, list[Point]]:
        """Returns the points that each arm may end up at, unless they make too many runs."""
        searched = {arm: self._search(arm) for arm in self.study.arms}
        tuning = sum(map(len, searched.values())) * len(self.study.seeds_for("tune"))
        confirming = len(searched) * len(self.study.seeds_for("confirm"))
        with self._located(""):
            require_few_runs(len(self.conditions) * (tuning + confirming), "Study.seeds")
        return {
            arm: self._inherited(arm, searched) if self.sweeps[arm].like else points
            for arm, points in searched.items()
        }

    def _inherited(self, arm: str, searched: dict[str, list[Point]]) -> list[Point]:
        """Returns the other arm's points, less what this arm does not use or binds itself."""
        other = str(self.sweeps[arm].like)
        own = {b.key for b in self.bindings if b.scope == arm and not b.origin.in_shipped_block}
        with self._located(arm):
            if not searched.get(other):
                tuned = [name for name, points in searched.items() if points]
                raise InputError(
                    f"Sweep.like names {other}, which is no arm that has a search of its own. "
                    + suggestion(other, tuned),
                    "Sweep.like",
                )
            points = []
            for point in searched[other]:
                free = {key: value for key, value in point.items() if key not in own}
                used = self._settings(arm, free).values
                points.append({key: value for key, value in free.items() if key in used})
            if not all(points):
                raise InputError(
                    f"The arm {arm} takes none of the settings that {other} tunes. Remove "
                    "Sweep.like.",
                    "Sweep.like",
                )
        return _distinct(points)

    def _search(self, arm: str) -> list[Point]:
        with self._located(arm):
            points = (sweep := self.sweeps[arm]).points()
            for key in {key for point in points for key in point}:
                if any({key, f"{arm}/{key}"} & point.keys() for point in self.conditions.values()):
                    raise InputError(f"{key} is both a condition and swept.", "Study.conditions")
        whole = {key for key in sweep.ranges or {} if typecheck.takes_whole_numbers(key)}
        rounded = [{k: round(v) if k in whole else v for k, v in p.items()} for p in points]
        return _distinct(rounded)

    def _condition_of(self, arm: str, label: str) -> Point:
        """Returns what a condition binds for an arm."""
        return {
            key.rpartition("/")[2]: value
            for scope in ("", arm)
            for key, value in self.conditions[label].items()
            if key.rpartition("/")[0] == scope
        }

    def _variant(self, arm: str, label: str, point: Point) -> Variant:
        condition = self._condition_of(arm, label)
        origins, sweep = self._origins(arm), self.sweeps[arm]
        for key in condition | point:
            source = "like" if sweep.like else "ranges" if key in (sweep.ranges or {}) else "grid"
            origins[key] = origins["Study.conditions" if key in condition else f"Sweep.{source}"]
        with located(origins, self.path):
            settings = self._settings(arm, condition | point)
        return Variant(
            number=len(self.variants),
            arm=arm,
            label=label,
            point=point,
            varied=condition | point,
            settings=settings,
            origins=origins,
            file=self.path,
        )

    def _settings(self, arm: str, varied: Point) -> RunSettings:
        bound = {key: binding.value for key, binding in self._bindings_of(arm).items()} | varied
        if "Training.constraint" not in bound:
            scopes = {b.scope for b in self._written if b.key == "Training.constraint"} - {""}
            raise InputError(
                f"The arm {arm} has no constraint. Include its block, or bind "
                f"{arm}/Training.constraint. {suggestion(arm, scopes) if scopes else ''}".strip(),
                "Study.arms",
            )
        # A user's configurable that nothing refers to may be called by their other code.
        mentioned = set(syntax.references([binding.value for binding in self._written]))
        helpers = sorted(set(map(owner, bound)) - mentioned - catalogue.SHIPPED.keys())
        values = in_effect(bound, ["Training", "Evaluation", *helpers])
        return RunSettings(values, split_by_seed=self.study.split_by_seed)

    def _drop_idle_bindings(self, left_out: set[str]) -> None:
        """Constructs every run's settings, and accounts for the bindings that none of them uses."""
        used = usage.Usage(self._written)
        for variant in self.variants:
            with variant.checking():
                used.add(variant, self._bindings_of(variant.arm))
        with self._located(""):
            for key in dict.fromkeys(key for point in self.conditions.values() for key in point):
                if key.rpartition("/")[0] not in left_out:
                    used.require_reached(key)
        self.idle = list(filter(used.is_idle, self.bindings))
        for binding in self.idle:
            if not binding.origin.in_shipped_block:  # a block's lines are only suggestions
                self.notices.append(f"{binding.origin} has no effect: {used.why_idle(binding)}.")
        self.bindings = [binding for binding in self.bindings if not used.is_idle(binding)]


def _distinct(points: list[Point]) -> list[Point]:
    return list({syntax.render(dict(sorted(point.items()))): point for point in points}.values())


def _labelled(conditions: list[Point]) -> dict[str, Point]:
    """Labels conditions by what all arms share in them, and numbers those that this confuses."""
    shared = [{key: x for key, x in point.items() if "/" not in key} for point in conditions]
    labels = [assignments(plain_values(point)) for point in shared]
    if len(set(labels)) < len(labels):
        labels = [f"{label} ({number})".strip() for number, label in enumerate(labels, 1)]
    return dict(zip(labels, conditions, strict=True))
