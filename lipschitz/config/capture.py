"""Turns a class or a function from a script or a notebook's cell into a module of its own.

From there on it is a plugin like any other: its source counts in a run's identity, is sent to the
workers, and is stored with the study. Each gets its own module, so that defining or changing one
leaves the runs of the others valid.
"""

import ast
import inspect
import linecache
import re
import symtable
import sys
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

import lipschitz
from lipschitz.config import catalogue
from lipschitz.config.syntax import Binding, owner, references, render
from lipschitz.errors import InputError

MAIN = "__main__"
_MOST_VALUES = 100_000  # of an array that such code uses


class Captured:
    """The modules that were made for one experiment.

    Attributes:
        texts: By the module's name.
        imports: The importable modules whose configurables were given as objects.
        folder: Where the script lies, or else the working folder.
    """

    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        self.imports: list[str] = []
        self.folder = Path(getattr(sys.modules[MAIN], "__file__", None) or "cell").absolute().parent

    def name_of(self, code: Any) -> str:
        """Returns the name by which gin will know a class or a function."""
        if code in catalogue.SHIPPED.values():
            return f"lipschitz.{code.__name__}"
        registered = catalogue.registered_name(code)
        if registered and code.__module__ != MAIN and "<locals>" not in code.__qualname__:
            self.imports.append(code.__module__)
            return registered
        return f"{self._add(code)}.{code.__name__}"

    def add_mentioned(self, bindings: Iterable[Binding]) -> None:
        """Adds the configurables of the script or the notebook that some bindings name."""
        words = set()
        for binding in bindings:
            grids = binding.value if isinstance(binding.value, list) else [binding.value]
            keys = [key for grid in grids if isinstance(grid, dict) for key in map(str, grid)]
            names = [*references(binding.value), *map(owner, [binding.key, *keys])]
            words |= {name.rpartition("/")[2].removeprefix(f"{MAIN}.") for name in names}
        for name, code in catalogue.registered_in(MAIN).items():
            if name in words:
                self._add(code)

    def _add(self, code: Any) -> str:
        module = f"main_{code.__name__}"
        if module not in self.texts:
            self.texts[module] = ""  # two classes may use each other
            self.texts[module] = _Module(self, code).text()
        return module


class _Module:
    """Gathers a definition, and all that it uses of the namespace around it."""

    def __init__(self, captured: Captured, code: Any) -> None:
        self._captured, self._code = captured, code
        self._imports: dict[str, None] = {}
        self._statements: list[str] = []
        self._names = {code.__name__}

    def text(self) -> str:
        self._define(self._code)
        if not re.search(r"^@.*(configurable|register)", self._statements[-1], re.MULTILINE):
            self._imports["import gin"] = None
            self._statements[-1] = f"@gin.configurable\n{self._statements[-1]}"
        return "\n\n\n".join(["\n".join(sorted(self._imports)), *self._statements]) + "\n"

    def _define(self, code: Any) -> None:
        source, around = _source(code), _namespace(code)
        tree = ast.parse(source)
        for name in _free_names(source):
            if name in around and name not in self._names:
                self._names.add(name)
                self._provide(name, around[name], tree)
        self._statements.append(source)

    def _provide(self, name: str, value: Any, user: ast.AST) -> None:
        """Gives the module a global of this name and value."""
        is_code = inspect.isclass(value) or inspect.isfunction(value)
        if isinstance(value, ModuleType):
            self._import(f"import {value.__name__}", value.__name__, name)
            if value.__name__ == name:  # it may stand for `import package.module`
                dotted = (ast.unparse(x) for x in ast.walk(user) if isinstance(x, ast.Attribute))
                self._imports |= {f"import {x}": None for x in dotted if _is_submodule(x, name)}
        elif is_code and value.__module__ == self._code.__module__:
            if catalogue.registered_name(value):
                module = self._captured.name_of(value).rpartition(".")[0]
                self._import(f"from {module} import {value.__name__}", value.__name__, name)
            else:
                self._names.add(value.__name__)
                self._define(value)
                self._statements += [f"{name} = {value.__name__}"] * (name != value.__name__)
        elif home := _home(value):
            self._import(f"from {home} import {value.__name__}", value.__name__, name)
        else:
            self._statements.append(f"{name} = {self._literal(name, value)}")

    def _import(self, line: str, imported: str, name: str) -> None:
        self._imports[line if imported == name else f"{line} as {name}"] = None

    def _literal(self, name: str, value: Any) -> str:
        if isinstance(value, np.ndarray | np.generic) and value.size <= _MOST_VALUES:
            self._imports["import numpy"] = None
            return f"numpy.array({self._literal(name, value.tolist())}, {value.dtype.name!r})[()]"
        try:
            ast.literal_eval(text := render(value))
            return text
        except (ValueError, SyntaxError):
            raise InputError(
                f"{self._code.__name__} uses {name}, a {type(value).__name__}, which cannot be "
                "stored as source code. Make it inside the class or the function, or move both "
                "into a .py file and import that in the gin file."
            ) from None


