"""Signs of trouble in the runs' logs. They can be found in runs that are still under way."""

import contextlib
import enum
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pandas as pd

from lipschitz.analysis import aims
from lipschitz.analysis.comparison import Comparison

_LATE_SHARE = 4  # the last quarter of a log is looked at
_STANDARD_ERRORS = 3  # by which two gaps must differ, before their difference is believed
_COLUMNS = (
    *("penalty", "critic_loss", "input_gradient_norm"),
    *("modes_covered", "modes_covered_floor", "generator_reach"),
    *("train_gap", "validation_gap", "gap_noise"),
)


class Symptom(enum.Enum):
    """What may be wrong with a run."""

    PENALTY_DOMINATES = enum.auto()
    SLOPE_FAR_FROM_AIM = enum.auto()
    MODES_LOST = enum.auto()
    CRITIC_OVERFITS = enum.auto()


class Case(NamedTuple):
    """The runs of one arm that show a symptom, out of `total`, with their condition and value.

    `kind` is that of the arm's constraint, as a run's record has it.
    """

    symptom: Symptom
    arm: str
    kind: str
    phase: str
    total: int
    runs: pd.DataFrame


def _penalty_share(means: dict[str, float]) -> float:
    return means["penalty"] / max(abs(means["critic_loss"] - means["penalty"]), 1e-30)


def _relative_slope(means: dict[str, float]) -> float:
    return means["input_gradient_norm"] / means["aim"]


def _share_reached(means: dict[str, float]) -> float:
    if "modes_covered" in means:
        return means["modes_covered"] / max(means["modes_covered_floor"], 1)
    return means["generator_reach"]


def _share_memorised(means: dict[str, float]) -> float:
    """Returns the share of the gap on training examples that validation examples do not have."""
    excess = means["train_gap"] - means["validation_gap"]
    if not excess > _STANDARD_ERRORS * means["gap_noise"]:
        return 0.0
    return excess / max(means["train_gap"], excess)


# For each symptom: a function of the means of a log's late rows, and its healthy range.
_TESTS: dict[Symptom, tuple[Callable[[dict[str, float]], float], float, float]] = {
    Symptom.PENALTY_DOMINATES: (_penalty_share, -math.inf, 1),
    Symptom.SLOPE_FAR_FROM_AIM: (_relative_slope, 1 / 3, 3),
    Symptom.MODES_LOST: (_share_reached, 0.9, math.inf),
    Symptom.CRITIC_OVERFITS: (_share_memorised, 0, 0.5),
}


class Reading(NamedTuple):
    """The value by which a symptom is judged in one run."""

    symptom: Symptom
    value: float

    @property
    def is_ill(self) -> bool:
        """Whether that is outside the healthy range."""
        _, low, high = _TESTS[self.symptom]
        return not low <= self.value <= high


def cases(study: Comparison) -> Iterator[Case]:
    """Yields the symptoms of the confirming runs, or until one has begun, of the tuning runs."""
    table = study.results.results
    table = table[table["status"].isin(["done", "interrupted"])]
    for phase in ("confirm", "tune"):
        runs = table[table["phase"] == phase].itertuples()
        if found := [(run, reading) for run in runs for reading in readings(study, run.run)]:
            break
    for symptom in Symptom:
        rows = [
            (run.arm, study.record(run.run).constraint_kind, run.condition, x.value, x.is_ill)
            for run, x in found
            if x.symptom is symptom
        ]
        values = pd.DataFrame(rows, columns=["arm", "kind", "condition", "value", "is_ill"])
        for (arm, kind), own in values.groupby(["arm", "kind"], sort=False):
            if len(ill := own[own["is_ill"]]):
                yield Case(symptom, arm, kind, phase, len(own), ill)


def readings(study: Comparison, run: str, step: float = math.inf) -> Iterator[Reading]:
    """Yields those that a run has, as they would have been taken at a step."""
    means = _late_means(study, run, step)
    for symptom, (value, _, _) in _TESTS.items():
        with contextlib.suppress(KeyError):  # this run does not have that, or not yet
            yield Reading(symptom, value(means))


def _late_means(study: Comparison, run: str, step: float) -> dict[str, float]:
    """A column with no value in the last quarter gives its latest, or else its final score."""
    stored = study.results.runs[run]
    if not (rows := [row for row in stored.rows() if 0 < row["step"] <= step]):
        return {}
    start = rows[-1]["step"] * (1 - 1 / _LATE_SHARE)
    means = {}
    for column in _COLUMNS:
        known = [row for row in rows if not math.isnan(row.get(column, math.nan))]
        late = [row[column] for row in known if row["step"] > start]
        if values := late or [row[column] for row in known[-1:]]:
            means[column] = sum(values) / len(values)
    others = {"aim": aims.of_run(study, run)}
    if step >= stored.planned.steps:
        others |= stored.values
    return {name: x for name, x in others.items() if not math.isnan(x)} | means
