"""The list of all runs with their curves, which only the HTML page has."""

import contextlib
from collections.abc import Iterator

import numpy as np
import pandas as pd

from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting import rows
from lipschitz.reporting.chapters.selection import without_lone_condition
from lipschitz.reporting.document import Block, Curve, RunList
from lipschitz.store.files import DamagedError

_MOST_POINTS = 50  # of a curve
_LOGGED = {
    "critic_gap": "critic gap",
    "generator_loss": "generator loss",
    "input_gradient_norm": "critic's slope",
}


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields the list. It has the runs that are still training too, as far as they have got."""
    results = study.results.results
    results = results.reindex(columns=results.columns.union([study.key], sort=False))
    results = results.sort_values("phase", kind="stable")
    several = results.loc[results["phase"] == "tune", "seed"].nunique() > 1
    names = [
        rows.run_name(study, run, with_seed=phase == "confirm" or several)
        for run, phase in zip(results["run"], results["phase"], strict=True)
    ]
    table = pd.DataFrame(
        {
            "Arm": results["arm"],
            "Condition": results["condition"].map(study.title),
            "Seed": results["seed"],
            study.measure.label: results[study.key].astype(float),
            "Phase": results["phase"],
            "Status": results["status"].replace("interrupted", "unfinished"),
            "Steps": results["steps"],
        }
    )
    caption = (
        "Every run, with its final score. Tuning runs are scored on the validation split. Point at "
        "a row, or at a run in any figure, to see its curves."
    )
    curves = [_curves(study, run) for run in results["run"]]
    yield RunList("All runs", without_lone_condition(study, table), names, curves, caption)


def _curves(study: Comparison, run: str) -> list[Curve]:
    curves = []
    # A run whose log is damaged will be trained again, and must not stop the report.
    with contextlib.suppress(DamagedError):
        for column, label in ({study.key: study.measure.label} | _LOGGED).items():
            steps, values = rows.history(study, run, column)
            if len(values) > 1:
                kept = np.linspace(0, len(values) - 1, min(len(values), _MOST_POINTS)).astype(int)
                curves.append(Curve(label, steps[kept], values[kept]))
    return curves