def _is_submodule(dotted: str, package: str) -> bool:
    module = sys.modules.get(dotted)
    return dotted.startswith(f"{package}.") and getattr(module, "__name__", None) == dotted


def _home(value: Any) -> str | None:
    """Returns the shortest module that has a value under its own name."""
    name, module = getattr(value, "__name__", None), getattr(value, "__module__", None) or ""
    if name in lipschitz.__all__ and getattr(lipschitz, name) is value:
        return "lipschitz"
    parts = module.split(".")
    homes = (".".join(parts[:length]) for length in range(1, len(parts) + 1))
    return next((x for x in homes if getattr(sys.modules.get(x), str(name), None) is value), None)


def _functions(code: Any) -> list[FunctionType]:
    """Returns a function, or the methods that a class's own body defines."""
    members = vars(code).values() if inspect.isclass(code) else [code]
    unwrapped = (inspect.unwrap(getattr(member, "fget", member)) for member in members)
    functions = filter(inspect.isfunction, unwrapped)
    return [x for x in functions if code.__name__ in x.__code__.co_qualname.split(".")]


def _namespace(code: Any) -> dict[str, Any]:
    """Returns the globals around a definition, and the locals that it has closed over."""
    names = dict(vars(sys.modules[code.__module__]))
    for function in _functions(code):
        names |= {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
    return names


def _source(code: Any) -> str:
    """Returns the text of a definition. Python cannot find that of a class in a notebook."""
    places = [(x.__code__.co_filename, x.__code__.co_firstlineno) for x in _functions(code)]
    script = getattr(sys.modules[code.__module__], "__file__", None)
    for file, line in places or [
        (x, 0) for x in ([script] if script else [*linecache.cache][::-1])
    ]:
        lines = linecache.getlines(file)
        for node in reversed(list(_definitions("".join(lines), code.__name__))):
            first = min(part.lineno for part in (node, *node.decorator_list))
            if not line or first <= line <= (node.end_lineno or first):
                return textwrap.dedent("".join(lines[first - 1 : node.end_lineno])).rstrip()
    raise InputError(
        f"Python has not kept the source of {code.__name__}, which a study must store. Define it "
        "with `class` or `def`, in a script, a notebook or a .py file."
    )


def _definitions(text: str, name: str) -> Iterator[ast.ClassDef | ast.FunctionDef]:
    if name in text:
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name == name:
                yield node


def _free_names(source: str) -> list[str]:
    """Returns the global names that some code reads."""
    found, tables = set(), [symtable.symtable(source, "<source>", "exec")]
    while tables:
        table = tables.pop()
        found |= {x.get_name() for x in table.get_symbols() if x.is_global() and x.is_referenced()}
        tables += table.get_children()
    return sorted(found)
