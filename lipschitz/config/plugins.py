"""Imports the user's modules, from beside the gin file that names them."""

import ast
import dataclasses
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import sys
import tokenize
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import ModuleType

import gin

from lipschitz.config.syntax import Import
from lipschitz.errors import from_user_code, suggestion

# Every local module that this process has imported, so that a later experiment starts afresh.
_imported: set[str] = set()


@dataclasses.dataclass(frozen=True)
class Source:
    """A local module: the gin file's folder, its path below that, its text, and its imports."""

    folder: Path
    path: str
    text: str
    imports: frozenset[str]

    @property
    def code(self) -> str:
        """The module without its comments, docstrings and layout."""
        return self.code_of(self.text)

    @staticmethod
    def code_of(text: str) -> str:
        """Returns the `code` of a module with this text."""
        tree = ast.parse(text)
        for node in ast.walk(tree):
            scopes = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
            if isinstance(node, scopes) and ast.get_docstring(node) is not None:
                del node.body[0]
        return ast.unparse(tree)


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports modules from the text that was read at the start, which a run's identity covers.

    So an edit during a study reaches none of its runs, and a cluster's workers need no copy.
    """

    def __init__(self, sources: dict[str, Source]) -> None:
        self._sources = sources

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if source := self._sources.get(name):
            path = source.folder / source.path
            below = [str(path.parent)] if path.name == "__init__.py" else None
            return importlib.util.spec_from_file_location(
                name, path, loader=self, submodule_search_locations=below
            )
        if any(other.startswith(f"{name}.") for other in self._sources):  # with no __init__.py
            return importlib.machinery.ModuleSpec(name, None, is_package=True)
        return None

    def exec_module(self, module: ModuleType) -> None:
        text = self._sources[module.__name__].text
        exec(compile(text, str(module.__file__), "exec", dont_inherit=True), vars(module))


@dataclasses.dataclass(frozen=True)
class Plugins:
    """An experiment's import lines, and the local modules that they reach, by name."""

    imports: tuple[Import, ...]
    sources: dict[str, Source]

    @classmethod
    def find(cls, imports: Sequence[Import]) -> "Plugins":
        """Reads the local modules, without running them."""
        sources: dict[str, Source] = {}
        for line in imports:
            _collect(line.module, line.origin.folder, sources)
        return cls(tuple(imports), sources)

    @property
    def strangers(self) -> set[str]:
        """The local modules of other experiments that this process has read."""
        return _imported - self.sources.keys()

    def load(self) -> None:
        """Runs the imports. Local modules are run anew, so an edit always takes effect."""
        for name in _imported:
            sys.modules.pop(name, None)
        _imported.update(self.sources)
        others = [finder for finder in sys.meta_path if not isinstance(finder, _Importer)]
        sys.meta_path[:] = [_Importer(self.sources), *others]
        importlib.invalidate_caches()
        for line in self.imports:
            self._load(line)

    def used_by(self, modules: Iterable[str]) -> dict[str, Source]:
        """Returns those of `modules` that are local, and the local modules that they import."""
        used, waiting = {}, list(modules)
        while waiting:
            if (name := waiting.pop()) in self.sources and name not in used:
                used[name] = self.sources[name]
                waiting += used[name].imports
        return dict(sorted(used.items()))

    def _load(self, line: Import) -> None:
        folder, top = line.origin.folder, line.module.partition(".")[0]
        if line.module in self.sources:
            loaded = getattr(sys.modules.get(top), "__file__", None)
            if top in sys.builtin_module_names or (loaded and folder not in Path(loaded).parents):
                raise line.origin.error(f"Another module is called {top}. Rename your file.")
            sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
        try:
            with gin.config.interactive_mode(), gin.unlock_config():
                importlib.import_module(line.module)
        except Exception as error:
            if isinstance(error, ModuleNotFoundError) and error.name in (top, line.module):
                fix = suggestion(line.module, (path.stem for path in folder.glob("*.py")))
                raise line.origin.error(
                    f"There is no {line.module}.py beside this file, and no such package is "
                    f"installed. {fix}"
                ) from None
            raise line.origin.error(from_user_code(error, f"Importing {line.module}")) from None


def _collect(module: str, folder: Path, sources: dict[str, Source]) -> None:
    """Adds `module` if it lies in `folder`, with its packages and all that it imports there."""
    if module in sources or not module or module.partition(".")[0] == "lipschitz":
        return
    stem = folder.joinpath(*module.split("."))
    path = next((p for p in (stem / "__init__.py", stem.with_suffix(".py")) if p.is_file()), None)
    if path is None:
        return
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    try:
        with tokenize.open(path) as file:
            text = file.read()
        imports = {module.rpartition(".")[0], *_imports(ast.parse(text, path), package)}
    except (SyntaxError, ValueError, ImportError) as error:
        raise from_user_code(error, f"Reading {path}") from None
    sources[module] = Source(folder, path.relative_to(folder).as_posix(), text, frozenset(imports))
    for name in sorted(imports):
        _collect(name, folder, sources)


def _imports(tree: ast.Module, package: str) -> Iterable[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
