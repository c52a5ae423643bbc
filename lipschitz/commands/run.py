"""`lipschitz run`: from a gin file, through tuning and confirming runs, to the report."""

import concurrent.futures as futures
import contextlib
import dataclasses
import functools
import math
import time
from pathlib import Path

from lipschitz import shipped_files
from lipschitz.commands import audit
from lipschitz.config.experiment import Experiment, read_experiment
from lipschitz.config.python_bindings import Bindings
from lipschitz.errors import Stopped
from lipschitz.reporting import report
from lipschitz.store.report_folder import ReportFolder
from lipschitz.store.results import Results, load
from lipschitz.store.study_folder import StudyFolder
from lipschitz.study import estimate, real_examples, stale, stored_scaling
from lipschitz.study.execution import Execution
from lipschitz.study.launch import Launch, Resources, launched
from lipschitz.study.plan import Plan
from lipschitz.terminal import say
from lipschitz.workers import hosts
from lipschitz.workers.follower import follow

_DISMISSAL_SECONDS = 30


def run(
    experiment: str | Path,
    bindings: Bindings = (),
    out: str | Path | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    time_limit: float | None = None,
) -> Results | None:
    """Does what `lipschitz.run` says."""
    deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
    resources = Resources(jobs=jobs, scheduler=scheduler)
    folder = output_folder(experiment, out)
    with read_experiment(experiment, bindings) as read:
        return run_experiment(read, folder, resources, deadline=deadline)


def run_experiment(
    experiment: Experiment,
    folder: StudyFolder,
    resources: Resources,
    *,
    deadline: float = math.inf,
    probed_seconds: float | None = None,
) -> Results | None:
    """Fills a study's folder and writes its report. Only the chief of several hosts returns it.

    Args:
        experiment: What to run.
        folder: Where.
        resources: On what.
        deadline: The `time.monotonic()` at which to save and stop.
        probed_seconds: The time of the whole study, if a probe has found and announced it.
    """
    replicas = experiment.study.audit_replicas or [1]
    for variant in experiment.first_variants():
        audit.cpu_devices(variant, replicas)
    prepare(experiment, folder)
    resources = dataclasses.replace(resources, cpu_replicas=max(replicas), for_runs=True)
    with launched(experiment, resources) as launch:
        if experiment.study.audit_first:
            audit.require_agreement(experiment, launch)
        if launch.is_follower:
            say("Following the chief, which writes the study.")
            launch.workers.call(follow, experiment.variants)
            return None
        signal = _lead(experiment, folder, launch, deadline, probed_seconds)
    results = load(folder.path)
    say("\n".join(["", *report.write_report(results, folder.path)]))
    if signal:
        raise Stopped(signal)
    return results


def output_folder(experiment: str | Path, out: str | Path | None) -> StudyFolder:
    """Returns the study's folder, once it is known to be one that may be written."""
    path = shipped_files.find_experiment(experiment)
    if out is None:
        around = StudyFolder(path.parent)
        is_its_own = around.is_comparison() and path == around.experiment_file
        out = around.path if is_its_own else Path("out", path.stem)
    return StudyFolder.for_writing(out)


def prepare(experiment: Experiment, folder: StudyFolder) -> None:
    """Checks that the study would replace none of its own inputs, and loads its data."""
    ReportFolder(folder.path, folder.path, experiment.inputs())
    stored_scaling.restore(experiment, folder)


def _lead(
    experiment: Experiment,
    folder: StudyFolder,
    launch: Launch,
    deadline: float,
    probed_seconds: float | None,
) -> int | None:
    """Fills the folder, and returns the number of the signal that stopped that, if one did."""
    try:
        # The workers end before the lock is given up, so that none writes afterwards.
        with folder.locked(), contextlib.closing(launch.workers):
            folder.upgrade()
            for damage in folder.mark_damaged_runs():
                say(f"Note: {damage}")
            plan = Plan(experiment, folder, launch.replicas)
            for line in stale.replaced_runs(plan):
                say(line)
            if probed_seconds is None:
                seconds = _announce_time(plan, launch)
            else:
                seconds = probed_seconds * estimate.share_left(plan)
            execution = Execution(plan, launch.workers, deadline, seconds)
            execution.run()
            real_examples.update(plan)
            if not execution.stopping:
                audit.audit_conventions(experiment, launch, folder)
            load(folder.path).write()
    finally:
        if hosts.DEVICES in launch.devices:
            futures.wait([launch.workers.submit(0, hosts.dismiss, None)], _DISMISSAL_SECONDS)
    return execution.signal


def _announce_time(plan: Plan, launch: Launch) -> float | None:
    """Says and returns the seconds left. One of several hosts cannot time a step alone."""
    if hosts.DEVICES in launch.devices:
        return None
    costs = functools.partial(launch.workers.call, estimate.in_worker)
    if seconds := estimate.seconds_left(plan, launch.workers.count(), costs):
        say(f"This takes roughly {estimate.roughly(seconds)}, until {estimate.ending(seconds)}.")
    return seconds
