"""Brings a baseline back by fitting it again. None is stored, since it could hold real rows."""

from collections.abc import Iterator

import numpy as np

from lipschitz.analysis.best import Model
from lipschitz.config.experiment import read_experiment
from lipschitz.data import seeds
from lipschitz.data.base import Dataset
from lipschitz.errors import InputError
from lipschitz.evaluation import baselines
from lipschitz.store.baselines import Mixture
from lipschitz.store.run_folder import RunFolder
from lipschitz.store.study_folder import StudyFolder
from lipschitz.study import stored_scaling


class BaselineSampler:
    """Generates from a baseline, as `evaluation.networks.Sampler` does from a generator."""

    def __init__(self, model: Model, run: RunFolder) -> None:
        """`run` is one of the same study and condition, which knows the data."""
        study = StudyFolder(run.path.parent.parent)
        dataset = seeds.for_seed(_data(model, study, run), model.seed)
        folder = study.baselines(study.manifest().baselines[model.condition][0])
        mixture = folder.mixture() or Mixture()
        self.space = dataset.space
        self._sample = baselines.fitted(model.name, dataset.splits["train"], mixture, model.seed)

    def chunks(
        self, seed: int, count: int, size: int, label: int | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields samples with their labels. A smaller count gives the first of a larger one."""
        classes = self.space.classes
        shares = classes.shares if classes else [1.0]
        random = np.random.RandomState(seed)
        for first in range(0, count, size):
            labels = random.choice(len(shares), size, p=shares)
            if label is not None:
                labels[:] = label
            yield self._samples(random, labels)[: count - first], labels[: count - first]

    def spare(self, seed: int, label: int, first: int, count: int) -> np.ndarray:
        """Returns other samples of one class, to replace some of `chunks`."""
        return self._samples(np.random.RandomState([seed, label, first]), np.full(count, label))

    def _samples(self, random: np.random.RandomState, labels: np.ndarray) -> np.ndarray:
        samples = self._sample(random, labels)
        if self.space.kind == "image":  # A generator's pixels stay in this range too.
            return samples.clip(-1, 1)
        return samples


def _data(model: Model, study: StudyFolder, run: RunFolder) -> Dataset:
    """Loads the study's data, and checks that it is still what the baseline was scored on."""
    needs = f"The baseline {model.name!r} is fitted to the study's data for each sample"
    fix = "Put the data back, or choose a network with --arm."
    try:
        with read_experiment(study.replay_file) as experiment:
            stored_scaling.restore(experiment, study)
            variant = next(x for x in experiment.variants if x.label == model.condition)
            dataset = experiment.datasets.of(variant.settings)
    except InputError as error:
        raise InputError(f"{needs}, which cannot be read. {fix}\n{error}") from None
    trained_on = run.record().data
    if trained_on is None or trained_on.digest != dataset.digest:
        raise InputError(f"{needs}, and {dataset.name} has changed since the study ran. {fix}")
    return dataset
