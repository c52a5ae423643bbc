"""Tells the user how far a study is."""

import datetime
import math
import time
from collections.abc import Sequence

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from lipschitz.store.run import Run
from lipschitz.terminal import console, is_interactive, say
from lipschitz.text import assignments
from lipschitz.workers.job import Job

# An estimate counts for as much as having timed this share of the work. It outweighs the first
# runs, which are slow for their steps: they compile, and may be the shortest trials.
_WEIGHT_OF_AN_ESTIMATE = 0.25


def seconds_left(share: float, elapsed: float, estimate: float | None) -> float:
    """Returns the time for the rest, once `share` of the work has taken `elapsed` seconds."""
    if estimate is None:
        return (1 - share) * elapsed / share
    whole = (elapsed + _WEIGHT_OF_AN_ESTIMATE * estimate) / (share + _WEIGHT_OF_AN_ESTIMATE)
    return (1 - share) * whole


class StudyProgress:
    """A bar with the time left, and a line for each run that ends. Work is counted in steps."""

    def __init__(self, measure: str, estimate: float | None) -> None:
        """Call `expect` next. `estimate` is the seconds that the work should take, if known."""
        self._measure = measure
        self._estimate = estimate
        self._ended: set[str] = set()
        self._stored = 0  # steps that earlier commands did
        self._steps: dict[str, int] = {}
        self._began = time.monotonic()
        columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
        self.bar = Progress(
            *columns,
            TextColumn("{task.fields[left]}"),
            console=console,
            transient=True,
            disable=not is_interactive(),
        )
        self._task = self.bar.add_task("", left="")

    def expect(self, lengths: Sequence[int], more_steps: int = 0) -> None:
        """Takes the steps of every run, and those by which tuning is yet to lengthen some."""
        self._runs, self._total = len(lengths), sum(lengths) + more_steps
        self.bar.update(self._task, total=self._total)

    def reuse(self, runs: Sequence[Run]) -> None:
        """Counts the work that the folder already holds for some runs."""
        for run in runs:
            name = run.planned.run
            steps = run.planned.steps if run.is_trained else run.folder.stored_steps()
            self._stored += steps - self._steps.get(name, 0)
            self._steps[name] = steps
            if run.has_ended:  # A trial that goes on to another rung stays counted.
                self._ended.add(name)

    def look_at(self, running: Sequence[Job]) -> None:
        """Moves the bar to where the running jobs' logs have got."""
        for job in running:
            run = job.planned.run
            self._steps[run] = max(self._steps.get(run, 0), job.folder.logged_step())
        self.bar.update(
            self._task,
            completed=sum(self._steps.values()),
            description=f"{len(self._ended)} of {self._runs} runs",
            left=self._time_left(),
        )

    def end(self, stored: Run) -> None:
        """Prints how a run ended. Where there is a bar, a sound trial only moves that."""
        run, step = stored.planned, stored.record.step
        if stored.status != "interrupted":
            self._ended.add(run.run)
            self._steps[run.run] = run.steps
        if stored.status == "done" and run.phase == "tune" and not self.bar.disable:
            return
        if stored.status == "done":
            measure, values = stored.measures[self._measure], stored.values
            outcome = f"{measure.label} {values.get(measure.name, math.nan):.3g}"
            outcome += f" at step {step:,}" * run.is_cut_short
            outcome += f" (floor {values[measure.floor]:.3g})" if measure.floor in values else ""
        elif stored.status == "diverged":
            outcome = f"diverged at step {step} ({stored.cause})"
        elif stored.status == "failed":
            outcome = f"failed. {stored.cause}\nThe traceback is in {run.run}/error.txt"
        else:
            outcome = f"saved at step {step}"
        name = ", ".join(filter(None, [run.arm, run.condition, assignments(run.swept)]))
        seed = f"tuning seed {run.seed}" if run.phase == "tune" else f"seed {run.seed}"
        left = f"; {self._time_left()}" if self.bar.disable and self._time_left() else ""
        say(f"[{len(self._ended)}/{self._runs}] {name}, {seed}: {outcome}{left}")

    def _time_left(self) -> str:
        done = sum(self._steps.values())
        if done <= self._stored or done >= self._total:
            return ""
        share = (done - self._stored) / (self._total - self._stored)
        seconds = seconds_left(share, time.monotonic() - self._began, self._estimate)
        return f"about {datetime.timedelta(seconds=round(max(seconds, 0)))} left"
