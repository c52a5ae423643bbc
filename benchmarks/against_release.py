"""Whole commands, beside those of the first release: the quickstart, and a tuned comparison.

Both sides run that release's experiment files. It is taken from the git history, and so this needs
a full clone.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks import studies

RELEASE = "427d83a"
_WORKERS = 2
# A plugin that turns off every measure which the release lacks, and the baselines.
_OLD_MEASURES = """
from lipschitz.evaluation.scorers import copying, dead_critic, debiased, final_bracket
from lipschitz.evaluation.scorers import closeness, neighbourhoods, reach, thinness
from lipschitz.study.plan import Plan

for scorer in (
    *(copying.Copying, dead_critic.DeadCritic, debiased.Debiased),
    *(final_bracket.FinalBracket, neighbourhoods.Neighbourhoods, reach.Reach),
    *(closeness.Closeness, thinness.Thinness),
):
    scorer.applies = lambda _: False
Plan.baselines = lambda _: []
"""
# One of the three arms, to save time. Start-up and the report then weigh more, against halving.
_ONE_ARM = ("Study.arms = ['gp']", "Study.select_by = 'w1'")
_HALVING = ("Sweep.halving = 3", "Training.evaluate_every = 500")


def _install_release(scratch: Path) -> Path:
    """Returns a folder that has the release's package, and its experiments."""
    root, folder = Path(__file__).resolve().parents[1], scratch / "release"
    folder.mkdir()
    archive = subprocess.check_output(["git", "-C", root, "archive", RELEASE])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder / "lipschitz"], check=True)
    return folder


def _timed(
    experiment: Path, out: Path, *bindings: str, package: Path | None = None
) -> tuple[float, pd.DataFrame]:
    """Returns a command's seconds and its results. `package` replaces the installed one."""
    line = [*studies.LIPSCHITZ, "run", experiment, "--out", out, "--jobs", str(_WORKERS)]
    line += [word for binding in bindings for word in ("-b", binding)]
    environment = os.environ | ({"PYTHONPATH": str(package)} if package else {})
    began = time.perf_counter()
    subprocess.run(line, check=True, stdout=subprocess.DEVNULL, env=environment, cwd=out.parent)
    return time.perf_counter() - began, pd.read_csv(out / "results.csv")


def _outside_training(scratch: Path, release: Path) -> Iterator[dict[str, object]]:
    quickstart = release / "experiments" / "quickstart.gin"
    (scratch / "old_measures.py").write_text(_OLD_MEASURES)
    (plain := scratch / "plain.gin").write_text(f"import old_measures\n{quickstart.read_text()}")
    commands = {
        "the release": _timed(quickstart, scratch / "a", package=release),
        "all measures": _timed(quickstart, scratch / "b"),
        "the release's measures": _timed(plain, scratch / "c", "Study.select_by = 'w1'"),
    }
    outside = {k: x - runs["train_seconds"].sum() / _WORKERS for k, (x, runs) in commands.items()}
    for name, seconds in outside.items():
        ratio = seconds / outside["the release"]
        yield {
            "Time": "quickstart, outside training",
            "Of": name,
            "Seconds": seconds,
            "Ratio": ratio,
        }


def _tuning(scratch: Path, release: Path) -> Iterator[dict[str, object]]:
    tuning = release / "experiments" / "quickstart_tuning.gin"
    commands = {
        "the release": _timed(tuning, scratch / "d", *_ONE_ARM, package=release),
        "halving": _timed(tuning, scratch / "e", *_ONE_ARM, *_HALVING),
    }
    for name, (seconds, runs) in commands.items():
        confirmed = runs.loc[runs["phase"] == "confirm", "w1"]
        yield {
            **{"Time": "quickstart_tuning, for gp", "Of": name, "Seconds": seconds},
            "Ratio": seconds / commands["the release"][0],
            "Steps": runs["steps"].sum(),
            **{"Median W1": confirmed.median(), "Least": confirmed.min(), "Most": confirmed.max()},
        }


def run(scratch: Path) -> Iterator[dict[str, object]]:
    """Yields a row for each command."""
    release = _install_release(scratch)
    yield from _outside_training(scratch, release)
    yield from _tuning(scratch, release)
