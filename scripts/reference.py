"""Writes docs/reference/ from the code's own signatures and docstrings: make reference."""

import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import docstring_parser
import typer

import lipschitz
from lipschitz import runtime

runtime.import_tensorflow()

from lipschitz.cli.app import app  # noqa: E402
from lipschitz.config import catalogue  # noqa: E402
from lipschitz.config.syntax import render  # noqa: E402
from lipschitz.discovery import classes_in  # noqa: E402
from lipschitz.evaluation.scorer import Scorer  # noqa: E402
from lipschitz.measures import Measure  # noqa: E402
from lipschitz.reporting import glossary  # noqa: E402

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "reference"
_NOTICE = "<!-- `make reference` writes this page from the code. Change the code instead. -->"
_OF_THE_MANUAL = {
    "experiment": "One gin file, which says what to compare and how.",
    "block": "A small shipped gin file to include, with one constraint, data set or design.",
    "binding": "A line of gin that gives a setting its value, as in `Training.steps = 100`.",
    "sweep": "The values over which an arm is tuned, within each condition.",
    "trial": "One set of a sweep's values, trained and scored on the validation split.",
    "rung": "One of the lengths at which successive halving stops the poorer trials.",
    "run": "One training: one arm, condition, trial and seed.",
    "compared run": "A run with a test seed and an arm's final settings. Its phase is `confirm`.",
    "lead": "How much better one arm scores than another, in the mean over their shared seeds.",
    "focus": "The arm under study, which is compared with each of the others.",
    "doubt": "A reason not to take a report's answer as it stands.",
    "study": "All the runs of an experiment, in one folder.",
    "critic gap": "The mean score of real examples, less that of generated ones.",
}


def pages() -> dict[str, str]:
    """Returns each page's text, by its file's name."""
    parts = {
        "commands.md": _commands(),
        "settings.md": _settings(),
        "python.md": _python(),
        "columns.md": _columns(),
        "glossary.md": _glossary(),
    }
    return {name: "\n\n".join([_NOTICE, *paragraphs]) + "\n" for name, paragraphs in parts.items()}


def _commands() -> Iterator[str]:
    yield "# Commands"
    yield "`lipschitz COMMAND --help` says the same, and `lipschitz --version` gives the version."
    yield "[Experiments](../experiments.md#exit-codes) has the exit codes."
    for name, command in typer.main.get_command(app).commands.items():
        yield f"## {name}"
        yield _line(command.help)
        if rows := [(_spelling(x), _line(x.help or "")) for x in command.params]:
            yield _table(["Argument", "Meaning"], rows)


def _spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return f"`{parameter.metavar or parameter.name.upper()}`"
    value = "" if parameter.is_flag else f" {parameter.metavar or parameter.name.upper()}"
    return ", ".join(f"`{option}{value}`" for option in parameter.opts)


def _settings() -> Iterator[str]:
    yield "# Settings"
    yield "These are all the names that [a gin file](../experiments.md) can bind."
    for name, kind in catalogue.SHIPPED.items():
        yield f"## {name}"
        yield _line(inspect.getdoc(kind).partition("\n\n")[0])
        meanings = _meanings(kind)
        rows = []
        for parameter, spec in catalogue.parameters(name).items():
            if parameter not in meanings:
                raise SystemExit(f"The docstring of {name} does not explain {parameter}.")
            has_default = spec.default is not catalogue.NO_DEFAULT
            default = f"`{render(spec.default)}`" if has_default else ""
            meaning = f"{meanings[parameter]} {_choices(spec.annotation)}".strip()
            rows.append((f"`{name}.{parameter}`", default, meaning))
        if rows:
            yield _table(["Setting", "Default", "Meaning"], rows)


