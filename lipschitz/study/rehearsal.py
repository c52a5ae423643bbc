"""Traces each distinct step and tries the user's metrics, before a study is planned.

That finds bad input early. It also shows which files and modules the user's code reads, so that
they can be a part of each run's identity.
"""

import functools

from lipschitz.config.experiment import Experiment
from lipschitz.workers import tasks
from lipschitz.workers.pool import Workers
from lipschitz.workers.worker import Worker


def rehearse(experiment: Experiment, workers: Workers, replicas: int) -> None:
    """Raises InputError if a run could not start on so many replicas."""
    task = functools.partial(
        tasks.rehearse, select_by=experiment.study.select_by, replicas=replicas
    )
    for _, future in workers.each(task, experiment.distinct_steps()):
        experiment.plugins.add(future.result())
    experiment.is_rehearsed = True


def rehearse_own_code(experiment: Experiment) -> None:
    """Does in this process what the runs' identities need of a rehearsal, if there was none."""
    if experiment.is_rehearsed:
        return
    worker = Worker(experiment.datasets)
    for variant in experiment.distinct_steps():
        if experiment.plugins.modules_of(variant.settings.values):
            tasks.preflight(worker, variant, experiment.study.select_by)
    experiment.is_rehearsed = True
