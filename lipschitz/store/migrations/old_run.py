"""Makes the hashes of a stored run again, from its own gin file and source.

Formats 1 and 2 name a run by a hash, and do not record all that went into it. If the same hash
comes out again, then the files that the run read are still what they were.
"""

import ast
import contextlib
import functools
import importlib.util
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from lipschitz.store import code, files, stored_gin

UNKNOWN = ["unknown"]  # the digests of a file that has changed since the run read it

Settings = dict[str, str]  # gin text by binding

_REFERENCE = re.compile(r"@([\w.]+)")
_SHIPPED_PREFIX = re.compile(r"(?:^|(?<=@))lipschitz\.")


class OldRun:
    """A run's folder in format 1 or 2.

    Attributes:
        settings: Those of its gin file, spelt as the hashes spell them.
        sources: The user's modules, by their paths.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.settings: Settings = {
            _SHIPPED_PREFIX.sub("", key): _SHIPPED_PREFIX.sub("", text)
            for key, text in stored_gin.settings_in(
                files.text_or_nothing(path / "config.gin")
            ).items()
        }
        self.sources = {
            module.relative_to(path).as_posix(): files.text_or_nothing(module)
            for module in path.rglob("*.py")
        }
        self._digests = functools.cache(lambda relative: files.digests(path / relative))

    def part(self, roots: Settings) -> Settings:
        """Returns some settings with those of all that they refer to."""
        found = dict(roots)
        for name in _REFERENCE.findall(" ".join(roots.values())):
            own = {key: x for key, x in self.settings.items() if key.rpartition(".")[0] == name}
            found |= self.part(own)
        return found

    def data_settings(self) -> Settings:
        """Returns the settings of its data."""
        return self.part({"Training.data": self.settings.get("Training.data", "")})

    def by_content(self, settings: Settings) -> Settings:
        """Returns settings with each file's digests for its path, and "file" for the data's."""
        data = self.data_settings()
        return {
            key: stored_gin.with_paths(text, (lambda _: "file") if key in data else self._digests)
            for key, text in settings.items()
        }

    def inputs(self, training: Settings, *, unchanged: bool) -> dict[str, list[str]]:
        """Returns the files that it read, with the digests of those that decide its weights."""
        found: dict[str, list[str]] = {
            path: [] for text in self.settings.values() for path in stored_gin.paths_in(text)
        }
        for key in training.keys() - self.data_settings().keys():
            for path in stored_gin.paths_in(training[key]):
                found[path] = self._digests(path) if unchanged else UNKNOWN
        return found

    def identity(self, training: Settings, varied: Settings, digest: str) -> str:
        """Returns the name that format 2 gives to a training with these settings and this data."""
        content = {
            "revision": 1,
            "seed": self.seed,
            "values": self.by_content(training),
            "distinctions": distinctions(varied, training),
            "data": digest,
            "code": self.code(training),
        }
        return f"{self.arm}-seed{self.seed}-{code.short_hash(content)}"

    @property
    def arm(self) -> str:
        """The arm that its folder's name gives."""
        return self.path.name.partition("-")[0]

    @property
    def seed(self) -> int:
        """The seed that its folder's name gives, or -1."""
        found = re.search(r"-seed(\d+)-", self.path.name)
        return int(found[1]) if found else -1

    def code(self, settings: Settings) -> dict[str, str]:
        """Returns the user's code that some settings use, as format 2 hashes it."""
        names = {key.rpartition(".")[0] for key in settings}
        names |= set(_REFERENCE.findall(" ".join(settings.values())))
        own = [name.rpartition(".") for name in names if "." in name]
        paths = self._imported([module for module, _, _ in own])
        texts = {path: self.sources[path] for path in paths}
        return code.code_in_use(texts, {name for _, _, name in own})

    def _imported(self, modules: list[str]) -> set[str]:
        """Returns the paths of some modules, and of all the user's that they import."""
        paths = {module_name(path): path for path in self.sources}
        found: set[str] = set()
        while modules:
            if (path := paths.get(module := modules.pop())) and path not in found:
                found.add(path)
                modules += [module.rpartition(".")[0], *_imports(path, self.sources[path])]
        return found

    def possibly_varied(self, replicas: int) -> Iterator[Settings]:
        """Yields what the study may have varied for this run, from the likeliest on."""
        keys, name = self._planned()
        varied = {key: self.settings[key] for key in keys if key in self.settings}
        with_paths = {key: x for key, x in self.settings.items() if stored_gin.paths_in(x)}
        extras = [{"replicas": str(replicas)}, {"as": repr(name)}]
        if not keys:  # the plan may have dropped it
            extras += [{key: text} for key, text in with_paths.items()][:4]
        for chosen in subsets(extras):
            yield varied | {key: text for extra in chosen for key, text in extra.items()}

    def _planned(self) -> tuple[list[str], str]:
        """Returns the bindings of its condition and sweep point, and its name in the plan."""
        with contextlib.suppress(OSError, files.DamagedError, KeyError, TypeError):
            plan = self.path.parent.parent / "study.json"
            runs, conditions = _plan(plan, plan.stat().st_mtime_ns)
            run = runs[f"runs/{self.path.name}"]
            scoped = (key.rpartition("/") for key in conditions[run["condition"]])
            keys = [key for scope, _, key in scoped if scope in ("", self.arm)]
            point = ", ".join(
                f"{key}={x:g}" if isinstance(x, float) else f"{key}={x}"
                for key, x in run["swept"].items()
            )
            name = ", ".join(filter(None, [self.arm, run["condition"], point]))
            return [*keys, *run["swept"]], name
        return [], ""


@functools.lru_cache(4)
def _plan(path: Path, modified: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the runs by name, and the conditions. `modified` keeps the cache fresh."""
    content = files.read_json(path)
    return {run["run"]: run for run in content["runs"]}, content["conditions"]


def distinctions(varied: Settings, hashed: Mapping[str, str]) -> Settings:
    """Returns the varied settings that a hash would otherwise miss, with files by their names."""
    return {
        key: stored_gin.with_paths(text, lambda path: Path(path).name)
        for key, text in varied.items()
        if key not in hashed or stored_gin.paths_in(text)
    }


def subsets(items: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
    """Yields every choice among some items, from the smallest on."""
    items = list(items)
    for size in range(len(items) + 1):
        yield from itertools.combinations(items, size)


def module_name(path: str) -> str:
    """Returns "a.b" for "a/b.py" or "a/b/__init__.py"."""
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _imports(path: str, text: str) -> Iterator[str]:
    package = path.rpartition("/")[0].replace("/", ".")
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)
