"""Does `lipschitz compare` keep to its budget, and what does it find in that time?

It needs Debian's dataset-fashion-mnist, and the Adult table: make benchmark ADULT=adult.data
"""

import os
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.datasets import load_wine

import lipschitz
from benchmarks import studies
from lipschitz.cli.arguments import parse_duration
from lipschitz.data.files.source import FashionMnist

IMAGES = 2000
NOTHING = """\
import lipschitz


class Nothing(lipschitz.Constraint):
    pass
"""


def run(scratch: Path) -> Iterator[dict[str, object]]:
    """Yields a row for each arm on each data set."""
    load_wine(as_frame=True).frame.to_csv(scratch / "wine.csv", index=False)
    np.save(scratch / "fashion.npy", FashionMnist().load().examples[:IMAGES])
    adult = Path(os.environ.get("ADULT", "adult.data")).resolve()
    if not adult.is_file():
        raise SystemExit(f"There is no {adult}. Name the Adult table with ADULT=PATH.")
    (scratch / "nothing.py").write_text(NOTHING)
    yield from _rows(scratch, "wine", "wine.csv", "5m")
    yield from _rows(scratch, "Adult", str(adult), "5m")
    yield from _rows(scratch, "Swiss roll", "swiss_roll", "5m")
    yield from _rows(scratch, "Fashion-MNIST", "fashion.npy", "5m")
    yield from _rows(scratch, "digits", "digits", "10m")
    beside_gp = ["--arms", "gp", "--with", "nothing.py"]
    yield from _rows(scratch, "Swiss roll, no constraint", "swiss_roll", "2m", *beside_gp)


def _rows(
    scratch: Path, name: str, data: str, budget: str, *flags: str
) -> Iterator[dict[str, object]]:
    """If the budget is refused, the comparison is run with the one that the refusal names."""
    done, seconds = _compare(scratch, name, budget, [data, *flags])
    refused_after = None
    if enough := re.search(r"Give it that with --time (\w+)", done.stderr):
        budget = enough[1]
        refused_after = seconds
        done, seconds = _compare(scratch, name, budget, [data, *flags])
    if done.returncode:
        raise SystemExit(done.stdout + done.stderr)

    study = lipschitz.load(scratch / name)
    verdicts = study.comparisons.dropna(subset="winner").query("winner != ''")
    for arm, runs in study.results.groupby("arm"):
        compared = runs[runs["phase"] == "confirm"]
        scores = compared[study.manifest.select_by]
        is_loser = verdicts[["arm", "other"]].eq(arm).any(axis=1) & (verdicts["winner"] != arm)
        yield {
            "Data": name,
            "Budget": budget,
            "Refused after": refused_after,
            "Share of the budget": seconds / parse_duration(budget, "--time"),
            "Arm": arm,
            "Trials": len(runs) - len(compared),
            "Seeds": len(compared),
            "Steps": runs["steps"].max(),
            "Median score": scores.median(),
            "Lowest": scores.min(),
            "Highest": scores.max(),
            "Beaten by": ", ".join(verdicts.loc[is_loser, "winner"]),
        }


def _compare(
    scratch: Path, name: str, budget: str, arguments: list[str]
) -> tuple[subprocess.CompletedProcess, float]:
    """Runs the command, with no compiled program left from an earlier one, and times it."""
    line = [*studies.LIPSCHITZ, "compare", *arguments, "--time", budget, "--out", name]
    environment = os.environ | {"LIPSCHITZ_CACHE": str(scratch / f"{name} {budget} cache")}
    began = time.perf_counter()
    done = subprocess.run(
        line, cwd=scratch, env=environment, capture_output=True, text=True, check=False
    )
    return done, time.perf_counter() - began
