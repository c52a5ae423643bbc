"""Imports the user's modules, from beside the gin file that names them or from Python's path."""

import contextlib
import copy
import dataclasses
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from lipschitz.config import catalogue, libraries
from lipschitz.config.capture import MAIN, Captured
from lipschitz.config.run_settings import own_names
from lipschitz.config.sources import Sources
from lipschitz.config.syntax import Import, Origin
from lipschitz.config.watching import Seen, Site, Watcher, announcing_imports
from lipschitz.errors import from_user_code, suggestion


@dataclasses.dataclass(frozen=True, eq=False)
class Plugins:
    """The user's code in an experiment.

    Attributes:
        imports: The experiment's import lines.
        sources: The user's modules that those reach. Any that the code imports later are added.
        seen: What the code has read so far.
        captured: The modules that were made from a script or a notebook, and have no file.
    """

    imports: tuple[Import, ...]
    sources: Sources
    seen: Seen = dataclasses.field(default_factory=Seen)
    captured: tuple[str, ...] = ()

    @classmethod
    def find(cls, imports: Sequence[Import], captured: Captured) -> "Plugins":
        """Reads the user's modules, without running them, and adds those that were captured."""
        sources = Sources()
        for path in {line.origin.path for line in imports if line.origin.path}:
            sources.read_homes(path)
        for line in imports:
            sources.collect(line.module, line.folder)
        for module, text in captured.texts.items():
            sources.add_text(module, captured.folder, text)
        for module in captured.imports:
            sources.collect(module, captured.folder)
        for module in captured.texts:
            sources.collect_imports(module)
        modules = dict.fromkeys([*captured.imports, *captured.texts])
        more = (Import(x, Origin(captured.folder / f"{x}.py", 1, "")) for x in modules)
        return cls((*imports, *more), sources, captured=tuple(captured.texts))

    def install(self) -> contextlib.ExitStack:
        """Runs the imports, with the user's modules as they were read, and watches that code.

        Returns:
            A context manager. It takes the user's modules out of Python and gin again, and puts
            back any of the same names that were there before.
        """
        for line in self.imports:
            self._require_free_name(line)
        folders = dict.fromkeys(str(source.folder) for source in self.sources.values())
        with contextlib.ExitStack() as undo:
            undo.enter_context(_first_in(_installed, [self]))
            importer = _Importer(self)
            undo.callback(importer.put_back)
            importer.set_aside()
            undo.enter_context(_first_in(sys.meta_path, [importer]))
            undo.enter_context(_first_in(sys.path, folders))
            if self.imports:
                undo.enter_context(importer.watcher.watching())
                undo.enter_context(announcing_imports(importer.announce))
            importlib.invalidate_caches()
            for line in self.imports:
                _import(line)
            return undo.pop_all()

    def copy(self) -> "Plugins":
        """Returns what is known now, which the code's later doings leave as it is."""
        return dataclasses.replace(self, sources=copy.copy(self.sources), seen=self.seen.copy())

    def add(self, other: "Plugins") -> None:
        """Adds what another process has seen of the same code."""
        self.sources.update(other.sources | self.sources)
        self.seen.add(other.seen)

    def modules_of(self, values: Mapping[str, Any]) -> list[str]:
        """Returns the modules that some settings refer to.

        Training also has those that are imported only for what that does, such as to register a
        Keras layer.
        """
        modules = [catalogue.target(name).__module__ for name in own_names(values)]
        if "Training.constraint" in values:
            modules += [line.module for line in self.imports if self._only_acts(line.module)]
        return modules

    def captured_texts(self) -> dict[str, str]:
        """Returns the text of each of `captured`, by the path that its file would have."""
        return {self.sources[name].path: self.sources[name].text for name in self.captured}

    def texts(self, values: Mapping[str, Any] | None = None) -> dict[str, str]:
        """Returns the text by path of all the user's modules, or of those that settings import."""
        sources = self.sources if values is None else self.sources.closure(self.modules_of(values))
        return {source.path: source.text for source in sources.values()}

    def _only_acts(self, module: str) -> bool:
        if module not in self.sources:
            return False
        own = self.sources.closure([module])
        others = (source for name, source in self.sources.items() if name not in own)
        is_a_part = any(module in source.imports for source in others)
        return not is_a_part and not any(map(catalogue.registered_in, own))

    def _require_free_name(self, line: Import) -> None:
        top = line.module.partition(".")[0]
        loaded = getattr(sys.modules.get(top), "__file__", None)
        taken = top in sys.builtin_module_names or (loaded and libraries.holds(loaded))
        if line.module in self.sources and taken:
            raise line.origin.error(f"Another module is called {top}. Rename your file.")


