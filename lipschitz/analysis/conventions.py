"""What the audit says of each aggregation convention: what it does to one update."""

import pandas as pd

from lipschitz.reporting.document import number
from lipschitz.text import count, listing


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


def sentences(audit: pd.DataFrame) -> list[str]:
    """Says which conventions are right, and when multiplying by the number of replicas is."""
    rows, replicas = table(audit), count(audit["replicas"].max(), "replica")
    right, wrong = rows[rows["passed"]], rows[~rows["passed"]]
    overview = f"On {replicas}, {len(right)} of {len(rows)} conventions match one device"
    if len(right):
        overview += f", with gradients within {right['gradient_error'].max():.0e} of its own"
    if len(wrong):
        overview += (
            f". Of the others, {(~wrong['wrong_update']).sum()} only log a wrong loss, and "
            f"{wrong['wrong_update'].sum()} change the update"
        )
    sound, unsound = (group[group["multiplies_logs"]] for group in (right, wrong))
    advice = "Multiplying each replica's loss by the number of replicas is right "
    advice += f"for {listing(map(repr, sound['description']))}." if len(sound) else "in no case."
    if len(unsound):
        factors = listing(number(factor) for factor in unsound["logged_factor"])
        advice += f" Under {listing(unsound.index)} it logs {factors} times the true loss."
    return [overview + ".", advice]
