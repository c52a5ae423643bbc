"""The dry run, the workers' memory and the quickstart, beside those of the last release."""

import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import release, studies
from benchmarks.release import Side

_WORKERS = 4
_STEPS_BEFORE_WEIGHING = 450  # by which each worker has also evaluated its run


def _mebibytes(side: Side) -> tuple[float, float]:
    """Returns the PSS of all that a command has started, and that with the command's own."""
    flags = ["--jobs", str(_WORKERS), "-b", "Training.steps = 1000000"]
    command = side.start("quickstart", "memory", *flags)

    def runs_under_way() -> int:
        events = side.folder.glob("memory/runs/*/events*")
        steps = (studies.marks(path.parent)[:, 1].max(initial=0) for path in events)
        return sum(step >= _STEPS_BEFORE_WEIGHING for step in steps)

    while runs_under_way() < _WORKERS:
        if command.poll() is not None:
            raise SystemExit("The study has ended early.")
        time.sleep(0.5)
    family = [command, *command.children(recursive=True)]
    sizes = [member.memory_full_info().pss / 2**20 for member in family]
    command.kill()
    command.wait()
    return sum(sizes[1:]), sum(sizes)


def run(scratch: Path) -> Iterator[dict[str, object]]:
    """Yields a row for each figure. Each side runs the experiments that it ships."""
    sides = release.both_sides(scratch)
    workers, whole = zip(*map(_mebibytes, sides), strict=True)
    yield release.row("MiB of four workers (PSS)", *workers)
    yield release.row("MiB of the whole command (PSS)", *whole)

    seconds = (side.seconds("quickstart_tuning", "dry", "--dry-run") for side in sides)
    yield release.row("Seconds of quickstart_tuning's dry run", *seconds)

    seconds = (side.seconds("quickstart", "quickstart", "--jobs", "2") for side in sides)
    yield release.row("Seconds of the quickstart", *seconds)
