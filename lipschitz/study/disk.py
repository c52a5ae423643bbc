"""How much disk a study's runs will take."""

import math

from lipschitz.config.run_settings import RunSettings
from lipschitz.evaluation.evaluator import Evaluator
from lipschitz.study.plan import Job
from lipschitz.training import state
from lipschitz.training.trainer import Trainer
from lipschitz.workers import machine

_BYTES_A_LOGGED_VALUE = 40  # in metrics.csv and in the TensorBoard events together
_LOSS_COLUMNS = 10
_SMALL_FILES_BYTES = 24_000
_REPORT_BYTES = 4_000_000


def bytes_needed(jobs: list[Job]) -> int:
    """Adds up the files of each run, and the two more checkpoints that one under way can have."""
    measured: dict[str, tuple[int, int, int]] = {}
    sizes = [run_bytes(job, measured) for job in jobs]
    under_way = sorted(checkpoint for _, checkpoint in sizes)[-machine.worker_count(1, {}) :]
    return sum(total for total, _ in sizes) + 2 * sum(under_way) + _REPORT_BYTES


def run_bytes(job: Job, measured: dict[str, tuple[int, int, int]]) -> tuple[int, int]:
    """Returns the size of a finished run and of its checkpoint. `measured` is a cache."""
    values, shaping = job.recipe.values, job.recipe.shaping
    if shaping not in measured:
        measured[shaping] = _measure(job.recipe)
    checkpoint, snapshot, columns = measured[shaping]
    logged = _LOSS_COLUMNS / values["Training.log_every"]
    logged += columns / values["Training.evaluate_every"]
    logs = math.ceil(job.planned.steps * logged * _BYTES_A_LOGGED_VALUE)
    return checkpoint + snapshot + logs + _SMALL_FILES_BYTES, checkpoint


def _measure(recipe: RunSettings) -> tuple[int, int, int]:
    """Returns the bytes of a checkpoint and of a snapshot, and the columns of an evaluation."""
    with recipe.applied() as (training, evaluation):
        checkpoint = state.read(Trainer(training, recipe.dataset()).variables)
        evaluator = Evaluator(training, evaluation, recipe.dataset())
        files = (checkpoint, evaluator.snapshot())
    first, second = (sum(array.nbytes for array in arrays.values()) for arrays in files)
    return first, second, len(evaluator.columns)
