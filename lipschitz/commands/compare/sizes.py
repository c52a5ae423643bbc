"""How many steps, trials and seeds fit into a budget of time."""

import dataclasses
import math
from collections.abc import Iterator, Mapping

from lipschitz import text
from lipschitz.config.experiment import Experiment
from lipschitz.config.study_settings import grid_size
from lipschitz.errors import InputError
from lipschitz.study import duration
from lipschitz.study.duration import Cell, Costs
from lipschitz.text import count

MARK = "# sized by --time"
STEPS = "Training.steps"
TRIALS = "Sweep.trials"
SEEDS = "Study.seeds"
_RUNGS = "Sweep.rungs"
_EVALUATE_EVERY = "Training.evaluate_every"

_AIM = 0.9  # the share of the budget that is planned, since a probe can be wrong either way
_MOST_OVER = 1.05  # at which the smallest fair study, or a stored one, is still accepted
_LEAST_USED = 0.65  # at which a stored plan is still kept
_UPDATES_A_STEP = 6  # of both networks. An arm with another number gets as many updates in all
_EVALUATIONS = 4
_SHORTEST_RUNG = 100  # steps, if there are more rungs than three
_MOST_EPOCHS = 2000  # after which a longer run of a small data set only learns it by heart
_MOST_EFFORT = 1000


@dataclasses.dataclass(frozen=True)
class Sizes:
    """The steps of a full run, the trials of an arm, and the seeds that are compared."""

    steps: int = 0
    trials: int = 0
    seeds: int = 0

    @classmethod
    def at(cls, effort: float, most_steps: int) -> "Sizes":
        """Returns the smallest fair study at an effort of 1. Most of any more goes into length."""
        return cls(
            steps=min(100 * round(4 * effort), most_steps),
            trials=round(12 * effort**0.6),
            seeds=round(5 * effort**0.15),
        )

    def at_least(self, other: "Sizes") -> "Sizes":
        """Returns the larger of each."""
        return Sizes(*map(max, dataclasses.astuple(self), dataclasses.astuple(other)))


