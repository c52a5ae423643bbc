"""Imports the user's modules, from beside the gin file that names them."""

import ast
import contextlib
import dataclasses
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import itertools
import sys
import tokenize
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from lipschitz.config import catalogue
from lipschitz.config.capture import MAIN, Captured
from lipschitz.config.run_settings import own_names
from lipschitz.config.syntax import Import, Origin
from lipschitz.errors import from_user_code, suggestion


@dataclasses.dataclass(frozen=True)
class Source:
    """A local module: the gin file's folder, its path below that, its text, and its imports."""

    folder: Path
    path: str
    text: str
    imports: frozenset[str]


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
    def find(cls, imports: Sequence[Import], captured: Captured) -> "Plugins":
        """Reads the local modules, without running them, and adds those that were captured."""
        sources: dict[str, Source] = {}
        for line in imports:
            _collect(line.module, line.origin.folder, sources)
        for module, text in captured.texts.items():
            imported = frozenset(_imports(ast.parse(text), ""))
            sources[module] = Source(captured.folder, f"{module}.py", text, imported)
        for module in [*captured.imports, *(x for m in captured.texts for x in sources[m].imports)]:
            _collect(module, captured.folder, sources)
        modules = dict.fromkeys([*captured.imports, *captured.texts])
        more = (Import(x, Origin(captured.folder / f"{x}.py", 1, "")) for x in modules)
        return cls((*imports, *more), sources)

    def install(self) -> contextlib.ExitStack:
        """Runs the imports, with the local modules as they were read.

        Returns:
            A context manager. It takes the local modules out of Python and gin again, and puts
            back any of the same names that were there before.
        """
        names = {name for module in self.sources for name in (module, *_packages_of(module))}
        folders = dict.fromkeys(str(source.folder) for source in self.sources.values())
        for line in self.imports:
            self._require_free_name(line)
        with contextlib.ExitStack() as undo:
            undo.callback(_replace_modules, names, _replace_modules(names, {}))
            registered = catalogue.replace_registrations({*names, MAIN}, {})
            undo.callback(catalogue.replace_registrations, {*names, MAIN}, registered)
            for place, entries in ((sys.meta_path, [_Importer(self.sources)]), (sys.path, folders)):
                undo.enter_context(_first_in(place, entries))
            importlib.invalidate_caches()
            for line in self.imports:
                _import(line)
            return undo.pop_all()

    def used_by(self, values: Mapping[str, Any]) -> dict[str, Source]:
        """Returns the local modules that some settings use, with all that those import."""
        used, waiting = {}, [catalogue.target(name).__module__ for name in own_names(values)]
        while waiting:
            if (name := waiting.pop()) in self.sources and name not in used:
                used[name] = self.sources[name]
                waiting += used[name].imports
        return dict(sorted(used.items()))

    def texts(self, values: Mapping[str, Any] | None = None) -> dict[str, str]:
        """Returns the text by path of every local module, or of those that some settings use."""
        sources = self.sources if values is None else self.used_by(values)
        return {source.path: source.text for source in sources.values()}

    def _require_free_name(self, line: Import) -> None:
        top = line.module.partition(".")[0]
        loaded = getattr(sys.modules.get(top), "__file__", None)
        elsewhere = loaded and line.origin.folder not in Path(loaded).parents
        if line.module in self.sources and (top in sys.builtin_module_names or elsewhere):
            raise line.origin.error(f"Another module is called {top}. Rename your file.")


def _packages_of(module: str) -> list[str]:
    """Returns ["a", "a.b"] for "a.b.c"."""
    return list(itertools.accumulate(module.split(".")[:-1], "{}.{}".format))


def _replace_modules(names: set[str], modules: dict[str, ModuleType]) -> dict[str, ModuleType]:
    before = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    sys.modules.update(modules)
    return before


@contextlib.contextmanager
def _first_in(place: list, entries: Iterable) -> Iterator[None]:
    place[:0] = entries
    try:
        yield
    finally:
        for entry in entries:
            place.remove(entry)


def _import(line: Import) -> None:
    try:
        catalogue.import_module(line.module)
    except (Exception, SystemExit) as error:
        wanted = (line.module, *_packages_of(line.module))
        if isinstance(error, ModuleNotFoundError) and error.name in wanted:
            fix = suggestion(line.module, (path.stem for path in line.origin.folder.glob("*.py")))
            raise line.origin.error(
                f"There is no {line.module}.py beside this file, and no such package is "
                f"installed. {fix}"
            ) from None
        raise line.origin.error(from_user_code(error, f"Importing {line.module}")) from error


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
