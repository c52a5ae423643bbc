"""How much disk a study's runs will take."""

import math

from lipschitz.config.run_settings import Datasets
from lipschitz.evaluation.evaluator import Evaluator
from lipschitz.training import state
from lipschitz.training.trainer import Trainer
from lipschitz.workers import machine
from lipschitz.workers.job import Job

_BYTES_A_LOGGED_VALUE = 40  # in metrics.csv and in the TensorBoard events together
_LOSS_COLUMNS = 10
_SMALL_FILES_BYTES = 24_000
REPORT_BYTES = 4_000_000


def bytes_needed(jobs: list[Job], datasets: Datasets) -> int:
    """Adds up the files of each run, and the two more checkpoints that one under way can have."""
    examples = {job.variant.settings.structure: job for job in jobs}
    measured = {key: _array_bytes(job, datasets) for key, job in examples.items()}
    arrays = [measured[job.variant.settings.structure] for job in jobs]
    under_way = sorted(checkpoint for checkpoint, _ in arrays)[-machine.worker_count(1, {}) :]
    finished = sum(map(sum, arrays)) + sum(map(_text_bytes, jobs))
    return finished + 2 * sum(under_way) + REPORT_BYTES


def _text_bytes(job: Job) -> int:
    values = job.variant.settings.values
    columns = sum(len(job.scorings[name].columns) for name in job.logged)
    logged = _LOSS_COLUMNS / values["Training.log_every"]
    logged += columns / values["Training.evaluate_every"]
    return math.ceil(job.planned.steps * logged * _BYTES_A_LOGGED_VALUE) + _SMALL_FILES_BYTES


def _array_bytes(job: Job, datasets: Datasets) -> list[int]:
    """Returns the sizes of a checkpoint and of a snapshot."""
    with job.variant.checking(), job.variant.settings.applied() as (training, evaluation):
        trainer = Trainer(training, datasets.of(job.variant.settings))
        snapshot = Evaluator(training, evaluation, trainer.task).snapshot()
    files = (state.read(trainer.variables), snapshot)
    return [sum(array.nbytes for array in arrays.values()) for arrays in files]
