"""From an experiment to the runs that it asks for: the tuning runs, and then what they choose."""

import math
import statistics
from collections.abc import Callable, Iterable
from typing import Any

from lipschitz.config import replay
from lipschitz.config.experiment import Experiment
from lipschitz.config.syntax import plain_values
from lipschitz.config.variant import Variant
from lipschitz.store.manifest import Arm, Manifest
from lipschitz.store.study_folder import StudyFolder
from lipschitz.study.jobs import Jobs, Phase, faults
from lipschitz.training.devices import Devices
from lipschitz.workers.job import Job


class Plan:
    """The jobs of a study. They go seed by seed, so a study that stops early is still paired."""

    def __init__(
        self, experiment: Experiment, folder: StudyFolder, replicas: Callable[[Devices], int]
    ) -> None:
        """`replicas` counts the replicas of some devices."""
        self.experiment, self.folder = experiment, folder
        self.jobs = Jobs(experiment, folder, replicas)
        # A cell is an arm in a condition, and holds a variant for each sweep point.
        self._cells: dict[tuple[str, str], list[Variant]] = {
            (label, arm): [] for label in experiment.conditions for arm in experiment.study.arms
        }
        for variant in experiment.variants:
            self._cells[variant.label, variant.arm].append(variant)
        swept = (x for variants in self._cells.values() for x in variants if x.point)
        self.tuning = self._seed_by_seed("tune", swept)

    def lengths(self) -> list[int]:
        """Returns the steps of every run, as far as they are known before tuning."""
        confirming = [cell[0].settings.values["Training.steps"] for cell in self._cells.values()]
        seeds = len(self.experiment.study.seeds_for("confirm"))
        return [job.planned.steps for job in self.tuning] + confirming * seeds

    def confirming(self) -> list[Job]:
        """Returns the confirming jobs of all cells that tuning has settled."""
        return self._seed_by_seed("confirm", filter(None, self._choices().values()))

    def unsettled(self) -> list[tuple[Job, ...]]:
        """Returns, for each of the other confirming runs, the jobs that it may turn out to be."""
        cells = [self._cells[cell] for cell, chosen in self._choices().items() if not chosen]
        return [jobs for variants in cells for jobs in self._by_seed("confirm", variants)]

    def save(self) -> list[Job]:
        """Writes the plan, and returns its confirming jobs."""
        confirming = self.confirming()
        manifest = self._manifest(self.tuning + confirming)
        self.folder.write_manifest(manifest, self.experiment.plugins.texts())
        return confirming

    def _by_seed(self, phase: Phase, variants: Iterable[Variant]) -> Iterable[tuple[Job, ...]]:
        seeds = self.experiment.study.seeds_for(phase)
        return zip(*(self.jobs.make(phase, variant, seeds) for variant in variants), strict=True)

    def _seed_by_seed(self, phase: Phase, variants: Iterable[Variant]) -> list[Job]:
        return [job for jobs in self._by_seed(phase, variants) for job in jobs]

    def _choices(self) -> dict[tuple[str, str], Variant | None]:
        """Returns each cell's variant with the best median, or None while a trial is missing."""
        costs: dict[int, list[Any]] = {x.number: [] for x in self.experiment.variants}
        for job in self.tuning:
            costs[job.variant.number].append(self._cost(job))

        def choice(variants: list[Variant]) -> Variant | None:
            if any(None in costs[variant.number] for variant in variants):
                return None
            return min(variants, key=lambda x: statistics.median(costs[x.number] or [0]))

        return {cell: choice(variants) for cell, variants in self._cells.items()}

    def _cost(self, job: Job) -> float | None:
        """Returns a trial's cost, which is infinite if it diverged; None if it is not known yet."""
        run, key = job.stored(), self.experiment.study.select_by
        if run.status == "diverged":
            return math.inf
        if not run.is_trained or key not in run.measures:
            return None
        cost = run.measures[key].sign * run.values.get(key, math.nan)
        return math.inf if math.isnan(cost) else cost

    def _manifest(self, jobs: list[Job]) -> Manifest:
        experiment, study = self.experiment, self.experiment.study
        firsts = experiment.first_variants()
        return Manifest(
            name=experiment.path.stem,
            title=study.title or experiment.path.stem,
            description=study.description,
            arms=[_arm(variant, firsts) for variant in firsts],
            conditions={label: plain_values(x) for label, x in experiment.conditions.items()},
            select_by=study.select_by,
            settings=replay.study_file(experiment, self.folder.replay),
            faults={name: text for job in jobs for name, text in faults(job.variant).items()},
            runs=[job.planned for job in jobs],
            complete=len(jobs) == len(self.lengths()),
            threshold=study.threshold,
        )


def _arm(variant: Variant, everyone: list[Variant]) -> Arm:
    """Returns what sets an arm apart: its constraint, and what else not all arms share."""
    swept = {key for other in everyone for key in other.point}
    constraint = variant.settings.part("Training.constraint")
    differences = {
        key: value
        for key, value in variant.settings.values.items()
        if key not in (*variant.point, *constraint)
        and (key in swept or any(x.settings.values.get(key, value) != value for x in everyone))
    }
    fixed = {key: value for key, value in constraint.items() if key not in variant.varied}
    return Arm(
        name=variant.arm, constraint=plain_values(fixed), differences=plain_values(differences)
    )
