"""Runs a study: the tuning runs, then the confirming ones, reusing all that the folder holds."""

import contextlib
import dataclasses
import itertools
import math
import signal
import threading
import time
from collections.abc import Iterator
from typing import NamedTuple

from lipschitz.commands import audit as auditing
from lipschitz.config.experiment import Experiment
from lipschitz.errors import LostHostError, ends_the_study
from lipschitz.store.results import Results
from lipschitz.store.study_folder import StudyFolder
from lipschitz.study.launch import Launch, Resources, launched
from lipschitz.study.plan import Job, Plan
from lipschitz.study.progress import StudyProgress
from lipschitz.terminal import say
from lipschitz.text import count, listing
from lipschitz.workers import hosts, machine, tasks
from lipschitz.workers.follower import follow
from lipschitz.workers.pool import Workers


class Outcome(NamedTuple):
    """Whether this host wrote the study, and the number of the signal that stopped it, if any."""

    is_chief: bool = True
    signal: int | None = None


def execute(
    experiment: Experiment, folder: StudyFolder, resources: Resources, deadline: float = math.inf
) -> Outcome:
    """Fills the folder.

    Args:
        experiment: What to run.
        folder: Where to.
        resources: With what.
        deadline: The `time.monotonic()` at which to save and stop.
    """
    counts = experiment.study.audit_replicas or [1]
    for arm in experiment.study.arms:
        auditing.cpu_devices(experiment, next(experiment.variants(arm)), counts)
    with launched(experiment, dataclasses.replace(resources, cpu_replicas=max(counts))) as launch:
        devices = min(launch.devices, key=str)  # several hosts are never mixed with other devices
        if hosts.is_follower(devices):
            say("Following the chief, which writes the study.")
            launch.workers.call(follow, experiment)
            return Outcome(is_chief=False)
        try:
            return Outcome(signal=_lead(experiment, folder, launch, deadline))
        finally:
            with contextlib.suppress(LostHostError):
                if devices.kind == "multi_worker":
                    launch.workers.call(lambda order: hosts.tell(devices, order), "end")


def _lead(
    experiment: Experiment, folder: StudyFolder, launch: Launch, deadline: float
) -> int | None:
    with folder.locked():
        plan = Plan(experiment, folder, launch.replicas)
        lengths = plan.lengths()
        workers = min(launch.workers.count(), len(lengths))
        say(f"{count(len(lengths), 'run')} on {count(workers, 'worker')}, into {folder.path}")
        progress = StudyProgress(lengths, experiment.study.select_by)
        execution = _Execution(folder, launch.workers, progress, deadline)
        try:
            with execution.catching_signals(), progress.bar:
                confirming = plan.save()
                if plan.tuning:
                    execution.run(plan.tuning)
                    confirming = plan.save()
                execution.run(confirming)
            if not execution.stopping:
                auditing.audit_conventions(experiment, launch, folder)
        finally:
            launch.workers.close()  # no worker may write once the lock is gone
        Results.read(folder.path).write()
    return execution.signal


class _Execution:
    def __init__(
        self, folder: StudyFolder, workers: Workers, progress: StudyProgress, deadline: float
    ) -> None:
        self._folder, self._workers, self._progress = folder, workers, progress
        self._deadline = deadline
        self.stopping = False
        self.signal: int | None = None

    def run(self, jobs: list[Job]) -> None:
        """Runs those of `jobs` that are not finished."""
        self._announce_reuse(jobs)
        self._watch([])
        waiting = [job for job in jobs if not job.is_finished()]
        while waiting and not self.stopping:
            self._run_once(waiting)
            # A worker that alone gets SIGTERM saves its run and hands it back.
            waiting = [job for job in waiting if job.record().status == "interrupted"]

    def _run_once(self, jobs: list[Job]) -> None:
        queue = itertools.takewhile(lambda _: not self.stopping, jobs)
        for job, future in self._workers.each(tasks.train, queue, self._watch):
            if error := future.exception():
                if ends_the_study(error):
                    raise error
                if not self.stopping:  # the process died
                    tasks.record_failure(job, error)
            else:
                for notice in future.result():
                    say(f"Note: {notice}")
            self._progress.end(job)

    def _announce_reuse(self, jobs: list[Job]) -> None:
        foreign = set()
        for job in jobs:
            self._progress.reuse(job)
            record = job.record()
            here = (str(job.recipe.devices), machine.hardware(job.recipe.devices.kind))
            if record.step and (record.devices, record.hardware) != here:
                foreign.add(f"{record.devices} ({record.hardware})")
        if finished := sum(job.is_finished() for job in jobs):
            kind = "finished tuning run" if jobs[0].planned.phase == "tune" else "finished run"
            say(f"Reusing {count(finished, kind)}.")
        if foreign:
            say(f"Note: some of the work that is reused was done on {listing(sorted(foreign))}.")

    def _watch(self, running: list[Job]) -> None:
        due = self.signal or time.monotonic() >= self._deadline or self._folder.stop_requested()
        if due and not self.stopping:
            self.stopping = True
            self._folder.request_stop()
            say("Saving and stopping. The same command goes on from here.")
        self._progress.look_at(running)

    @contextlib.contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Turns a first Ctrl-C or SIGTERM into an orderly stop. A second Ctrl-C ends at once."""

        def handle(number: int, _: object) -> None:
            if self.signal and number == signal.SIGINT:
                raise KeyboardInterrupt
            self.signal = number

        allowed = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if allowed else ()
        before = {number: signal.signal(number, handle) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
