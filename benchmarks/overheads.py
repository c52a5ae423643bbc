"""What a study spends on other things than training, and how time and memory grow with its size."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

import lipschitz
from benchmarks import studies

_DEFAULTS = "include 'constraints/gp.gin'\nStudy.arms = ['gp']\n"
_LONG = _DEFAULTS + "Study.seeds = 1\nTraining.steps = 20000\n"
_MANY = _DEFAULTS + "Study.seeds = 50\nTraining.steps = 50\n"
_MANY += "Study.conditions = {'GradientPenalty.weight': [1, 10]}"


def _timed(*arguments: object) -> float:
    began = time.perf_counter()
    subprocess.run([*studies.LIPSCHITZ, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - began


def _memory(commands: list[psutil.Popen]) -> list[np.ndarray]:
    """Waits for the commands. Returns, for each, rows of (time, its worker's MiB, pid)."""
    readings: list[list] = [[] for _ in commands]
    while any(command.poll() is None for command in commands):
        for command, rows in zip(commands, readings, strict=True):
            try:
                workers = [x for template in command.children() for x in template.children()]
                sizes = [(x.memory_info().rss / 2**20, x.pid) for x in workers]
            except psutil.Error:
                continue
            rows += [(time.time(), *max(sizes))] if sizes else []
        time.sleep(0.5)
    return list(map(np.array, readings))


def _growth(subject: str, times: np.ndarray, memory: np.ndarray) -> Iterator[tuple[str, float]]:
    """`times` has the start of some work, and the end of each tenth of it."""
    yield f"Time of {subject}, over that of the first tenth", np.ptp(times) / (times[1] - times[0])
    during = memory[(memory[:, 0] >= times[1]) & (memory[:, 0] <= times[-1])]
    yield f"Worker's MiB after a tenth of {subject}", during[0, 1]
    yield f"Worker's MiB after {subject}", during[-1, 1]
    yield f"Worker processes used for {subject}", len(set(during[:, 2]))


def _figures(scratch: Path) -> Iterator[tuple[str, float]]:
    yield "Seconds of --help", np.median([_timed("--help") for _ in range(7)])
    yield "Seconds of --dry-run", _timed("run", "quickstart", "--dry-run", "--out", scratch / "dry")
    yield "Seconds of the quickstart", _timed("run", "quickstart", "--out", scratch / "quickstart")

    long, many = scratch / "long", scratch / "many"
    commands = [studies.start(*study, "--jobs", "1") for study in ((_LONG, long), (_MANY, many))]
    memories = _memory(commands)
    (marks,), runs = studies.all_marks(long), studies.all_marks(many)
    training = lipschitz.load(long).results["train_seconds"][0]
    yield "Share of a long run outside training", 1 - training / np.ptp(marks[:, 0])
    tenths = marks[1:][marks[1:, 1] % 2000 == 0, 0]
    yield from _growth("20,000 steps", tenths, memories[0])

    # From one run's last row to the next run's first: saving, planning, weights and the log.
    starts, ends = (np.array([run[place, 0] for run in runs]) for place in (0, -1))
    gaps = starts[1:] - ends[:-1]
    yield "Seconds between runs, for another weight", np.median(gaps[::2])
    yield "Seconds between runs, for another seed", np.median(gaps[1::2])
    yield from _growth("100 runs", np.append(starts[0], ends[9::10]), memories[1])


def run(scratch: Path) -> Iterator[dict[str, object]]:
    """Yields a row for each figure."""
    return ({"Figure": name, "Value": float(value)} for name, value in _figures(scratch))
