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

from lipschitz.store import checkpoints, files, metrics_log, migrations, stored_gin
from lipschitz.store.checkpoints import Checkpoint
from lipschitz.store.files import DamagedError
from lipschitz.store.metrics_log import METRICS
from lipschitz.store.records import Record, Scores

_RECORD, _SNAPSHOT, _SCORES, _ERROR = "run.json", "snapshot.npz", "scores.json", "error.txt"
_REAL = "real.npz"
_FRAMES = "frames.npz"
_UNREADABLE = (DamagedError, KeyError, TypeError, msgspec.ValidationError)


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
            (self.path / _ERROR).unlink(missing_ok=True)
            files.remove_partial(self.path)
            yield

    def settings(self) -> dict[str, str]:
        """Returns the gin file's values as text, by binding; nothing if the run has not begun."""
        text = self._text(self.config.name)
        return stored_gin.settings_in(text and migrations.gin_text(text, self.config))

    def inputs(self) -> list[Path]:
        """Returns the files and folders outside this one that the run reads."""
        named = stored_gin.paths_in(self._text(self.config.name))
        return [self.path / path for path in dict.fromkeys([*named, *self.record().inputs])]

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
            record = msgspec.convert(migrations.record(content, self.path), Record)
        except FileNotFoundError:
            return Record()
        except _UNREADABLE:
            return Record(damaged=_RECORD)
        if record.status not in ("done", "diverged"):
            return record
        whole = {
            self.config.name: self.config.exists(),
            METRICS: self.has_log() and self.logged_step() == record.step,
            _SNAPSHOT: not record.needs_snapshot or zipfile.is_zipfile(self.path / _SNAPSHOT),
        }
        return next((record.reopened(name) for name in whole if not whole[name]), record)

    def upgrade(self) -> None:
        """Writes run.json again, if `record` has to migrate it."""
        with contextlib.suppress(FileNotFoundError, *_UNREADABLE):
            content = files.read_json(self.path / _RECORD, dict)
            upgraded = migrations.record(content, self.path)
            if upgraded != content and migrations.is_final(upgraded):
                self.write_record(msgspec.convert(upgraded, Record))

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
        if record.needs_snapshot:
            try:
                files.read_arrays(self.path / _SNAPSHOT)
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
        *,
        with_events: bool = True,
    ) -> metrics_log.MetricsLog:
        """Opens the logs to go on from `earlier` at step `start`, and drops all later scores."""
        if scores := self.scores():
            self.write_scores([entry for entry in scores if entry.step <= start])
        return metrics_log.MetricsLog(self.path, columns, earlier, start, kept, with_events)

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
        self.write_real_examples(None)  # some were chosen by the last snapshot's samples
        self._write_arrays(_SNAPSHOT, arrays)

    def snapshot(self) -> dict[str, np.ndarray]:
        """Returns the snapshot of a run that is done."""
        arrays = files.read_arrays(self.path / _SNAPSHOT)
        data = self.record().data
        return migrations.snapshot(arrays, data.space) if data else arrays

    def whole_snapshot(self) -> dict[str, np.ndarray] | None:
        """Returns the snapshot, unless it is missing or damaged, or its record is."""
        with contextlib.suppress(DamagedError):
            return self.snapshot() if self.record().data else None
        return None

    def write_frames(self, frames: Mapping[int, np.ndarray]) -> None:
        """Replaces the samples that were kept during training, by step, or removes them."""
        self._write_arrays(_FRAMES, {str(step): x for step, x in frames.items()} or None)

    def frames(self) -> dict[int, np.ndarray]:
        """Returns those; nothing if the run has none that are whole."""
        with contextlib.suppress(FileNotFoundError, DamagedError):
            return {int(step): x for step, x in files.read_arrays(self.path / _FRAMES).items()}
        return {}

    def write_real_examples(self, arrays: Mapping[str, np.ndarray] | None) -> None:
        """Replaces or removes the real examples that the report shows."""
        self._write_arrays(_REAL, arrays)

    def real_examples(self) -> dict[str, np.ndarray]:
        """Returns those; nothing if the run has none that are whole."""
        for path in self.files_with_real_examples():
            with contextlib.suppress(DamagedError):
                arrays = files.read_arrays(path)
                return {name: arrays[name] for name in ("real", "nearest") if name in arrays}
        return {}

    def files_with_real_examples(self) -> list[Path]:
        """Returns the run's files that hold any."""
        found = [self.path / _REAL] if (self.path / _REAL).exists() else []
        if migrations.has_real_examples(self.path / _SNAPSHOT):
            found.append(self.path / _SNAPSHOT)
        return found

    def has_public_data(self) -> bool:
        """Whether the run is known to be of a published data set."""
        data = self.record().data
        return bool(data and data.is_public)

    def remove_checkpoints(self) -> None:
        """Removes the run's weights."""
        for path in self._checkpoints().values():
            path.unlink()

    def _write_arrays(self, name: str, arrays: Mapping[str, np.ndarray] | None) -> None:
        if arrays is None:
            (self.path / name).unlink(missing_ok=True)
        else:
            files.write_arrays(self.path / name, arrays)

    def _bytes(self, name: str) -> bytes:
        return (self.path / name).read_bytes() if (self.path / name).exists() else b""

    def _text(self, name: str) -> str:
        return files.text_or_nothing(self.path / name)

    def _checkpoints(self) -> dict[int, Path]:
        paths = self.path.glob("checkpoint-*.npz")
        steps = {int(n): p for p in paths if (n := p.stem.partition("-")[2]).isdecimal()}
        return dict(sorted(steps.items(), reverse=True))
