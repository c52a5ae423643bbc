"""Finds and reads the source of the user's modules, without running it."""

import ast
import dataclasses
import importlib.util
import re
import tokenize
import urllib.parse
from collections.abc import Iterable, Iterator
from pathlib import Path

from lipschitz.config import libraries
from lipschitz.errors import from_user_code

_HOME = re.compile(r"^# The module (\S+) was saved from (\S+)$", re.MULTILINE)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Source:
    """One of the user's modules.

    Attributes:
        folder: Where it was found, as a folder of Python's search path.
        home: The same, unless this is a saved copy of code that reads files. Those are never
            copied, so the copy runs as if it lay in the folder that it was saved from.
        path: Its file, below either folder.
        package: What its relative imports start from.
        text: Its source.
        imports: All that its import statements may mean.
    """

    folder: Path
    home: Path
    path: str
    package: str
    text: str
    imports: frozenset[str]

    @property
    def file(self) -> Path:
        """Its `__file__`."""
        return self.home / self.path


def home_comment(module: str, home: Path) -> str:
    """Returns the line by which a gin file says where a module beside it was saved from."""
    return f"# The module {module} was saved from {urllib.parse.quote(home.as_posix())}"


class Sources(dict[str, Source]):
    """The user's modules, by name."""

    def __init__(self) -> None:
        self._homes: dict[tuple[Path, str], Path] = {}

    def read_homes(self, gin_file: Path) -> None:
        """Takes note of the lines of `home_comment` in a file."""
        folder = gin_file.parent.absolute()
        for module, home in _HOME.findall(gin_file.read_text("utf-8", errors="replace")):
            self._homes[folder, module] = (folder / urllib.parse.unquote(home)).resolve()

    def collect(self, module: str, beside: Path) -> None:
        """Adds a module if it is the user's, with its packages and all that it imports of theirs.

        It is looked for in the folder `beside`, and then where Python would look.
        """
        if module in self or not module or module.partition(".")[0] == "lipschitz":
            return
        if path := _file_of(module, beside):
            self.add_file(module, beside, path)
        elif (folder := libraries.folder_of(module)) and (path := _file_of(module, folder)):
            self.add_file(module, folder, path)

    def add_file(self, module: str, folder: Path, path: Path) -> None:
        """Adds the module in a file below `folder`, and all that it imports of the user's."""
        try:
            with tokenize.open(path) as file:
                text = file.read()
            self._add(module, folder, path, text)
        except (SyntaxError, ValueError, ImportError) as error:
            raise from_user_code(error, f"Reading {path}") from None
        self.collect_imports(module)

    def add_text(self, module: str, folder: Path, text: str) -> None:
        """Adds a module that has no file, as if it lay in `folder`."""
        self._add(module, folder, folder / f"{module}.py", text)

    def collect_imports(self, module: str) -> None:
        """Adds all that a module imports of the user's."""
        for name in sorted(self[module].imports):
            self.collect(name, self[module].folder)

    def closure(self, modules: Iterable[str]) -> dict[str, Source]:
        """Returns those of some modules that are the user's, with all that they import."""
        found: dict[str, Source] = {}
        waiting = list(modules)
        while waiting:
            name = waiting.pop()
            if name in self and name not in found:
                found[name] = self[name]
                waiting += found[name].imports
        return dict(sorted(found.items()))

    def modules_at(self, paths: Iterable[Path]) -> set[str]:
        """Returns the modules whose files are among some paths."""
        wanted = {path.resolve() for path in paths if path.suffix == ".py"}
        return {name for name, source in self.items() if source.file.resolve() in wanted}

    def has_part_of(self, module: str) -> bool:
        """Whether a module belongs to a package of the user's."""
        top = module.partition(".")[0]
        return any(name.partition(".")[0] == top for name in self)

    def _add(self, module: str, folder: Path, path: Path, text: str) -> None:
        parent = module.rpartition(".")[0]
        package = module if path.name == "__init__.py" else parent
        self[module] = Source(
            folder=folder,
            home=self._homes.get((folder, module), folder),
            path=path.relative_to(folder).as_posix(),
            package=package,
            text=text,
            imports=frozenset({parent, *imports_in(ast.parse(text, path), package)} - {""}),
        )


def imports_in(tree: ast.AST, package: str) -> Iterator[str]:
    """Yields every module that the import statements in some code may mean."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def _file_of(module: str, folder: Path) -> Path | None:
    stem = folder.joinpath(*module.split("."))
    return next((x for x in (stem / "__init__.py", stem.with_suffix(".py")) if x.is_file()), None)
