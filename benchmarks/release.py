"""Runs commands of this package and of the last release, which is taken from the git history."""

import dataclasses
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from benchmarks import studies

COMMIT = "79c732e"


@dataclasses.dataclass(frozen=True)
class Side:
    """A version of the package: `package`, or else the installed one. `folder` has its studies."""

    folder: Path
    package: Path | None = None

    def start(self, experiment: str | Path, out: str, *flags: str) -> psutil.Popen:
        """Starts `lipschitz run`, with no compiled program left from an earlier command."""
        self.folder.mkdir(exist_ok=True)
        environment = os.environ | {"LIPSCHITZ_CACHE": str(self.folder / f"{out} cache")}
        if self.package:
            environment["PYTHONPATH"] = str(self.package)
        line = [*studies.LIPSCHITZ, "run", experiment, "--out", out, *flags]
        return psutil.Popen(line, stdout=subprocess.DEVNULL, env=environment, cwd=self.folder)

    def seconds(self, experiment: str | Path, out: str, *flags: str) -> float:
        """Returns the time of that command, from its start to its end."""
        began = time.perf_counter()
        if status := self.start(experiment, out, *flags).wait():
            raise SystemExit(f"{experiment} has ended with status {status}, in {self.folder}.")
        return time.perf_counter() - began


def both_sides(scratch: Path) -> tuple[Side, Side]:
    """Returns the release, which is unpacked into `scratch / "package"`, and this package."""
    root = Path(__file__).resolve().parents[1]
    package = scratch / "package"
    package.mkdir()
    archive = subprocess.check_output(["git", "-C", root, "archive", COMMIT])
    subprocess.run(["tar", "-x", "-C", package], input=archive, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", package / "lipschitz"], check=True)
    return Side(scratch / "release", package), Side(scratch / "ours")


def row(measure: str, release: float, ours: float) -> dict[str, object]:
    """Returns a figure of both sides, with their ratio."""
    return {"Measure": measure, COMMIT: release, "Now": ours, "Ratio": ours / release}
