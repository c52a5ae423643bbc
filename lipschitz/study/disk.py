"""How much disk a study's runs will take. It is arithmetic on sizes, and traces nothing."""

import math
from typing import NamedTuple

import keras
import numpy as np

from lipschitz.config.run_settings import Datasets
from lipschitz.config.syntax import render
from lipschitz.data.base import Dataset
from lipschitz.data.tasks import task_for
from lipschitz.evaluation import snapshot
from lipschitz.training.building import build
from lipschitz.training.settings import Training
from lipschitz.workers import frames, machine
from lipschitz.workers.job import Job

_BYTES_A_LOGGED_VALUE = 40  # in metrics.csv and in the TensorBoard events together
_LOSS_COLUMNS = 10
_SMALL_FILES_BYTES = 40_000
_NETWORK_SETTINGS = ("data", "generator", "critic", "latent_size")
REPORT_BYTES = 4_000_000


class _Sizes(NamedTuple):
    """What follows from a run's data and networks: weights by role, and a snapshot's bytes."""

    weights: dict[str, int]
    snapshot: int


def bytes_needed(jobs: list[Job], datasets: Datasets) -> int:
    """Adds up the files of each run, and the two more checkpoints that one under way can have."""
    runs = run_bytes(jobs, datasets)
    under_way = sorted(checkpoint for checkpoint, _ in runs)[-machine.worker_count(1, {}) :]
    return sum(map(sum, runs)) + 2 * sum(under_way) + REPORT_BYTES


def run_bytes(jobs: list[Job], datasets: Datasets) -> list[tuple[int, int]]:
    """Returns, for each job, the bytes of a checkpoint and of all its other files."""
    by_networks: dict[str, _Sizes] = {}
    by_structure: dict[str, tuple[int, int]] = {}
    found = []
    for job in jobs:
        settings = job.variant.settings
        if (structure := settings.structure) not in by_structure:
            networks = render([settings.part(f"Training.{x}") for x in _NETWORK_SETTINGS])
            dataset = datasets.of(settings)
            with job.variant.checking(), settings.applied() as (training, _):
                if networks not in by_networks:
                    by_networks[networks] = _sizes(training, dataset)
                sizes = by_networks[networks]
                by_structure[structure] = _checkpoint_bytes(training, sizes), sizes.snapshot
        checkpoint, pictures = by_structure[structure]
        pictures += _frame_bytes(job, datasets)
        found.append((checkpoint, _text_bytes(job) + (0 if job.is_trial else pictures)))
    return found


def _sizes(training: Training, dataset: Dataset) -> _Sizes:
    space = dataset.space
    weights = {
        role: build(training, role, space.network_shape, space.class_count).count_params()
        for role in training.rates
    }
    return _Sizes(weights, snapshot.approximate_bytes(task_for(training.data, dataset)))


def _checkpoint_bytes(training: Training, sizes: _Sizes) -> int:
    """Counts the weights, the optimizer's moments and the average, and none of the constraint's."""
    optimizer = training.optimizer.build(1.0, [keras.Variable(np.zeros(2))])
    moments = sum(variable.shape == (2,) for variable in optimizer.variables)
    values = (1 + moments) * sum(sizes.weights.values())
    if training.generator_average is not None:
        values += sizes.weights.get("generator", 0)
    return values * np.dtype(training.dtype).itemsize


def _frame_bytes(job: Job, datasets: Datasets) -> int:
    settings = job.variant.settings
    if job.is_trial or settings.is_known_pair:
        return 0
    evaluations = math.ceil(job.planned.steps / settings.values["Training.evaluate_every"])
    return frames.approximate_bytes(datasets.of(settings).space, evaluations)


def _text_bytes(job: Job) -> int:
    values = job.variant.settings.values
    logged = _LOSS_COLUMNS / values["Training.log_every"]
    if job.has_curves:
        columns = sum(len(job.scorings[name].columns) for name in job.logged)
        logged += columns / values["Training.evaluate_every"]
    return math.ceil(job.planned.steps * logged * _BYTES_A_LOGGED_VALUE) + _SMALL_FILES_BYTES
