"""The Lipschitz constant that a stored run's constraint aimed at."""

import math

from lipschitz.analysis.comparison import Comparison


def of_run(study: Comparison, run: str) -> float:
    """Returns a run's constant, or NaN if it aimed at none."""
    constant = study.record(run).lipschitz_constant
    return math.nan if constant is None else constant


def of_arm(study: Comparison, condition: str, arm: str) -> float:
    """Returns that of an arm's compared runs, which all have the same."""
    runs = study.cell(condition, arm)["run"]
    return of_run(study, runs.iloc[0]) if len(runs) else math.nan
