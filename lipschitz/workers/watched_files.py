"""Notices when a file that runs read, such as a user's network, changes under a worker."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from lipschitz.errors import ChangedFileError
from lipschitz.store import files


class _Sighting(NamedTuple):
    digests: list[str]
    stamps: list[tuple[int, int, int]]


class WatchedFiles:
    """Remembers each file or folder as it was before the worker first read it."""

    def __init__(self) -> None:
        self._seen: dict[Path, _Sighting] = {}

    def watch(self, paths: Iterable[Path]) -> None:
        """Call it before anything reads these."""
        for path in set(paths) - self._seen.keys():
            self._seen[path] = _Sighting(stamps=_stamps(path), digests=files.digests(path))

    def require(self, planned: Mapping[Path, list[str]]) -> None:
        """Checks that watched files have had the planned digests all along."""
        self.watch(planned)
        for path, digests in planned.items():
            if self._seen[path] != (digests, _stamps(path)):
                raise ChangedFileError.of(path)


def _stamps(path: Path) -> list[tuple[int, int, int]]:
    """Returns what any write changes, also one that is undone."""
    return [(x.st_size, x.st_mtime_ns, x.st_ctime_ns) for x in map(Path.stat, files.within(path))]
