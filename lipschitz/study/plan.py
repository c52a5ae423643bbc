"""From an experiment to the runs that it asks for, each with its folder."""

import dataclasses
import math
import statistics
from collections.abc import Callable
from typing import Literal

from lipschitz.config import catalogue
from lipschitz.config.experiment import Experiment
from lipschitz.config.run_settings import RunSettings, gin_lines, plain, relative_to
from lipschitz.config.variant import Variant
from lipschitz.store.run_folder import Record
from lipschitz.store.study_folder import Arm, Manifest, PlannedRun, StudyFolder
from lipschitz.study.identity import identity
from lipschitz.training.conventions import describe
from lipschitz.training.devices import Devices

TUNING = {"Evaluation.split": "validation"}
_TELL_ARMS_APART = ("Training.steps", "Training.devices")
_RUN_SETTINGS = ("select_by", "threads")  # of the study, which a run's own gin file repeats


@dataclasses.dataclass(frozen=True)
class Job:
    """A planned run with all that a worker needs to carry it out."""

    planned: PlannedRun
    recipe: RunSettings
    config: str
    study: StudyFolder

    def record(self) -> Record:
        """Returns what the store knows of the run."""
        return self.study.run(self.planned.run).record()

    def stored_steps(self) -> int:
        """Returns the steps that earlier commands have done."""
        return self.study.run(self.planned.run).stored_steps()

    def is_finished(self) -> bool:
        """Whether nothing is left to do."""
        return self.record().is_finished(self.planned.steps)


