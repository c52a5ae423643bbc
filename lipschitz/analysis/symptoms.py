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
    *("penalty", "critic_loss", "input_gradient_norm", "critic_weights_at_limit"),
    *("modes_covered", "modes_covered_floor", "generator_reach"),
    *("train_gap", "validation_gap", "gap_noise"),
)


class Symptom(enum.Enum):
    """What may be wrong with a run."""

    PENALTY_DOMINATES = enum.auto()
    SLOPE_FAR_FROM_AIM = enum.auto()
    WEIGHTS_AT_LIMIT = enum.auto()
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
    Symptom.WEIGHTS_AT_LIMIT: (lambda means: means["critic_weights_at_limit"], 0, 0.25),
    Symptom.MODES_LOST: (_share_reached, 0.9, math.inf),
    Symptom.CRITIC_OVERFITS: (_share_memorised, 0, 0.5),
}


def cases(study: Comparison) -> Iterator[Case]:
    """Yields the symptoms of the confirming runs, or until one has begun, of the tuning runs."""
    table = study.results.results
    table = table[table["status"].isin(["done", "interrupted"])]
    for phase in ("confirm", "tune"):
        runs = table[table["phase"] == phase].itertuples()
        if late := [(run, x) for run in runs if (x := _late_means(study, run.run))]:
            break
    for symptom, (value, low, high) in _TESTS.items():
        rows = []
        for run, means in late:
            record = study.record(run.run)
            if symptom is Symptom.WEIGHTS_AT_LIMIT and not record.limits_weights:
                continue
            with contextlib.suppress(KeyError):  # this run does not have that, or not yet
                rows.append((run.arm, record.constraint_kind, run.condition, value(means)))
        values = pd.DataFrame(rows, columns=["arm", "kind", "condition", "value"])
        for (arm, kind), own in values.groupby(["arm", "kind"], sort=False):
            if len(ill := own[~own["value"].between(low, high)]):
                yield Case(symptom, arm, kind, phase, len(own), ill)


def _late_means(study: Comparison, run: str) -> dict[str, float]:
    """A column with no value in the last quarter gives its latest, or else its final score."""
    stored = study.results.runs[run]
    if not (rows := [row for row in stored.rows() if row["step"]]):
        return {}
    start = rows[-1]["step"] * (1 - 1 / _LATE_SHARE)
    means = {}
    for column in _COLUMNS:
        known = [row for row in rows if not math.isnan(row.get(column, math.nan))]
        late = [row[column] for row in known if row["step"] > start]
        if values := late or [row[column] for row in known[-1:]]:
            means[column] = sum(values) / len(values)
    final = stored.values | {"aim": aims.of_run(study, run)}
    return {k: x for k, x in final.items() if not math.isnan(x)} | means
