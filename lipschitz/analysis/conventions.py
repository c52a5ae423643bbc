"""What the audit says of each aggregation convention: what it does to one update."""

import numpy as np
import pandas as pd

_CLEAR_FACTOR = 0.4  # from 1; two replicas make a factor of 2 or of a half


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


def mistakes(audit: pd.DataFrame) -> pd.Series:
    """Returns what each wrong convention gets wrong: "log", "scale", "lambda" or "direction"."""
    rows = table(audit).query("not passed")
    tests = {
        "log": ~rows["wrong_update"],
        "scale": (rows["gradient_scale"] - 1).abs() > _CLEAR_FACTOR,
        "lambda": (rows["lambda_factor"] - 1).abs() > _CLEAR_FACTOR,
    }
    return pd.Series(np.select(list(tests.values()), list(tests), "direction"), rows.index)
