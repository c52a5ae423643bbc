"""Brings a stored run's networks back, without its data."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf

from lipschitz.config.dependencies import dependencies
from lipschitz.config.experiment import Experiment, read_experiment
from lipschitz.config.syntax import leaves
from lipschitz.data.space import Space
from lipschitz.effects import Affects
from lipschitz.errors import InputError
from lipschitz.store import files
from lipschitz.store.checkpoints import Checkpoint
from lipschitz.store.files import DamagedError
from lipschitz.store.records import Record
from lipschitz.store.run_folder import RunFolder
from lipschitz.terminal import say
from lipschitz.training import state
from lipschitz.training.gan import Gan

_EXACT_SCALING = (
    "this run's scaling holds numbers of single examples, and perhaps identifiers. Its samples and "
    "exports may repeat them. To be rid of that, run the study again into a new folder."
)


@contextlib.contextmanager
def stored_networks(path: Path) -> Iterator[tuple[Gan, Space]]:
    """Yields the networks of the newest whole checkpoint, and the units of their data."""
    folder = RunFolder(path)
    record = folder.record()
    if record.damaged in ("run.json", folder.config.name):
        raise DamagedError.of(path / record.damaged)
    if not folder.config.is_file():
        raise InputError(f"{path} is neither a study's folder, nor that of a run under its runs/.")
    if not record.data:
        raise InputError(f"{path} has no run.json. Run the study again, which rebuilds it.")
    folder.require_whole_settings()
    checkpoint = _newest_checkpoint(folder)
    if record.status != "done":
        say(f"Note: the run's status is {record.status}. Using step {checkpoint.step}.")
    if not record.data.space.is_pooled:
        say(f"Note: {_EXACT_SCALING}")
    with (
        tf.device("CPU:0"),
        read_experiment(folder.config) as experiment,
        contextlib.ExitStack() as stack,
    ):
        variant = experiment.variants[0]
        try:
            with variant.checking("Building the stored networks"):
                training, _ = stack.enter_context(variant.settings.applied())
                gan = Gan(training, record.data.space)
        finally:  # A changed file is also the likeliest cause of any error here.
            _require_unchanged(experiment, record, folder.path)
        state.write(gan.variables, checkpoint.state)
        yield gan, record.data.space


def _require_unchanged(experiment: Experiment, record: Record, folder: Path) -> None:
    """Checks that each file which the networks were just built from is as it was in training."""
    settings = experiment.variants[0].settings
    values = settings.affecting(Affects.TRAINING)
    read = {path: files.digests(path) for path in settings.files if path in leaves(values)}
    read |= dependencies(experiment.plugins, values).files
    recorded = {(folder / name).resolve(): x for name, x in record.inputs.items() if x}
    for path, digests in read.items():
        path = path.resolve()
        if path in recorded:
            expected = [recorded[path]]
        else:  # The code may name it from the working folder, which is now another.
            expected = [x for other, x in recorded.items() if other.name == path.name]
        if expected and digests not in expected and not path.is_relative_to(folder.resolve()):
            what = "has changed since" if digests else "is gone, and was read when"
            raise InputError(
                f"{path} {what} {folder} was trained, so its weights would give other results. "
                "Restore the file, or run the study again, which trains new runs."
            )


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
