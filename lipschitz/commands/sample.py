"""Brings a stored run's networks back, without its data."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

from lipschitz.config.experiment import read_experiment
from lipschitz.data.space import Space
from lipschitz.errors import InputError, suggestion
from lipschitz.evaluation.networks import Sampler
from lipschitz.store import samples
from lipschitz.store.checkpoints import Checkpoint
from lipschitz.store.files import DamagedError
from lipschitz.store.run_folder import RunFolder
from lipschitz.store.samples import Samples
from lipschitz.store.study_folder import StudyFolder
from lipschitz.terminal import progress_bar, say
from lipschitz.training import state
from lipschitz.training.gan import Gan

_MOST_AT_ONCE, _MOST_VALUES_AT_ONCE = 2**13, 2**19


@contextlib.contextmanager
def stored_networks(path: Path) -> Iterator[tuple[Gan, Space]]:
    """Yields the networks of the newest whole checkpoint, and the units of their data."""
    folder = RunFolder(path)
    record = folder.record()
    if record.damaged in ("run.json", folder.config.name):
        raise DamagedError.of(path / record.damaged)
    if not folder.config.is_file():
        runs = sorted(StudyFolder(path).stored_runs())
        fix = f"such as {path / runs[0]}" if runs else "as the run column of results.csv gives it"
        raise InputError(f"{path} is not a run's folder. Name one, {fix}.")
    if not record.data:
        raise InputError(f"{path} has no run.json. Run the study again, which rebuilds it.")
    folder.require_whole_settings()
    checkpoint = _newest_checkpoint(folder)
    if record.status != "done":
        say(f"Note: the run's status is {record.status}. Using step {checkpoint.step}.")
    with (
        tf.device("CPU:0"),
        read_experiment(folder.config) as experiment,
        experiment.variants[0].settings.applied() as (training, _),
    ):
        gan = Gan(training, record.data.space)
        state.write(gan.variables, checkpoint.state)
        yield gan, record.data.space


def _newest_checkpoint(folder: RunFolder) -> Checkpoint:
    for checkpoint in folder.checkpoints():
        if isinstance(checkpoint, Checkpoint):
            return checkpoint
        say(f"Note: {checkpoint} is damaged.")
    raise InputError(
        f"{folder.path} has no whole checkpoint. To make one, remove its run.json and run the "
        "study again."
    )


def require_generator(gan: Gan, path: Path) -> None:
    """Checks that a run trained a generator."""
    if gan.generator is None:
        raise InputError(f"{path} trained only a critic, on a known pair. It has no generator.")


def sample(path: Path, count: int, seed: int, label: object = None) -> tuple[Samples, Space]:
    """Returns generated examples in the data's own units and shape."""
    with stored_networks(path) as (gan, space):
        examples, labels = zip(*_chunks(gan, path, count, seed, label), strict=True)
    return Samples(np.concatenate(examples), np.concatenate(labels)), space


def write_sample(path: Path, count: int, seed: int, out: Path, label: object = None) -> None:
    """Writes generated examples to a file, a chunk at a time, and shows how far that is."""
    with stored_networks(path) as (gan, space), progress_bar("Sampling", count) as advance:

        def counted() -> Iterator[Samples]:
            for chunk in _chunks(gan, path, count, seed, label):
                yield chunk
                advance(len(chunk.labels))

        samples.write_samples(out, counted(), count, space)


def _chunks(gan: Gan, path: Path, count: int, seed: int, label: object) -> Iterator[Samples]:
    require_generator(gan, path)
    fitting = max(_MOST_VALUES_AT_ONCE // math.prod(gan.shape), 1)
    size = min(_MOST_AT_ONCE, 2 ** int(math.log2(fitting)))
    for examples, labels in Sampler(gan).chunks(seed, count, size, _class(gan.space, path, label)):
        yield Samples(gan.space.to_data(examples), labels)


def _class(space: Space, path: Path, label: object) -> int | None:
    """Returns the place of a class that the user names."""
    if label is None:
        return None
    if not space.classes:
        raise InputError(
            f"{path} was trained without labels. Bind FileData.label, and train again."
        )
    values, word = space.classes.values, str(label).strip()
    if word not in values:
        raise InputError(f"There is no class {word!r}. {suggestion(word, values)}")
    return values.index(word)
