"""What a reader can do next. Reporting spells each action out as a command."""

import dataclasses
import enum
import functools
import os
from pathlib import Path

from lipschitz import shipped_files
from lipschitz.analysis.comparison import Comparison
from lipschitz.data.space import Space
from lipschitz.store.manifest import Manifest
from lipschitz.store.records import Record
from lipschitz.store.stored_gin import paths_in, settings_in
from lipschitz.store.study_folder import StudyFolder


@dataclasses.dataclass(frozen=True)
class Rerun:
    """Runs a study again in its own folder, which reuses all the work that still counts.

    Attributes:
        bindings: What is changed, as gin text by binding.
    """

    folder: Path
    bindings: dict[str, str] = dataclasses.field(default_factory=dict)


class Pick(enum.Enum):
    """Which model of a folder is meant."""

    THE_RUN = enum.auto()
    BEST_OF_STUDY = enum.auto()
    BEST_OF_ARM = enum.auto()


@dataclasses.dataclass(frozen=True)
class Sample:
    """Draws examples from a model in a study's or a run's folder. `model` is its arm's name."""

    folder: Path
    space: Space
    model: str
    pick: Pick


@dataclasses.dataclass(frozen=True)
class Watch:
    """Looks again at a study that is running."""

    folder: Path


@dataclasses.dataclass(frozen=True, kw_only=True)
class Compare:
    """Tunes and compares arms on some data.

    Attributes:
        data: A file, a shipped data set's name, or the folder of an earlier comparison. None stands
            for the reader's own.
        label: The column with the classes.
        seconds: The budget, if it is not the usual one.
    """

    data: Path | str | None = None
    label: str | None = None
    seconds: float | None = None
    arms: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class Audit:
    """Checks the aggregation of the reader's own experiment."""


Action = Rerun | Sample | Watch | Compare | Audit


@dataclasses.dataclass(frozen=True)
class Source:
    """The study that holds some runs. A report on several studies has one for each."""

    folder: Path

    @functools.cached_property
    def manifest(self) -> Manifest:
        """Its own plan."""
        return StudyFolder(self.folder).manifest()

    @property
    def is_running(self) -> bool:
        """Whether a command is at work in it."""
        return StudyFolder(self.folder).is_busy()

    def bound(self, setting: str) -> dict[str, str]:
        """Returns the bindings of a setting, for all arms or for one, as gin text."""
        settings = settings_in(self.manifest.settings)
        return {key: text for key, text in settings.items() if key.rpartition("/")[2] == setting}

    def compare_on(self, record: Record) -> Compare:
        """Returns the action that compares arms afresh on the data of one of its runs."""
        assert record.data is not None
        kind = record.settings.get("Training.data", "").strip("@()")
        blocks = {x.removesuffix(".gin").replace("_", ""): x for x in shipped_files.blocks()}
        if block := blocks.get(f"data/{kind.lower()}"):
            return Compare(data=Path(block).stem)
        paths = (StudyFolder(self.folder).replay / x for x in paths_in(self.manifest.settings))
        path = next((x for x in paths if x.resolve().name == record.data.name), None)
        classes = record.data.space.classes
        return Compare(data=path, label=classes.name if classes else None)

    def rerun(self, bindings: dict[str, str] | None = None) -> Rerun:
        """Returns the action that runs it again."""
        return Rerun(self.folder, bindings or {})

    def with_value(self, setting: str, text: str) -> Rerun:
        """Gives all arms one value of a setting, which is written as in gin."""
        return self.rerun(dict.fromkeys([setting, *self.bound(setting)], text))

    def with_steps(self, factor: float) -> Rerun | None:
        """Makes every arm's runs so many times as long, unless the conditions vary their length."""
        setting = "Training.steps"
        varied = (key for values in self.manifest.conditions.values() for key in values)
        if any(key.rpartition("/")[2] == setting for key in varied):
            return None
        longest = max(run.steps for run in self.manifest.runs)
        steps = self.bound(setting) or {setting: str(longest)}
        return self.rerun({key: str(max(round(factor * int(x)), 1)) for key, x in steps.items()})

    def tuned_alike(self) -> Rerun:
        """Gives every arm the automatic search, in place of any that it has."""
        bindings = {"Sweep.auto": "True"}
        for setting in ("Sweep.grid", "Sweep.ranges"):
            bindings |= dict.fromkeys(self.bound(setting), "None")
        if trials := self.bound("Sweep.trials").values():
            bindings |= self.with_value("Sweep.trials", max(trials, key=int)).bindings
        return self.rerun(bindings)


def source(study: Comparison, condition: str | None = None, arm: str | None = None) -> Source:
    """Returns the study that holds the first of the runs, or of those of a condition or an arm."""
    runs = study.manifest.runs
    own = (run for run in runs if condition in (None, run.condition) and arm in (None, run.arm))
    return source_of(study, next(own, runs[0]).run)


def source_of(study: Comparison, run: str) -> Source:
    """Returns the study that holds a run, which lies in its folder runs/."""
    return Source(Path(os.path.normpath(study.results.path / run)).parent.parent)
