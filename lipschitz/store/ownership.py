"""The one rule for what may be written over. Each check comes before any work.

1. A file that the study reads is never replaced, under any spelling of its path.
2. Any other file that the user names is replaced.
3. A file that the user did not name, and a folder, are touched only if we can show that we wrote
   them.
"""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from lipschitz.errors import InputError
from lipschitz.store import files

_LITTER = {".DS_Store", "Thumbs.db", "lost+found"}  # which the system leaves, and we never touch
_EMPTY_MARKERS = {".lock", ".stop"}


def require_replaceable(path: Path, suffixes: tuple[str, ...], inputs: Iterable[Path]) -> None:
    """Checks a file that the user has named, given the files and folders that the study reads."""
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InputError(f"Cannot write {path}. Name a file that ends in {' or '.join(suffixes)}.")
    if not path.absolute().parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Make it first.")
    require_unread([path], inputs)


def require_unread(paths: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Checks that none of some files that are to be written is among `inputs`, or lies in one."""
    targets = {_place(path): path for path in paths}
    around = {_place(x): path for path in targets.values() for x in path.resolve().parents}
    lost = {path.name: path for path in targets.values() if path.is_file()}
    for source in dict.fromkeys(inputs):
        if not source.exists():
            # The study has been moved away from its data, which only its name can now tell.
            path = lost.get(source.name)
        elif source.is_dir():
            members = (targets.get(_place(member)) for member in files.within(source))
            path = around.get(_place(source)) or next(filter(None, members), None)
        else:
            path = targets.get(_place(source))
        if path:
            raise InputError(
                f"Cannot write {path}: the study reads {os.path.normpath(source)}. "
                "Nothing was changed. Choose another place to write to."
            )


def _place(path: Path) -> object:
    """Returns what all the spellings of a path share, through links and whatever their case."""
    with contextlib.suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return path.resolve()


def require_empty(path: Path, purpose: str, but_for: str = "") -> None:
    """Checks that an existing folder, which we cannot show to be ours, holds nothing."""
    if not path.is_dir():
        raise InputError(f"{path} is a file, and {purpose} needs a folder. Choose another path.")
    foreign = [x.name for x in path.iterdir() if x.name != but_for and not _is_litter(x)]
    if foreign:
        raise InputError(
            f"{path} holds {min(foreign)}, which is no part of {purpose}. "
            "Nothing was changed. Choose a new or empty folder."
        )


def _is_litter(path: Path) -> bool:
    if path.name in _EMPTY_MARKERS:
        return path.is_file() and not path.stat().st_size
    return path.name in _LITTER or files.is_partial(path)


def is_ours_by_start(path: Path, start: bytes) -> bool:
    """Whether a file is missing, or begins as ours of that name does, or is damaged."""
    if not path.is_file():
        return not path.exists()
    with path.open("rb") as file:
        found = file.read(len(start))
    return start.startswith(found.rstrip(b"\0"))


def require_our_table(path: Path, start: bytes) -> None:
    """Checks that a CSV file may be replaced, as `is_ours_by_start` judges that."""
    if not is_ours_by_start(path, start):
        raise InputError(
            f"{path} was not written by lipschitz, or has been edited, and its name is needed. "
            "Nothing was changed. Move it, or choose another folder."
        )


class Companion:
    """A file that goes beside one that the user named, such as NAME.columns.json.

    A hidden checksum beside it shows that we wrote it, and that nobody has changed it since.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._receipt = path.with_name(f".{path.name}.sha256")

    def require_replaceable(self, inputs: Iterable[Path]) -> None:
        """Checks that the file is new, or is as we left it."""
        require_unread([self.path], inputs)
        if os.path.lexists(self.path) and not self.is_ours():
            raise InputError(
                f"{self.path} would be written too, but a file of that name is there which "
                "lipschitz did not write, or which has been edited. Nothing was changed. Move it, "
                "or choose another name."
            )

    @contextlib.contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yields a path whose file takes this one's place once the block has ended well."""
        with files.replacing_path(self.path) as partial:
            yield partial
            # It lists the old content too, in case a kill comes before the file is replaced.
            before = files.digests(self.path) if self.is_ours() else []
            files.write_text(self._receipt, "\n".join([*files.digests(partial), *before]) + "\n")

    def remove_if_ours(self, inputs: Iterable[Path]) -> None:
        """Removes what an earlier command left, which would misdescribe the new file beside it."""
        with contextlib.suppress(InputError):
            require_unread([self.path], inputs)
            if self.is_ours():
                self.path.unlink()
                self._receipt.unlink()

    def write_text(self, text: str) -> None:
        """Replaces the file by some text."""
        with self.replacing() as path:
            path.write_bytes(text.encode())

    def was_written(self) -> bool:
        """Whether we have begun to write it at some time. It may have been changed since."""
        return self._receipt.is_file()

    def is_ours(self) -> bool:
        """Whether it is there, and just as we wrote it."""
        vouched = files.text_or_nothing(self._receipt).split()
        return self.path.is_file() and files.digests(self.path)[0] in vouched
