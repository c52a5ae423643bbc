"""The tuning runs of a study: what they choose, and where they search further."""

import collections
import itertools
import math
from collections.abc import Callable, Iterable, Iterator

from lipschitz.config import widening
from lipschitz.config.experiment import Experiment
from lipschitz.config.syntax import render
from lipschitz.config.variant import Variant
from lipschitz.errors import InputError
from lipschitz.measures import CLOSENESS, is_copying
from lipschitz.study.jobs import Jobs
from lipschitz.study.trials import Bracket, best_first
from lipschitz.training.devices import Devices
from lipschitz.training.validation import require_fit
from lipschitz.workers.job import Job

Cell = tuple[str, str]  # a condition and an arm


class Tuning:
    """Everything here follows from the stored results, so a resumed study searches just the same.

    Attributes:
        cells: The variants of each arm in each condition, one for each point that is tried.
    """

    def __init__(
        self, experiment: Experiment, jobs: Jobs, replicas: Callable[[Devices], int]
    ) -> None:
        """Begins with as many rungs and rounds of widening as the stored runs decide."""
        self._experiment, self._maker, self._replicas = experiment, jobs, replicas
        cells = itertools.product(experiment.conditions, experiment.study.arms)
        self.cells: dict[Cell, list[Variant]] = {cell: [] for cell in cells}
        self._rounds: list[dict[Cell, Bracket]] = []
        self._costs: dict[tuple[str, int], float] = {}  # by a run's identity and length
        order = {cell: place for place, cell in enumerate(self.cells)}
        self._add(sorted(experiment.variants, key=lambda x: order[x.label, x.arm]))
        while self.promote() or self.widen():
            pass

    @property
    def jobs(self) -> list[Job]:
        """The tuning runs so far, each at the length that it has reached, seed by seed."""
        by_round = (
            [x.jobs for one in found.values() for x in one.trials] for found in self._rounds
        )
        return [job for trials in by_round for jobs in zip(*trials, strict=True) for job in jobs]

    def undecided_jobs(self) -> list[Job]:
        """Returns those whose result is not known yet, or not for certain."""
        return [job for job in self.jobs if self._cost(job) is None or _may_yet_be_vetoed(job)]

    def steps_to_come(self) -> int:
        """Returns about how many steps halving will add to `jobs`."""
        return sum(bracket.steps_to_come() for bracket in self._brackets())

    def promote(self) -> bool:
        """Lengthens the best trials of each cell in which a rung has ended."""
        return sum(bracket.promote() for bracket in self._brackets()) > 0

    def _brackets(self) -> list[Bracket]:
        return [bracket for found in self._rounds for bracket in found.values()]

    def rankings(self) -> dict[Cell, list[Variant] | None]:
        """Returns each cell's variants from the best on, or None while its choice is open.

        Trials that halving stopped come last. If every other run of the cell diverged, there is
        nothing to rank.
        """
        rankings = self._searched_rankings()
        if self._may_widen() and None in rankings.values():  # then any sweep may get more trials
            rankings = {
                cell: None if self.cells[cell][0].point else x for cell, x in rankings.items()
            }
        return {
            cell: rankings[cell] if cell in rankings else self._inherited(cell, rankings)
            for cell in self.cells
        }

    def _searched_rankings(self) -> dict[Cell, list[Variant] | None]:
        sweeps = self._experiment.sweeps
        return {cell: self._ranked(cell) for cell in self.cells if not sweeps[cell[1]].like}

    def _inherited(
        self, cell: Cell, rankings: dict[Cell, list[Variant] | None]
    ) -> list[Variant] | None:
        """Returns the variant of an arm with `Sweep.like`, at what the other arm chose."""
        if not (ranked := rankings[cell[0], str(self._experiment.sweeps[cell[1]].like)]):
            return ranked
        best, numbers = ranked[0].point, ranked[0].swept_numbers
        moved = (
            x.moved({k: numbers[k] for k in numbers if k in x.point}) for x in self.cells[cell]
        )
        return [
            max((x for x in moved if x.point.items() <= best.items()), key=lambda x: len(x.point))
        ]

    def widen(self) -> bool:
        """Adds a round of jobs if all trials have ended and a best one lies at an edge."""
        if not self._may_widen() or None in (rankings := self._searched_rankings()).values():
            return False
        added: list[Variant] = []
        for condition in self._experiment.conditions:
            swept = [x for (c, _), x in rankings.items() if c == condition and x and x[0].point]
            added += self._round(swept)
        if added:
            self._add(added)
        return bool(added)

    def _may_widen(self) -> bool:
        return any(sweep.widen >= len(self._rounds) for sweep in self._experiment.sweeps.values())

    def _ranked(self, cell: Cell) -> list[Variant] | None:
        if not (brackets := [found[cell] for found in self._rounds if cell in found]):
            return self.cells[cell]
        if not all(bracket.is_at_the_top for bracket in brackets):
            return None
        every = best_first([trial for bracket in brackets for trial in bracket.trials], self._cost)
        if every is None:
            return None
        finalists = (trial for bracket in brackets for trial in bracket.finalists())
        if all(self._cost(job) == math.inf for trial in finalists for job in trial.jobs):
            return []
        return [trial.variant for trial in sorted(every, key=lambda trial: -trial.rung)]

    def _round(self, rankings: list[list[Variant]]) -> Iterator[Variant]:
        """Yields equally many new variants for each arm: beyond its edges, then around its best."""
        sweeps, outer = self._experiment.sweeps, []
        for ranked in rankings:
            sweep, points = sweeps[ranked[0].arm], [variant.point for variant in ranked]
            beyond = widening.beyond_the_edges(sweep, points, points[0])
            outer.append(beyond if sweep.widen >= len(self._rounds) else [])
        budget = max((len([*self._new(*x)]) for x in zip(rankings, outer, strict=True)), default=0)
        for ranked, beyond in zip(rankings, outer, strict=True):
            inner = widening.between(sweeps[ranked[0].arm], [variant.point for variant in ranked])
            yield from itertools.islice(self._new(ranked, itertools.chain(beyond, inner)), budget)

    def _new(self, tried: list[Variant], points: Iterable[widening.Point]) -> Iterator[Variant]:
        """Yields the variants at those of `points` that are valid and have not been tried."""
        seen = {_key(variant.point) for variant in tried}
        for point in points:
            if _key(point) not in seen:
                seen.add(_key(point))
                numbers = {key: x for key, x in point.items() if type(x) in (int, float)}
                moved = (x.moved(numbers) for x in tried if x.point.keys() == point.keys())
                variant = next(x for x in moved if _key(x.point) == _key(point))
                if self._is_valid(variant):
                    yield variant

    def _is_valid(self, variant: Variant) -> bool:
        """A step may leave a setting's range, as a beta of 1.3 or a depth of 0 does."""
        devices = variant.settings.devices
        try:
            with variant.checking(), variant.settings.applied() as (training, _):
                require_fit(training, devices.kind, self._replicas(devices))
        except InputError:
            return False
        return True

    def _add(self, variants: list[Variant]) -> None:
        sweeps, swept = self._experiment.sweeps, collections.defaultdict(list)
        for variant in variants:
            self.cells[cell := (variant.label, variant.arm)].append(variant)
            if variant.point and not sweeps[variant.arm].like:
                swept[cell].append(variant)
        self._rounds.append(
            {
                cell: Bracket(x, sweeps[cell[1]], self._make_jobs, self._cost)
                for cell, x in swept.items()
            }
        )

    def _make_jobs(self, variant: Variant, steps: int) -> list[Job]:
        return self._maker.make("tune", variant, self._experiment.study.seeds_for("tune"), steps)

    def _cost(self, job: Job) -> float | None:
        """Returns a trial's cost, or None if that is not known. A diverged one's is infinite."""
        if (place := (job.identity, job.planned.steps)) not in self._costs:
            if (cost := self._stored_cost(job)) is None:
                return None
            cost = math.inf if math.isnan(cost) else cost
            if _may_yet_be_vetoed(job):
                return cost
            self._costs[place] = cost
        return self._costs[place]

    def _stored_cost(self, job: Job) -> float | None:
        run, key = job.stored(), self._experiment.study.select_by
        if run.status == "diverged":
            return math.inf
        if run.is_trained and key in run.measures:
            if is_copying(run.values):
                return math.inf
            return run.measures[key].sign * run.values.get(key, math.nan)
        costs = (longer.cost_at(job.planned.steps, key) for longer in self._maker.namesakes(job))
        return next((cost for cost in costs if cost is not None), None)


def _may_yet_be_vetoed(job: Job) -> bool:
    """Whether a trial is still to be tested for copying. Until then, its score stands."""
    return CLOSENESS in job.scorings and not job.stored().has_ended


def _key(point: widening.Point) -> str:
    """Returns a text that two points share if they are equal, as 10 and 10.0 are."""
    return render({key: float(x) if type(x) is int else x for key, x in sorted(point.items())})
