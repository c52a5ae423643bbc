"""Pieces of a study, each with all that a worker needs to carry it out."""

import dataclasses
from pathlib import Path

from lipschitz.config.variant import Variant
from lipschitz.measures import Scoring
from lipschitz.store.baselines import BaselineFolder
from lipschitz.store.manifest import PlannedRun
from lipschitz.store.run import Run
from lipschitz.store.run_folder import RunFolder
from lipschitz.store.study_folder import StudyFolder


@dataclasses.dataclass(frozen=True, kw_only=True)
class Job:
    """A run to train as far as it is planned, and to score.

    Attributes:
        planned: Its place in the study.
        variant: Its settings.
        identity: The name of its training.
        scorings: What to score at the end, by the scorer's name.
        logged: The names of those scorers that also run at every evaluation.
        has_curves: Whether it is evaluated as it trains, and not only at its end.
        validation: What to score on the validation split too, which has just the study's measure.
        config: The gin file that replays it.
        sources: The user's modules that it uses, by their paths.
        files: The digests of the other files that it reads.
        study: The study's folder.
    """

    planned: PlannedRun
    variant: Variant
    identity: str
    scorings: dict[str, Scoring]
    logged: list[str]
    has_curves: bool
    validation: Scoring | None
    config: str
    sources: dict[str, str]
    files: dict[Path, list[str]]
    study: StudyFolder

    @property
    def folder(self) -> RunFolder:
        """The run's folder."""
        return self.study.run(self.planned.run)

    @property
    def is_trial(self) -> bool:
        """Whether it is a tuning run, whose samples and critic are never drawn."""
        return self.planned.phase == "tune"

    def stored(self) -> Run:
        """Returns what the folder holds for this job now."""
        return Run(self.planned, self.folder)


@dataclasses.dataclass(frozen=True, kw_only=True)
class BaselineJob:
    """A baseline to fit to one seed's data, and to score as that variant's runs are.

    Attributes:
        name: The baseline's.
        seed: Decides the data, the fit and the samples.
        variant: Gives the data and the settings of evaluation.
        files: The digests of the files that scoring may read.
        folder: Where the scores go, relative to the study's folder.
        study: The study's folder.
    """

    name: str
    seed: int
    variant: Variant
    files: dict[Path, list[str]]
    folder: str
    study: StudyFolder

    @property
    def stored(self) -> BaselineFolder:
        """Where the scores go."""
        return self.study.baselines(self.folder)

    @property
    def is_done(self) -> bool:
        """Whether all its scores are stored."""
        scores = self.stored.read(self.name, self.seed)
        return scores is not None and not scores.failures
