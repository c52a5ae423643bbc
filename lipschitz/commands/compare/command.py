"""The steps of `compare`: draft an experiment, check it, time it, size it, write it and run it."""

import contextlib
import dataclasses
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lipschitz import text
from lipschitz.commands import check
from lipschitz.commands.compare import data as data_module
from lipschitz.commands.compare.arms import arms_for
from lipschitz.commands.compare.data import Data, Saved
from lipschitz.commands.compare.experiment_file import ExperimentFile
from lipschitz.commands.compare.request import Draft, drafted
from lipschitz.commands.compare.sizes import Sizer
from lipschitz.commands.run import prepare, run_experiment
from lipschitz.config.experiment import Experiment, read_experiment
from lipschitz.config.python_bindings import Bindings
from lipschitz.errors import InputError
from lipschitz.store.results import Results
from lipschitz.store.study_folder import StudyFolder
from lipschitz.study import estimate
from lipschitz.study.launch import Resources
from lipschitz.study.probe import probe
from lipschitz.terminal import console, say
from lipschitz.workers import hosts

DEFAULT_SECONDS = 600


@dataclasses.dataclass(frozen=True, kw_only=True)
class Request:
    """The arguments of `lipschitz.compare`, and the `time.monotonic()` at which it was called."""

    data: Any
    constraints: Sequence[Any]
    label: Any
    seconds: float | None
    out: str | Path | None
    bindings: Bindings
    jobs: int | None
    began: float


def compare(request: Request) -> Results:
    """Does what `lipschitz.compare` says."""
    resources = Resources(jobs=request.jobs)
    is_study = _names_a_study(request)
    default = request.data if is_study else data_module.default_folder(request.data)
    folder = StudyFolder.for_writing(request.out or default)
    file = ExperimentFile(folder)
    budget = request.seconds or file.budget or DEFAULT_SECONDS

    with _stored_draft(file) if is_study else _new_draft(request, folder) as draft:
        is_planned = draft.text == file.request and round(budget) == file.budget
        if request.out is None and not is_study:
            file.require_no_other_study(draft.text)
        if draft.text != file.request:
            file.require_replaceable()
        file.require_replaceable_modules(draft.modules)
        seconds = None
        if not is_planned:
            sized, seconds = _sized(draft, request, folder, file, budget)
        with folder.locked():
            if not is_planned:
                file.write(draft.text, budget, sized)
            file.write_modules(draft.modules)
        datasets = draft.experiment.datasets

    say(f"The plan is in {file.path}")
    with read_experiment(file.path) as experiment:
        experiment.datasets.update(datasets)
        results = run_experiment(experiment, folder, resources, probed_seconds=seconds)
    assert results is not None  # as only a host of a cluster has none
    return results


def _names_a_study(request: Request) -> bool:
    """Whether the data is an earlier comparison's folder, whose request is then kept."""
    data = request.data
    if not isinstance(data, str | Path) or not StudyFolder(Path(data).expanduser()).is_comparison():
        return False
    elsewhere = request.out is not None and Path(request.out).resolve() != Path(data).resolve()
    if elsewhere or request.constraints or request.bindings or request.label is not None:
        raise InputError(
            f"{data} is a study's folder, for which only the time can change. To change more, "
            "name the data instead, or edit its experiment.gin."
        )
    return True


@contextlib.contextmanager
def _stored_draft(file: ExperimentFile) -> Iterator[Draft]:
    with read_experiment(file.path) as experiment:
        yield Draft(experiment, file.request, modules={}, own_arms=[])


@contextlib.contextmanager
def _new_draft(request: Request, folder: StudyFolder) -> Iterator[Draft]:
    arms = arms_for(request.constraints)
    with (
        _data(request, folder) as data,
        drafted(data, arms, request.bindings, folder.path) as draft,
    ):
        yield draft


@contextlib.contextmanager
def _data(request: Request, folder: StudyFolder) -> Iterator[Data]:
    """Yields the data. A file that is made for it is removed again if the request is refused."""
    if isinstance(request.data, str | Path):
        yield data_module.named(request.data, request.label)
        return
    saved = Saved(request.data, request.label, folder.path)
    saved.write()
    try:
        yield data_module.named(saved.path, saved.label)
    except InputError:
        if saved.is_new:
            saved.path.unlink()
        raise
    say(f"The data is saved in {saved.path}, so that the study's folder holds none of it.")


def _sized(
    draft: Draft, request: Request, folder: StudyFolder, file: ExperimentFile, budget: float
) -> tuple[list[str], float]:
    """Checks and times a draft, and says what will be done. Returns its sizes and its seconds."""
    experiment = draft.experiment
    _require_one_machine(experiment)
    folder.require_idle()
    prepare(experiment, folder)
    for binding in experiment.idle:
        if binding.origin.path is None:
            say(f"Note: {binding.origin} has no effect, and is left out.")
    if draft.own_arms:
        _require_sound(experiment, draft.own_arms)

    say("Timing this machine.")
    with console.capture():  # The study itself will say the same of its data and its devices.
        sizer = Sizer(experiment, *probe(experiment, request.jobs))
    sizes = sizer.fit(budget, time.monotonic() - request.began, file.sizes)
    seconds = sizer.seconds(sizes)
    arms = text.listing(experiment.study.arms)
    say(f"Comparing {arms} beside simple baselines: {sizer.in_words(sizes)}.")
    say(f"That takes about {text.duration(seconds)}, and should end at {estimate.ending(seconds)}.")
    if folder.stored_runs():
        say("It ends sooner by as much of that as the folder already holds.")
    return sizer.lines(sizes), seconds


def _require_one_machine(experiment: Experiment) -> None:
    if any(variant.settings.devices == hosts.DEVICES for variant in experiment.variants):
        raise InputError(
            "Several hosts would each time themselves, and come to different plans. Run `compare` "
            "on one machine, and give its experiment.gin to `lipschitz run` on all of them."
        )


def _require_sound(experiment: Experiment, arms: list[str]) -> None:
    say(f"Checking {text.listing(arms)}.")
    failures = [
        f"  {variant.arm}, {name}: {problem}"
        for variant, outcomes in check.outcomes(experiment, arms)
        for name, problem in outcomes
        if problem
    ]
    if failures:
        heading = "A comparison would mislead, since these checks failed:"
        raise InputError("\n".join([heading, *failures]))
    say("Every check passed.")
