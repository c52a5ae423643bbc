"""The store's door: whatever an older release wrote is read as if it had the present format.

Each older format has one module, whose functions turn its files into those of the next format. They
work in memory, so reading changes no folder. Each file tells its own format, so a folder whose
upgrade was cut short reads just as it did before.

These modules describe files that are already written, and must not follow changes to the package.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np

from lipschitz.data.space import Space
from lipschitz.store.manifest import FORMAT
from lipschitz.store.migrations import format_1, format_2
from lipschitz.store.migrations.old_run import UNKNOWN

Json = dict[str, Any]
Arrays = dict[str, np.ndarray]


def manifest(content: Json, study: Path) -> Json:
    """Returns the content of a study.json in the present format."""
    if content["format"] == 1:
        content = format_1.manifest(content, study)
    if content["format"] == 2:
        content = format_2.manifest(content)
    return content


def record(content: Json, run: Path) -> Json:
    """Returns the content of a run.json in the present format."""
    if "logged" not in content:
        content = format_1.record(content, run)
    if "format" not in content:
        content = format_2.record(content, run)
    return content


def is_final(upgraded: Json) -> bool:
    """Whether an upgraded run.json may replace the old one.

    It may not while a file that the run read is missing or changed, since the run is known again
    once that file is back.
    """
    return bool(upgraded.get("identity")) and UNKNOWN not in upgraded.get("inputs", {}).values()


def gin_text(text: str, path: Path) -> str:
    """Returns the text of a gin file. One that a study wrote gets the settings that it implied."""
    is_stored = path.match("replay/experiment.gin") or path.match("runs/*/config.gin")
    beside = (path.with_name("run.json"), path.parent.parent / "study.json")
    if not is_stored or not any(map(Path.exists, beside)) or _format_of(text) == FORMAT:
        return text
    # Neither older format marks its gin files, and the first step leaves one of the second alone.
    return format_2.gin_text(format_1.gin_text(text))


def _format_of(text: str) -> int | None:
    mark = re.search(r"^# Written by lipschitz, in format (\d+)\.$", text, re.MULTILINE)
    return int(mark[1]) if mark else None


def baseline_file(path: Path) -> Path:
    """Returns the file of a baseline's scores on one seed, which is `path` if that exists."""
    if path.exists():
        return path
    return format_2.baseline_file(path.parent, path.stem.partition("-seed")[0])


def checkpoint(arrays: Arrays) -> Arrays:
    """Returns the arrays of a checkpoint in the present format."""
    return format_1.checkpoint(arrays)


def snapshot(arrays: Arrays, space: Space) -> Arrays:
    """Returns the arrays of a snapshot in the present format, which has no real example."""
    return format_2.snapshot(arrays, space)


def has_real_examples(snapshot_path: Path) -> bool:
    """Whether a snapshot's file holds real examples."""
    return format_2.has_real_examples(snapshot_path)
