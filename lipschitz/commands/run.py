"""Joins the running of a study or an audit to its report."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

from lipschitz import shipped_files
from lipschitz.errors import InputError
from lipschitz.store.report_folder import ReportFolder
from lipschitz.store.results import Results
from lipschitz.store.study_folder import StudyFolder
from lipschitz.terminal import say


class Stopped(KeyboardInterrupt):
    """A signal stopped a study, which has been saved and reported."""

    def __init__(self, signal: int) -> None:
        super().__init__("The study was saved. The same call goes on from here.")
        self.signal = signal


def run(
    experiment: str | Path,
    bindings: str | Sequence[str] = (),
    out: str | Path | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    time_limit: float | None = None,
) -> Results | None:
    """Runs a study and writes its report. Work that `out` already holds is reused.

    Args:
        experiment: A gin file, or the name of a shipped experiment.
        bindings: Gin lines that override the file's, such as ["Training.steps = 100"].
        out: The study's folder; by default out/NAME.
        jobs: The number of worker processes; by default as many as cores and memory allow.
        scheduler: The address of a Dask scheduler, whose workers then do the runs.
        time_limit: Seconds after which the runs are saved and stopped.

    Returns:
        The results; or None on a host of a cluster that is not its chief.

    Raises:
        InputError: The input is bad. Nothing has been trained or written.
    """
    deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
    if jobs is not None and jobs < 1:
        raise InputError(f"The number of jobs cannot be {jobs}. Use 1 or more.")
    path, folder = _places(experiment, out)

    from lipschitz.config.experiment import Experiment
    from lipschitz.reporting.report import write_report
    from lipschitz.study.execution import execute
    from lipschitz.study.launch import Resources

    lines = [bindings] if isinstance(bindings, str) else bindings
    resources = Resources(jobs=jobs, scheduler=scheduler)
    outcome = execute(Experiment(path, lines), folder, resources, deadline)
    if not outcome.is_chief:
        return None
    results = load(folder.path)
    say("\n".join(["", *write_report(results, folder.path), f"Report: {results.report}"]))
    if outcome.signal:
        raise Stopped(outcome.signal)
    return results


def dry_run(experiment: str | Path, bindings: Sequence[str], out: str | Path | None) -> None:
    """Prints what `run` would do."""
    path, folder = _places(experiment, out)

    from lipschitz.commands.preview import preview
    from lipschitz.config.experiment import Experiment

    for line in preview(Experiment(path, bindings), folder):
        say(line)


def _places(experiment: str | Path, out: str | Path | None) -> tuple[Path, StudyFolder]:
    path = shipped_files.find_experiment(experiment)
    return path, StudyFolder.for_writing(Path("out", path.stem) if out is None else out)


def audit(
    experiment: str | Path, bindings: Sequence[str], counts: Sequence[int], out: Path | None
) -> bool:
    """Audits an experiment, prints the result, and returns whether everything matched."""
    path = shipped_files.find_experiment(experiment)
    folder = out and ReportFolder(out)

    from lipschitz.commands import audit as auditing
    from lipschitz.config.experiment import Experiment
    from lipschitz.reporting import audit_report

    table, is_chief = auditing.audit(Experiment(path, bindings), counts)
    say("\n".join(["", audit_report.as_text(table), "", *audit_report.findings(table)]))
    if folder and is_chief:
        audit_report.write(path.stem, table, folder)
        say(f"Report: {folder.path / 'report.pdf'}")
    return bool(table["passed"].all())


def load(path: str | Path) -> Results:
    """Opens a study's folder. Its `results` and `metrics` are DataFrames. Needs no TensorFlow."""
    return Results.read(path)
