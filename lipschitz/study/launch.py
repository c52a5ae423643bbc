"""Starts workers for an experiment, and finds its faults before anything is trained or written."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator

from lipschitz import tpu_host
from lipschitz.config.experiment import Experiment
from lipschitz.config.variant import Variant
from lipschitz.errors import InputError
from lipschitz.store.code import short_hash
from lipschitz.study import arrangement, bfloat16
from lipschitz.study.identity import Identities
from lipschitz.study.rehearsal import rehearse
from lipschitz.study.same_data import require_same_data
from lipschitz.terminal import say
from lipschitz.training import compile_cache, tpu
from lipschitz.training.devices import SETTING, Devices, automatic_choice, environments
from lipschitz.training.runtimes import with_jax
from lipschitz.training.validation import require_fit
from lipschitz.workers import hosts, machine, pool, tasks
from lipschitz.workers.dask import DaskWorkers


@dataclasses.dataclass(frozen=True, kw_only=True)
class Resources:
    """What a command may use.

    Attributes:
        jobs: The most runs at once; by default as many as the machine or the cluster allows.
        scheduler: The address of a Dask scheduler, whose workers then do the work.
        cpu_replicas: The fewest CPU devices that a worker gets.
        for_runs: Whether the workers will train a study's runs, and so may share out the devices.
        as_for_runs: Whether they share them out in that way, although they will train no run.
    """

    jobs: int | None = None
    scheduler: str | None = None
    cpu_replicas: int = 1
    for_runs: bool = False
    as_for_runs: bool = False

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"The number of jobs cannot be {self.jobs}. Use 1 or more.")


class Launch:
    """An experiment's workers, and what they have found out about its devices.

    Attributes:
        is_follower: Whether this process is one of several hosts, and not their chief.
    """

    def __init__(self, experiment: Experiment, resources: Resources) -> None:
        """Loads the data and sizes the workers."""
        self._experiment = experiment
        experiment.load_data()
        if resources.for_runs:
            require_same_data(experiment)
        for dataset in experiment.datasets.values():
            for note in dataset.skipped:
                say(f"Note on {dataset.name}: {note}")
            for warning in dataset.warnings:
                say(f"Warning on {dataset.name}: {warning}")
        if any(variant.settings.values[SETTING] == "auto" for variant in experiment.variants):
            say("Devices: 'auto' chose {}, because {}.".format(*automatic_choice()))
        if (resources.for_runs or resources.as_for_runs) and not resources.scheduler:
            arrangement.choose(experiment)
        self.devices = {variant.settings.devices for variant in experiment.variants}
        self.is_follower = False
        self.workers = self._workers(resources)
        self.replicas = functools.cache(self._count_replicas)

    def preflight(self) -> None:
        """Raises InputError if a run could not start."""
        experiment = self._experiment
        for variant in experiment.variants:
            with variant.checking():
                devices = variant.settings.devices
                replicas = self.replicas(devices)
                with variant.settings.applied() as (training, _):
                    require_fit(training, devices.kind, replicas)
        if hosts.DEVICES in self.devices:
            self.is_follower = hosts.is_follower()
            self.workers.call(lambda _, x: hosts.require_agreement(x), self._fingerprint())
        rehearse(experiment, self.workers, max(map(self.replicas, self.devices)))

    def _fingerprint(self) -> str:
        """Returns a hash that two hosts share only if they would train just the same."""
        identities, everything = Identities(self._experiment), self._experiment.variants
        return "".join(
            short_hash(identities.training(x.settings, x.settings.values)) for x in everything
        )

    def _count_replicas(self, devices: Devices) -> int:
        if devices.kind == "cpu":
            return devices.cpu_replicas
        if devices.kind == "tpu":  # a crash in libtpu leaves no other trace
            say(f"Starting the TPU. Its messages go to {tpu_host.log().with_name(tpu_host.LOGS)}")
        return self.workers.call(tasks.count_replicas, devices)

    def _workers(self, resources: Resources) -> pool.Workers:
        experiment, kinds = self._experiment, {devices.kind for devices in self.devices}
        study, alone = experiment.study, all(devices.alone for devices in self.devices)
        jax_kinds = {devices.kind for devices in self.devices if devices.uses_jax}
        for kind in jax_kinds:
            if not resources.scheduler:
                with_jax.adapter(kind)  # which says what to install
        if kinds & {"tpu", "multi_worker"} and (
            len(self.devices) > 1 or study.audit_replicas or resources.scheduler
        ):
            raise InputError(
                f"{experiment.path}: a study on a TPU or on several hosts cannot use "
                f"other devices as well. Give {SETTING} one value, and use neither "
                "Study.audit_replicas nor --scheduler."
            )
        if "tpu" in jax_kinds:
            with experiment.variants[0].checking():
                tpu.require_free()
        setup = pool.Setup(
            plugins=experiment.plugins,
            datasets=experiment.datasets,
            threads=0 if "cpu" not in kinds and not alone else study.threads,
            cpu_replicas=max(resources.cpu_replicas, *(x.cpu_replicas for x in self.devices)),
            kinds=frozenset(kinds),
            jax_kinds=frozenset(jax_kinds),
            overlapping=alone,
            keeps_programs=not jax_kinds
            and all(map(self._suits_the_cache, experiment.distinct_steps())),
        )
        if resources.scheduler:
            return DaskWorkers(resources.scheduler, setup, resources.jobs)
        if alone:
            return self._a_worker_a_device(setup, resources.jobs)
        if kinds == {"cpu"}:
            return pool.LocalWorkers(setup, resources.jobs)
        if resources.jobs not in (None, 1):
            say("One process owns these devices, so runs go one after another.")
        if any(devices.owned_by_one_process for devices in self.devices):
            return pool.ThisProcess(experiment.datasets)
        return pool.LocalWorkers(setup, 1)

    def _suits_the_cache(self, variant: Variant) -> bool:
        space = self._experiment.datasets.of(variant.settings).space
        with variant.checking(), variant.settings.applied() as (training, _):
            return compile_cache.suits(training, space)

    def _a_worker_a_device(self, setup: pool.Setup, jobs: int | None) -> pool.Workers:
        named = {variant.settings.all_devices for variant in self._experiment.variants}
        most = max(named, key=lambda devices: (devices.kind != "cpu", devices.cpu_replicas))
        if str(most) == "cpu":
            return pool.LocalWorkers(setup, jobs)
        with self._experiment.variants[0].checking():
            slots = environments(most)
        count = min(len(slots), jobs or machine.workers_in_memory(setup.datasets))
        return pool.LocalWorkers(setup, count, slots)


@contextlib.contextmanager
def launched(experiment: Experiment, resources: Resources) -> Iterator[Launch]:
    """Yields a `Launch` whose preflight checks have passed, and ends its workers afterwards."""
    experiment.announce()
    launch = Launch(experiment, resources)
    with contextlib.closing(launch.workers):
        launch.preflight()
        if resources.for_runs and hosts.DEVICES not in launch.devices:
            replicas = max(map(launch.replicas, launch.devices))
            arrangement.suggest(experiment, launch.workers, replicas)
            bfloat16.suggest(experiment, launch.workers)
        yield launch
