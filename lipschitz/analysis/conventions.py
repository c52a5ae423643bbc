"""What the audit says of each aggregation convention: what it does to one update."""

import pandas as pd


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
