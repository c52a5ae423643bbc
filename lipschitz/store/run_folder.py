"""One run's folder."""

import contextlib
import dataclasses
import traceback
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import filelock
import msgspec
import numpy as np

from lipschitz.store import checkpoints, files, format_1, metrics_log
from lipschitz.store.checkpoints import Checkpoint
from lipschitz.store.files import DamagedError
from lipschitz.store.metrics_log import METRICS
from lipschitz.store.records import Record, Scores

_RECORD, _SNAPSHOT, _SCORES, _ERROR = "run.json", "snapshot.npz", "scores.json", "error.txt"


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
        return settings_in(self._text(self.config.name))

    def sources(self) -> dict[str, str]:
        """Returns the user's modules that `prepare` wrote, by their paths."""
        names = (path.relative_to(self.path).as_posix() for path in self.path.rglob("*.py"))
        return {name: self._text(name) for name in names}

    def prepare(self, config: str, sources: Mapping[str, str]) -> None:
        """Makes the folder, with its gin file and beside it the user's modules, by their paths."""
        files.write_texts(self.path, {self.config.name: config, **sources})

    def record(self) -> Record:
        """Returns what is known of the run. One that has plainly lost a file is "interrupted"."""
        try:
            content = files.read_json(self.path / _RECORD, dict)
            if "logged" not in content:
                content = format_1.upgraded(content, self.settings())
            record = msgspec.convert(content, Record)
        except FileNotFoundError:
            return Record()
        except (DamagedError, KeyError, msgspec.ValidationError):
            return Record(damaged=_RECORD)
        if record.status not in ("done", "diverged"):
            return record
        whole = {
            self.config.name: self.config.exists(),
            METRICS: self.has_log() and self.logged_step() == record.step,
            _SNAPSHOT: record.status == "diverged" or zipfile.is_zipfile(self.path / _SNAPSHOT),
        }
        return next((record.reopened(name) for name in whole if not whole[name]), record)

    def write_record(self, record: Record) -> None:
        """Replaces run.json."""
        files.write_json(self.path / _RECORD, record)

    def write_final_record(self, record: Record, texts: Mapping[str, bytes]) -> None:
        """Replaces run.json with one that vouches for the text files that were written, by name."""
        checksums = {name: zlib.crc32(content) for name, content in texts.items()}
        self.write_record(dataclasses.replace(record, checksums=checksums))

    def require_whole_settings(self) -> None:
        """Checks that the gin file and the user's modules are as an ended run wrote them."""
        for name, checksum in self.record().checksums.items():
            if name != METRICS and zlib.crc32(self._bytes(name)) != checksum:
                raise DamagedError.of(self.path / name)

    def mark_if_damaged(self) -> str:
        """Reads an ended run whole. If a file is damaged, reopens the run and returns its name."""
        record = self.record()
        if record.status in ("done", "diverged") and (name := next(self._damaged(record), "")):
            self.write_record(record := record.reopened(name))
        return record.damaged

    def _damaged(self, record: Record) -> Iterator[str]:
        for name, checksum in record.checksums.items():
            if zlib.crc32(self._bytes(name)) != checksum:
                yield name
        if METRICS not in record.checksums and not metrics_log.whole_rows(self.log())[1]:
            yield METRICS
        if record.status == "done":
            try:
                self.snapshot()
            except DamagedError:
                yield _SNAPSHOT

    def scores(self) -> list[Scores]:
        """Returns the scores that were taken from stored weights. Damaged ones are taken again."""
        try:
            return files.read_json(self.path / _SCORES, list[Scores])
        except (FileNotFoundError, DamagedError):
            return []

    def write_scores(self, scores: list[Scores]) -> None:
        """Replaces scores.json."""
        files.write_json(self.path / _SCORES, scores)

    def keep_final_scores(self) -> None:
        """Copies the scores of a finished run's last row, which a longer run's log may not have."""
        record, stored = self.record(), self.scores()
        known = {entry.scoring.stamp for entry in stored if entry.step == record.step}
        new = [
            Scores(
                scoring,
                record.step,
                {k: x for k, x in record.metrics.items() if k in scoring.columns},
            )
            for scoring in record.logged
            if record.status == "done" and scoring.stamp not in known
        ]
        if new:
            self.write_scores([*stored, *new])

    def write_failure(self, error: BaseException) -> None:
        """Keeps the cause and the traceback of a failed attempt, until the next one."""
        cause = f"{type(error).__name__}: {' '.join(str(error).split())}"[:600]
        text = "".join([cause, "\n\n", *traceback.format_exception(error)])
        files.write_texts(self.path, {_ERROR: text})

    def failure(self) -> str:
        """Returns why the last attempt failed, or ""."""
        return self._text(_ERROR).partition("\n")[0]

    def stored_steps(self) -> int:
        """Returns the length below which the run cannot be used without losing work."""
        return max([self.record().step, *self._checkpoints()])

    def save_checkpoint(self, checkpoint: Checkpoint, keep: int) -> None:
        """Writes a checkpoint, and then removes all but the `keep` newest up to its step."""
        checkpoints.write(self.path / f"checkpoint-{checkpoint.step}.npz", checkpoint)
        paths = self._checkpoints()
        kept = [step for step in paths if step <= checkpoint.step][:keep]
        for step in paths.keys() - kept:
            paths[step].unlink(missing_ok=True)

    def checkpoints(self) -> Iterator[Checkpoint | Path]:
        """Yields the checkpoints from the newest on; for a damaged one, its path."""
        for step, path in self._checkpoints().items():
            try:
                yield checkpoints.read(path, step)
            except DamagedError:
                yield path

    def has_checkpoint(self, step: int) -> bool:
        """Whether the weights of a step are stored."""
        return step in self._checkpoints()

    def has_log(self) -> bool:
        """Whether metrics.csv is there."""
        return (self.path / METRICS).exists()

    def log(self) -> bytes:
        """Returns the content of metrics.csv, which is empty if that is missing."""
        return self._bytes(METRICS)

    def open_log(
        self,
        columns: Sequence[str],
        start: int = 0,
        earlier: bytes = b"",
        kept: Collection[str] = (),
    ) -> metrics_log.MetricsLog:
        """Opens the logs to go on from `earlier` at step `start`, and drops all later scores."""
        if scores := self.scores():
            self.write_scores([entry for entry in scores if entry.step <= start])
        return metrics_log.MetricsLog(self.path, columns, earlier, start, kept)

    def rows(self) -> list[metrics_log.Row]:
        """Returns the rows of metrics.csv."""
        rows, is_whole = metrics_log.whole_rows(self.log())
        if not is_whole:
            raise DamagedError.of(self.path / METRICS)
        return rows

    def logged_step(self) -> int:
        """Returns the step of the last row of metrics.csv, without reading all of the file."""
        try:
            with (self.path / METRICS).open("rb") as file:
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
        return files.read_arrays(self.path / _SNAPSHOT)

    def _bytes(self, name: str) -> bytes:
        return (self.path / name).read_bytes() if (self.path / name).exists() else b""

    def _text(self, name: str) -> str:
        return self._bytes(name).decode(errors="replace")

    def _checkpoints(self) -> dict[int, Path]:
        paths = self.path.glob("checkpoint-*.npz")
        steps = {int(n): p for p in paths if (n := p.stem.partition("-")[2]).isdecimal()}
        return dict(sorted(steps.items(), reverse=True))
