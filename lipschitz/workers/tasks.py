"""What a worker is asked to do."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

from lipschitz.config import plugins
from lipschitz.config.variant import Variant
from lipschitz.errors import InputError, ends_the_study, suggestion
from lipschitz.evaluation import baselines, mixture_search
from lipschitz.evaluation.evaluator import scorers_for
from lipschitz.evaluation.scorer import SampleScorer, Scorer, scorer_of
from lipschitz.store.baselines import MIXTURE, Mixture
from lipschitz.training import validation
from lipschitz.training.devices import Devices
from lipschitz.training.placement import Placement
from lipschitz.training.trainer import Trainer
from lipschitz.workers import runner
from lipschitz.workers.job import BaselineJob, Job
from lipschitz.workers.worker import Worker

_FEW_SAMPLES = 8

Work = tuple[Callable[[Worker, Any], list[str]], Job | BaselineJob]


def count_replicas(worker: Worker, devices: Devices) -> int:
    """Starts the devices, and returns their number of replicas."""
    return Placement.of(devices).replicas


def preflight(worker: Worker, variant: Variant, select_by: str, replicas: int = 1) -> None:
    """Raises InputError for all that can be found wrong with a variant without training."""
    settings, dataset = variant.settings, worker.datasets.of(variant.settings)
    with variant.checking("Tracing the training step"), settings.applied() as (training, scoring):
        plain = str(settings.devices) == "cpu"  # then the runs take this trace over
        trainer = worker.trainer(settings, training) if plain else Trainer(training, dataset)
        validation.preflight(trainer, replicas)
        if settings.devices.uses_jax or (plain and training.xla):
            worker.trainer(settings, training).compile()
        scorers = scorers_for(trainer.task, dataclasses.replace(scoring, samples=_FEW_SAMPLES))
        # A shipped scorer is tried only if it ranks, or runs code or files of the user's.
        tried = [x for x in scorers.values() if x.is_tried_first or select_by in x.names]
        if select_by not in [name for scorer in tried for name in scorer.offered()]:
            offered = [name for scorer in scorers.values() for name in scorer.offered()]
            raise InputError(
                f"Study.select_by is {select_by!r}, which {dataset.name} is not scored by. "
                + suggestion(select_by, offered),
                "Study.select_by",
            )


def rehearse(worker: Worker, variant: Variant, select_by: str, replicas: int) -> plugins.Plugins:
    """Does `preflight`, and returns all that this worker has seen of the user's code."""
    preflight(worker, variant, select_by, replicas)
    return plugins.installed().copy()


def carry_out(worker: Worker, job: Job) -> list[str]:
    """Trains and scores a job, and returns notices for the user. A crash fails this run alone."""
    job.study.require_shared()
    try:
        return runner.run(worker, job)
    except (Exception, SystemExit) as error:
        if ends_the_study(error):
            raise
        job.folder.write_failure(error)
        return []
    finally:
        worker.terminated = False


def do(worker: Worker, work: Work) -> list[str]:
    """Does a run or a baseline's task, so that all kinds can share a queue."""
    task, job = work
    return task(worker, job)


def tune_mixture(worker: Worker, job: BaselineJob, select_by: str) -> list[str]:
    """Chooses and stores the mixture's settings. It has no notices for the user."""
    job.study.require_shared()
    settings = job.variant.settings
    scorers = _of_samples(worker.validation_scorers(settings, job.seed))
    with settings.applied():
        mixture = mixture_search.choose(scorers, select_by)
    worker.files.require(job.files)
    job.stored.write_mixture(mixture)
    return []


def score_baseline(worker: Worker, job: BaselineJob, select_by: str) -> list[str]:
    """Fits and scores a baseline, and returns notices for the user."""
    job.study.require_shared()
    settings = job.variant.settings
    mixture = job.stored.mixture()
    if mixture is None and job.name == MIXTURE:  # its search has failed, and has said why
        return []
    validator = scorer_of(select_by, worker.validation_scorers(settings, job.seed))
    with settings.applied() as (training, evaluation):
        _, scorers = worker.scoring(settings, training, evaluation, job.seed)
        scores = baselines.score_baseline(
            job.name,
            _of_samples(scorers.values()),
            mixture or Mixture(),
            job.seed,
            (validator, select_by) if validator else None,
        )
    worker.files.require(job.files)
    job.stored.write(job.name, job.seed, scores)
    return [f"the baseline {job.name} has no {x}: {why}" for x, why in scores.failures.items()]


def _of_samples(scorers: Iterable[Scorer]) -> list[SampleScorer]:
    return [scorer for scorer in scorers if isinstance(scorer, SampleScorer)]
