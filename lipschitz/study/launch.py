"""Starts workers for an experiment, and finds its faults before anything is trained or written."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator

from lipschitz.config.experiment import Experiment
from lipschitz.config.run_settings import loaded_datasets
from lipschitz.errors import InputError
from lipschitz.study.identity import fingerprint
from lipschitz.terminal import say
from lipschitz.training.devices import SETTING, Devices, automatic_choice
from lipschitz.training.validation import require_fit
from lipschitz.workers import hosts, machine, tasks
from lipschitz.workers.dask import DaskWorkers
from lipschitz.workers.pool import LocalWorkers, Setup, ThisProcess, Workers


@dataclasses.dataclass(frozen=True, kw_only=True)
class Resources:
    """What a command may use.

    Attributes:
        jobs: The most runs at once; by default as many as the machine or the cluster allows.
        scheduler: The address of a Dask scheduler, whose workers then do the work.
        cpu_replicas: The fewest CPU devices that a worker gets.
    """

    jobs: int | None = None
    scheduler: str | None = None
    cpu_replicas: int = 1


class Launch:
    """An experiment's workers, and what they have found out about its devices."""

    def __init__(self, experiment: Experiment, resources: Resources) -> None:
        """Loads the data and sizes the workers."""
        self._experiment = experiment
        self._variants = experiment.all_variants()
        experiment.load_data()
        for dataset in loaded_datasets().values():
            for note in dataset.skipped:
                say(f"Note on {dataset.name}: {note}")
        if any(variant.recipe.values[SETTING] == "auto" for variant in self._variants):
            say("Devices: 'auto' chose {}, because {}.".format(*automatic_choice()))
        self.devices = {variant.recipe.devices for variant in self._variants}
        self.workers = self._workers(resources)
        self.replicas = functools.cache(self._count_replicas)

    def rehearse(self) -> None:
        """Raises InputError if a run could not start."""
        experiment = self._experiment
        for variant in self._variants:
            with experiment.blaming(variant.arm, variant.varied):
                devices = variant.recipe.devices
                replicas = self.replicas(devices)
                with variant.recipe.applied() as (training, _):
                    require_fit(training, devices.kind, replicas)
        if Devices("multi_worker") in self.devices:
            fingerprints = "".join(fingerprint(variant.recipe) for variant in self._variants)
            self.workers.call(hosts.require_agreement, fingerprints)
        measure = experiment.study.select_by
        steps = experiment.distinct_steps()
        for variant, future in self.workers.each(
            lambda v: tasks.rehearse(v.recipe, measure), steps
        ):
            with experiment.blaming(variant.arm, variant.varied):
                future.result()

    def _count_replicas(self, devices: Devices) -> int:
        if devices.kind == "cpu":
            return devices.cpu_replicas
        return self.workers.call(tasks.count_replicas, devices)

    def _workers(self, resources: Resources) -> Workers:
        study, kinds = self._experiment.study, {devices.kind for devices in self.devices}
        owned, jobs = any(x.owned_by_one_process for x in self.devices), resources.jobs
        if (owned or "gpu" in kinds) and not resources.scheduler:
            if jobs not in (None, 1):
                say("One process owns these devices, so runs go one after another.")
            jobs = 1
        if owned:
            if len(self.devices) > 1 or study.audit_replicas or resources.scheduler:
                raise InputError(
                    f"{self._experiment.path}: a study on a TPU or on several hosts cannot use "
                    f"other devices as well. Give {SETTING} one value, and use neither "
                    "Study.audit_replicas nor --scheduler."
                )
            return ThisProcess()
        setup = Setup(
            plugins=self._experiment.plugins,
            datasets=loaded_datasets(),
            threads=0 if kinds == {"gpu"} else study.threads,
            cpu_replicas=max(resources.cpu_replicas, *(x.cpu_replicas for x in self.devices)),
            gpus="gpu" in kinds,
        )
        if resources.scheduler:
            return DaskWorkers(resources.scheduler, setup, jobs)
        return LocalWorkers(jobs or machine.worker_count(study.threads, setup.datasets), setup)


@contextlib.contextmanager
def launched(experiment: Experiment, resources: Resources) -> Iterator[Launch]:
    """Yields a `Launch` whose rehearsal has passed, and ends its workers afterwards."""
    experiment.announce()
    launch = Launch(experiment, resources)
    with contextlib.closing(launch.workers):
        launch.rehearse()
        yield launch
