"""The interface between a family of measures and the evaluator."""

import abc
import functools
import hashlib
from collections.abc import Iterable

import numpy as np

from lipschitz.data.tasks import Generation, Task
from lipschitz.evaluation.networks import Networks
from lipschitz.evaluation.settings import Evaluation
from lipschitz.measures import FeatureNetwork, Measure


class Scorer(abc.ABC):
    """Takes some measures of a run's networks. Planning constructs it too, so that does no work.

    Attributes:
        measures: All that it may return.
        settings: The fields of `Evaluation` that decide its values.
        revision: Raise it when a release changes the values, and stored runs are scored again.
        task_kind: The tasks that it is for.
        vetoes_trials: Whether tuning needs it at the end of each whole trial, costly or not.
        shows_failure: Whether it tells that a run has failed, which is asked of trials too.
    """

    measures: tuple[Measure, ...]
    settings: tuple[str, ...] = ("split",)
    revision = 1
    task_kind: type = Task
    vetoes_trials = False
    shows_failure = False

    def __init__(self, task: Task, evaluation: Evaluation) -> None:
        self.task, self.evaluation, self.dataset = task, evaluation, task.dataset

    @abc.abstractmethod
    def __call__(self, networks: Networks) -> dict[str, float]:
        """Returns the values by column."""

    @property
    def name(self) -> str:
        """A name that no other scorer of a run has."""
        return self.measures[0].name

    @property
    def names(self) -> list[str]:
        """Those of all its measures."""
        return [measure.name for measure in self.measures]

    @property
    def is_tried_first(self) -> bool:
        """Whether it depends on the user's code or files, which may well fail."""
        return bool({"metrics", "features"} & set(self.settings))

    def applies(self) -> bool:
        """Whether it has anything to say of this task."""
        return isinstance(self.task, self.task_kind)

    def offered(self) -> list[str]:
        """Returns the measures that can rank this task's runs."""
        return [measure.name for measure in self.measures if measure.ranks]

    def examples(self) -> int:
        """Returns the number of held-out examples that it scores."""
        return 0

    def features(self) -> FeatureNetwork | None:
        """Returns the network in which it compares images, if it does."""
        return None


class SampleScorer(Scorer):
    """Compares a generator's samples with as many held-out examples.

    Each measure comes with its floor: its value for as many training examples, which is what a
    perfect generator would get at this sample size. The baselines are scored by it too.

    Where there are classes, sample i has the label of the held-out example i, round and round.
    """

    settings: tuple[str, ...] = ("split", "samples")
    task_kind = Generation
    real_draws = 2  # samples of real data that are scored for each seed, to show their spread

    @abc.abstractmethod
    def compare(self, samples: np.ndarray) -> dict[str, float]:
        """Scores as many samples as `real` has, or a multiple. Both are in the networks' units."""

    def draws(self) -> int:
        """Returns how many times as many samples as `real` has are generated for `compare`."""
        return 1

    @functools.cached_property
    def real(self) -> np.ndarray:
        """The held-out examples, which are the same for every run of a seed."""
        return self.dataset.splits[self.evaluation.split][: self.most_examples()]

    def most_examples(self) -> int:
        """Returns how many held-out examples it would like."""
        return self.evaluation.samples

    def labels(self, count: int) -> np.ndarray:
        """Returns the labels of so many samples. Without classes, all are 0."""
        return np.resize(self.dataset.splits[self.evaluation.split].labels[: len(self.real)], count)

    def perfect_sample(self, draw: int) -> np.ndarray:
        """Returns as many examples as `real` has, which stand in for a perfect generator's."""
        train, size = self.dataset.splits["train"], len(self.real)
        if self.dataset.space.classes:
            return train[rows_with_labels(train.labels, self.labels(size), draw)]
        if draw == 0:
            return train[:size]
        return train[np.random.RandomState(draw).permutation(len(train))[:size]]

    @functools.cached_property
    def floors(self) -> dict[Measure, float]:
        """What a perfect generator scores."""
        scores = self.compare(np.concatenate([*map(self.perfect_sample, range(self.draws()))]))
        return {m: scores[m.name] for m in self.measures if m.name in scores}

    def __call__(self, networks: Networks) -> dict[str, float]:
        floors = {measure.floor: value for measure, value in self.floors.items()}
        return self.without_floors(networks) | floors

    def without_floors(self, networks: Networks) -> dict[str, float]:
        """Returns the scores of the networks' samples."""
        samples = networks.samples(self.labels(self.draws() * len(self.real)))
        # All arms of a seed begin with the same generator, whose score is then taken once.
        if (key := hashlib.sha1(samples.tobytes()).digest()) not in self._scores:
            self._scores[key] = self.compare(samples)
        return self._scores[key]

    @functools.cached_property
    def _scores(self) -> dict[bytes, dict[str, float]]:
        return {}

    def offered(self) -> list[str]:
        return [measure.name for measure in self.floors if measure.ranks]

    def examples(self) -> int:
        return len(self.real)


def scorer_of(measure: str, scorers: Iterable[Scorer]) -> SampleScorer | None:
    """Returns the scorer that takes a measure, if that is a measure of samples."""
    return next((x for x in scorers if isinstance(x, SampleScorer) and measure in x.names), None)


def rows_with_labels(available: np.ndarray, wanted: np.ndarray, draw: int) -> np.ndarray:
    """Returns a row of `available` for each wanted label. Each draw takes the class's next rows."""
    rows = np.zeros(len(wanted), int)
    for label in np.unique(wanted):
        own, places = np.flatnonzero(available == label), np.flatnonzero(wanted == label)
        own = own if len(own) else np.arange(len(available))  # a class that only is held out
        rows[places] = own[(draw * len(places) + np.arange(len(places))) % len(own)]
    return rows
