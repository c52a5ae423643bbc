"""Reads the gin files that a study wrote, which have one binding a line, without gin."""

import ast
import re
from collections.abc import Callable
from pathlib import Path

from lipschitz.store.manifest import FORMAT

MARK = f"# Written by lipschitz, in format {FORMAT}."

# A path is written relative to the file, and leads out of the file's folder.
_PATH = re.compile(r"""'\.\./(?:[^'\\]|\\.)*'|"\.\./(?:[^"\\]|\\.)*\"""")


def settings_in(text: str) -> dict[str, str]:
    """Returns the values as they are written, by binding."""
    lines = (line.partition(" = ") for line in text.splitlines())
    return {key: value for key, _, value in lines if value}


def paths_in(text: str) -> list[str]:
    """Returns the paths that some gin text names."""
    return [ast.literal_eval(quoted) for quoted in _PATH.findall(text)]


def with_paths(text: str, replace: Callable[[str], object]) -> str:
    """Returns gin text in which each path has given way to a value."""
    return _PATH.sub(lambda quoted: repr(replace(ast.literal_eval(quoted[0]))), text)


def is_one(path: Path) -> bool:
    """Whether a file is such a gin file."""
    return path.is_file() and b"Study.arms = [" in path.read_bytes()
