"""A study's results, as DataFrames."""

import functools
from pathlib import Path

import numpy as np
import pandas as pd

from lipschitz.store import files
from lipschitz.store.manifest import Manifest
from lipschitz.store.report_folder import RESULTS
from lipschitz.store.run import Run
from lipschitz.store.study_folder import StudyFolder

KEYS = ["run", "arm", "condition", "phase", "seed"]
RUN_COLUMNS = [*KEYS, "status", "steps", "devices", "train_seconds"]


def load(path: str | Path) -> "Results":
    """Opens a study's folder."""
    folder = StudyFolder(Path(path).expanduser().absolute())
    manifest = folder.manifest()
    dropped = folder.stored_runs() - {run.run for run in manifest.runs}
    return Results(folder.path, manifest, len(dropped))


class Results:
    """A study's current plan, with its runs. Runs that the plan dropped are left out.

    Attributes:
        path: The study's folder.
        dropped: The number of runs on disk that the current plan does not hold.
    """

    def __init__(self, path: Path, manifest: Manifest, dropped: int = 0) -> None:
        self.path, self.manifest, self.dropped = path, manifest, dropped
        self.folder = StudyFolder(path)
        self.runs = {run.run: Run(run, self.folder.run(run.run)) for run in manifest.runs}

    def __repr__(self) -> str:
        statuses = self.results["status"].value_counts()
        tally = ", ".join(f"{number} {status}" for status, number in statuses.items())
        return f"<Results of {self.manifest.name} in {self.path}: {tally}>"

    @property
    def report(self) -> Path:
        """The PDF."""
        return self.path / "report.pdf"

    @functools.cached_property
    def results(self) -> pd.DataFrame:
        """A row for each planned run, as in results.csv."""
        swept = list(dict.fromkeys(name for run in self.manifest.runs for name in run.swept))
        return pd.DataFrame([_row(run, swept) for run in self.runs.values()])

    @functools.cached_property
    def metrics(self) -> pd.DataFrame:
        """The rows of every run's metrics.csv, with the run, arm, condition, phase and seed."""
        tables = [run.log().assign(run=name) for name, run in self.runs.items()]
        return self.results[KEYS].merge(pd.concat(tables), on="run")

    def inputs(self) -> list[Path]:
        """Returns the files and folders that the study reads."""
        return self.folder.inputs() + [x for run in self.runs.values() for x in run.folder.inputs()]

    def write(self, folder: Path | None = None) -> None:
        """Writes results.csv, by default into the study's folder."""
        files.write_table((folder or self.path) / RESULTS, self.results)


def _row(run: Run, swept: list[str]) -> dict[str, object]:
    return {
        **{key: getattr(run.planned, key) for key in KEYS},
        "status": run.status,
        "steps": run.record.step,
        "devices": run.record.devices,
        "train_seconds": round(run.record.train_seconds, 3),
        **{name: run.planned.swept.get(name, np.nan) for name in swept},
        **run.values,
    }
