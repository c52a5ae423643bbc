"""A study's folder: the plan in study.json, and the runs."""

import contextlib
import dataclasses
import socket
from collections.abc import Iterator, Mapping
from pathlib import Path

import filelock
import msgspec
import pandas as pd

from lipschitz.errors import InputError, UnsharedFolderError
from lipschitz.store import files
from lipschitz.store.baselines import BaselineFolder
from lipschitz.store.manifest import FORMAT, Manifest
from lipschitz.store.run_folder import RunFolder

AUDIT = "audit.csv"
_LOCK, _STOP = ".lock", ".stop"
_LITTER = {_LOCK, _STOP, ".DS_Store", "Thumbs.db", "lost+found"}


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
        if (folder.path / "study.json").exists():
            folder.manifest()
        elif folder.path.exists() and not folder.stored_runs():  # runs alone are a half-made copy
            require_empty(folder.path, "a study")
        return folder

    @property
    def replay(self) -> Path:
        """The folder of the gin file that replays the study."""
        return self.path / "replay"

    def manifest(self) -> Manifest:
        """Returns the current plan."""
        path = self.path / "study.json"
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
        with contextlib.suppress(msgspec.ValidationError):
            if version:
                return msgspec.convert(content, Manifest)
        raise InputError(f"{path} was not written by lipschitz. Choose another folder.")

    def stored_measure(self) -> str | None:
        """Returns the measure by which the folder's study ranks, if it holds a study."""
        return self.manifest().select_by if (self.path / "study.json").exists() else None

    def write_manifest(self, manifest: Manifest, sources: Mapping[str, str]) -> None:
        """Replaces the plan, and the files that replay it. Runs that it drops stay on disk."""
        files.write_json(self.path / "study.json", manifest)
        files.write_texts(self.replay, {"experiment.gin": manifest.settings, **sources})

    def audit(self) -> pd.DataFrame | None:
        """Returns the audit of the aggregation conventions, if the study has one."""
        if not (path := self.path / AUDIT).exists():
            return None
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
        """Returns the baselines' folder, from a value of `Manifest.baselines`."""
        return BaselineFolder(self.path / folder)

    def stored_runs(self) -> set[str]:
        """Returns every run on disk, planned or not."""
        return {f"runs/{path.parent.name}" for path in self.path.glob("runs/*/config.gin")}

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Makes the folder, and holds it for this process. The lock ends with the process."""
        lock = filelock.FileLock(self.path / _LOCK)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=1)  # `is_busy` holds it for a moment
        except filelock.Timeout:
            raise InputError(
                f"Another `lipschitz run` is writing to {self.path}. "
                "Wait for it, stop it, or choose another folder."
            ) from None
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.path}: {error.strerror}. Choose another folder."
            ) from None
        try:
            for leftover in [self.path / _STOP, *self.path.glob(f".*{files.PARTIAL}*")]:
                leftover.unlink(missing_ok=True)
            yield
        finally:
            (self.path / _STOP).unlink(missing_ok=True)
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

    def require_shared(self) -> None:
        """Checks that a worker sees the plan that its parent has written."""
        if not (self.path / "study.json").exists():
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


def require_empty(path: Path, purpose: str) -> None:
    """Checks that writing into the existing `path` cannot overwrite or bury the user's files."""
    if not path.is_dir():
        raise InputError(f"{path} is a file, and {purpose} needs a folder. Choose another path.")
    names = {item.name for item in path.iterdir() if files.PARTIAL not in item.name}
    if foreign := names - _LITTER:
        raise InputError(
            f"{path} holds {min(foreign)}, which is no part of {purpose}. "
            "Nothing was changed. Choose a new or empty folder."
        )
