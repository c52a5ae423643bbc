"""The trials of one arm that are tuned together, and how successive halving thins them out."""

import dataclasses
import math
import statistics
from collections.abc import Callable

from lipschitz.config.study_settings import Sweep
from lipschitz.config.variant import Variant
from lipschitz.workers.job import Job


@dataclasses.dataclass
class Trial:
    """A point of a sweep, with its run for each tuning seed, at the rung that it has reached."""

    variant: Variant
    jobs: list[Job]
    rung: int = 0


class Bracket:
    """Trials that began together. Each round of widening is a bracket of its own.

    So a trial that has been lengthened stays lengthened, and all arms spend the same.
    """

    def __init__(
        self,
        variants: list[Variant],
        sweep: Sweep,
        make_jobs: Callable[[Variant, int], list[Job]],
        cost: Callable[[Job], float | None],
    ) -> None:
        """`make_jobs` takes a length. `cost` is infinite if a run diverged, and None if unknown."""
        self._sweep, self._make_jobs, self._cost = sweep, make_jobs, cost
        self._rung, self._last_rung = 0, len(sweep.lengths(1)) - 1
        self.trials = [Trial(x, make_jobs(x, self._length(x, 0))) for x in variants]

    @property
    def is_at_the_top(self) -> bool:
        """Whether its best trials have their full length."""
        return self._rung == self._last_rung

    def promote(self) -> bool:
        """Moves the best trials up a rung, if all at the present one have ended."""
        if self.is_at_the_top or (ranked := best_first(self._highest(), self._cost)) is None:
            return False
        self._rung += 1
        for trial in ranked[: self._kept(len(ranked))]:
            trial.rung = self._rung
            trial.jobs = self._make_jobs(trial.variant, self._length(trial.variant, self._rung))
        return True

    def finalists(self) -> list[Trial]:
        """Returns the trials that have their full length."""
        return self._highest() if self.is_at_the_top else []

    def steps_to_come(self) -> int:
        """Returns about how many steps the promotions that are still due will add."""
        first, trials, steps = self.trials[0], len(self._highest()), 0
        for rung in range(self._rung, self._last_rung):
            trials = self._kept(trials)
            longer = self._length(first.variant, rung + 1) - self._length(first.variant, rung)
            steps += trials * len(first.jobs) * longer
        return steps

    def _highest(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.rung == self._rung]

    def _kept(self, trials: int) -> int:
        return math.ceil(trials / (self._sweep.halving or 1))

    def _length(self, variant: Variant, rung: int) -> int:
        return self._sweep.lengths(variant.settings.values["Training.steps"])[rung]


def best_first(trials: list[Trial], cost: Callable[[Job], float | None]) -> list[Trial] | None:
    """Returns trials from the best on, or None if one has not ended.

    The median cost decides, and then the number of runs that diverged.
    """
    standings = []
    for trial in trials:
        costs = list(map(cost, trial.jobs))
        if len(known := [x for x in costs if x is not None]) < len(costs):
            return None
        standings.append((statistics.median(known), known.count(math.inf), min(known)))
    return [trials[n] for n in sorted(range(len(trials)), key=standings.__getitem__)]
