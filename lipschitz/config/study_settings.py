"""The settings that shape a study, as opposed to one of its runs."""

import dataclasses
import itertools
import math
import re
from collections.abc import Iterator
from typing import Any

from scipy.stats import qmc

from lipschitz.errors import InputError, require_at_least, require_choice, require_positive
from lipschitz.measures import DEFAULT_MEASURE

MOST_RUNS = 100_000
_FIRST_TUNING_SEED = 1_000_000
_SEED_LIMIT = 2**31
_DIAGNOSTICS = ("layer_gradients", "weights", "surfaces", "bracket", "phase_portrait")

Grid = dict[str, list]


def as_grids(grids: Grid | list[Grid] | None) -> list[Grid]:
    """Returns a list of grids. None is the grid whose one point binds nothing."""
    return grids if isinstance(grids, list) else [grids or {}]


def grid_size(grids: list[Grid]) -> int:
    """Returns the number of points in some grids."""
    return sum(math.prod(map(len, grid.values())) for grid in grids)


def grid_points(grids: list[Grid]) -> Iterator[dict[str, Any]]:
    """Yields each grid's every combination of values; the last binding changes fastest."""
    for grid in grids:
        for values in itertools.product(*grid.values()):
            yield dict(zip(grid, values, strict=True))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Study:
    """What is compared, and how often.

    Attributes:
        arms: The gin scopes to compare.
        seeds: The seeds that are reported: a count, or a list.
        conditions: A grid of bindings, each point of which is reported separately. A list of grids
            gives the points of them all. A key such as "gp/Training.learning_rate" is for one arm.
        tuning_seeds: The seeds on which a sweep's points are tried: a list, or a count from seed
            1,000,000 on.
        split_by_seed: Whether each seed draws its own training and test examples. If not, no
            interval allows for the luck of the one split.
        select_by: The measure that selects a sweep's point and ranks the arms.
        focus: The arm under study. It is compared with each other arm, in place of all pairs.
        margin: A difference in that measure which is too small to matter. With one, a report can
            conclude that two arms are equivalent.
        diagnostic: What the report's first page leads with, if the study is not about the scores:
            "layer_gradients", "weights", "surfaces", "bracket" or "phase_portrait".
        threshold: The value of the measure which counts as good enough, for the report's chapter
            on stability and for the share of settings that work. By default it lies near the best
            arm's.
        devices_per_run: 1 gives each chip, GPU or logical CPU device runs of its own, and "all"
            spreads each run over all of them. None is "all", but for small networks on devices that
            "auto" chose.
        threads: CPU threads for each run. More threads round sums differently, so this is a
            setting, and does not follow from the number of jobs.
        audit_replicas: Numbers of CPU replicas on which to audit every aggregation convention,
            for the report's chapter on loss aggregation.
        audit_first: Whether `run` audits each step on its devices, and trains only if all pass.
        show_real: Whether real examples of your own data may be kept in the folder and shown in the
            report. Those of the public data sets always are.
        tuned_for: The data on which the experiment's fixed settings were tuned, by its name or
            that of its file. A report on any other data says that they do not suit it.
        budget: The seconds for which `lipschitz compare` sized the study. It limits nothing, and
            lets a report say when more time could change the answer.
        labels: What the report calls each arm, as in {'gp': 'WGAN-GP'}. The tables of runs
            keep the scopes.
        title: The report's title.
        description: A paragraph with which the report's findings begin.
    """

    arms: list[str]
    seeds: int | list[int] = 5
    conditions: Grid | list[Grid] | None = None
    tuning_seeds: int | list[int] = 3
    split_by_seed: bool = True
    select_by: str = DEFAULT_MEASURE
    focus: str | None = None
    margin: float | None = None
    diagnostic: str | None = None
    threshold: float | None = None
    devices_per_run: int | str | None = None
    threads: int = 1
    audit_replicas: list[int] | None = None
    audit_first: bool = False
    show_real: bool = False
    tuned_for: str | None = None
    budget: float | None = None
    labels: dict[str, str] | None = None
    title: str | None = None
    description: str = ""

    def __post_init__(self) -> None:
        if self.select_by in ("critic_loss", "critic_gap", "generator_loss", "penalty"):
            raise InputError(
                f"Study.select_by cannot be {self.select_by!r}, whose scale depends on the "
                f"constraint. Choose a measure of quality, such as {DEFAULT_MEASURE!r}.",
                "Study.select_by",
            )
        require_at_least(1, self, "threads")
        require_positive(self, "margin", "budget")
        if self.devices_per_run is not None:
            require_choice((1, "all"), self, "devices_per_run")
        if self.diagnostic is not None:
            require_choice(_DIAGNOSTICS, self, "diagnostic")
        if self.focus is not None:
            require_choice(self.arms, self, "focus")
        if not math.isfinite(self.threshold or 0):
            raise InputError("Study.threshold must be a finite number.", "Study.threshold")
        if min(self.audit_replicas or [1]) < 1:
            raise InputError("A number of replicas must be 1 or more.", "Study.audit_replicas")
        _require_distinct("Study.arms", [arm.lower() for arm in self.arms])
        for arm in self.arms:
            if not re.fullmatch(r"[A-Za-z_]\w{0,63}", arm, re.ASCII):
                raise InputError(
                    f"{arm!r} cannot name an arm. Use up to 64 letters, digits and underscores, "
                    "and do not start with a digit.",
                    "Study.arms",
                )
        labels = [" ".join((self.labels or {}).get(arm, arm).split()) for arm in self.arms]
        _require_distinct("Study.labels", labels)
        if not all(labels):
            raise InputError("A label in Study.labels is empty. Remove it.", "Study.labels")
        if shared := set(self.seeds_for("confirm")) & set(self.seeds_for("tune")):
            raise InputError(
                f"Seed {min(shared)} would both tune and confirm, which flatters the tuned arms. "
                "Give Study.tuning_seeds other seeds.",
                "Study.tuning_seeds",
            )

    def seeds_for(self, phase: str) -> list[int]:
        """Returns the seeds of the phase "tune" or "confirm"."""
        name, first = ("tuning_seeds", _FIRST_TUNING_SEED) if phase == "tune" else ("seeds", 0)
        seeds, setting = getattr(self, name), f"Study.{name}"
        if isinstance(seeds, int):
            require_at_least(1, self, name)
            require_few_runs(seeds, setting)
            return list(range(first, first + seeds))
        _require_distinct(setting, seeds)
        if not all(0 <= seed < _SEED_LIMIT for seed in seeds):
            raise InputError(f"{setting} must lie from 0 to {_SEED_LIMIT - 1}.", setting)
        return seeds

    def condition_points(self) -> list[dict[str, Any]]:
        """Returns the bindings of each condition."""
        require_few_runs(grid_size(grids := as_grids(self.conditions)), "Study.conditions")
        points = list(grid_points(grids))
        _require_distinct("Study.conditions", [repr(sorted(point.items())) for point in points])
        return points


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sweep:
    """The settings that an arm is tuned over, within each condition.

    Attributes:
        auto: Adds to `ranges` those that the arm's constraint declares, and both learning rates.
        grid: Values to try, by binding, in every combination. A list of grids gives the points of
            them all, so that two settings can move together.
        ranges: (low, high) or (low, high, "log") by binding, searched with a Halton sequence.
        trials: The number of points taken from the ranges, for each point of the grid.
        widen: For up to so many rounds, more points are tried beyond an edge that the best is at.
        halving: Keep the best 1/`halving` of the trials at each of `rungs` stages, and train those
            `halving` times as long (Jamieson and Talwalkar 2016). None trains them all to the end.
        rungs: The number of stages under `halving`. The last has all of `Training.steps`.
        curves: Whether trials are evaluated as they train, like compared runs. The report then has
            their oscillation, and says how well each warning foretold a failure.
        like: Another arm, whose tuned values this one takes in place of a search of its own.
    """

    auto: bool = False
    grid: Grid | list[Grid] | None = None
    ranges: dict[str, list] | None = None
    trials: int = 8
    widen: int = 0
    halving: int | None = None
    rungs: int = 3
    curves: bool = False
    like: str | None = None

    def __post_init__(self) -> None:
        require_at_least(1, self, "trials")
        require_at_least(0, self, "widen")
        require_at_least(2, self, "halving", "rungs")
        if self.grid is not None and not (self.grid and all(self.grids)):
            raise InputError("Sweep.grid is empty. Bind None for no grid.", "Sweep.grid")
        for key, values in (item for grid in self.grids for item in grid.items()):
            _require_distinct("Sweep.grid", list(map(repr, values)), f"The grid of {key}")
        for key, bounds in (self.ranges or {}).items():
            require_range(key, bounds)
            if any(key in grid for grid in self.grids):
                raise InputError(f"{key} has both a grid and a range. Keep one.", "Sweep.ranges")

    @property
    def grids(self) -> list[Grid]:
        """`grid`, as a list."""
        return as_grids(self.grid)

    def lengths(self, steps: int) -> list[int]:
        """Returns the steps at each rung, for runs that have so many in full."""
        shares = [(self.halving or 1) ** -rung for rung in reversed(range(min(self.rungs, 64)))]
        return [max(round(steps * share), 1) for share in (shares if self.halving else [1])]

    def points(self) -> list[dict[str, Any]]:
        """Returns the bindings of each point; none if nothing is swept."""
        if not self.grid and not self.ranges:
            return []
        trials = self.trials if self.ranges else 1
        require_few_runs(grid_size(self.grids) * trials, "Sweep.grid")
        return [point | trial for trial in self._trials() for point in grid_points(self.grids)]

    def _trials(self) -> list[dict[str, float]]:
        """Trial k is the k-th point of a fixed sequence, so more trials keep the earlier ones."""
        if not self.ranges:
            return [{}]
        sequence = qmc.Halton(len(self.ranges), scramble=False).fast_forward(1)  # past the corner
        return [
            {key: _within(self.ranges[key], u) for key, u in zip(self.ranges, point, strict=True)}
            for point in sequence.random(self.trials)
        ]


