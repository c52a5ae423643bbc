"""Writes the gin files that replay a study, or one of its runs."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from lipschitz.config.dependencies import dependencies
from lipschitz.config.experiment import Experiment
from lipschitz.config.run_settings import RunSettings
from lipschitz.config.sources import Source, home_comment
from lipschitz.config.syntax import owner, render, transform
from lipschitz.store.stored_gin import MARK


def study_file(experiment: Experiment, folder: Path) -> str:
    """Returns a file, to lie in `folder`, that replays the study with the defaults spelt out."""
    shared: dict[str, Any] = {}
    for variant in experiment.variants:
        shared |= {k: x for k, x in variant.settings.values.items() if k not in variant.origins}
    shared |= {b.key: b.value for b in experiment.bindings if not b.scope}
    shared["Study.select_by"] = experiment.study.select_by
    shared["Study.split_by_seed"] = experiment.study.split_by_seed
    order = {"Study": 0, "Sweep": 1, "Training": 2}
    shared = dict(sorted(shared.items(), key=lambda x: (order.get(owner(x[0]), 3), x[0])))
    plugins = experiment.plugins
    read = {read.path for read in plugins.seen.copy().reads if read.path} - plugins.seen.written
    imports = dict.fromkeys(f"import {line.module}" for line in plugins.imports)
    groups = [[*_homes(plugins.sources, read, folder), *imports]]
    groups.append(lines(experiment, shared, folder))
    for arm in experiment.study.arms:
        own = {b.key: b.value for b in experiment.bindings if b.scope == arm}
        groups.append([f"{arm}/{line}" for line in lines(experiment, own, folder)])
    groups.append([MARK])
    return "\n\n".join("\n".join(group) for group in groups if group) + "\n"


def run_file(
    experiment: Experiment, settings: RunSettings, arm: str, seed: int, folder: Path
) -> str:
    """Returns a file, to lie in `folder`, that replays one run."""
    plugins = experiment.plugins
    values = settings.values
    study: dict[str, Any] = {
        "Study.arms": [arm],
        "Study.seeds": [seed],
        "Study.tuning_seeds": [seed ^ 1],  # unused, but it may not be the same seed
        "Study.split_by_seed": settings.split_by_seed,
        "Study.select_by": experiment.study.select_by,
        "Study.threads": experiment.study.threads,
    }
    if settings.one_device:
        study["Study.devices_per_run"] = 1
    installed = [line.module for line in plugins.imports if line.module not in plugins.sources]
    modules = dict.fromkeys([*installed, *plugins.sources.closure(plugins.modules_of(values))])
    used = dependencies(plugins, values)
    text = _homes(used.sources, [*used.files, *used.data], folder)
    text += [f"import {module}" for module in modules]
    text += lines(experiment, study | values, folder)
    return "\n".join([*text, MARK]) + "\n"


def relative_path(path: Path, folder: Path) -> Path:
    """Returns a path as the files in `folder` spell it."""
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve()))
    except ValueError:  # on another drive
        return path


def _homes(sources: Mapping[str, Source], read: Iterable[Path], folder: Path) -> list[str]:
    """Returns lines that say where the user's code lay, if it reads files that are not saved."""
    saved = {source.file.resolve() for source in sources.values()}
    if all(path.resolve() in saved for path in read):
        return []
    return [home_comment(name, relative_path(x.home, folder)) for name, x in sources.items()]


def lines(experiment: Experiment, values: Mapping[str, Any], folder: Path) -> list[str]:
    """Returns bindings as gin text, with each path relative to `folder`."""

    def relative(value: Any) -> Any:
        return relative_path(value, folder) if isinstance(value, Path) else value

    spell = experiment.names.spell
    return [
        f"{spell(owner(key))}.{key.rpartition('.')[2]} = {render(value, spell)}"
        for key, value in transform(dict(values), relative).items()
    ]