class Sizer:
    """Sizes an experiment. What the user has bound themselves keeps its value."""

    def __init__(self, experiment: Experiment, costs: Mapping[int, Costs], workers: int) -> None:
        self._experiment = experiment
        self._cells = duration.cells_of(experiment, costs)
        self._workers = workers
        self._fixed = {
            (binding.scope, binding.key)
            for binding in experiment.bindings
            if MARK not in binding.origin.text and not binding.origin.in_shipped_block
        }

    def fit(self, budget: float, spent: float, stored: Sizes) -> Sizes:
        """Returns the largest study that ends in time.

        Args:
            budget: In seconds.
            spent: How many of those have gone.
            stored: The folder's present plan. It is kept if it suits the budget, and otherwise
                nothing shrinks unless it must, so that its runs are built on.
        """

        def share(sizes: Sizes) -> float:
            return (spent + self.seconds(sizes)) / budget

        ladder = list(self._ladder())
        stored = self._from_lines(stored)
        if share(ladder[0]) > _MOST_OVER:
            raise self._refusal(budget, share(ladder[0]) * budget, ladder[0])
        if share(stored.at_least(ladder[0])) <= _MOST_OVER:
            ladder = [sizes.at_least(stored) for sizes in ladder]
            if stored == ladder[0] and share(stored) >= _LEAST_USED:
                return stored
        chosen = ladder[0]
        for sizes in ladder:
            if share(sizes) > _AIM:
                break
            chosen = sizes
        return chosen

    def seconds(self, sizes: Sizes) -> float:
        """Returns the time that a study of these sizes takes from nothing."""
        tuning_seeds = len(self._experiment.study.seeds_for("tune"))
        cells = [self._sized(cell, sizes) for cell in self._cells]
        return duration.seconds(cells, self._seeds(sizes), tuning_seeds, self._workers)

    def lines(self, sizes: Sizes) -> list[str]:
        """Returns the bindings that give the experiment these sizes."""
        values: dict[str, dict[str, int]] = {}
        for cell in self._cells:
            for key, value in self._values(cell, sizes).items():
                values.setdefault(key, {})[cell.variant.arm] = value
        lines = [] if ("", SEEDS) in self._fixed else [f"{SEEDS} = {sizes.seeds}"]
        for key, by_arm in values.items():
            usual = next(iter(by_arm.values()))
            lines.append(f"{key} = {usual}")
            lines += [f"{arm}/{key} = {x}" for arm, x in by_arm.items() if x != usual]
        return lines

    def in_words(self, sizes: Sizes) -> str:
        """Returns what a study of these sizes does."""
        cell = self._sized(self._cells[0], sizes)
        trials = count(len(cell.sweep.points()), "trial")
        seeds = count(self._seeds(sizes), "fresh seed")
        return f"{trials} for each arm, and then {seeds} of {count(cell.steps, 'step')}"

    def _from_lines(self, written: Sizes) -> Sizes:
        """Returns the sizes for which `lines` wrote some values, which are the first arm's."""
        first = self._cells[0]
        steps = round(written.steps * _updates_a_step(first) / _UPDATES_A_STEP)
        return Sizes(steps, written.trials * _grid_points(first), written.seeds)

    def _ladder(self) -> Iterator[Sizes]:
        settings = self._cells[0].variant.settings
        examples = len(self._experiment.datasets.of(settings).splits["train"])
        a_step = settings.values["Training.batch_size"] * (_UPDATES_A_STEP - 1)
        most_steps = max(round(_MOST_EPOCHS * examples / a_step / 100) * 100, 1000)
        effort = 1.0
        while effort < _MOST_EFFORT:
            yield Sizes.at(effort, most_steps)
            effort *= 1.03

    def _seeds(self, sizes: Sizes) -> int:
        if ("", SEEDS) in self._fixed:
            return len(self._experiment.study.seeds_for("confirm"))
        return sizes.seeds

    def _is_fixed(self, cell: Cell, key: str) -> bool:
        scopes = ("", cell.variant.arm)
        return key in cell.variant.varied or any((x, key) in self._fixed for x in scopes)

    def _values(self, cell: Cell, sizes: Sizes) -> dict[str, int]:
        """Returns the values of one cell's sized settings, but for those that are fixed."""
        steps = cell.steps
        if not self._is_fixed(cell, STEPS):
            steps = round(sizes.steps * _UPDATES_A_STEP / _updates_a_step(cell))
        trials = cell.sweep.trials
        if not self._is_fixed(cell, TRIALS):
            trials = math.ceil(sizes.trials / _grid_points(cell))
        values = {STEPS: steps, _EVALUATE_EVERY: math.ceil(steps / _EVALUATIONS)}
        if cell.sweep.ranges:
            values[TRIALS] = trials
        if halving := cell.sweep.halving:
            # The rungs do not follow the arm's own steps, so that all are thinned out alike.
            length = cell.steps if self._is_fixed(cell, STEPS) else sizes.steps
            values[_RUNGS] = _rungs(trials * _grid_points(cell), length, halving)
        return {key: value for key, value in values.items() if not self._is_fixed(cell, key)}

    def _sized(self, cell: Cell, sizes: Sizes) -> Cell:
        values = self._values(cell, sizes)
        trials = values.get(TRIALS, cell.sweep.trials)
        rungs = values.get(_RUNGS, cell.sweep.rungs)
        return dataclasses.replace(
            cell,
            sweep=dataclasses.replace(cell.sweep, trials=trials, rungs=rungs),
            steps=values.get(STEPS, cell.steps),
            evaluate_every=values.get(_EVALUATE_EVERY, cell.evaluate_every),
        )

    def _refusal(self, budget: float, needed: float, least: Sizes) -> InputError:
        enough = 60 * math.ceil(needed / _AIM / 60)
        return InputError(
            f"{text.duration(budget)} is too little for a fair answer here. The least is "
            f"{self.in_words(least)}, which takes about {text.duration(needed)}. "
            f"Give it that with --time {text.duration(enough)}."
        )


def _updates_a_step(cell: Cell) -> int:
    return cell.variant.settings.values["Training.critic_steps"] + 1


def _grid_points(cell: Cell) -> int:
    """Each point of a grid is tried with all of `Sweep.trials`."""
    return grid_size(cell.sweep.grids)


def _rungs(trials: int, steps: int, halving: int) -> int:
    """Returns three, or more while two trials reach the end and the first rung still tells."""
    rungs = 3
    while trials > halving**rungs and steps / halving**rungs >= _SHORTEST_RUNG:
        rungs += 1
    return rungs
