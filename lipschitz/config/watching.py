"""Sees each file that the user's code opens, and each module that it imports by a computed name.

Python's audit hook reports the opens. A read is put down to the statements that were on the stack,
and not to the run that was under way, because code may read a file once and use it in many runs.
`dependencies.py` finds the runs from those statements.
"""

import contextlib
import dataclasses
import functools
import importlib.util
import os
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from lipschitz.config import catalogue, libraries
from lipschitz.data.base import DataSource
from lipschitz.store import files

_WRITING = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_TRUNC
_ENTRANCES = ("lipschitz.api", "lipschitz.commands.")
# These read source for a traceback, and packages' descriptions, which decide no result.
_BOOKKEEPERS = {"linecache", "importlib.metadata"}
_MOST_DATA_FILES = 1000  # that are noted one by one; of any more, only the folder is


class Site(NamedTuple):
    """A line of one of the user's modules."""

    module: str
    line: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class Read:
    """A file that the user's code has opened, or a module that it has imported.

    Attributes:
        sites: The user's lines that led to it, from the outermost call inwards.
        path: The file; None for a module.
        digests: What the file held then; none if it is data, which has a digest of its own.
        module: The module, or "".
        named_by: The user's settings whose values were a part of the name, with those values.
    """

    sites: tuple[Site, ...]
    path: Path | None = None
    digests: tuple[str, ...] = ()
    module: str = ""
    named_by: tuple[tuple[str, str], ...] = ()


@dataclasses.dataclass
class Seen:
    """What the user's code has read and written so far."""

    reads: set[Read] = dataclasses.field(default_factory=set)
    written: set[Path] = dataclasses.field(default_factory=set)

    def add(self, other: "Seen") -> None:
        """Adds what another process has seen."""
        self.reads |= other.reads
        self.written |= other.written

    def copy(self) -> "Seen":
        """Returns what has been seen until now."""
        return Seen(set(self.reads), set(self.written))


class Watcher:
    """Fills a `Seen` while it is `watching`."""

    def __init__(
        self,
        seen: Seen,
        module_of: Callable[[FrameType], str | None],
        adopt: Callable[[Path, Site], None],
    ) -> None:
        """Takes what it needs to know of the user's modules.

        Args:
            seen: Where the reads go.
            module_of: Gives the user's module that a frame runs in, or None.
            adopt: Is told of a Python file that is run by its path, and of the line that runs it.
        """
        self._seen = seen
        self._module_of = module_of
        self._adopt = adopt
        self._thread = threading.local()
        self._data_files = 0

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Watches all threads until the block ends."""
        _add_hook()
        _watchers.append(self)
        try:
            yield
        finally:
            _watchers.remove(self)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Keeps what this thread opens in the block from being taken for the user's doing."""
        before = getattr(self._thread, "paused", False)
        self._thread.paused = True
        try:
            yield
        finally:
            self._thread.paused = before

    def sites(self) -> tuple[Site, ...]:
        """Returns the user's lines that the present call came through, the outermost first."""
        if getattr(self._thread, "paused", False):
            return ()
        found = []
        for frame in _frames():
            if module := self._module_of(frame):
                found.append(Site(module, frame.f_lineno))
            # What a module reads as it is imported is its own affair, and not its importer's.
            if frame.f_code.co_name == "<module>" and not frame.f_code.co_filename.startswith("<"):
                break
        return tuple(reversed(found))

    def imported(self, module: str, sites: tuple[Site, ...]) -> None:
        """Notes an import that the source does not show."""
        self._seen.reads.add(Read(sites=sites, module=module, named_by=_naming(module)))

    def hear(self, event: str, arguments: tuple) -> None:
        """Takes the audit event "open", "os.rename" or "exec"."""
        if event == "exec" and sys._getframe(2).f_globals.get("__package__") == __package__:
            return  # It is a module that `plugins.py` imports from the text that it has read.
        if not (sites := self.sites()):
            return
        with self.paused():
            if event == "exec":
                self._ran(Path(getattr(arguments[0], "co_filename", "")), sites)
            elif event == "os.rename":
                self._opened(Path(os.fsdecode(arguments[1])), os.O_WRONLY, sites)
            elif not isinstance(arguments[0], int):
                self._opened(Path(os.fsdecode(arguments[0])), arguments[2], sites)

    def _ran(self, path: Path, sites: tuple[Site, ...]) -> None:
        """Python may have opened only the file's compiled copy, so the open alone is not enough."""
        if path.suffix == ".py" and path.is_file() and not libraries.holds(path.resolve()):
            self._opened(path, os.O_RDONLY, sites)
            self._adopt(path, sites[-1])

    def _opened(self, path: Path, flags: int, sites: tuple[Site, ...]) -> None:
        path = Path(os.path.abspath(path))  # noqa: PTH100, since a link may be pointed elsewhere
        if libraries.holds(path) or "__pycache__" in path.parts:
            return
        if flags & _WRITING:
            self._seen.written.add(path)
            return
        if not path.is_file() or any(map(_keeps_books, _frames())):
            return
        digests: tuple[str, ...] = ()
        if any(map(_loads_data, _frames())):
            self._data_files += 1
            if self._data_files > _MOST_DATA_FILES:
                path = path.parent
        else:
            digests = _digests(path)
        read = Read(sites=sites, path=path, digests=digests, named_by=_naming(str(path)))
        self._seen.reads.add(read)


_watchers: list[Watcher] = []


@functools.cache
def _add_hook() -> None:
    """Python cannot remove an audit hook, so one serves all watchers for the process's life."""

    def hook(event: str, arguments: tuple) -> None:
        if event in ("open", "os.rename", "exec"):
            for watcher in _watchers:
                watcher.hear(event, arguments)

    sys.addaudithook(hook)


@contextlib.contextmanager
def announcing_imports(announce: Callable[[str], None]) -> Iterator[None]:
    """Tells of each call of `importlib.import_module` before it is made.

    Neither an audit hook nor a finder hears of a module that has been imported already.
    """
    original = importlib.import_module

    @functools.wraps(original)
    def import_module(name: str, package: str | None = None) -> Any:
        announce(importlib.util.resolve_name(name, package))
        return original(name, package)

    importlib.import_module = import_module
    try:
        yield
    finally:
        importlib.import_module = original


def _frames() -> Iterator[FrameType]:
    """Yields the calls under way, from the innermost out to where lipschitz was called."""
    frame: FrameType | None = sys._getframe()
    while frame and not str(frame.f_globals.get("__name__")).startswith(_ENTRANCES):
        yield frame
        frame = frame.f_back


def _keeps_books(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__") in _BOOKKEEPERS


def _loads_data(frame: FrameType) -> bool:
    return frame.f_code.co_name == "load" and isinstance(frame.f_locals.get("self"), DataSource)


def _naming(name: str) -> tuple[tuple[str, str], ...]:
    values = {key: str(value) for key, value in catalogue.own_bindings().items()}
    return tuple(sorted((key, text) for key, text in values.items() if Path(text).name in name))


def _digests(path: Path) -> tuple[str, ...]:
    status = path.stat()
    return _digests_at(path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@functools.lru_cache(maxsize=4096)
def _digests_at(path: Path, stamp: tuple[int, int, int]) -> tuple[str, ...]:
    """A constructor may open a large file for every run, and it is hashed only once."""
    return tuple(files.digests(path))
