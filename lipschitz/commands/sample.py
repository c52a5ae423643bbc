"""Brings a stored run's networks back, without its data."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lipschitz.config.experiment import read_experiment
from lipschitz.data.space import Space
from lipschitz.errors import InputError
from lipschitz.evaluation.networks import Sampler
from lipschitz.store.run_folder import Checkpoint, RunFolder
from lipschitz.store.study_folder import StudyFolder
from lipschitz.terminal import say
from lipschitz.training import devices, state
from lipschitz.training.gan import Gan


@contextlib.contextmanager
def stored_networks(path: Path) -> Iterator[tuple[Gan, Space]]:
    """Yields the networks of the newest whole checkpoint, and the units of their data."""
    folder = RunFolder(path)
    if not folder.config.is_file():
        runs = sorted(StudyFolder(path).stored_runs())
        fix = f"such as {path / runs[0]}" if runs else "as the run column of results.csv gives it"
        raise InputError(f"{path} is not a run's folder. Name one, {fix}.")
    record = folder.record()
    if not record.data:
        raise InputError(f"{path} has no whole run.json. Run the study again to make one.")
    checkpoint = _newest_checkpoint(folder)
    if record.status != "done":
        say(f"Note: the run's status is {record.status}. Using step {checkpoint.step}.")
    devices.hide_gpus()
    with (
        read_experiment(folder.config) as experiment,
        experiment.variants[0].settings.applied() as (training, _),
    ):
        gan = Gan(training, record.data.space.network_shape)
        state.write(gan.variables, checkpoint.state)
        yield gan, record.data.space


def _newest_checkpoint(folder: RunFolder) -> Checkpoint:
    for checkpoint in folder.checkpoints():
        if isinstance(checkpoint, Checkpoint):
            return checkpoint
        say(f"Note: {checkpoint}")
    raise InputError(
        f"{folder.path} has no whole checkpoint. To make one, remove its run.json and run the "
        "study again."
    )


def require_generator(gan: Gan, path: Path) -> None:
    """Checks that a run trained a generator."""
    if gan.generator is None:
        raise InputError(f"{path} trained only a critic, on a known pair. It has no generator.")


def sample(path: Path, count: int, seed: int) -> tuple[np.ndarray, Space]:
    """Returns generated examples in the data's own units and shape."""
    with stored_networks(path) as (gan, space):
        require_generator(gan, path)
        return space.to_data(Sampler(gan)(seed, count)), space
