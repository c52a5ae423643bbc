"""Where a report's files go: report.pdf, figures/ and tables/."""

import contextlib
from pathlib import Path

import pandas as pd

from lipschitz.errors import InputError
from lipschitz.store import files
from lipschitz.store.study_folder import AUDIT, require_empty

# Lists the figures and tables, so that the next report removes its own stale files and no others.
_INDEX = ".report.json"
_BASELINES = "baselines.csv"


class ReportFolder:
    """A study's folder, an earlier report's, or a new one."""

    def __init__(self, path: Path, study: Path | None = None) -> None:
        """Checks that `path` is the folder of `study`, or holds nothing of the user's."""
        self.path = path
        self._written: list[str] = []
        if not path.exists() or (study and path.samefile(study)):
            return
        if (path / "study.json").exists():
            raise InputError(f"{path} holds another study. Choose a new or empty folder.")
        if not (path / _INDEX).exists():
            require_empty(path, "a report")

    def write_figure(self, name: str, suffix: str, data: bytes) -> None:
        """Saves one format of a figure."""
        with files.replacing(self._claim(f"figures/{name}.{suffix}")) as file:
            file.write(data)

    def write_figure_data(self, name: str, numbers: pd.DataFrame) -> None:
        """Saves the numbers behind a figure."""
        files.write_table(self._claim(f"figures/{name}.csv"), numbers)

    def write_table(self, name: str, rows: pd.DataFrame, latex: str) -> None:
        """Saves a table as CSV and as LaTeX."""
        files.write_table(self._claim(f"tables/{name}.csv"), rows)
        files.write_text(self._claim(f"tables/{name}.tex"), latex)

    def write_audit(self, table: pd.DataFrame) -> None:
        """Saves all the figures of an audit."""
        files.write_table(self._claim(AUDIT), table)

    def write_baselines(self, table: pd.DataFrame) -> None:
        """Saves the baselines' scores, or if there are none, removes those of an earlier plan."""
        if len(table):
            files.write_table(self._claim(_BASELINES), table)
        else:
            (self.path / _BASELINES).unlink(missing_ok=True)

    def finish(self, pdf: bytes) -> None:
        """Saves the PDF, and removes the figures and tables that only an earlier report had."""
        self.path.mkdir(parents=True, exist_ok=True)
        with files.replacing(self.path / "report.pdf") as file:
            file.write(pdf)
        index, stale = self.path / _INDEX, set[str]()
        with contextlib.suppress(FileNotFoundError, files.DamagedError):  # then none is removed
            stale = files.read_json(index, set[str]) - set(self._written)
        for path in [*self.path.glob("figures/*"), *self.path.glob("tables/*")]:
            if path.relative_to(self.path).as_posix() in stale:
                path.unlink()
        files.write_json(index, self._written)

    def _claim(self, name: str) -> Path:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        if not (self.path / _INDEX).exists():
            files.write_json(self.path / _INDEX, [])
        self._written.append(name)
        return self.path / name
