"""The time and memory of a report, and the time of `status`, on about 100 and 1,000 runs."""

import dataclasses
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

import lipschitz
from benchmarks import studies
from lipschitz.store.results import Results
from lipschitz.store.study_folder import StudyFolder

# The quickstart's arms, with as many logged rows and evaluations as it has.
_SOURCE = """
include 'quickstart.gin'
Study.seeds = 1
Training.steps = 40
Training.log_every = 1
Training.evaluate_every = 4
Training.xla = False
"""


def enlarged(source: Results, path: Path, conditions: int, seeds: int) -> None:
    """Writes a study of copies of the source's runs, with noise on their final score."""
    folder, random, runs = StudyFolder(path), np.random.RandomState(0), []
    labels = {f"Mlp.width={width}": {"Mlp.width": width} for width in range(1, conditions + 1)}
    for label in labels:
        for seed in range(seeds):
            for run in source.manifest.runs:
                name, record = f"runs/{len(runs)}", source.runs[run.run].record
                shutil.copytree(source.path / run.run, path / name, copy_function=os.link)
                noisy = record.metrics["w1_debiased"] * random.lognormal(0, 0.05)
                metrics = record.metrics | {"w1_debiased": noisy}
                folder.run(name).write_record(dataclasses.replace(record, metrics=metrics))
                runs.append(dataclasses.replace(run, run=name, condition=label, seed=seed))
    folder.write_manifest(dataclasses.replace(source.manifest, conditions=labels, runs=runs), {})


def _peak_mib(line: list[str]) -> int:
    """Runs a command and watches its memory. The peak from `wait4` begins at the parent's."""
    command, peak = psutil.Popen(line, stdout=subprocess.DEVNULL), 0
    while command.poll() is None:
        peak = max(peak, command.memory_info().rss)
        time.sleep(0.05)
    if command.returncode:
        raise SystemExit("The report failed.")
    return round(peak / 2**20)


def run(scratch: Path) -> Iterator[dict[str, object]]:
    """Yields a row for each shape of study."""
    studies.start(_SOURCE, scratch / "source").wait()
    source = lipschitz.load(scratch / "source")
    for conditions, seeds in ((1, 34), (1, 334), (4, 9), (34, 10)):
        enlarged(source, path := scratch / f"{conditions}x{seeds}", conditions, seeds)
        began = time.perf_counter()
        peak = _peak_mib([*studies.LIPSCHITZ, "report", str(path)])
        reported = time.perf_counter()
        subprocess.run([*studies.LIPSCHITZ, "status", path], check=True, capture_output=True)
        yield {
            "Runs": conditions * seeds * len(source.manifest.runs),
            "Conditions": conditions,
            "Seeds": seeds,
            "Seconds": reported - began,
            "Seconds of status": time.perf_counter() - reported,
            "Peak MiB": peak,
        }
