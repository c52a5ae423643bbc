"""quickstart_tuning, beside the last release.

Both sides run that release's file with no widening, and so have the very same trials. This side has
the four rungs that it ships with, and the release has its three.
"""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks import release


def run(scratch: Path) -> Iterator[dict[str, object]]:
    """Yields the time, the steps, and each arm's confirmed scores."""
    sides = release.both_sides(scratch)
    experiment = scratch / "package" / "experiments" / "quickstart_tuning.gin"
    flags = ["--jobs", "2", "-b", "Sweep.widen = 0"]
    seconds = [
        side.seconds(experiment, "out", *flags, "-b", f"Sweep.rungs = {rungs}")
        for side, rungs in zip(sides, (3, 4), strict=True)
    ]
    yield release.row("Seconds", *seconds)
    tables = [pd.read_csv(side.folder / "out" / "results.csv") for side in sides]
    yield release.row("Trials", *((table["phase"] == "tune").sum() for table in tables))
    yield release.row("Steps", *(table["steps"].sum() for table in tables))
    for arm in tables[0]["arm"].unique():
        scores = [
            x.loc[(x["phase"] == "confirm") & (x["arm"] == arm), "w1_debiased"] for x in tables
        ]
        for statistic in ("median", "min", "max"):
            values = (score.agg(statistic) for score in scores)
            yield release.row(f"Confirmed debiased W1 of {arm}, {statistic}", *values)