class Plan:
    """The jobs of a study. They go seed by seed, so a study that stops early is still paired."""

    def __init__(
        self, experiment: Experiment, folder: StudyFolder, replicas: Callable[[Devices], int]
    ) -> None:
        """`replicas` counts the replicas of some devices."""
        self._experiment, self._folder, self._replicas = experiment, folder, replicas
        self._stored = folder.stored_runs()
        self._owners: dict[str, str] = {}
        # A cell is an arm in a condition, and holds a variant for each sweep point.
        self._cells: dict[tuple[str, str], list[Variant]] = {
            (label, arm): [] for label in experiment.conditions for arm in experiment.study.arms
        }
        for variant in experiment.all_variants():
            self._cells[variant.label, variant.arm].append(variant)
        self.tuning = [
            self._job("tune", seed, variant)
            for seed in experiment.study.seeds_for("tune")
            for variants in self._cells.values()
            for variant in variants
            if variant.point
        ]

    def lengths(self) -> list[int]:
        """Returns the steps of every run, as far as they are known before tuning."""
        confirming = [cell[0].recipe.values["Training.steps"] for cell in self._cells.values()]
        seeds = len(self._experiment.study.seeds_for("confirm"))
        return [job.planned.steps for job in self.tuning] + confirming * seeds

    def confirming(self) -> list[Job]:
        """Returns the confirming jobs of all cells that tuning has settled."""
        chosen = self._choices().values()
        seeds = self._experiment.study.seeds_for("confirm")
        return [self._job("confirm", seed, x) for seed in seeds for x in chosen if x]

    def unsettled(self) -> list[list[Job]]:
        """Returns, for each of the other confirming runs, the jobs that it may turn out to be."""
        return [
            [self._job("confirm", seed, variant) for variant in self._cells[cell]]
            for cell, chosen in self._choices().items()
            if not chosen
            for seed in self._experiment.study.seeds_for("confirm")
        ]

    def save(self) -> list[Job]:
        """Writes the plan, and returns its confirming jobs."""
        confirming = self.confirming()
        sources = {source.path: source.text for source in self._experiment.plugins.sources.values()}
        self._folder.write_manifest(self._manifest(self.tuning + confirming), sources)
        return confirming

    def _choices(self) -> dict[tuple[str, str], Variant | None]:
        trials: dict[tuple[str, str], list[Job]] = {cell: [] for cell in self._cells}
        for job in self.tuning:
            trials[job.planned.condition, job.planned.arm].append(job)
        return {cell: self._choice(x, trials[cell]) for cell, x in self._cells.items()}

    def _choice(self, variants: list[Variant], trials: list[Job]) -> Variant | None:
        """Returns the variant with the best median over the tuning seeds, once all have run."""
        if not trials:
            return variants[0]
        if not all(job.is_finished() for job in trials):
            return None
        measure = self._experiment.study.select_by
        records = [job.record() for job in trials]
        costs = [
            math.inf
            if (value := record.metrics.get(measure)) is None
            else record.measures[measure].sign * value
            for record in records
        ]
        medians = [statistics.median(costs[k :: len(variants)]) for k in range(len(variants))]
        return variants[medians.index(min(medians))]

    def _job(self, phase: Literal["tune", "confirm"], seed: int, variant: Variant) -> Job:
        arm, recipe = variant.arm, variant.recipe
        if phase == "tune":
            recipe = dataclasses.replace(recipe, values=recipe.values | TUNING)
        bindings = self._experiment.bindings(arm).values()
        own = {b.key: b.value for b in bindings if b.scope and b.key in _TELL_ARMS_APART}
        distinctions = own | variant.varied
        if _fault(recipe):
            distinctions["replicas"] = self._replicas(recipe.devices)
        name = f"{arm}-seed{seed}-{identity(recipe, seed, distinctions)}"
        if self._owners.setdefault(name, variant.name) != variant.name:  # two ways to one setting
            name = f"{arm}-seed{seed}-{identity(recipe, seed, distinctions | {'as': variant.name})}"
        steps = recipe.values["Training.steps"]
        planned = PlannedRun(
            run=self._folder.place(name, steps, self._stored),
            arm=arm,
            condition=variant.label,
            phase=phase,
            seed=seed,
            steps=steps,
            swept={key: plain(value) for key, value in variant.point.items()},
        )
        return Job(planned, recipe, self._config(planned, recipe), self._folder)

    def _config(self, run: PlannedRun, recipe: RunSettings) -> str:
        """Returns the gin file that replays one run."""
        experiment = self._experiment
        values = {
            "Study.arms": [run.arm],
            "Study.seeds": [run.seed],
            "Study.tuning_seeds": [run.seed ^ 1],  # unused, but it may not be the same seed
        }
        values |= {f"Study.{name}": getattr(experiment.study, name) for name in _RUN_SETTINGS}
        values |= relative_to(self._folder.path / run.run, recipe.values)
        installed = [
            x.module for x in recipe.plugins.imports if x.module not in recipe.plugins.sources
        ]
        imports = [f"import {module}" for module in dict.fromkeys([*installed, *recipe.sources()])]
        return "\n".join([*imports, *gin_lines(values, experiment.names)]) + "\n"

    def _manifest(self, jobs: list[Job]) -> Manifest:
        experiment, study = self._experiment, self._experiment.study
        firsts = [next(experiment.variants(arm)) for arm in study.arms]
        return Manifest(
            name=experiment.name,
            title=study.title or experiment.name,
            description=study.description,
            arms=[_arm(variant, firsts) for variant in firsts],
            conditions={
                label: {key: plain(value) for key, value in condition.items()}
                for label, condition in experiment.conditions.items()
            },
            select_by=study.select_by,
            settings=experiment.gin_text(self._folder.replay),
            faults={name: text for job in jobs for name, text in _fault(job.recipe).items()},
            runs=[job.planned for job in jobs],
            complete=len(jobs) == len(self.lengths()),
            threshold=study.threshold,
        )


def _arm(variant: Variant, everyone: list[Variant]) -> Arm:
    """Returns what sets an arm apart: its constraint, and what else not all arms share."""
    swept = {key for other in everyone for key in other.point}
    fixed = {key: x for key, x in variant.recipe.values.items() if key not in variant.point}
    constraint = variant.recipe.part("Training.constraint")
    return Arm(
        name=variant.arm,
        constraint={key: plain(x) for key, x in constraint.items() if key not in variant.varied},
        differences={
            key: plain(value)
            for key, value in fixed.items()
            if key not in constraint
            and (key in swept or any(x.recipe.values.get(key, value) != value for x in everyone))
        },
    )


def _fault(recipe: RunSettings) -> dict[str, str]:
    """Returns the name and the description of a run's aggregation, if that is a faulty one."""
    reference = recipe.values["Training.aggregation"]
    kind = catalogue.target(reference.name)
    faulty = isinstance(kind, type) and getattr(kind, "faulty", False)
    return {plain(reference): describe(kind)} if faulty else {}  # type: ignore[arg-type]
