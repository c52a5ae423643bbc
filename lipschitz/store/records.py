"""What a run's folder says of the run: run.json and scores.json."""

import dataclasses
from typing import Literal

from lipschitz.data.space import Space
from lipschitz.data.splitting import Splitting
from lipschitz.measures import Scoring
from lipschitz.store.manifest import FORMAT

WRAPPED = "the constraint wraps the critic"  # a value of Record.no_bound
RAW_CURVE = "generator_raw_w1"  # the column of metrics.csv with the raw generator's curve
# A slope up to this has vanished. Clipped critics that learn have slopes of 1e-3, and with one of
# 1e-16 the generator does not move, since the optimizers' epsilon swamps its gradient.
DEAD_SLOPE = 1e-10

Status = Literal["done", "diverged", "failed", "interrupted"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataFacts:
    """What a report or a sample needs to know of a run's data, which may since have gone.

    Attributes:
        name: For the report.
        digest: A hash of the content.
        splits: The examples in each split; none for a known pair, which draws its examples.
        skipped: Notes on what was left out of the files.
        warnings: What may be wrong with the data.
        space: The shape and the scaling.
        first_space: The one that `digest` covers, if this seed has learnt a scaling of its own.
        splitting: Whether each seed has its own training and test examples.
        is_public: Whether it is a published data set, whose examples may be kept and shown.
    """

    name: str
    digest: str
    splits: dict[str, int]
    skipped: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    space: Space
    first_space: Space | None = None
    splitting: Splitting = Splitting.FIXED
    is_public: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class Record:
    """The content of run.json. A run says "interrupted" until it ends, so a kill needs no note.

    Attributes:
        format: The version of the file's format.
        identity: The name that the run's training has, if that is known.
        status: How training ended.
        step: The steps done, or for a diverged run the step that failed.
        devices: Where it trained, with 'auto' resolved.
        replicas: How many replicas that was.
        train_seconds: Time in training steps, without compiling, evaluating and saving.
        settings: The settings that decide the weights, as gin text by binding.
        inputs: The files that it read, by their paths from its folder, with their digests. Those of
            the data have none, since the data has a digest of its own.
        unplanned_inputs: Those that were first read in training, which `identity` does not cover.
        logged: The scorings that metrics.csv has curves of.
        metrics: The last row of metrics.csv, for a run that is done.
        due: The stamps of all the scorings that were planned when it was trained.
        checksums: For a run that has ended, those of the files that belong to its result.
        has_snapshot: Whether it saves a snapshot when it is done, which a trial does not.
        cause: The term that first went non-finite.
        damaged: The file for which an ended run is "interrupted" again.
        no_bound: Why the critic has no upper Lipschitz bound, or "".
        limits_weights: Whether the constraint holds the critic's weights within a limit.
        lipschitz_constant: The one that the constraint aims at, if any.
        constraint_kind: By which means: "clipping", "normalization", "penalty", or "" if not known.
        notes: What the user should know of how the run was trained or measured.
        data: None until the run has begun.
        packages: The versions of the installed packages that the user's code imports.
        versions: Of Python and the libraries.
        hardware: The processor and the accelerators.
    """

    format: int = FORMAT
    identity: str = ""
    status: Status = "interrupted"
    step: int = 0
    devices: str = ""
    replicas: int = 1
    train_seconds: float = 0.0
    settings: dict[str, str] = dataclasses.field(default_factory=dict)
    inputs: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    unplanned_inputs: tuple[str, ...] = ()
    logged: tuple[Scoring, ...] = ()
    metrics: dict[str, float | None] = dataclasses.field(default_factory=dict)
    due: tuple[str, ...] = ()
    checksums: dict[str, int] = dataclasses.field(default_factory=dict)
    has_snapshot: bool = True
    cause: str = ""
    damaged: str = ""
    no_bound: str = ""
    limits_weights: bool = True
    lipschitz_constant: float | None = 1.0
    constraint_kind: str = ""
    notes: tuple[str, ...] = ()
    data: DataFacts | None = None
    packages: dict[str, str] = dataclasses.field(default_factory=dict)
    versions: dict[str, str] = dataclasses.field(default_factory=dict)
    hardware: str = ""

    @property
    def trained_on(self) -> str:
        """A key that runs share if they have the same data; "" until the run has begun."""
        if not self.data:
            return ""
        if self.data.splits:
            return self.data.digest
        # A known pair draws its examples afresh, so its settings decide them too.
        source = self.settings.get("Training.data", "").strip("@()")
        own = sorted(item for item in self.settings.items() if item[0].startswith(f"{source}."))
        return repr([self.data.digest, own])

    @property
    def needs_snapshot(self) -> bool:
        """Whether the run's folder is damaged without one."""
        return self.status == "done" and self.has_snapshot

    def reopened(self, damaged: str) -> "Record":
        """Returns this record as that of a run that has to rebuild a file."""
        return dataclasses.replace(
            self, status="interrupted", checksums={}, cause="", damaged=damaged
        )


@dataclasses.dataclass(frozen=True)
class Scores:
    """An entry of scores.json: values that were taken from the stored weights of a step."""

    scoring: Scoring
    step: int
    values: dict[str, float | None]
