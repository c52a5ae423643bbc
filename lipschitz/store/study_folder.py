"""A study's folder: the plan in study.json, and the runs."""

import contextlib
import dataclasses
import itertools
import re
import socket
from collections.abc import Iterator, Mapping
from pathlib import Path

import filelock
import msgspec
import pandas as pd

from lipschitz.errors import InputError, UnsharedFolderError
from lipschitz.store import files, migrations, ownership, stored_gin
from lipschitz.store.baselines import BaselineFolder
from lipschitz.store.manifest import FORMAT, Manifest
from lipschitz.store.report_folder import AUDIT
from lipschitz.store.run_folder import RunFolder

_MANIFEST, _REPLAY, _LOCK, _STOP = "study.json", "experiment.gin", ".lock", ".stop"
_MANIFEST_START = b'{\n "format"'
_PLACES_OUTSIDE_RUNS = ("", "figures/", "tables/", "baselines/*/", "replay/**/")
_RUN_NAME = re.compile(r"\w+-seed\d+-[0-9a-f]{10}(-\d+)?")


@dataclasses.dataclass(frozen=True)
class StudyFolder:
    """Reads and writes a study's folder."""

    path: Path

    @classmethod
    def for_writing(cls, location: str | Path) -> "StudyFolder":
        """Checks, without touching it, that a study may be written at `location`."""
        if "://" in str(location) or str(location).startswith(("gs:/", "s3:/")):
            raise InputError(
                f"{location} is not a local folder, and a study needs atomic renames and a lock. "
                f"Write to a local one, and copy it with: gcloud storage rsync -r DIR {location}"
            )
        folder = cls(Path(location).expanduser().absolute())
        if not folder.path.exists() or folder.stored_manifest() or folder.is_comparison():
            return folder
        if not folder._has_remains():
            cut = _MANIFEST if folder._has_cut_manifest() else ""
            ownership.require_empty(folder.path, "a study", but_for=cut)
        return folder

    def is_study(self) -> bool:
        """Whether a study has been written here, even if its plan is lost."""
        return (self.path / _MANIFEST).is_file() or self._has_remains()

    def is_comparison(self) -> bool:
        """Whether `lipschitz compare` has written its experiment here."""
        return ownership.Companion(self.experiment_file).was_written()

    @property
    def experiment_file(self) -> Path:
        """That experiment's gin file."""
        return self.path / "experiment.gin"

    def stored_manifest(self) -> Manifest | None:
        """Returns the plan, or None if it has to be made again."""
        with contextlib.suppress(files.DamagedError):
            return self.manifest() if (self.path / _MANIFEST).exists() else None
        return None

    def _has_remains(self) -> bool:
        """Whether it was a study, although its plan is missing or damaged."""
        configs = (self.run(run).config for run in self.stored_runs())
        return any(map(stored_gin.is_one, itertools.chain([self.replay_file], configs)))

    def _has_cut_manifest(self) -> bool:
        plan = self.path / _MANIFEST
        return plan.is_file() and _MANIFEST_START.startswith(
            plan.read_bytes()[: len(_MANIFEST_START)]
        )

    @property
    def replay(self) -> Path:
        """The folder of the gin file that replays the study."""
        return self.path / "replay"

    @property
    def replay_file(self) -> Path:
        """That gin file."""
        return self.replay / _REPLAY

    def manifest(self) -> Manifest:
        """Returns the current plan."""
        path = self.path / _MANIFEST
        if not path.is_file() and self._has_remains():
            raise InputError(f"{path} is missing. Run the study again, which rebuilds it.")
        if not path.is_file():
            raise InputError(
                f"{self.path} is not a study folder: it has no study.json. "
                "Name the folder that `lipschitz run` wrote."
            )
        content = files.read_json(path)
        version = content.get("format") if isinstance(content, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise InputError(
                f"{path} has format {version}, and this release reads up to format {FORMAT}. "
                "Upgrade lipschitz."
            )
        with contextlib.suppress(msgspec.ValidationError, KeyError, TypeError, AttributeError):
            if version in range(1, FORMAT + 1):
                return msgspec.convert(migrations.manifest(content, self.path), Manifest)
        raise InputError(f"{path} was not written by lipschitz. Choose another folder.")

    def inputs(self) -> list[Path]:
        """Returns the files and folders outside this one that its plan and its runs read."""
        replay = files.text_or_nothing(self.replay_file)
        found = [self.replay / path for path in stored_gin.paths_in(replay)]
        for run in self.stored_runs():
            found += self.run(run).inputs()
        return list(dict.fromkeys(path.resolve() for path in found))

    def own_records(self) -> list[Path]:
        """Returns the parts of this folder that the study reads back."""
        parts = (self.path / name for name in ("runs", "baselines", "replay", AUDIT))
        return [path for path in parts if path.exists()]

    def upgrade(self) -> None:
        """Writes the folder's records in the present format. It needs the lock.

        The plan comes first, and from then on the folder has that format. A kill leaves some other
        records to the next upgrade, and they read the same meanwhile.
        """
        manifest = self.stored_manifest()
        if manifest and files.read_json(self.path / _MANIFEST)["format"] != FORMAT:
            files.write_json(self.path / _MANIFEST, manifest)
        for run in sorted(self.stored_runs()):
            self.run(run).upgrade()
        replay = self.replay_file
        text = files.text_or_nothing(replay)
        if text and (upgraded := migrations.gin_text(text, replay)) != text:
            files.write_text(replay, upgraded)

    def write_manifest(self, manifest: Manifest, sources: Mapping[str, str]) -> None:
        """Replaces the plan, and the files that replay it. Runs that it drops stay on disk."""
        files.write_json(self.path / _MANIFEST, manifest)
        files.write_texts(self.replay, {_REPLAY: manifest.settings, **sources})

    def audit(self) -> pd.DataFrame | None:
        """Returns the audit of the aggregation conventions, if the study has one."""
        if not (path := self.path / AUDIT).exists():
            return None
        content = path.read_bytes()
        if content.count(b"\n") < 2 or not content.endswith(b"\n") or b"\0" in content:
            raise files.DamagedError.of(path)
        return pd.read_csv(path, dtype={"arm": str})

    def write_audit(self, table: pd.DataFrame | None) -> None:
        """Replaces or removes the audit."""
        if table is None:
            (self.path / AUDIT).unlink(missing_ok=True)
        else:
            files.write_table(self.path / AUDIT, table)

    def run(self, run: str) -> RunFolder:
        """Returns a run's folder, from `PlannedRun.run`."""
        return RunFolder(self.path / run)

    def baselines(self, folder: str) -> BaselineFolder:
        """Returns the baselines' folder, from a name in `Manifest.baselines`."""
        return BaselineFolder(self.path / folder)

    def stored_runs(self) -> set[str]:
        """Returns every run on disk, planned or not."""
        marks = [*self.path.glob("runs/*/config.gin"), *self.path.glob("runs/*/run.json")]
        return {f"runs/{x.parent.name}" for x in marks if _RUN_NAME.fullmatch(x.parent.name)}

    def mark_damaged_runs(self) -> Iterator[str]:
        """Reopens each ended run that has a damaged file, and yields a note. It needs the lock."""
        for run in sorted(self.stored_runs()):
            if name := self.run(run).mark_if_damaged():
                yield f"{run}/{name} is missing or damaged. It is rebuilt if the plan needs it."

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Makes the folder, and holds it for this process. The lock ends with the process."""
        lock = filelock.FileLock(self.path / _LOCK)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=1)  # `is_busy` holds it for a moment
        except filelock.Timeout:
            raise self._busy() from None
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.path}: {error.strerror}. Choose another folder."
            ) from None
        try:
            (self.path / _STOP).unlink(missing_ok=True)
            for place in _PLACES_OUTSIDE_RUNS:
                files.remove_partial(self.path, place)
            yield
            (self.path / _STOP).unlink(missing_ok=True)
        except BaseException:
            with contextlib.suppress(OSError):
                self.request_stop()  # of any worker that can no longer be reached
            raise
        finally:
            lock.release()

    def is_busy(self) -> bool:
        """Whether a command holds the folder now."""
        try:
            if (self.path / _LOCK).exists():
                with filelock.FileLock(self.path / _LOCK, blocking=False):
                    pass
        except OSError as error:  # a folder that we may not write to cannot be asked
            return isinstance(error, filelock.Timeout)
        return False

    def require_idle(self) -> None:
        """Checks that no command holds the folder now."""
        if self.is_busy():
            raise self._busy()

    def _busy(self) -> InputError:
        return InputError(
            f"Another `lipschitz run` is writing to {self.path}. "
            "Wait for it, stop it, or choose another folder."
        )

    def require_shared(self) -> None:
        """Checks that a worker sees the plan that its parent has written."""
        if not (self.path / _MANIFEST).exists() and not self.replay.exists():
            raise UnsharedFolderError(
                f"The worker on {socket.gethostname()} does not see {self.path}. Put the study on "
                "a disk that every worker has at that path."
            )

    def request_stop(self) -> None:
        """Asks the workers to save their runs and return."""
        (self.path / _STOP).touch()

    def stop_requested(self) -> bool:
        """Whether `request_stop` has been called under the current lock."""
        return (self.path / _STOP).exists()
