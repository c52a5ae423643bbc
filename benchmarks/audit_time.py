"""The time of `lipschitz.audit_model`, beside that of the last release."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import release

_SCRIPT = Path(__file__).resolve().with_name("audited_models.py")
# The fewer the replicas, the larger is the share of the checks on one.
_CASES = [
    ("vectors", "two-sided", "1 2 4 8"),
    ("vectors", "clipping", "1 2"),
    ("images", "one-sided", "1 2"),
]


def _seconds(side: release.Side, arguments: list[str]) -> float:
    environment = dict(os.environ)
    if side.package:
        environment["PYTHONPATH"] = str(side.package)
    return float(subprocess.check_output([sys.executable, _SCRIPT, *arguments], env=environment))


def run(scratch: Path) -> Iterator[dict[str, object]]:
    """Yields a row for each kind of model."""
    sides = release.both_sides(scratch)
    for data, constraint, replicas in _CASES:
        seconds = (_seconds(side, [data, constraint, *replicas.split()]) for side in sides)
        yield release.row(f"Seconds for {data}, {constraint}, on replicas {replicas}", *seconds)
