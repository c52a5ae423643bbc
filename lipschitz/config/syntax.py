"""Reads gin files into statements, and writes values back as gin.

Gin's own parser does the reading. Includes are resolved here, because gin tries an include path as
a Python package, and fails on 'data/digits.gin' wherever a folder named data/ can be imported.
"""

import ast
import contextlib
import dataclasses
import re
import tokenize
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from gin import config_parser

from lipschitz import shipped_files
from lipschitz.config.parser import Parser, RepeatedKeyError
from lipschitz.decoding import as_text
from lipschitz.errors import InputError, suggestion
from lipschitz.store import migrations

_FOLDER_COMMENT = re.compile(r"""# from the folder ('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")


@dataclasses.dataclass(frozen=True)
class Reference:
    """`@name`, or with `call` set, `@name()`."""

    name: str
    call: bool = True


@dataclasses.dataclass(frozen=True)
class Macro:
    """`%name`."""

    name: str


@dataclasses.dataclass(frozen=True)
class Origin:
    """Where a statement stands: in a file, or with no `path`, on the command line.

    `includes` are the lines that led to its file, the outermost first.
    """

    path: Path | None
    line: int
    text: str
    includes: tuple["Origin", ...] = ()

    def __str__(self) -> str:
        if self.path is None:
            return f"-b {self.text}"
        for root in (shipped_files.BLOCKS, shipped_files.EXPERIMENTS):
            if self.path.is_relative_to(root):
                return f"{self.path.relative_to(root).as_posix()}:{self.line}"
        return f"{self.path}:{self.line}"

    @property
    def folder(self) -> Path:
        """The folder that relative paths in the statement start from."""
        return self.path.parent.absolute() if self.path else Path.cwd()

    @property
    def in_shipped_block(self) -> bool:
        """Whether the statement is the package's own."""
        return self.path is not None and self.path.is_relative_to(shipped_files.BLOCKS)

    @property
    def is_suggestion(self) -> bool:
        """Whether it is in a shipped file that another file includes, and so may override."""
        roots = (shipped_files.BLOCKS, shipped_files.EXPERIMENTS)
        return bool(self.path and self.includes and any(map(self.path.is_relative_to, roots)))

    @property
    def is_on_command_line(self) -> bool:
        """Whether it follows -b, or is in a file that is included there."""
        return any(origin.path is None for origin in (self, *self.includes))

    @property
    def quoted(self) -> str:
        """The place, and what stands there."""
        return f"{self}: {self.text}" if self.path else str(self)

    def error(self, message: object) -> InputError:
        """Returns an error that starts with this place."""
        return InputError(f"{self}: {message}")


@dataclasses.dataclass(frozen=True)
class Binding:
    """`scope/key = value`, where the key is "Configurable.parameter", or a macro's name."""

    scope: str
    key: str
    value: Any
    origin: Origin


@dataclasses.dataclass(frozen=True)
class Import:
    """`import module`, with perhaps the comment that `import_line` writes."""

    module: str
    origin: Origin

    @property
    def folder(self) -> Path:
        """Where the module is looked for first."""
        if match := _FOLDER_COMMENT.search(self.origin.text):
            return (self.origin.folder / ast.literal_eval(match[1])).resolve()
        return self.origin.folder


def import_line(module: str, folder: Path) -> str:
    """Returns a line that imports a module from another folder than the gin file's own."""
    return f"import {module}  # from the folder {render(folder)}"


def read(path: Path | None, bindings: Sequence[str] = ()) -> Iterator[Binding | Import]:
    """Yields the statements of a file, with its includes in place, and then of `bindings`."""
    if path:
        yield from _statements(_decode(path), path, ())
    for text in bindings:
        yield from _statements(text, None, ())


def render(value: Any, spell: Callable[[str], str] = str) -> str:
    """Returns a value as gin text. `spell` gives the way to write a configurable's name."""
    if isinstance(value, Reference):
        return f"@{spell(value.name)}{'()' if value.call else ''}"
    if isinstance(value, dict):
        items = (f"{render(key)}: {render(item, spell)}" for key, item in value.items())
        return "{" + ", ".join(items) + "}"
    if isinstance(value, list | tuple):
        inner = ", ".join(render(item, spell) for item in value)
        if isinstance(value, list):
            return f"[{inner}]"
        return f"({inner},)" if len(value) == 1 else f"({inner})"
    if isinstance(value, Path):
        return repr(value.as_posix())
    return repr(value).replace("inf", "1e999") if isinstance(value, float) else repr(value)


def transform(value: Any, change: Callable[[Any], Any]) -> Any:
    """Returns `value` with `change` applied to everything in it that is not a container."""
    if isinstance(value, dict):
        return {key: transform(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(transform(item, change) for item in value)
    return change(value)


def leaves(value: Any) -> list[Any]:
    """Returns everything in a value that is not a container."""
    found: list[Any] = []
    transform(value, found.append)
    return found


def references(value: Any) -> list[str]:
    """Returns the names of the configurables that a value refers to."""
    return [leaf.name for leaf in leaves(value) if isinstance(leaf, Reference)]


def owner(key: str) -> str:
    """Returns the configurable that a key belongs to."""
    return key.rpartition(".")[0]


def plain(value: Any) -> Any:
    """Returns a value as it stands in a table: a number, or short text."""
    if isinstance(value, Reference):
        return value.name.rpartition(".")[2]
    if isinstance(value, Path):
        return value.name
    return value if isinstance(value, int | float | str) else render(value)


def plain_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """Applies `plain` to each value."""
    return {key: plain(value) for key, value in values.items()}


def portable(values: Mapping[str, Any]) -> dict[str, str]:
    """Returns each value as gin text, with a file by its name alone."""
    named = transform(dict(values), lambda x: x.name if isinstance(x, Path) else x)
    return {key: render(value) for key, value in named.items()}


@contextlib.contextmanager
def located(origins: Mapping[str, object], file: Path) -> Iterator[None]:
    """Starts an InputError's message with the origin of the setting at fault, or else `file`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{origins.get(error.setting or '', file)}: {error}") from error


class _Values(config_parser.ParserDelegate):
    def configurable_reference(self, scoped_configurable_name: str, evaluate: bool) -> Reference:
        return Reference(scoped_configurable_name, evaluate)

    def macro(self, macro_name: str) -> Macro:
        return Macro(macro_name)


def text_of(path: Path) -> str:
    """Returns a gin file's text, however its editor has saved it."""
    try:
        with path.open("rb") as file:
            return as_text(file).read()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path} is not a text file. Name a gin file, saved as UTF-8.") from None


def _decode(path: Path) -> str:
    return migrations.gin_text(text_of(path), path.absolute())


def _parse(text: str, path: Path | None) -> list[Any]:
    statements: list[Any] = []
    try:
        statements.extend(Parser(text + "\n", _Values()))
    except RepeatedKeyError as error:
        second = f", again at {Origin(path, error.second, text)}" if path else ""
        raise Origin(path, error.first, text).error(
            f"a dictionary has the key {error.key!r} twice{second}. The first value would be "
            "lost. Keep one, or give one list of all the values."
        ) from None
    except (SyntaxError, tokenize.TokenError, ValueError, TypeError) as error:
        lines = text.rstrip().split("\n")
        line = min(getattr(error, "lineno", None) or len(lines), len(lines))
        cause = str(error.args[0]).partition("\n")[0].rstrip(".")
        raise Origin(path, line, text).error(
            f"{cause}, in: {lines[line - 1].strip()}\nA binding reads Name.parameter = value. "
            "Text needs straight quotes, as in 'cpu', and every bracket must be closed."
        ) from None
    return statements


def _statements(
    text: str, path: Path | None, includes: tuple[Origin, ...]
) -> Iterator[Binding | Import]:
    for statement in _parse(text, path):
        location = statement.location
        origin = Origin(path, location.line_num, location.line_content.strip(), includes)
        if isinstance(statement, config_parser.BindingStatement):
            key = ".".join(filter(None, [statement.selector, statement.arg_name]))
            yield Binding(statement.scope, key, statement.value, origin)
        elif isinstance(statement, config_parser.ImportStatement):
            if statement.is_from or statement.alias:
                raise origin.error("Only the plain form is read. Write: import my_module")
            yield Import(statement.module, origin)
        elif isinstance(statement, config_parser.IncludeStatement):
            found = _find_include(statement.filename, origin)
            chain = (*includes, origin)
            if found.resolve() in (line.path.resolve() for line in chain if line.path):
                raise origin.error(f"{statement.filename} includes itself. Remove this line.")
            yield from _statements(_decode(found), found, chain)


def _find_include(name: str, origin: Origin) -> Path:
    beside = origin.path.parent if origin.path else Path()
    for folder in (beside, shipped_files.BLOCKS, shipped_files.EXPERIMENTS):
        path = folder / name
        # A user's own quickstart.gin may include the shipped one.
        if path.is_file() and not (origin.path and folder == beside and path == origin.path):
            return path
    if origin.path and beside / name == origin.path:
        return origin.path
    known = [*shipped_files.blocks(), *(path.name for path in beside.glob("*.gin"))]
    raise origin.error(
        f"There is no {name} beside this file or among the shipped blocks. "
        + suggestion(name, known)
    )
