"""Runs a study: the tuning runs, then the confirming ones, reusing all that the folder holds."""

import concurrent.futures as futures
import functools
import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence

from lipschitz import stopping
from lipschitz.errors import Stopped, StudyError, ends_the_study
from lipschitz.store.baselines import MIXTURE
from lipschitz.study.plan import Plan
from lipschitz.study.progress import StudyProgress
from lipschitz.terminal import say, shown
from lipschitz.text import count, listing
from lipschitz.workers import machine, tasks
from lipschitz.workers.job import BaselineJob, Job
from lipschitz.workers.pool import Workers

_SAVING_SECONDS = 600  # that runs get to save themselves, before they are taken for stuck


class Execution:
    """Fills a study's folder, which the caller has locked.

    Attributes:
        stopping: Whether a signal or the deadline has cut the study short.
        signal: The number of that signal.
    """

    def __init__(
        self, plan: Plan, workers: Workers, deadline: float, estimate: float | None
    ) -> None:
        """`deadline` is the `time.monotonic()` at which to save and stop; `estimate` in seconds."""
        self._plan, self._folder, self._workers = plan, plan.folder, workers
        self._progress = StudyProgress(plan.experiment.study.select_by, estimate)
        self._progress.expect(plan.lengths(), plan.tuning.steps_to_come())
        self._deadline, self._running = deadline, list[Job]()
        self._notices: set[str] = set()
        self.stopping = False
        self.signal: int | None = None

    def run(self) -> None:
        """Tunes, confirms what tuning chose, and scores the baselines.

        The baselines are short jobs, and so fill the time in which workers would wait for the last
        runs. Only a mixture's search is long, and begins before the confirming runs. Under a time
        limit the baselines all come first, so that an unfinished study has them too.
        """
        plan, runs = self._plan, len(self._plan.lengths())
        workers = min(self._workers.count(), runs)
        say(f"{count(runs, 'run')} on {count(workers, 'worker')}, into {plan.folder.path}")
        try:
            with stopping.handling_signals(self._hear), shown(self._progress.bar):
                plan.save()
                baselines = self._baseline_work()
                if math.isfinite(self._deadline):
                    self._finish([], baselines)
                    baselines = []
                self._tune()
                confirming = plan.save()
                self._progress.expect(plan.lengths())
                self._announce_reuse(confirming)
                self._finish(confirming, baselines)
        except Stopped:
            say(f"Stopped at once. {self._unsaved()}")
            raise

    def _baseline_work(self) -> list[tasks.Work]:
        """Returns what is left of the baselines. The mixtures come last, as they await a search."""
        plan = self._plan
        select_by = plan.experiment.study.select_by
        tune = functools.partial(tasks.tune_mixture, select_by=select_by)
        score = functools.partial(tasks.score_baseline, select_by=select_by)
        due = sorted((x for x in plan.baselines() if not x.is_done), key=_is_mixture)
        return [*((tune, job) for job in plan.mixture_searches()), *((score, job) for job in due)]

    def _tune(self) -> None:
        tuning = self._plan.tuning
        self._announce_reuse(tuning.jobs)
        self._finish(tuning.undecided_jobs())
        while not self.stopping:
            known = len(tuning.jobs)
            if tuning.promote():
                say("The best trials go on to the next rung.")
            elif tuning.widen():
                more = count(len(tuning.jobs) - known, "more tuning run")
                say(f"A best setting lies at an edge, so the search widens by {more}.")
            else:
                return self._finish(tuning.jobs)
            self._plan.save()
            self._progress.expect(self._plan.lengths(), tuning.steps_to_come())
            self._progress.reuse([job.stored() for job in tuning.jobs])
            self._finish(tuning.undecided_jobs())

    def _finish(self, jobs: list[Job], then: Sequence[tasks.Work] = ()) -> None:
        """Ends some runs. Workers that find no run left to begin go on with the work `then`."""
        self._watch([])
        waiting = [job for job in jobs if not job.stored().has_ended]
        while (waiting or then) and not self.stopping:
            searches = [(task, job) for task, job in then if _is_search(task)]
            others = [(task, job) for task, job in then if not _is_search(task)]
            then = self._do([*searches, *((tasks.carry_out, job) for job in waiting), *others])
            # A worker that alone gets SIGTERM saves its run and hands it back.
            waiting = [job for job in waiting if job.stored().status == "interrupted"]

    def _do(self, work: list[tasks.Work]) -> list[tasks.Work]:
        """Hands out work. Returns the mixtures that had to be put off, until their search ends."""
        searching = {job.folder for task, job in work if _is_search(task)}
        put_off = []

        def ready() -> Iterator[tasks.Work]:
            for task, job in itertools.takewhile(lambda _: not self.stopping, work):
                if _is_mixture(job) and not _is_search(task) and job.folder in searching:
                    put_off.append((task, job))
                else:
                    yield task, job

        def watch(running: list[tasks.Work]) -> None:
            self._watch([job for _, job in running if isinstance(job, Job)])

        for (task, job), future in self._workers.each(tasks.do, ready(), watch):
            if _is_search(task):
                searching.remove(job.folder)
            self._take_result(job, future)
        return put_off

    def _take_result(self, job: Job | BaselineJob, future: futures.Future) -> None:
        error = future.exception()
        if error and ends_the_study(error):
            raise error
        notices = [] if error else future.result()
        if error and isinstance(job, BaselineJob):
            notices = [f"the baseline {job.name} failed: {error}"]
        for notice in notices:
            if notice not in self._notices:
                self._notices.add(notice)
                say(f"Note: {notice}")
        if isinstance(job, Job):
            if error and not self.stopping:  # its processes died
                job.folder.write_failure(error)
            self._progress.end(job.stored())

    def _announce_reuse(self, jobs: list[Job]) -> None:
        runs, foreign = [job.stored() for job in jobs], set()
        self._progress.reuse(runs)
        for job, run in zip(jobs, runs, strict=True):
            record, devices = run.record, job.variant.settings.devices
            # Only a worker can ask JAX what its accelerators are.
            is_known = devices.kind == "cpu" or not devices.uses_jax
            hardware = machine.hardware(devices) if is_known else record.hardware
            if record.step and (record.devices, record.hardware) != (str(devices), hardware):
                foreign.add(f"{record.devices} ({record.hardware})")
        kind = "finished tuning run" if jobs and jobs[0].planned.phase == "tune" else "finished run"
        if finished := sum(run.has_ended for run in runs):
            say(f"Reusing {count(finished, kind)}.")
        if unscored := sum(run.is_trained and not run.has_ended for run in runs):
            say(f"Scoring the stored weights of {count(unscored, kind)}, with no training.")
        if bare := sum(len(job.planned.stamps) < len(job.scorings) for job in jobs):
            say(f"Note: new measures are left empty for {count(bare, kind)} with no checkpoint.")
        if foreign:
            say(f"Note: some of the work that is reused was done on {listing(sorted(foreign))}.")

    def _watch(self, running: list[Job]) -> None:
        self._running, now = running, time.monotonic()
        due = self.signal or now >= self._deadline or self._folder.stop_requested()
        if due and not self.stopping:
            self.stopping, self._deadline = True, now + _SAVING_SECONDS
            self._folder.request_stop()
            say("Saving and stopping. The same command goes on from here.")
        elif self.stopping and now >= self._deadline:
            raise StudyError(f"Gave up after {_SAVING_SECONDS} seconds. {self._unsaved()}")
        self._progress.look_at(running)

    def _hear(self, received: int) -> None:
        """Turns a first Ctrl-C or SIGTERM into an orderly stop. A second ends at once."""
        if self.signal:
            raise Stopped(received)
        self.signal = received

    def _unsaved(self) -> str:
        runs = listing(job.planned.run for job in self._running)
        named = f"Still at work, and so perhaps stuck: {runs}. " if runs else ""
        return f"{named}The same command goes on from the last checkpoints."


def _is_mixture(job: Job | BaselineJob) -> bool:
    return isinstance(job, BaselineJob) and job.name == MIXTURE


def _is_search(task: Callable) -> bool:
    return getattr(task, "func", None) is tasks.tune_mixture
