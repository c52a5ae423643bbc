"""How long a study takes, given what its parts cost on this machine."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence

from lipschitz.config.experiment import Experiment
from lipschitz.config.study_settings import Sweep, grid_size
from lipschitz.config.variant import Variant

_REPORT_SECONDS = 6


@dataclasses.dataclass(frozen=True, kw_only=True)
class Costs:
    """The seconds that one worker takes for each part of an arm's work.

    Attributes:
        setup: Tracing and compiling, which each worker does once.
        step: One step of training.
        stage: Starting a trial or taking it up again, and then scoring and saving it.
        run: All of a compared run but its steps and its evaluations.
        evaluation: One of those.
        seed: Fitting and scoring the baselines for one seed, which all arms share.
        search: Tuning the Gaussian mixture, which they share too.
    """

    setup: float
    step: float
    stage: float
    run: float
    evaluation: float
    seed: float
    search: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class Cell:
    """The work of one arm in one condition. Its first variant stands for all of them."""

    variant: Variant
    costs: Costs
    sweep: Sweep
    steps: int
    evaluate_every: int

    def stages(self, tuning_seeds: int) -> Iterator[list[float]]:
        """Yields, for each rung, the seconds of each of its tuning runs."""
        if not (self.sweep.grid or self.sweep.ranges):
            return
        trials = grid_size(self.sweep.grids) * (self.sweep.trials if self.sweep.ranges else 1)
        done = 0
        for length in self.sweep.lengths(self.steps):
            seconds = self.costs.stage + (length - done) * self.costs.step
            if self.sweep.curves:
                seconds += math.ceil((length - done) / self.evaluate_every) * self.costs.evaluation
            yield [seconds] * trials * tuning_seeds
            trials = math.ceil(trials / (self.sweep.halving or 1))
            done = length

    @property
    def run(self) -> float:
        """The seconds of one compared run."""
        evaluations = 1 + math.ceil(self.steps / self.evaluate_every)
        return self.costs.run + evaluations * self.costs.evaluation + self.steps * self.costs.step


def first_of_each_cell(experiment: Experiment) -> list[Variant]:
    """Returns one variant of each arm in each condition."""
    firsts: dict[tuple[str, str], Variant] = {}
    for variant in experiment.variants:
        firsts.setdefault((variant.label, variant.arm), variant)
    return list(firsts.values())


def cells_of(experiment: Experiment, costs: Mapping[int, Costs]) -> list[Cell]:
    """Returns an experiment's cells. `costs` are those of `first_of_each_cell`, by number."""
    return [
        Cell(
            variant=variant,
            costs=costs[variant.number],
            sweep=experiment.sweeps[variant.arm],
            steps=variant.settings.values["Training.steps"],
            evaluate_every=variant.settings.values["Training.evaluate_every"],
        )
        for variant in first_of_each_cell(experiment)
    ]


def seconds(cells: Sequence[Cell], seeds: int, tuning_seeds: int, workers: int) -> float:
    """Returns the time from the start of the workers to the report. `Sweep.widen` adds to it."""
    setups = {(cell.variant.arm, cell.variant.settings.structure): cell for cell in cells}
    setup = sum(cell.costs.setup for cell in setups.values())

    rungs: dict[int, list[float]] = {}
    for cell in cells:
        for rung, jobs in enumerate(cell.stages(tuning_seeds)):
            rungs.setdefault(rung, []).extend(jobs)
    compared = [cell.run for cell in cells] * seeds
    training = sum(_shared_out(jobs, workers) for jobs in (*rungs.values(), compared))

    # The baselines fill whatever time the workers have to spare.
    one_of_each_condition = {cell.variant.label: cell.costs for cell in cells}.values()
    baselines = sum(costs.search + seeds * costs.seed for costs in one_of_each_condition)
    return setup + training + baselines / workers + _REPORT_SECONDS


def _shared_out(jobs: Sequence[float], workers: int) -> float:
    """Returns the time for jobs that must all end before others start.

    The workers do not finish together: on average, all but one wait for half of a job.
    """
    longest = max(jobs)
    waiting = (workers - 1) * longest / 2
    return max((sum(jobs) + waiting) / workers, longest)
