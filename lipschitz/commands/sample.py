"""Brings a stored run's networks back, without its data."""

from pathlib import Path

import numpy as np

from lipschitz.config.experiment import Experiment
from lipschitz.data.space import Space
from lipschitz.errors import InputError
from lipschitz.evaluation.samples import Sampler
from lipschitz.store.run_folder import RunFolder
from lipschitz.store.study_folder import StudyFolder
from lipschitz.terminal import say
from lipschitz.training import devices, state
from lipschitz.training.gan import Gan


def load_networks(path: Path) -> tuple[Gan, Space]:
    """Returns the networks of the newest whole checkpoint, and the units of their data."""
    folder = RunFolder(path)
    if not folder.config.is_file():
        runs = sorted(StudyFolder(path).stored_runs())
        fix = f"such as {path / runs[0]}" if runs else "as the run column of results.csv gives it"
        raise InputError(f"{path} is not a run's folder. Name one, {fix}.")
    record = folder.record()
    if not record.data:
        raise InputError(f"{path} has no whole run.json. Run the study again to make one.")
    for checkpoint in folder.checkpoints():
        if isinstance(checkpoint, InputError):
            say(f"Note: {checkpoint}")
            continue
        if record.status != "done":
            say(f"Note: the run's status is {record.status}. Using step {checkpoint.step}.")
        space = Space.from_json(record.data["space"])
        experiment = Experiment(folder.config)
        devices.hide_gpus()
        with experiment.recipe(experiment.study.arms[0], {}).applied() as (training, _):
            gan = Gan(training, space.network_shape)
        state.write(gan.variables, checkpoint.state)
        return gan, space
    raise InputError(
        f"{path} has no whole checkpoint. To make one, remove its run.json and run the study again."
    )


def require_generator(gan: Gan, path: Path) -> None:
    """Checks that a run trained a generator."""
    if gan.generator is None:
        raise InputError(f"{path} trained only a critic, on a known pair. It has no generator.")


def sample(path: Path, count: int, seed: int) -> tuple[np.ndarray, Space]:
    """Returns generated examples in the data's own units and shape."""
    gan, space = load_networks(path)
    require_generator(gan, path)
    return space.to_data(Sampler(gan)(seed, count)), space
