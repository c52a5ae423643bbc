"""A report's time, memory and size, on the quickstart's 15 runs and on about 1,000.

Beside it stands the release that wrote only the PDF. Each version reports on copies of runs that
it has trained itself. The release is taken from the git history, and so this needs a full clone.
"""

import contextlib
import json
import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks import studies

RELEASE = "79c732e"
# The quickstart's arms, with as many logged rows and evaluations as it has.
_SOURCE = """
include 'quickstart.gin'
Study.seeds = 1
Training.steps = 40
Training.log_every = 1
Training.evaluate_every = 8
Training.xla = False
"""
_SHAPES = ((1, 5), (1, 334), (34, 10))  # conditions and seeds, of three arms


class Cost(NamedTuple):
    """What a command took, together with the processes that it started."""

    seconds: float
    cpu_seconds: float
    peak_mib: int


def enlarge(source: Path, path: Path, conditions: int, seeds: int) -> int:
    """Writes a study of copies of the source's runs, with noise on their final score.

    It edits the JSON itself, so that the study keeps its format. Returns the number of runs.
    """
    random = np.random.RandomState(0)
    plan = json.loads((source / "study.json").read_text())
    labels = {f"Mlp.width={width}": {"Mlp.width": width} for width in range(1, conditions + 1)}
    runs = []
    for label in labels:
        for seed in range(seeds):
            for run in plan["runs"]:
                name = f"runs/{len(runs)}"
                shutil.copytree(source / run["run"], path / name, copy_function=os.link)
                record = json.loads((path / name / "run.json").read_text())
                record["metrics"]["w1_debiased"] *= random.lognormal(0, 0.05)
                (path / name / "run.json").unlink()  # It is a link to the source's.
                (path / name / "run.json").write_text(json.dumps(record))
                runs.append(run | {"run": name, "condition": label, "seed": seed})
    for scores in source.glob("baselines/*/*-seed0.json"):
        folder = path / scores.parent.relative_to(source)
        folder.mkdir(parents=True, exist_ok=True)
        for seed in range(seeds):
            os.link(scores, folder / scores.name.replace("seed0", f"seed{seed}"))
    baselines = dict.fromkeys(labels, plan["baselines"][""])
    plan |= {"conditions": labels, "runs": runs, "baselines": baselines}
    (path / "study.json").write_text(json.dumps(plan))
    return len(runs)


def _release(scratch: Path) -> dict[str, str]:
    """Returns the environment in which a command is the release's."""
    folder = scratch / "package"
    folder.mkdir()
    root = Path(__file__).resolve().parents[1]
    parts = ["lipschitz", "gin", "experiments"]
    archive = subprocess.check_output(["git", "-C", root, "archive", RELEASE, *parts])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    return os.environ | {"PYTHONPATH": str(folder)}


def _start(environment: dict[str, str], folder: Path, *words: str) -> psutil.Popen:
    line = [*studies.LIPSCHITZ, *words]
    return psutil.Popen(line, stdout=subprocess.DEVNULL, env=environment, cwd=folder)


def _cost(environment: dict[str, str], folder: Path, *words: str) -> Cost:
    """Runs a command and watches its memory. The peak from `wait4` begins at the parent's."""
    cpu_before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    began = time.perf_counter()
    command = _start(environment, folder, *words)
    peak = 0
    while command.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [command, *command.children(recursive=True)]
            peak = max(peak, sum(process.memory_info().rss for process in family))
        time.sleep(0.1)
    if command.returncode:
        raise SystemExit(f"lipschitz {' '.join(words)} failed.")
    cpu_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_before
    return Cost(time.perf_counter() - began, cpu_seconds, round(peak / 2**20))


def run(scratch: Path) -> Iterator[dict[str, object]]:
    """Yields a row for each shape of study."""
    versions = {"release": _release(scratch), "today": dict(os.environ)}
    (scratch / "source.gin").write_text(_SOURCE)
    training = [
        _start(environment, scratch, "run", "source.gin", "--out", name, "--jobs", "1")
        for name, environment in versions.items()
    ]
    if any(statuses := [command.wait() for command in training]):
        raise SystemExit(f"Training ended with the statuses {statuses}.")
    for conditions, seeds in _SHAPES:
        costs = {}
        for name, environment in versions.items():
            folder = scratch / f"{name}_{conditions}x{seeds}"
            runs = enlarge(scratch / name, folder, conditions, seeds)
            costs[name] = _cost(environment, scratch, "report", folder.name)
        yield {
            "Runs": runs,
            "Conditions": conditions,
            "Seeds": seeds,
            "Seconds": costs["today"].seconds,
            "Seconds of the release": costs["release"].seconds,
            "CPU seconds": costs["today"].cpu_seconds,
            "CPU seconds of the release": costs["release"].cpu_seconds,
            "MB of HTML": (folder / "report.html").stat().st_size / 1e6,
            "Peak MiB": costs["today"].peak_mib,
            "Seconds of status": _cost(versions["today"], scratch, "status", folder.name).seconds,
        }
