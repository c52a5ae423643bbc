"""The quickstart's step on four logical CPU devices: mirrored, and with a run on each."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import studies

_STUDY = """
include 'quickstart.gin'
Study.arms = ['gp']
Study.seeds = 4
Training.devices = 'cpu:4'
Training.steps = 1000000
"""
_RUNS_AT_ONCE = {"'all'": 1, "1": 4}  # by Study.devices_per_run
_ROUNDS, _SECONDS = 3, 15


def _run_steps_a_second(out: Path, devices_per_run: str) -> float:
    """Times all the runs under way, with their logging and evaluation, once each has warmed up."""

    def warm() -> list[np.ndarray]:
        events = out.glob("runs/*/events.out.tfevents.0")
        return [marks for path in events if len(marks := studies.marks(path.parent)) > 3]

    with studies.start(f"{_STUDY}Study.devices_per_run = {devices_per_run}", out) as command:
        while len(warm()) < _RUNS_AT_ONCE[devices_per_run]:
            if command.poll() is not None:
                raise RuntimeError(f"The study in {out} ended early.")
            time.sleep(0.5)
        began = time.time()
        time.sleep(_SECONDS)
        timed = [marks[marks[:, 0] >= began] for marks in warm()]
        command.kill()
    return sum(np.ptp(marks[:, 1]) / np.ptp(marks[:, 0]) for marks in timed)


def run(scratch: Path) -> Iterator[dict[str, object]]:
    """Yields the medians of some rounds, in which the two arrangements alternate."""
    rounds = [
        [_run_steps_a_second(scratch / f"{n}_{runs}", x) for x, runs in _RUNS_AT_ONCE.items()]
        for n in range(_ROUNDS)
    ]
    mirrored, alone = map(statistics.median, zip(*rounds, strict=True))
    ratios = [second / first for first, second in rounds]
    yield {
        "Run-steps a second, mirrored": mirrored,
        "Run-steps a second, a run on each": alone,
        "Ratio": statistics.median(ratios),
        "Least ratio": min(ratios),
        "Most ratio": max(ratios),
    }
