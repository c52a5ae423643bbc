"""Keeps a few samples as a run trains, for the slider of the HTML report."""

import math

import numpy as np

from lipschitz.data.space import Space
from lipschitz.evaluation.networks import Networks
from lipschitz.store.run_folder import RunFolder
from lipschitz.training.settings import Training

_MOST_INTERVALS = 12
_VALUES_A_FRAME = 16_384
_MOST_IMAGES = 16
_MOST_ROWS = 400


def keep(folder: RunFolder, networks: Networks, training: Training, step: int) -> None:
    """Adds the samples of a step that is evaluated, if they are due.

    The steps that are kept follow from the settings alone, so a run that was interrupted or
    lengthened ends with the same frames as one that was not.
    """
    interval = training.evaluate_every
    while training.steps > _MOST_INTERVALS * interval:
        interval *= 2
    if step % interval and step != training.steps:
        return
    dataset = networks.task.dataset
    labels = np.resize(dataset.splits["train"].labels, _count(dataset.space))
    samples = dataset.space.to_data(networks.samples(labels), labels)
    earlier = {x: frame for x, frame in folder.frames().items() if x < step and x % interval == 0}
    folder.write_frames(earlier | {step: samples})


def approximate_bytes(space: Space, intervals: int) -> int:
    """Returns about what the frames of a run take, which has so many intervals of evaluation."""
    return 8 * (min(intervals, _MOST_INTERVALS) + 1) * _count(space) * math.prod(space.shape)


def _count(space: Space) -> int:
    fitting = _VALUES_A_FRAME // math.prod(space.shape)
    if space.kind == "image":
        return min(max(math.isqrt(fitting), 2) ** 2, _MOST_IMAGES)
    return min(max(fitting, 100), _MOST_ROWS)
