"""What a worker keeps from one task to the next: the data, and the steps that it has traced."""

import collections
import contextlib
from collections.abc import Callable, Hashable
from typing import Any

from lipschitz.config import catalogue
from lipschitz.config.run_settings import Datasets, RunSettings
from lipschitz.config.syntax import Reference, owner, render
from lipschitz.constraints.hyperparameters import trace_key
from lipschitz.data.splitting import Splitting
from lipschitz.data.tasks import Task, task_for
from lipschitz.effects import Affects, Mark
from lipschitz.evaluation.evaluator import Evaluator, scorers_for
from lipschitz.evaluation.scorer import Scorer
from lipschitz.evaluation.settings import Evaluation
from lipschitz.training.settings import Training
from lipschitz.training.trainer import Trainer
from lipschitz.workers.watched_files import WatchedFiles

_MOST_KEPT = 192
_MOST_SCORERS = 4  # sets of them, which hold real examples and perhaps a large network

Kept = collections.OrderedDict[Hashable, Any]


class Worker:
    """The first argument of every task.

    Attributes:
        files: Those that its trainers and evaluators read.
        lifetime: Holds what must last as long as it does.
        terminated: Set it, and the run under way saves itself and returns.
    """

    def __init__(self, datasets: Datasets) -> None:
        self.datasets, self.files, self.terminated = datasets, WatchedFiles(), False
        self.lifetime = contextlib.ExitStack()
        self._kept: Kept = collections.OrderedDict()
        self._scorers: Kept = collections.OrderedDict()

    def trainer(self, settings: RunSettings, training: Training) -> Trainer:
        """Returns a trainer that fits the settings, once it has been started."""
        self.files.watch(settings.files)
        return _reuse(
            self._kept,
            _MOST_KEPT,
            _trace_key(settings, training),
            lambda: Trainer.on(settings.devices, training, self.datasets.of(settings)),
        )

    def evaluator(
        self, settings: RunSettings, training: Training, evaluation: Evaluation
    ) -> Evaluator:
        """Returns an evaluator that fits the settings."""
        self.files.watch(settings.files)
        task = task_for(training.data, self.datasets.of(settings))
        return _reuse(
            self._kept,
            _MOST_KEPT,
            (_trace_key(settings, training), render(settings.affecting(Affects.SCORING))),
            lambda: Evaluator(training, evaluation, task),
        )

    def scoring(
        self, settings: RunSettings, training: Training, evaluation: Evaluation, seed: int
    ) -> tuple[Task, dict[str, Scorer]]:
        """Returns a seed's task and its scorers, which all of that seed's runs share."""
        self.files.watch(settings.files)
        dataset = self.datasets.of(settings)

        def make() -> tuple[Task, dict[str, Scorer]]:
            task = task_for(training.data, dataset).for_seed(seed)
            return task, scorers_for(task, evaluation)

        own_seed = None if dataset.splitting is Splitting.FIXED else seed
        # The user's metric may call any of their other configurables.
        others = {
            key: x for key, x in settings.values.items() if owner(key) not in catalogue.SHIPPED
        }
        scored_with = settings.affecting(Affects.SCORING) | (others if evaluation.metrics else {})
        return _reuse(self._scorers, _MOST_SCORERS, (dataset, own_seed, render(scored_with)), make)

    def validation_scorers(self, settings: RunSettings, seed: int) -> list[Scorer]:
        """Returns a seed's scorers for the validation split."""
        settings = settings.changed({"Evaluation.split": "validation"})
        with settings.applied() as (training, evaluation):
            _, scorers = self.scoring(settings, training, evaluation, seed)
        return list(scorers.values())


def _reuse(kept: Kept, most: int, key: Hashable, make: Callable[[], Any]) -> Any:
    kept[key] = kept.pop(key, None) or make()
    if len(kept) > most:
        kept.popitem(last=False)
    return kept[key]


def _trace_key(settings: RunSettings, training: Training) -> Hashable:
    """Returns all that is fixed in a trace. `Trainer.start` sets the rest."""
    fixed = {
        key: value
        for key, value in settings.affecting(Affects.TRAINING, Affects.TRACE).items()
        if isinstance(value, Reference) or Mark.IN_VARIABLE not in catalogue.parameter(key).marks
    }
    if (constraint := trace_key(training.constraint)) is not None:
        # That key has the constraint's numbers, apart from those that are held in variables.
        own = settings.part("Training.constraint")
        fixed = {key: x for key, x in fixed.items() if not isinstance(own.get(key), float)}
    schedules = tuple(map(callable, training.rates.values()))
    return render(fixed), constraint, schedules, settings.split_by_seed
