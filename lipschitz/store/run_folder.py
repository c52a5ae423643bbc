"""One run's folder."""

import contextlib
import dataclasses
import traceback
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import filelock
import msgspec
import numpy as np
import pandas as pd

from lipschitz.errors import InputError
from lipschitz.store import files, format_1, metrics_log
from lipschitz.store.records import Record, Scores

_DAMAGE = (zipfile.BadZipFile, ValueError, EOFError, KeyError, OSError, NotImplementedError)
_SECONDS, _LOGGED = "train_seconds", "logged_step"
_SNAPSHOT, _SCORES, _ERROR = "snapshot.npz", "scores.json", "error.txt"


class Checkpoint(NamedTuple):
    """A trainer's variables at a step, and the training time up to it.

    Saving adds `logged_step`, the step of the log's last row at that moment.
    """

    step: int
    state: dict[str, np.ndarray]
    train_seconds: float
    logged_step: int = 0


def settings_in(config: str) -> dict[str, str]:
    """Returns the values in the text of a run's gin file, as they are written, by binding."""
    lines = (line.partition(" = ") for line in config.splitlines())
    return {key: value for key, _, value in lines if value}


@dataclasses.dataclass(frozen=True)
class RunFolder:
    """Reads and writes the files of a run. The folder need not exist for reading."""

    path: Path

    @property
    def config(self) -> Path:
        """The gin file that replays this run alone."""
        return self.path / "config.gin"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Holds the run for a new attempt, and clears what the last one left.

        It waits for any process that is still at the run, such as one whose parent has just died.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(self.path / ".lock"):
            for leftover in [self.path / _ERROR, *self.path.glob(f".*{files.PARTIAL}*")]:
                leftover.unlink(missing_ok=True)
            yield

    def settings(self) -> dict[str, str]:
        """Returns what `settings_in` finds in the gin file; nothing if the run has not begun."""
        return settings_in(self.config.read_text(encoding="utf-8")) if self.config.exists() else {}

    def sources(self) -> dict[str, str]:
        """Returns the user's modules that `prepare` wrote, by their paths."""
        return {
            path.relative_to(self.path).as_posix(): path.read_text(encoding="utf-8")
            for path in self.path.rglob("*.py")
        }

    def prepare(self, config: str, sources: Mapping[str, str]) -> None:
        """Makes the folder, with its gin file and beside it the user's modules, by their paths."""
        files.write_texts(self.path, {self.config.name: config, **sources})

    def record(self) -> Record:
        """Returns what is known of the run. One whose files are not whole is "interrupted"."""
        try:
            content = files.read_json(self.path / "run.json", dict)
            if "logged" not in content:
                content = format_1.upgraded(content, self.settings())
            record = msgspec.convert(content, Record)
        except (FileNotFoundError, InputError, KeyError, msgspec.ValidationError):
            return Record()
        if record.status == "done" and not (
            self.config.exists()
            and (self.path / _SNAPSHOT).exists()
            and self.logged_step() == record.step
        ):
            return dataclasses.replace(record, status="interrupted")
        return record

    def write_record(self, record: Record) -> None:
        """Replaces run.json."""
        files.write_json(self.path / "run.json", record)

    def scores(self) -> list[Scores]:
        """Returns the scores that were taken from stored weights. Damaged ones are taken again."""
        try:
            return files.read_json(self.path / _SCORES, list[Scores])
        except (FileNotFoundError, InputError):
            return []

    def write_scores(self, scores: list[Scores]) -> None:
        """Replaces scores.json."""
        files.write_json(self.path / _SCORES, scores)

    def write_failure(self, error: BaseException) -> None:
        """Keeps the cause and the traceback of a failed attempt, until the next one."""
        cause = f"{type(error).__name__}: {' '.join(str(error).split())}"[:600]
        text = "".join([cause, "\n\n", *traceback.format_exception(error)])
        files.write_texts(self.path, {_ERROR: text})

    def failure(self) -> str:
        """Returns why the last attempt failed, or ""."""
        path = self.path / _ERROR
        return path.read_text(encoding="utf-8").partition("\n")[0] if path.exists() else ""

    def stored_steps(self) -> int:
        """Returns the length below which the run cannot be used without losing work."""
        return max([self.record().step, *self._checkpoints()])

    def save_checkpoint(self, checkpoint: Checkpoint, keep: int) -> None:
        """Writes a checkpoint, and then removes all but the `keep` newest up to its step."""
        arrays = checkpoint.state | {
            _SECONDS: np.array(checkpoint.train_seconds),
            _LOGGED: np.array(self.logged_step()),
        }
        files.write_arrays(self.path / f"checkpoint-{checkpoint.step}.npz", arrays)
        paths = self._checkpoints()
        kept = [step for step in paths if step <= checkpoint.step][:keep]
        for step in paths.keys() - kept:
            paths[step].unlink()

    def checkpoints(self) -> Iterator[Checkpoint | InputError]:
        """Yields the checkpoints from the newest on; for a damaged one, what is wrong with it."""
        for step, path in self._checkpoints().items():
            try:
                state = files.read_arrays(path)
                yield Checkpoint(step, state, float(state.pop(_SECONDS)), int(state.pop(_LOGGED)))
            except _DAMAGE as error:
                yield InputError(f"{path} is damaged ({error}).")

    def has_checkpoint(self, step: int) -> bool:
        """Whether the weights of a step are stored."""
        return step in self._checkpoints()

    def has_log(self) -> bool:
        """Whether there are rows for a resumed run to add to."""
        return (self.path / metrics_log.METRICS).exists()

    def open_log(
        self, columns: Sequence[str], start: int, kept: Collection[str] = ()
    ) -> metrics_log.MetricsLog:
        """Opens the logs to write from step `start` on, and drops all later scores."""
        if scores := self.scores():
            self.write_scores([entry for entry in scores if entry.step <= start])
        return metrics_log.MetricsLog(self.path, columns, start, kept)

    def metrics(self) -> pd.DataFrame:
        """Returns metrics.csv."""
        rows = metrics_log.read_rows(self.path)
        return pd.DataFrame(rows or {"step": []}).astype({"step": int})

    def logged_step(self) -> int:
        """Returns the step of the last row of metrics.csv, without reading all of the file."""
        try:
            with (self.path / metrics_log.METRICS).open("rb") as file:
                file.seek(max(file.seek(0, 2) - 65536, 0))
                return int(file.read().split(b"\n")[-2].partition(b",")[0])
        except (OSError, ValueError, IndexError):
            return 0

    def write_snapshot(self, arrays: Mapping[str, np.ndarray] | None) -> None:
        """Replaces or removes the samples and the view of the critic that the report draws."""
        if arrays is None:
            (self.path / _SNAPSHOT).unlink(missing_ok=True)
        else:
            files.write_arrays(self.path / _SNAPSHOT, arrays)

    def snapshot(self) -> dict[str, np.ndarray]:
        """Returns the snapshot of a run that is done."""
        try:
            return files.read_arrays(self.path / _SNAPSHOT)
        except _DAMAGE as error:
            raise InputError(
                f"{self.path / _SNAPSHOT} is damaged ({error}). Remove it, and run the study again."
            ) from None

    def _checkpoints(self) -> dict[int, Path]:
        paths = self.path.glob("checkpoint-*.npz")
        steps = {int(n): p for p in paths if (n := p.stem.partition("-")[2]).isdecimal()}
        return dict(sorted(steps.items(), reverse=True))
