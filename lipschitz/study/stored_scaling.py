"""A study keeps the scaling that it has learnt of its data, as it keeps its weights.

To learn it again could give other numbers, by another rounding or a better method, and every stored
run would then be stale although its data is the same.
"""

import dataclasses

from lipschitz.config.experiment import Experiment
from lipschitz.config.syntax import render
from lipschitz.data.base import Dataset
from lipschitz.data.space import Space
from lipschitz.store.records import DataFacts
from lipschitz.store.study_folder import StudyFolder

_METHOD = "FileData.scaling"


def restore(experiment: Experiment, folder: StudyFolder) -> None:
    """Loads the experiment's data, and gives it the scaling of the stored runs that it is from."""
    experiment.load_data()
    stored: dict[str, tuple[DataFacts, str]] = {}
    for run in map(folder.run, sorted(folder.stored_runs())):
        if (data := run.record().data) and data.digest not in stored:
            stored[data.digest] = data, run.settings().get(_METHOD, "None")
    methods = {
        id(experiment.datasets.of(variant.settings)): render(variant.settings.values.get(_METHOD))
        for variant in experiment.variants
    }
    for key, dataset in experiment.datasets.items():
        if not stored or dataset.digest in stored:
            continue
        for data, method in stored.values():
            if method == methods[id(dataset)] and (same := as_stored(dataset, data)):
                experiment.datasets[key] = same
                break


def as_stored(dataset: Dataset, stored: DataFacts) -> Dataset | None:
    """Returns the data under a stored run's scaling, if it is then just that run's data."""
    space = dataset.space
    old = stored.first_space or stored.space
    if (space.shape, len(space.encodings)) != (old.shape, len(old.encodings)):
        return None
    scaled = dataclasses.replace(dataset, space=_with_numbers_of(old, space))
    return scaled if scaled.digest == stored.digest else None


def _with_numbers_of(stored: Space, space: Space) -> Space:
    encodings = tuple(
        dataclasses.replace(column, bounds=old.bounds, levels=old.levels, quantiles=old.quantiles)
        for column, old in zip(space.encodings, stored.encodings, strict=True)
    )
    return dataclasses.replace(
        space,
        offset=stored.offset,
        scale=stored.scale,
        encodings=encodings,
        is_pooled=stored.is_pooled,
    )
