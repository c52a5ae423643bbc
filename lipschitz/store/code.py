"""The part of the user's code that can decide a result, and the hash that names a run.

Comments, docstrings and layout are left out. So are metrics and what only they use, unless they
are asked for, so that a metric can be added beside a constraint without training anything again.
Statements are connected by bare names, which errs on the side of counting too much.
"""

import ast
import copy
import functools
import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

_DEFINITIONS = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def short_hash(content: Mapping[str, Any]) -> str:
    """Returns ten hexadecimal digits."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:10]


def parse(text: str) -> ast.Module:
    """Parses a module, and drops its docstrings."""
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, (ast.Module, *_DEFINITIONS)) and ast.get_docstring(node) is not None:
            del node.body[0]
    return tree


def normalised(text: str) -> str:
    """Returns a whole module without its comments, docstrings and layout."""
    return ast.unparse(parse(text))


def code_in_use(texts: Mapping[str, str], names: Collection[str]) -> dict[str, str]:
    """Returns, for each module, the statements that act on import or that `names` lead to.

    Args:
        texts: The source of each module, by its path.
        names: The classes and functions that the settings refer to.
    """
    modules = {path: _statements(text) for path, text in texts.items()}
    statements = [statement for body in modules.values() for statement in body]
    of_metrics = _reached(_metrics(statements), statements)
    roots = [
        statement
        for statement in statements
        if _defines(statement) & set(names) or (_acts(statement) and statement not in of_metrics)
    ]
    used = _reached(roots, statements)
    kept = {path: [ast.unparse(x) for x in body if x in used] for path, body in modules.items()}
    return {path: "\n".join(lines) for path, lines in kept.items() if lines}


@functools.lru_cache(maxsize=256)
def statements_in_use(
    texts: tuple[tuple[str, str], ...], names: frozenset[str], whole: frozenset[str]
) -> dict[str, list[ast.stmt]]:
    """Returns, for each module, the statements that can run for the sake of `names`.

    Unlike `code_in_use`, it leaves out the configurables that `names` do not lead to.

    Args:
        texts: The name and the source of each module.
        names: The classes and functions that the settings refer to.
        whole: The modules of which anything may be used.
    """
    modules = {module: _statements(text) for module, text in texts}
    statements = [statement for body in modules.values() for statement in body]
    of_metrics = _reached(_metrics(statements), statements, _assigns)
    roots = [statement for module in whole for statement in modules[module]]
    for statement in statements:
        acts = _acts(statement) and not _is_configurable(statement) and statement not in of_metrics
        if acts or _defines(statement) & names:
            roots.append(statement)
    used = _reached(roots, statements, _assigns)
    return {module: [x for x in body if x in used] for module, body in modules.items()}


def spans(statement: ast.stmt, line: int) -> bool:
    """Whether a line is one of a statement's."""
    first = min(x.lineno for x in (statement, *getattr(statement, "decorator_list", ())))
    return first <= line <= (statement.end_lineno or first)


def keeps_results(statement: ast.stmt) -> bool:
    """Whether a definition may keep what it computed for one caller, and give it to the next."""
    for node in ast.walk(statement):
        match node:
            case ast.Global() | ast.Nonlocal() | ast.Attribute(attr="setdefault" | "append"):
                return True
            case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
                return True
    return bool(getattr(statement, "decorator_list", ())) and not _is_configurable(statement)


def _is_configurable(statement: ast.stmt) -> bool:
    decorators = getattr(statement, "decorator_list", ())
    return any({"gin", "configurable"} & _mentions(decorator) for decorator in decorators)


def _statements(text: str) -> list[ast.stmt]:
    """Returns a module's top-level statements, with one for each distinct imported name."""
    statements: dict[object, ast.stmt] = {}
    for node in parse(text).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                single = copy.copy(node)
                single.names = [alias]
                statements.setdefault(ast.unparse(single), single)
        else:
            statements[node] = node
    return list(statements.values())


def _metrics(statements: list[ast.stmt]) -> list[ast.stmt]:
    bases = {"Metric"}
    found: list[ast.stmt] = []
    for node in statements:
        if isinstance(node, ast.ClassDef) and any(bases & _mentions(x) for x in node.bases):
            bases.add(node.name)
            found.append(node)
    return found


def _acts(statement: ast.stmt) -> bool:
    """Whether running a statement may do more than to define a name."""
    if isinstance(statement, _DEFINITIONS):
        return bool(statement.decorator_list)
    calls = any(isinstance(node, ast.Call) for node in ast.walk(statement))
    return calls or not _defines(statement)


def _defines(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.ClassDef(name=name) | ast.FunctionDef(name=name):
            return {name}
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return {name}
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]) if alias.name != "*":
            return {alias.asname or alias.name.partition(".")[0]}
    return set()


def _mentions(tree: ast.AST) -> set[str]:
    """Returns the names, attributes and imported names in some code, and its strings too."""
    fields = ("id", "attr", "name", "value")
    found = (getattr(node, field, None) for node in ast.walk(tree) for field in fields)
    return {word for word in found if isinstance(word, str)}


def _assigns(statement: ast.stmt) -> set[str]:
    """Like `_defines`, but it also knows `with open(...) as file: NAME = ...`."""
    if isinstance(statement, ast.With) and all(map(_defines, statement.body)):
        return set().union(*map(_defines, statement.body))
    return _defines(statement)


def _reached(
    start: Iterable[ast.stmt],
    statements: list[ast.stmt],
    defines: Callable[[ast.stmt], set[str]] = _defines,
) -> set[ast.stmt]:
    reached: set[ast.stmt] = set()
    new = set(start)
    while new:
        reached |= new
        words = set().union(*map(_mentions, new))
        new = {x for x in statements if x not in reached and defines(x) & words}
    return reached
