"""Where a report's files go: report.pdf, report.html, figures/ and tables/."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from lipschitz.errors import InputError
from lipschitz.store import files, ownership

AUDIT = "audit.csv"
RESULTS = "results.csv"
_BASELINES = "baselines.csv"
_COMPARISONS = "comparisons.csv"
_PDF = "report.pdf"
_HTML = "report.html"
HTML_START = "<!DOCTYPE html>\n<!-- Written by lipschitz, and replaced by its next report. -->\n"
_FIRST_COLUMNS = {
    RESULTS: b"run,arm,",
    _BASELINES: b"baseline,",
    AUDIT: b"arm,",
    _COMPARISONS: b"condition,arm,",
}
# Lists the figures and tables, so that the next report replaces and removes those and no others.
_INDEX = ".report.json"


class ReportFolder:
    """A study's folder, an earlier report's, or a new one.

    Attributes:
        left_alone: The user's own files that stood where one of ours would have gone.
    """

    def __init__(self, path: Path, study: Path | None = None, inputs: Iterable[Path] = ()) -> None:
        """Checks that the report may be written at `path`.

        Args:
            path: The folder.
            study: That of the study which is reported on.
            inputs: What the study reads.
        """
        self.path = path
        self.left_alone: list[Path] = []
        self._written: list[str] = []
        self._listed = self._read_index()
        # Without its index, a study's folder cannot tell its own figures from any others.
        self._owns_all = self._listed is None
        if not path.exists():
            return
        if not (study and study.exists() and path.samefile(study)):
            if (path / "study.json").exists():
                raise InputError(f"{path} holds another study. Choose a new or empty folder.")
            if self._listed is None:
                ownership.require_empty(path, "a report")
        ownership.require_unread(self.files(), inputs)
        for name, start in _FIRST_COLUMNS.items():
            ownership.require_our_table(path / name, start)

    def files(self) -> list[Path]:
        """Returns the files that the last report wrote."""
        names = [_PDF, _HTML, *_FIRST_COLUMNS, *(self._listed or ())]
        return [self.path / name for name in names if (self.path / name).is_file()]

    def write_figure(self, name: str, data: pd.DataFrame, svg: str, pdf: bytes) -> None:
        """Saves a figure's data as CSV, and its picture in two formats."""
        self._write(f"figures/{name}.csv", files.as_csv(data).encode())
        self._write(f"figures/{name}.svg", svg.encode())
        self._write(f"figures/{name}.pdf", pdf)

    def write_table(self, name: str, rows: pd.DataFrame, latex: str) -> None:
        """Saves a table as CSV and as LaTeX."""
        self._write(f"tables/{name}.csv", files.as_csv(rows).encode())
        self._write(f"tables/{name}.tex", latex.encode())

    def write_html(self, page: str) -> None:
        """Saves the page, which begins with `HTML_START`. Many tools write a file of that name."""
        self.begin()
        path = self.path / _HTML
        if ownership.is_ours_by_start(path, HTML_START.encode()):
            files.write_text(path, page)
        else:
            self.left_alone.append(path)

    def write_audit(self, table: pd.DataFrame) -> None:
        """Saves all the figures of an audit."""
        self.begin()
        files.write_table(self.path / AUDIT, table)

    def write_baselines(self, table: pd.DataFrame) -> None:
        """Saves the baselines' scores, or if there are none, removes those of an earlier plan."""
        self.begin()
        if len(table):
            files.write_table(self.path / _BASELINES, table)
        else:
            (self.path / _BASELINES).unlink(missing_ok=True)

    def write_comparisons(self, table: pd.DataFrame) -> None:
        """Saves the verdict on each planned pair."""
        self.begin()
        files.write_table(self.path / _COMPARISONS, table)

    def begin(self) -> None:
        """Makes the folder, and marks it as a report's."""
        self.path.mkdir(parents=True, exist_ok=True)
        if self._listed is None:
            self._write_index([])

    def finish(self, pdf: bytes) -> None:
        """Saves the PDF, and removes the figures and tables that only an earlier report had."""
        self.begin()
        with files.replacing(self.path / _PDF) as file:
            file.write(pdf)
        stale = set(self._listed or ()) - set(self._written)
        for path in [*self.path.glob("figures/*"), *self.path.glob("tables/*")]:
            if path.relative_to(self.path).as_posix() in stale:
                path.unlink()
        self._write_index(self._written)

    def _write(self, name: str, data: bytes) -> None:
        self.begin()
        path = self.path / name
        listed = self._listed or []
        if name not in listed:
            if path.exists() and not self._owns_all:
                self.left_alone.append(path)
                return
            self._write_index([*listed, name])  # first, or a kill would leave the file unclaimed
        path.parent.mkdir(exist_ok=True)
        with files.replacing(path) as file:
            file.write(data)
        self._written.append(name)

    def _read_index(self) -> list[str] | None:
        """Other tools write a file of that name too, but no list of paths into it."""
        with contextlib.suppress(OSError, files.DamagedError):
            return files.read_json(self.path / _INDEX, list[str])
        return None

    def _write_index(self, names: list[str]) -> None:
        files.write_json(self.path / _INDEX, names)
        self._listed = names
