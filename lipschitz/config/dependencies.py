"""What the user's code for some settings depends on: modules, files and installed packages."""

import ast
import dataclasses
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from lipschitz.config import catalogue, libraries
from lipschitz.config.plugins import Plugins
from lipschitz.config.run_settings import own_names
from lipschitz.config.sources import Source, imports_in
from lipschitz.config.syntax import leaves
from lipschitz.config.watching import Read, Site
from lipschitz.errors import ChangedFileError
from lipschitz.store import code


@dataclasses.dataclass(frozen=True, kw_only=True)
class Dependencies:
    """What some settings' code has been seen to depend on.

    Attributes:
        sources: All the user's modules that it uses, by name.
        loaded: Those of them that it imports by a computed name, with what they import.
        files: The digests of the files that it has read, apart from those that the settings name.
        data: The files that a DataSource of the user's has loaded.
        packages: The versions of the installed packages that it imports.
    """

    sources: dict[str, Source]
    loaded: dict[str, Source]
    files: dict[Path, list[str]]
    data: set[Path]
    packages: dict[str, str]

    @property
    def texts(self) -> dict[str, str]:
        """The source to save, by path."""
        return {source.path: source.text for source in self.sources.values()}

    def content(self) -> dict[str, Any]:
        """Returns what a hash needs beside `code_in_use`. For most code, that is nothing."""
        content = {
            "loaded": {x.path: code.normalised(x.text) for x in self.loaded.values()},
            "files": sorted((path.name, digests) for path, digests in self.files.items()),
            "packages": self.packages,
        }
        return {name: part for name, part in content.items() if part}


def dependencies(plugins: Plugins, values: Mapping[str, Any]) -> Dependencies:
    """Returns what the user's code that some settings refer to depends on.

    Raises:
        ChangedFileError: If it has read one file twice, and found two contents.
    """
    seen = plugins.seen.copy()
    candidates = [read for read in seen.reads if _is_named_alike(read, values)]
    computed: set[str] = set()
    while True:
        use = _Use(plugins, values, computed)
        reads = [read for read in candidates if use.has_made(read)]
        modules = {read.module for read in reads if read.module}
        modules |= plugins.sources.modules_at(read.path for read in reads if read.path)
        if modules <= computed:
            break
        computed |= modules

    named = [leaf.resolve() for leaf in leaves(dict(values)) if isinstance(leaf, Path)]
    files: dict[Path, list[str]] = {}
    data = set()
    for read in reads:
        path = read.path
        if path is None or path in seen.written or any(map(path.resolve().is_relative_to, named)):
            continue
        if not read.digests:
            data.add(path)
        elif files.setdefault(path, list(read.digests)) != list(read.digests):
            raise ChangedFileError.of(path)
    installed = [x for x in use.imports() | computed if not plugins.sources.has_part_of(x)]
    return Dependencies(
        sources=use.sources,
        loaded=use.loaded,
        files=dict(sorted(files.items())),
        data=data,
        packages=libraries.versions(installed),
    )


def _is_named_alike(read: Read, values: Mapping[str, Any]) -> bool:
    """Two arms may give one class the names of two files, and each then depends on its own."""
    return all(str(values.get(key, text)) == text for key, text in read.named_by)


class _Use:
    """The statements that some settings can run, if the code imports the modules `computed`."""

    def __init__(self, plugins: Plugins, values: Mapping[str, Any], computed: set[str]) -> None:
        self._all = plugins.sources
        self._roots = plugins.modules_of(values)
        self.loaded = self._all.closure(computed)
        self.sources = self._all.closure([*self._roots, *computed])
        names = {getattr(catalogue.target(name), "__name__", "") for name in own_names(values)}
        texts = tuple((name, source.text) for name, source in self.sources.items())
        self._statements = code.statements_in_use(texts, frozenset(names), frozenset(self.loaded))

    def has_made(self, read: Read) -> bool:
        """Whether they made a read, or may use what a function has kept of it."""
        outermost, *inner = read.sites
        keeping = [site for site in inner if any(map(code.keeps_results, self._at(site)))]
        if outermost.module not in self._all:  # it is of an installed package
            return any(root.partition(".")[0] == outermost.module for root in self._roots)
        return bool(keeping or self._at(outermost))

    def imports(self) -> set[str]:
        """Returns the modules that they import, and those that the settings refer to."""
        found = set(self._roots)
        for module, statements in self._statements.items():
            for statement in statements:
                found.update(imports_in(statement, self._all[module].package))
        return found

    def _at(self, site: Site) -> list[ast.stmt]:
        statements: Iterable[ast.stmt] = self._statements.get(site.module, ())
        return [x for x in statements if code.spans(x, site.line)]
