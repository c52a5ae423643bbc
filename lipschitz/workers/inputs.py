"""The files and the modules that a run has read, for its record."""

import dataclasses
import os
from collections.abc import Collection
from pathlib import Path

from lipschitz.config import plugins
from lipschitz.config.dependencies import dependencies
from lipschitz.config.replay import relative_path
from lipschitz.effects import Affects
from lipschitz.errors import ChangedFileError
from lipschitz.store import files
from lipschitz.store.records import Record
from lipschitz.workers.job import Job

_MOST_NAMED = 10  # files of data


def sources_of(job: Job) -> dict[str, str]:
    """Returns the source by path of the user's modules that a job has used so far.

    Raises:
        ChangedFileError: If this worker has imported another text than the job was planned with.
    """
    used = dependencies(plugins.installed(), job.variant.settings.values)
    for source in used.sources.values():
        if job.sources.get(source.path, source.text) != source.text:
            raise ChangedFileError.of(source.file)
    return job.sources | used.texts


def with_inputs(record: Record, job: Job) -> Record:
    """Adds to a record what its job has read so far."""
    settings = job.variant.settings
    used = dependencies(plugins.installed(), settings.values)
    training = dependencies(plugins.installed(), settings.affecting(Affects.TRAINING))
    late = {path: digests for path, digests in training.files.items() if path not in job.files}
    for source in training.sources.values():
        if source.path not in job.sources:
            late[source.file] = files.digests(source.file)

    loaded = _named(used.data, job.folder.path)
    found = {path: list[str]() for path in [*settings.data_files, *loaded]}
    found |= used.files | job.files | late
    inputs = {relative_path(path, job.folder.path).as_posix(): found[path] for path in found}
    unplanned = {relative_path(path, job.folder.path).as_posix() for path in late}
    return dataclasses.replace(
        record,
        inputs=record.inputs | inputs,
        unplanned_inputs=tuple(sorted({*record.unplanned_inputs, *unplanned})),
        packages=used.packages,
    )


def _named(data: Collection[Path], run: Path) -> list[Path]:
    """Returns the paths that stand for the files of data in a record.

    Many files are often one for each person, and named after them, so their folder stands for them.
    A folder that holds the run cannot, since nothing may be written into a folder of data.
    """
    paths = [path for path in data if not run.is_relative_to(path)]
    if len(paths) <= _MOST_NAMED:
        return sorted(paths)
    common = os.path.commonpath(paths)
    named = set()
    for path in paths:
        around = [x for x in path.parents if x.is_relative_to(common) and not run.is_relative_to(x)]
        named.add(around[-1] if around else path)
    return sorted(named)
