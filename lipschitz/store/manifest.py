"""The content of study.json: the current plan."""

import dataclasses
from typing import Any, Literal

FORMAT = 3


@dataclasses.dataclass(frozen=True, kw_only=True)
class PlannedRun:
    """A run's place in the study.

    Attributes:
        run: Its folder, relative to the study's.
        arm: The gin scope.
        condition: The condition's bindings as one line of text, or "".
        phase: "tune" runs choose a sweep point; "confirm" runs are the ones compared.
        seed: The seed.
        steps: The planned length.
        is_cut_short: Whether that is a lower rung of successive halving.
        is_widened: Whether the search added its point, beyond those that it began with.
        swept: The sweep point's values, by binding.
        stamps: The scorings that the plan asks for.
        validation_stamp: The scoring of a compared run on the validation split, if one is due.
    """

    run: str
    arm: str
    condition: str
    phase: Literal["tune", "confirm"]
    seed: int
    steps: int
    is_cut_short: bool = False
    is_widened: bool = False
    swept: dict[str, Any]
    stamps: list[str]
    validation_stamp: str = ""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Arm:
    """What sets an arm apart, other than the values that a sweep or a condition gives it.

    Attributes:
        name: The gin scope.
        constraint: The constraint and its settings, by binding.
        differences: Its other settings that not all arms share.
        label: What the report calls it, if not by its name.
        inherits: Whether it takes another arm's tuned values.
    """

    name: str
    constraint: dict[str, Any]
    differences: dict[str, Any]
    label: str | None = None
    inherits: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class Manifest:
    """A study's plan.

    Attributes:
        format: The version of the folder's format.
        name: The experiment's name.
        title: The report's title.
        description: A paragraph with which the report's findings begin.
        arms: In the order of `Study.arms`.
        conditions: Each condition's line of text, and its values by binding.
        select_by: The measure that selects and ranks.
        settings: A gin file that replays the study.
        faults: The faulty conventions that some runs use on purpose, with what each does.
        runs: The planned runs. Those that confirm a sweep's choice are added once it is made.
        complete: Whether `runs` is the whole plan.
        threshold: The value of the measure that counts as good enough, if the user gave one.
        focus: The arm under study, which is then compared with each other arm and no more.
        margin: A difference in the measure that is too small to matter.
        diagnostic: The figure with which page one leads, in place of the scores.
        show_real: Whether the report may show real examples of data that is not public.
        tuned_for: The name of the data on which the fixed settings were tuned.
        budget: The seconds for which `lipschitz compare` sized the plan.
        baselines: For each condition with a generator, the folder of its baselines' scores. A
            report that joins studies has a folder from each.
    """

    format: int = FORMAT
    name: str
    title: str
    description: str
    arms: list[Arm]
    conditions: dict[str, dict[str, Any]]
    select_by: str
    settings: str
    faults: dict[str, str]
    runs: list[PlannedRun]
    complete: bool
    threshold: float | None = None
    focus: str | None = None
    margin: float | None = None
    diagnostic: str | None = None
    show_real: bool = False
    tuned_for: str | None = None
    budget: float | None = None
    baselines: dict[str, list[str]] = dataclasses.field(default_factory=dict)
