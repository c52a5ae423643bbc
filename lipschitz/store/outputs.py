"""Applies the rule of `ownership` to the files that `sample` and `export` write."""

from pathlib import Path

from lipschitz.data.space import Space
from lipschitz.store import ownership
from lipschitz.store.ownership import Companion
from lipschitz.store.run_folder import RunFolder
from lipschitz.store.study_folder import StudyFolder

SAMPLE_SUFFIXES = (".npy", ".csv", ".png")


def labels_file(out: Path) -> Companion:
    """Returns the file that holds the classes of an array's examples."""
    return Companion(out.with_suffix(".labels.csv"))


def columns_file(out: Path) -> Companion:
    """Returns the file that explains the columns of an exported network."""
    return Companion(out.with_suffix(".columns.json"))


def needs_columns_file(space: Space) -> bool:
    """Whether an export of a network for this data comes with `columns_file`."""
    has_names = any(column.categories or column.specials for column in space.encodings)
    return bool(has_names or space.classes or space.rules.unenforced)


def require_for_sample(run: Path, out: Path) -> None:
    """Checks that samples of a run may be written to `out`."""
    inputs = inputs_around(run)
    ownership.require_replaceable(out, SAMPLE_SUFFIXES, inputs)
    data = RunFolder(run).record().data
    if out.suffix.lower() == ".npy" and data and data.space.classes:
        labels_file(out).require_replaceable(inputs)


def require_for_export(run: Path, out: Path) -> None:
    """Checks that a run's network may be written to `out`."""
    inputs = inputs_around(run)
    ownership.require_replaceable(out, (".keras",), inputs)
    data = RunFolder(run).record().data
    if data and needs_columns_file(data.space):
        columns_file(out).require_replaceable(inputs)


def inputs_around(run: Path) -> list[Path]:
    """Returns all that a run reads, and all that the study which holds it does."""
    run = run.resolve()
    inputs = [run, *RunFolder(run).inputs()] if RunFolder(run).config.exists() else []
    if run.parent.name == "runs":
        study = StudyFolder(run.parent.parent)
        inputs += [*study.inputs(), *study.own_records()]
    return inputs