_installed: list[Plugins] = []


def installed() -> Plugins:
    """Returns the plugins that this process has imported, with all that it has seen of them."""
    return _installed[0] if _installed else Plugins((), Sources())


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports the user's modules from the text that was first read, which a run's identity covers.

    So an edit during a study reaches none of its runs, and a cluster's workers need no copy.
    """

    def __init__(self, plugins: Plugins) -> None:
        self._sources = plugins.sources
        modules = {line.module.partition(".")[0] for line in plugins.imports}
        installed = (x for x in modules if not self._sources.has_part_of(x))
        self._installed = {module for module in installed if not libraries.is_ours(module)}
        self._by_file: dict[str, str] = {}
        self._names: set[str] = set()
        self._earlier_modules: dict[str, ModuleType] = {}
        self._earlier_registrations = catalogue.replace_registrations({MAIN}, {})
        self.watcher = Watcher(plugins.seen, self._module_of, self._adopt)

    def set_aside(self) -> None:
        """Takes out of Python and gin what they already have under the names of the sources."""
        names = {name for module in self._sources for name in (module, *_packages_of(module))}
        new = names - self._names
        self._names |= new
        self._earlier_modules |= _replace_modules(new, {})
        self._earlier_registrations |= catalogue.replace_registrations(new, {})
        self._by_file |= {str(source.file): name for name, source in self._sources.items()}

    def put_back(self) -> None:
        """Undoes that."""
        _replace_modules(self._names, self._earlier_modules)
        catalogue.replace_registrations({*self._names, MAIN}, self._earlier_registrations)

    def announce(self, name: str) -> None:
        """Takes up a module that the user's code is about to import with importlib."""
        if sites := self.watcher.sites():
            self._collect(name, sites[-1])
            self.watcher.imported(name, sites)

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if name not in self._names and (sites := self.watcher.sites()):
            # The code may have extended the search path, or have called `__import__`.
            self._collect(name, sites[-1])
            importer = self._sources.get(sites[-1].module)
            if name in self._sources and importer and name not in importer.imports:
                self.watcher.imported(name, sites)
        if source := self._sources.get(name):
            below = [str(source.file.parent)] if source.file.name == "__init__.py" else None
            return importlib.util.spec_from_file_location(
                name, source.file, loader=self, submodule_search_locations=below
            )
        if any(other.startswith(f"{name}.") for other in self._sources):  # with no __init__.py
            return importlib.machinery.ModuleSpec(name, None, is_package=True)
        return None

    def exec_module(self, module: ModuleType) -> None:
        text = self._sources[module.__name__].text
        exec(compile(text, str(module.__file__), "exec", dont_inherit=True), vars(module))

    def _collect(self, name: str, site: Site) -> None:
        if importer := self._sources.get(site.module):
            with self.watcher.paused():
                self._sources.collect(name, importer.folder)
            self.set_aside()

    def _adopt(self, path: Path, site: Site) -> None:
        """Adds a file that the code runs by its path, if it lies below the code's own folder."""
        runner = self._sources.get(site.module)
        if runner and path.resolve().is_relative_to(runner.home.resolve()):
            below = path.resolve().relative_to(runner.home.resolve())
            name = ".".join(below.with_suffix("").parts).removesuffix(".__init__")
            self._by_file[str(path)] = name
            if name not in self._sources:
                self._sources.add_file(name, runner.home, runner.home / below)
                self._names.add(name)  # The module that is being run must stay where it is.
                self.set_aside()

    def _module_of(self, frame: FrameType) -> str | None:
        if module := self._by_file.get(frame.f_code.co_filename):
            return module
        top = str(frame.f_globals.get("__name__")).partition(".")[0]
        return top if top in self._installed else None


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
            fix = suggestion(line.module, (path.stem for path in line.folder.glob("*.py")))
            place = "beside this file" if line.folder == line.origin.folder else f"in {line.folder}"
            raise line.origin.error(
                f"There is no {line.module}.py {place}, and no such package is installed. {fix}"
            ) from None
        raise line.origin.error(from_user_code(error, f"Importing {line.module}")) from error
