"""Spells actions out as commands for a shell."""

import functools
import shlex
from pathlib import Path

from lipschitz.analysis.actions import Action, Audit, Compare, Pick, Rerun, Sample, Watch
from lipschitz.store.study_folder import StudyFolder
from lipschitz.text import duration

_ROWS = 1000


def command(action: Action, *, is_kept: bool = False) -> str:
    """Returns the command. One that `is_kept` in a report names no folder above the working one."""
    place = functools.partial(_path, is_kept=is_kept)
    match action:
        case Rerun():
            folder = place(action.folder)
            words = ["run", StudyFolder(Path(folder)).replay_file.as_posix(), "--out", folder]
            for key, text in action.bindings.items():
                words += ["-b", f"{key}={text}"]
        case Sample():
            words = ["sample", place(action.folder)]
            if action.pick is Pick.BEST_OF_ARM:
                words += ["--arm", action.model]
            if action.space.kind == "image":
                words += ["--out", "samples.png"]
            else:
                words += ["-n", str(_ROWS), "--out", "samples.csv"]
        case Watch():
            words = ["status", place(action.folder)]
        case Compare():
            data = place(action.data) if isinstance(action.data, Path) else action.data
            words = ["compare", data or "YOUR_DATA"]
            if action.label:
                words += ["--label", action.label]
            if action.arms:
                words += ["--arms", ",".join(action.arms)]
            if action.seconds:
                words += ["--time", duration(action.seconds)]
        case Audit():
            words = ["audit", "YOUR_EXPERIMENT.gin"]
    return shlex.join(["lipschitz", *words])


def purpose(action: Action) -> str:
    """Returns what a reader does with the command, as an imperative."""
    match action:
        case Rerun() if not action.bindings:
            return "go on with the study"
        case Rerun():
            return "run the study with that change"
        case Sample(pick=Pick.BEST_OF_STUDY):
            return f"draw samples from the best model ({action.model})"
        case Sample():
            return f"draw samples from {action.model}"
        case Watch():
            return "wait, and look again"
        case Compare():
            return "tune and compare on your data"
        case Audit():
            return "check your own experiment against one device"


def _path(path: Path, *, is_kept: bool) -> str:
    """A report is passed on, and a full path would tell its readers of the user's folders."""
    path = path.resolve()
    if path.is_relative_to(here := Path.cwd().resolve()):
        return path.relative_to(here).as_posix()
    if not is_kept:
        return str(path)
    is_run = path.parent.name == "runs"
    return Path("PATH_TO", *path.parts[-3 if is_run else -1 :]).as_posix()
