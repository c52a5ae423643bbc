"""The error for bad input, and the checks that raise it."""

import contextlib
import difflib
import errno
import inspect
import itertools
import math
import sysconfig
import traceback
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parent
_NOT_THE_USERS = (Path(sysconfig.get_path("stdlib")), _PACKAGE)


class InputError(ValueError):
    """Something that the user can put right. The message names the cause and the fix.

    Attributes:
        setting: The binding at fault, such as "Training.steps", if there is one. Whoever read the
            gin file adds its line.

    Example:
        >>> import lipschitz
        >>> lipschitz.GradientPenalty(weight=-1)
        Traceback (most recent call last):
        lipschitz.errors.InputError: GradientPenalty.weight cannot be -1.0. Use 0 or more.
    """

    def __init__(self, message: str, setting: str | None = None) -> None:
        super().__init__(message)
        self.setting = setting


class Stopped(KeyboardInterrupt):
    """A signal stopped a study."""

    def __init__(self, signal: int) -> None:
        super().__init__("The study was stopped. The same call goes on from what is saved.")
        self.signal = signal


class StudyError(OSError):
    """Something around a study has gone wrong, which is no fault of the run that met it."""


class LostHostError(StudyError, ConnectionError):
    """A host or a cluster has gone, and the study cannot go on without it."""


class UnsharedFolderError(StudyError):
    """A cluster's worker does not see the study's folder."""


class ChangedFileError(StudyError):
    """A file that runs read is no longer what it was when the command began."""

    @classmethod
    def of(cls, path: Path) -> "ChangedFileError":
        """Returns the error for a file."""
        return cls(
            f"{path} has changed since this command read it, so the study stops. Nothing that was "
            "computed from the changed file has been kept. Restore it, and the same command goes "
            "on; or leave it, and the same command makes new runs."
        )


class WorkerDiedError(ChildProcessError):
    """A task's process ended each time that the task was tried."""


def is_disk_full(error: BaseException) -> bool:
    """Whether a write failed for want of space."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Names `path` in a full disk's error, which a write to an open file leaves without one."""
    try:
        yield
    except OSError as error:
        if is_disk_full(error):
            error.filename = str(path)
        raise


def ends_the_study(error: BaseException) -> bool:
    """Whether an error in one run is no fault of that run, and would meet every other one too."""
    return isinstance(error, StudyError) or is_disk_full(error)


@contextlib.contextmanager
def blaming_input(doing: str, *, own_parts: bool) -> Iterator[None]:
    """Restates an error in the block as InputError, if the user's input can have caused it.

    Any other error is a fault of this package, and keeps its type and its traceback.

    Args:
        doing: What the block does, as in "Importing my_module".
        own_parts: Whether it works on code or files of the user's, at which a library may fail.
    """
    try:
        yield
    except SystemExit as error:  # which only the user's code raises
        raise from_user_code(error, doing) from error
    except Exception as error:
        raised_here = Path(_places(error)[-1][0]).is_relative_to(_PACKAGE)
        too_large = type(error).__name__.endswith(("MemoryError", "ResourceExhaustedError"))
        theirs = _last_users_place(error) or (own_parts and not raised_here)
        if not (isinstance(error, InputError) or theirs or too_large) or ends_the_study(error):
            raise
        raise from_user_code(error, doing) from error


def _places(error: BaseException) -> list[tuple[str, int | None]]:
    """Returns the files and lines that an error came through, ending where it was raised."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    return places


def _last_users_place(error: BaseException) -> str:
    return next(filter(None, itertools.starmap(_users_place, reversed(_places(error)))), "")


def from_user_code(error: BaseException, doing: str) -> InputError:
    """Restates an exception in one paragraph, with the last line of the user's code on its way."""
    where = _last_users_place(error)
    cause = str(error).partition("\n  In call to configurable")[0].strip()  # gin's addition
    if isinstance(error, InputError):
        return InputError(where + cause, error.setting)
    return InputError(f"{where}{doing} failed. {type(error).__name__}: {cause[:600]}")


def defined_at(code: Any) -> str:
    """Returns "FILE:LINE: " for a class or function of the user's, and "" for any other."""
    try:
        code = inspect.unwrap(code)
        return _users_place(inspect.getfile(code), inspect.getsourcelines(code)[1])
    except (TypeError, OSError):
        return ""


def _users_place(name: str, line: int | None) -> str:
    path = Path(name)
    installed = any(part.endswith("-packages") for part in path.parts)
    theirs = path.is_file() and not installed and not any(map(path.is_relative_to, _NOT_THE_USERS))
    return f"{name}:{line}: " if theirs else ""


def near_miss(word: str, known: Iterable[str]) -> str:
    """Returns a sentence that offers the nearest of `known`, or "" if none is near."""
    by_lower_case = {name.lower(): name for name in sorted(known)}
    close = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f"Did you mean {by_lower_case[close[0]]}?" if close else ""


def suggestion(word: str, known: Iterable[str]) -> str:
    """Returns a sentence that offers the nearest of `known`, or else lists them."""
    if not (names := sorted(known)):
        return "There is none to choose from."
    return near_miss(word, names) or f"Choose from: {', '.join(names)}."


def require_at_least(least: float, owner: object, *names: str) -> None:
    """Checks that each named attribute of `owner` is None, or finite and at least `least`."""
    for name in names:
        value = getattr(owner, name)
        if value is not None and not least <= value < math.inf:
            raise _refusal(owner, name, f"Use {least} or more.")


def require_positive(owner: object, *names: str) -> None:
    """Checks that each named attribute of `owner` is None, or finite and above zero."""
    for name in names:
        value = getattr(owner, name)
        if value is not None and not 0 < value < math.inf:
            raise _refusal(owner, name, "Use a number above 0.")


def require_fraction(owner: object, *names: str) -> None:
    """Checks that each named attribute of `owner` lies in [0, 1)."""
    for name in names:
        if not 0 <= getattr(owner, name) < 1:
            raise _refusal(owner, name, "Use a number from 0 up to, but not including, 1.")


def require_choice(choices: Collection[object], owner: object, name: str) -> None:
    """Checks that the named attribute of `owner` is one of `choices`."""
    if (value := getattr(owner, name)) not in choices:
        raise _refusal(owner, name, suggestion(repr(value), map(repr, choices)))


def _refusal(owner: object, name: str, fix: str) -> InputError:
    setting = f"{type(owner).__name__}.{name}"
    return InputError(f"{setting} cannot be {getattr(owner, name)!r}. {fix}", setting)
