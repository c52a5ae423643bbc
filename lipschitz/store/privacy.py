"""Finds what a study's folder gives away of the user's data, and removes it if its owner asks."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

from lipschitz.data import summary
from lipschitz.data.space import Space
from lipschitz.store.results import Results, load
from lipschitz.store.run_folder import RunFolder
from lipschitz.store.study_folder import StudyFolder
from lipschitz.text import count, listing


def warnings(results: Results) -> Iterator[str]:
    """Yields a warning if the folder holds real values that the plan does not ask for."""
    runs = _private_runs(results.folder)
    names = set()
    if not results.manifest.show_real:
        names = {path.name for run in runs for path in run.files_with_real_examples()}
    if exact := sum(map(_has_exact_scaling, runs)):
        names.add("run.json")
    if not names:
        return
    text = (
        f"Do not share this folder: its runs hold real examples or values of your data, in "
        f"{listing(sorted(names))}. To remove them, run: lipschitz scrub {results.path}"
    )
    if exact:
        text += (
            f"\nThat keeps all scores, but {count(exact, 'run')} would lose the scaling and with "
            "it the generator, which `lipschitz run` then trains again."
        )
    yield text


def scrub(path: Path) -> Iterator[str]:
    """Removes the real examples and values from a study's runs, and yields what was done."""
    folder = load(path).folder
    with folder.locked():
        folder.upgrade()
        runs = _private_runs(folder)
        with_examples = [run for run in runs if run.files_with_real_examples()]
        with_values = [run for run in runs if _has_exact_scaling(run)]
        for run in with_examples:
            run.write_snapshot(run.whole_snapshot())
        for run in with_values:
            _remove_scaling(run)
    yield f"Removed the real examples from {count(len(with_examples), 'run')}."
    if with_values:
        yield f"Removed the scaling, samples and weights of {count(len(with_values), 'run')}."


def _private_runs(folder: StudyFolder) -> list[RunFolder]:
    runs = map(folder.run, sorted(folder.stored_runs()))
    return [run for run in runs if not run.has_public_data()]


def _has_exact_scaling(run: RunFolder) -> bool:
    data = run.record().data
    return bool(data and not data.space.is_pooled)


def _remove_scaling(run: RunFolder) -> None:
    """The record comes last, so that a kill leaves the run to be found and scrubbed again."""
    record = run.record()
    assert record.data is not None
    run.remove_checkpoints()
    run.write_frames({})
    if arrays := run.whole_snapshot():
        kept = (x for x in arrays if x != "samples" and not summary.is_part(x))
        run.write_snapshot({name: arrays[name] for name in kept})
    space = record.data.space
    bare = Space(kind=space.kind, shape=space.shape, columns=space.columns)
    data = dataclasses.replace(record.data, space=bare, skipped=(), warnings=())
    run.write_record(dataclasses.replace(record, data=data))
