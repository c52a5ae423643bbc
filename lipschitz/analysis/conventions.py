"""What the audit says of each aggregation convention: what it does to one update."""

import dataclasses
import enum

import pandas as pd

_SOUND = ("Aggregation", "ScaledMeanMetric")
_GRADIENTS = frozenset(["critic gradient", "generator gradient"])  # as audit.csv names them
_CLEAR_FACTOR = 0.4  # from 1; two replicas make a factor of 2 or of a half


class Mistake(enum.Enum):
    """What a wrong convention gets wrong."""

    LOG = enum.auto()
    SCALE = enum.auto()
    PENALTY_WEIGHT = enum.auto()
    DIRECTION = enum.auto()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Check:
    """Whether the right conventions match one device.

    Attributes:
        broken: Those that do not.
        gradient_error: The largest of those that do.
    """

    replicas: int
    broken: tuple[str, ...]
    gradient_error: float


def check(audit: pd.DataFrame) -> Check:
    """Returns how the right conventions did, on the most replicas that were audited."""
    rows = table(audit)
    return Check(
        replicas=int(audit["replicas"].max()),
        broken=tuple(name for name in _SOUND if not rows["passed"].get(name, True)),
        gradient_error=float(rows.loc[rows["passed"], "gradient_error"].max()),
    )


def table(audit: pd.DataFrame) -> pd.DataFrame:
    """Returns a row for each convention, on the most replicas that were audited."""
    rows = audit[audit["replicas"] == audit["replicas"].max()]
    mismatched = rows["terms"].fillna("").str.split(", ")
    rows = rows.assign(wrong_update=[not _GRADIENTS.isdisjoint(terms) for terms in mismatched])
    return rows.groupby("aggregation", sort=False).agg(
        description=("description", "first"),
        multiplies_logs=("multiplies_logs", "first"),
        passed=("passed", "all"),
        wrong_update=("wrong_update", "any"),
        gradient_error=("gradient_error", "max"),
        logged_factor=("logged_factor", "median"),
        gradient_scale=("gradient_scale", "median"),
        gradient_cosine=("gradient_cosine", "median"),
        lambda_factor=("lambda_factor", "median"),
    )


def mistakes(audit: pd.DataFrame) -> dict[str, Mistake]:
    """Returns what each wrong convention gets wrong, by its name."""
    rows = table(audit).query("not passed")
    return {str(name): _mistake(row) for name, row in rows.iterrows()}


def _mistake(row: pd.Series) -> Mistake:
    if not row["wrong_update"]:
        return Mistake.LOG
    if abs(row["gradient_scale"] - 1) > _CLEAR_FACTOR:
        return Mistake.SCALE
    if abs(row["lambda_factor"] - 1) > _CLEAR_FACTOR:
        return Mistake.PENALTY_WEIGHT
    return Mistake.DIRECTION
