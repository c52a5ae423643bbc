"""What the audit says of each aggregation convention: what it does to one update."""

import enum

import pandas as pd

_CLEAR_FACTOR = 0.4  # from 1; two replicas make a factor of 2 or of a half


class Mistake(enum.Enum):
    """What a wrong convention gets wrong."""

    LOG = enum.auto()
    SCALE = enum.auto()
    PENALTY_WEIGHT = enum.auto()
    DIRECTION = enum.auto()


def table(audit: pd.DataFrame) -> pd.DataFrame:
    """Returns a row for each convention, on the most replicas that were audited."""
    rows = audit[audit["replicas"] == audit["replicas"].max()]
    rows = rows.assign(wrong_update=rows["terms"].fillna("").str.contains("gradient"))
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