def _meanings(kind: type) -> dict[str, str]:
    """Returns what a class, or one that it derives from, says of each argument or attribute."""
    meanings = {}
    for ancestor in reversed(kind.__mro__[:-1]):
        parsed = docstring_parser.parse(ancestor.__doc__ or "", docstring_parser.Style.GOOGLE)
        meanings |= {x.arg_name: _line(x.description or "") for x in parsed.params}
    return meanings


def _choices(annotation: Any) -> str:
    kinds = tuple(x for x in get_args(annotation) or [annotation] if inspect.isclass(x))
    ours = tuple(x for x in kinds if x.__module__.startswith("lipschitz."))
    names = [name for name, kind in catalogue.SHIPPED.items() if issubclass(kind, ours)]
    links = ", ".join(f"[{name}](#{name.lower()})" for name in names)
    return f"Shipped: {links}." if names else ""


def _python() -> Iterator[str]:
    yield "# Python names"
    yield "[Scripts and notebooks](../python.md) shows them in use, and lists what a study offers."
    for name in sorted(lipschitz.__all__, key=str.lower):
        public = getattr(lipschitz, name)
        yield f"## {name}"
        yield from _documented(public, f"lipschitz.{name}")
        if name in ("Constraint", "Augmentation", "Step", "GeneratorStep"):
            rows = [
                (f"`{member}{_arguments(value)}`", _line(inspect.getdoc(value)))
                for member, value in vars(public).items()
                if inspect.isfunction(value) or isinstance(value, property)
                if member == "__call__" or not member.startswith("_")
            ]
            yield _table(["Member", "Meaning"], rows)


def _documented(public: Any, name: str) -> Iterator[str]:
    parsed = docstring_parser.parse(inspect.getdoc(public), docstring_parser.Style.GOOGLE)
    yield f"`{name}{_arguments(public)}`"
    for text in filter(None, [parsed.short_description, parsed.long_description]):
        yield text.replace("*", r"\*")
    if rows := [(f"`{x.arg_name}`", _line(x.description or "")) for x in parsed.params]:
        yield _table(["Name", "Meaning"], rows)
    if parsed.returns:
        yield f"Returns: {_line(parsed.returns.description or '')}"
    for example in parsed.examples:
        yield f"```pycon\n{example.description}\n```"


def _arguments(function: Any) -> str:
    """Returns a signature with no annotations, or nothing for what a user never calls."""
    if isinstance(function, property) or getattr(function, "_is_protocol", False):
        return ""
    if inspect.isclass(function) and issubclass(function, Exception):
        return ""
    parameters = inspect.signature(function).parameters.values()
    bare = [x.replace(annotation=x.empty) for x in parameters if x.name != "self"]
    return str(inspect.Signature(bare))


def _columns() -> Iterator[str]:
    yield "# Columns"
    yield (
        "These measures are columns of `results.csv`, where they apply to the data. A column that "
        "ends in `_floor` is what real data scores. [Measures](../measures.md) has the methods, "
        "and [The study folder](../study-format.md) the other columns."
    )
    scorers = classes_in("lipschitz.evaluation.scorers", Scorer)
    measures = {x.name: x for scorer in scorers for x in scorer.measures}
    rows = [(f"`{x.name}`", x.label, _use(x), x.meaning) for _, x in sorted(measures.items())]
    yield _table(["Column", "In reports", "Use", "Meaning"], rows)


def _use(measure: Measure) -> str:
    if not measure.ranks:
        return "a diagnostic"
    return "ranks, lower is better" if measure.lower_is_better else "ranks, higher is better"


def _glossary() -> Iterator[str]:
    yield "# Glossary"
    terms = glossary.all_terms() | _OF_THE_MANUAL
    yield _table(["Term", "Meaning"], sorted(terms.items(), key=lambda term: term[0].lower()))


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(
        f"| {' | '.join(x.replace('|', '&#124;') for x in cells)} |" for cells in lines
    )


def _line(text: str) -> str:
    return re.sub(r"\s+", " ", text).strip().replace(" * ", r" \* ")


if __name__ == "__main__":
    for name, text in pages().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
