"""From an experiment to the runs that it asks for: the tuning runs, and then what they choose."""

import dataclasses
from collections.abc import Callable

from lipschitz.config import replay
from lipschitz.config.experiment import Experiment
from lipschitz.config.syntax import plain_values
from lipschitz.config.variant import Variant
from lipschitz.effects import Affects
from lipschitz.store import baselines
from lipschitz.store.manifest import Arm, Manifest
from lipschitz.store.study_folder import StudyFolder
from lipschitz.study.jobs import Jobs, faults
from lipschitz.study.tuning import Tuning
from lipschitz.training.devices import Devices
from lipschitz.workers.job import BaselineJob, Job


class Plan:
    """The jobs of a study. They go seed by seed, so a study that stops early is still paired."""

    def __init__(
        self, experiment: Experiment, folder: StudyFolder, replicas: Callable[[Devices], int]
    ) -> None:
        """`replicas` counts the replicas of some devices."""
        self.experiment, self.folder = experiment, folder
        self.jobs = Jobs(experiment, folder, replicas)
        self.tuning = Tuning(experiment, self.jobs, replicas)
        # The baselines of a condition are scored as its first arm is.
        firsts = (self.tuning.cells[x, experiment.study.arms[0]][0] for x in experiment.conditions)
        self._baselines = [(x, name) for x in firsts if (name := self.jobs.baseline_folder(x))]

    def lengths(self) -> list[int]:
        """Returns the steps of every run, as far as tuning has decided them."""
        rankings = self.tuning.rankings()
        likely = [self.tuning.cells[cell] if x is None else x for cell, x in rankings.items()]
        confirming = [x[0].settings.values["Training.steps"] for x in likely if x]
        seeds = len(self.experiment.study.seeds_for("confirm"))
        return [job.planned.steps for job in self.tuning.jobs] + confirming * seeds

    def baselines(self) -> list[BaselineJob]:
        """Returns a job for each baseline and seed, of each distinct data set and scoring."""
        variants = {folder: variant for variant, folder in self._baselines}
        files = {folder: self.jobs.identities.files(x.settings) for folder, x in variants.items()}
        return [
            BaselineJob(
                name=name,
                seed=seed,
                variant=variant,
                files=files[folder],
                folder=folder,
                study=self.folder,
            )
            for folder, variant in variants.items()
            for seed in self.experiment.study.seeds_for("confirm")
            for name in baselines.ALL
        ]

    def mixture_searches(self) -> list[BaselineJob]:
        """Returns a job for each mixture that is still to be tuned, on the first tuning seed."""
        seed = self.experiment.study.seeds_for("tune")[0]
        mixtures = {job.folder: job for job in self.baselines() if job.name == baselines.MIXTURE}
        due = (job for job in mixtures.values() if not job.stored.mixture())
        return [dataclasses.replace(job, seed=seed) for job in due]

    def confirming(self) -> list[Job]:
        """Returns the confirming jobs of all cells for which tuning has chosen."""
        chosen = [ranked[0] for ranked in self.tuning.rankings().values() if ranked]
        return [job for jobs in self.jobs.seed_by_seed("confirm", chosen) for job in jobs]

    def unsettled(self) -> list[tuple[Job, ...]]:
        """Returns, for each of the other confirming runs, the jobs that it may turn out to be."""
        cells = [self.tuning.cells[cell] for cell, x in self.tuning.rankings().items() if x is None]
        return [jobs for variants in cells for jobs in self.jobs.seed_by_seed("confirm", variants)]

    def save(self) -> list[Job]:
        """Writes the plan, and returns its confirming jobs."""
        confirming = self.confirming()
        manifest = self._manifest(self.tuning.jobs + confirming)
        self.folder.write_manifest(manifest, self.experiment.plugins.texts())
        return confirming

    def _manifest(self, jobs: list[Job]) -> Manifest:
        experiment, study = self.experiment, self.experiment.study
        firsts = experiment.first_variants()
        return Manifest(
            name=experiment.path.stem,
            title=study.title or experiment.path.stem,
            description=study.description,
            arms=[_arm(experiment, variant, firsts) for variant in firsts],
            conditions={label: plain_values(x) for label, x in experiment.conditions.items()},
            select_by=study.select_by,
            settings=replay.study_file(experiment, self.folder.replay),
            faults={name: text for job in jobs for name, text in faults(job.variant).items()},
            runs=[job.planned for job in jobs],
            complete=len(jobs) == len(self.lengths()),
            threshold=study.threshold,
            focus=study.focus,
            margin=study.margin,
            diagnostic=study.diagnostic,
            show_real=study.show_real,
            tuned_for=study.tuned_for,
            budget=study.budget,
            baselines={variant.label: [folder] for variant, folder in self._baselines},
        )


def _arm(experiment: Experiment, variant: Variant, everyone: list[Variant]) -> Arm:
    """Returns what sets an arm apart: its constraint, and what else not all arms share."""
    swept = {key for other in everyone for key in other.point}
    constraint = variant.settings.part("Training.constraint")
    # How often a run logs cannot cause a difference between arms, but its length can.
    immaterial = variant.settings.affecting(Affects.NOTHING).keys() - {"Training.steps"}
    differences = {
        key: value
        for key, value in variant.settings.values.items()
        if key not in (*variant.point, *constraint, *immaterial)
        and (key in swept or any(x.settings.values.get(key, value) != value for x in everyone))
    }
    fixed = {key: value for key, value in constraint.items() if key not in variant.varied}
    return Arm(
        name=variant.arm,
        constraint=plain_values(fixed),
        differences=plain_values(differences),
        label=(experiment.study.labels or {}).get(variant.arm),
        inherits=bool(experiment.sweeps[variant.arm].like),
    )
