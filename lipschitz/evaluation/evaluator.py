"""Scores a run's weights, with every scorer that applies to its task."""

import math
from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from lipschitz.data.tasks import Task
from lipschitz.discovery import classes_in
from lipschitz.errors import InputError, defined_at
from lipschitz.evaluation.networks import Networks
from lipschitz.evaluation.scorer import SampleScorer, Scorer
from lipschitz.evaluation.settings import Evaluation
from lipschitz.evaluation.snapshot import snapshot
from lipschitz.measures import Measure
from lipschitz.training.settings import Training
from lipschitz.training.state import State


class OwnMetric(SampleScorer):
    """The scorer of the user's metric at the place `index` of `Evaluation.metrics`."""

    settings = (*SampleScorer.settings, "metrics")

    def __init__(self, task: Task, evaluation: Evaluation, index: int) -> None:
        super().__init__(task, evaluation)
        self.index, self._metric = index, evaluation.metrics[index]
        name, lower_is_better = self._metric.name, bool(self._metric.lower_is_better)
        self.measures = (Measure(name, name, lower_is_better, costly=bool(self._metric.costly)),)

    def compare(self, samples: np.ndarray) -> dict[str, float]:
        space = self.dataset.space
        both = (space.to_data(x, self.labels(len(x))) for x in (self.real, samples))
        value = self._metric(*map(space.untagged, both))
        try:
            return {self.name: float(value)}
        except (TypeError, ValueError):
            raise InputError(
                f"{defined_at(type(self._metric))}The metric {self.name} returned "
                f"{str(value)[:60]}. Return one number.",
                "Evaluation.metrics",
            ) from None


def scorers_for(task: Task, evaluation: Evaluation) -> dict[str, Scorer]:
    """Returns the scorers that apply, by name."""
    own = [OwnMetric(task, evaluation, index) for index in range(len(evaluation.metrics))]
    shipped = [kind(task, evaluation) for kind in classes_in(f"{__package__}.scorers", Scorer)]
    taken = {name for scorer in shipped for name in scorer.names}
    for scorer in own:
        if scorer.name in taken:
            raise InputError(
                f"A metric cannot be called {scorer.name!r}, as a shipped measure is. Give it a "
                "name of its own.",
                "Evaluation.metrics",
            )
    return {scorer.name: scorer for scorer in (*shipped, *own) if scorer.applies()}


class Evaluator:
    """Call `load` with a trainer's state or a checkpoint's, and then any of the measurements."""

    def __init__(self, training: Training, evaluation: Evaluation, task: Task) -> None:
        self.scorers, self._samples = scorers_for(task, evaluation), evaluation.samples
        with tf.device("CPU:0"):
            self.networks = Networks(training, task, evaluation.split)

    def use(self, task: Task, scorers: dict[str, Scorer]) -> None:
        """Goes over to one seed's examples, and to the scorers of those."""
        self.networks.task = task
        self.scorers = scorers

    def load(self, saved: State, seed: int) -> None:
        """Takes over the weights."""
        with tf.device("CPU:0"):
            self.networks.load(saved, seed)

    def slopes(self) -> dict[str, float]:
        """Returns the norm of the critic's input gradient between real and generated examples."""
        with tf.device("CPU:0"):
            probes = self.networks.probes()
            norms = self.networks.slopes(probes.between, probes.labels)
        return {"input_gradient_norm": norms.mean(), "input_gradient_norm_max": norms.max()}

    def scores(self, names: Iterable[str]) -> dict[str, float]:
        """Returns the values of the named scorers, by column, or raises NotFiniteError."""
        scores: dict[str, float] = {}
        with tf.device("CPU:0"):
            for scorer in map(self.scorers.__getitem__, names):
                scores |= {name: float(x) for name, x in scorer(self.networks).items()}
        return scores

    def score_by(self, scorer: SampleScorer, measure: str) -> float:
        """Returns one measure, by a scorer that may have other examples than `scorers` have."""
        with tf.device("CPU:0"):
            return float(scorer.without_floors(self.networks).get(measure, math.nan))

    def snapshot(self) -> dict[str, np.ndarray]:
        """Returns what the report draws: samples, and the critic's weights, slopes and values."""
        with tf.device("CPU:0"):
            return snapshot(self.networks, self._samples)
