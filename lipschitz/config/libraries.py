"""Tells the user's own modules from installed packages, and those from what lipschitz runs on.

The standard library, lipschitz and all that it depends on never count in a run's identity, so an
upgrade of NumPy leaves stored runs valid.
"""

import functools
import importlib.metadata
import re
import site
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

_PLACES: tuple[str | Path, ...] = (
    *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
    *site.getsitepackages(),
    site.getusersitepackages(),
    Path(__file__).parents[1],
    # These describe the machine, which does not count either.
    *("/proc", "/sys", "/etc"),
)
_FOLDERS = tuple({Path(place).resolve() for place in _PLACES})


@functools.lru_cache(maxsize=4096)
def holds(file: str | Path) -> bool:
    """Whether a file belongs to Python, to lipschitz or to an installed package."""
    path = Path(file).resolve()
    return "site-packages" in path.parts or any(map(path.is_relative_to, _FOLDERS))


def is_ours(module: str) -> bool:
    """Whether a module is of the standard library, of lipschitz or of one of its dependencies."""
    top = module.partition(".")[0]
    if top == "lipschitz" or top in sys.stdlib_module_names:
        return True
    return not _ours().isdisjoint(_distributions(top))


def folder_of(module: str) -> Path | None:
    """Returns the folder in which Python finds a module of the user's, without importing it.

    That is a folder of PYTHONPATH, or the source of an editable install.
    """
    top = module.partition(".")[0]
    if is_ours(top):
        return None
    for finder in sys.meta_path:
        if spec := finder.find_spec(top, None):
            places = spec.submodule_search_locations or [spec.origin or ""]
            folders = (Path(place).absolute().parent for place in places if place)
            return next((x for x in folders if x.is_dir() and not _is_installed(top, x)), None)
    return None


def _is_installed(top: str, folder: Path) -> bool:
    """`pip install --target` can make any folder a place for packages."""
    return holds(folder) or bool(_distributions(top) and any(folder.glob("*.dist-info")))


def versions(modules: Iterable[str]) -> dict[str, str]:
    """Returns the versions of the packages that hold some modules, and of what those require."""
    tops = {module.partition(".")[0] for module in modules if not is_ours(module)}
    names = _with_requirements(name for top in tops for name in _distributions(top))
    return {name: importlib.metadata.version(name) for name in sorted(names - _ours())}


def _distributions(top: str) -> list[str]:
    return [_normalised(name) for name in _by_module(tuple(sys.path)).get(top, []) if name]


@functools.lru_cache(maxsize=8)
def _by_module(search_path: tuple[str, ...]) -> dict[str, list[str]]:
    """Reading every package's list of files is slow, so it is done once for a search path."""
    return dict(importlib.metadata.packages_distributions())


@functools.cache
def _ours() -> set[str]:
    direct = importlib.metadata.requires("lipschitz") or []  # with those of its extras
    return {"lipschitz"} | _with_requirements(map(_normalised, direct))


def _with_requirements(names: Iterable[str]) -> set[str]:
    """Returns those of some packages that are installed, and all that they need."""
    found: set[str] = set()
    waiting = list(names)
    while waiting:
        name = waiting.pop()
        if name in found:
            continue
        try:
            requirements = importlib.metadata.requires(name) or []
        except importlib.metadata.PackageNotFoundError:
            continue
        found.add(name)
        waiting += [_normalised(x) for x in requirements if "extra" not in x.partition(";")[2]]
    return found


def _normalised(requirement: str) -> str:
    """Returns "gin-config" for "Gin_Config>=0.5"."""
    name = re.split(r"[^\w.-]", requirement, maxsplit=1)[0]
    return re.sub(r"[-_.]+", "-", name).lower()