def require_few_runs(runs: int, setting: str) -> None:
    """Refuses a plan that is surely a slip."""
    if runs > MOST_RUNS:
        raise InputError(
            f"This plan has at least {runs:,} runs, and the limit is {MOST_RUNS:,}. "
            "Use fewer seeds, conditions or sweep points.",
            setting,
        )


def _require_distinct(setting: str, items: list, subject: str | None = None) -> None:
    if not items:
        raise InputError(f"{subject or setting} is empty. Give at least one value.", setting)
    if len(set(items)) < len(items):
        raise InputError(f"{subject or setting} has the same value twice. Remove one.", setting)


def require_range(key: str, bounds: Any) -> None:
    """Checks that `bounds` is a range that can be searched."""
    match bounds:
        case [int() | float() as low, int() | float() as high, *scale]:
            logarithmic = scale == ["log"] and low > 0
            if low < high < math.inf and (logarithmic or scale in ([], ["linear"])):
                return
    raise InputError(
        f"The range of {key} cannot be {bounds}. Write (low, high), or (low, high, 'log') "
        "with low above 0.",
        "Sweep.ranges",
    )


def _within(bounds: list, share: float) -> float:
    low, high, *scale = bounds
    return rounded(low * (high / low) ** share if scale == ["log"] else low + (high - low) * share)


def rounded(value: float) -> float:
    """Returns a value that a search has computed, in few enough digits to be written down."""
    return float(f"{value:.4g}")
