"""What `compare` was asked for, as an experiment whose sizes are still open."""

import contextlib
import dataclasses
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from lipschitz.commands.compare import data as data_module
from lipschitz.commands.compare.arms import Arm
from lipschitz.commands.compare.data import Data
from lipschitz.config import python_bindings, replay, syntax
from lipschitz.config.capture import Captured
from lipschitz.config.experiment import Experiment, read_experiment
from lipschitz.config.python_bindings import Bindings
from lipschitz.config.run_settings import Datasets
from lipschitz.config.syntax import Binding, owner, render
from lipschitz.errors import InputError
from lipschitz.store.code import short_hash

_HEADING = """\
# `lipschitz compare` wrote this. It is an ordinary experiment: change it as you like, and go on
# with `lipschitz run` and this file. What is here overrides the shipped files that it includes."""
_SEARCH_COMMENT = """\
# Each arm tries as many settings of its own range and of both learning rates, and poor trials
# stop early. The best is trained again on fresh seeds, and only those runs are compared."""
_SEARCH = {"Sweep.auto": True, "Sweep.halving": 3, "Study.tuning_seeds": 1}
_NOT_FOR_BINDING = {
    "FileData.path": "its first argument",
    "Training.data": "its first argument",
    "Study.arms": "--arms and --with",
    "Study.budget": "--time",
    "Sweep.auto": "each constraint's ranges",
}


@dataclasses.dataclass(frozen=True)
class Draft:
    """An experiment that has been read and checked, and is not written yet.

    Attributes:
        text: Its gin file, to lie in the study's folder, without the lines that size it.
        modules: The source of classes from a script or a notebook, by the file to lie beside it.
        own_arms: Those whose constraints are the user's.
    """

    experiment: Experiment
    text: str
    modules: dict[str, str]
    own_arms: list[str]


@contextlib.contextmanager
def drafted(data: Data, arms: Sequence[Arm], bindings: Bindings, folder: Path) -> Iterator[Draft]:
    """Loads the data, chooses the design for it, and reads all that the user has asked for."""
    given = [bindings] if isinstance(bindings, str | dict) else list(bindings)
    lines = python_bindings.as_lines(given, Captured())
    _require_none_of_ours(lines)
    datasets = _loaded(data, lines)
    (dataset,) = datasets.values()
    blocks = [arm.block for arm in arms if not arm.is_own]
    bound = {line.key for line in syntax.read(None, lines) if isinstance(line, Binding)}
    design = data_module.design_for(dataset, may_tune_augmentation="Training.augment" not in bound)
    blocks += [*data.blocks, design]

    own = [arm.name for arm in arms if arm.is_own]
    title = f"Which constraint suits {dataset.name}?"
    focus = []
    if len(own) == 1:
        title = f"Is {own[0]} better on {dataset.name}?"
        focus = [f"Study.focus = {own[0]!r}"]
    study = [f"Study.title = {title!r}", f"Study.arms = {[arm.name for arm in arms]}", *focus]
    of_arms = [binding for arm in arms for binding in arm.bindings]
    with _read(blocks, _assignments(_SEARCH), [*data.lines, *study, *of_arms], given) as experiment:
        experiment.datasets.update(datasets)
        modules = experiment.plugins.captured_texts()
        yield Draft(experiment, _text(experiment, blocks, folder), modules, own)


def _require_none_of_ours(lines: Sequence[str]) -> None:
    for line in syntax.read(None, lines):
        if isinstance(line, Binding) and line.key in _NOT_FOR_BINDING:
            raise line.origin.error(
                f"`compare` takes {line.key} from {_NOT_FOR_BINDING[line.key]}. To bind it, edit "
                "the experiment.gin that `compare` writes, and give that to `lipschitz run`."
            )


def _loaded(data: Data, lines: Sequence[str]) -> Datasets:
    """Loads the data as the user's bindings have it read. The others may need its design."""
    of_data = [
        line for line in lines if owner(line.partition("=")[0].strip()) in data_module.SOURCES
    ]
    blocks = ["constraints/gp.gin", *data.blocks]
    with _read(blocks, ["Study.arms = ['gp']"], data.lines, of_data) as experiment:
        experiment.load_data()
        return experiment.datasets


@contextlib.contextmanager
def _read(
    blocks: Sequence[str], in_file: Sequence[str], ours: Sequence, theirs: Sequence
) -> Iterator[Experiment]:
    """Reads some blocks and lines, and then our bindings and the user's.

    An error does not name a line of ours, which the user has never seen.
    """
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "experiment.gin")
        path.write_text("\n".join([*_includes(blocks), *in_file]), encoding="utf-8")
        places = [re.escape(f"-b {x}") for x in python_bindings.as_lines(ours, Captured())]
        places.append(rf"{re.escape(str(path))}(:\d+)?")
        try:
            with read_experiment(path, [*ours, *theirs]) as experiment:
                yield experiment
        except InputError as error:
            message = re.sub(f"^({'|'.join(places)}): ", "", str(error))
            raise InputError(message, error.setting) from error


def _text(experiment: Experiment, blocks: list[str], folder: Path) -> str:
    """Returns the draft as one file. Of two bindings of a setting, it has the one that holds."""
    given = [binding for binding in experiment.bindings if binding.origin.is_on_command_line]
    includes = _includes(blocks)
    includes += [x.origin.includes[-1].text for x in given if x.origin.in_shipped_block]
    given = [binding for binding in given if not binding.origin.in_shipped_block]

    shared = {binding.key: binding.value for binding in given if not binding.scope}
    scoped = [
        f"{binding.scope}/{line}"
        for binding in given
        if binding.scope
        for line in replay.lines(experiment, {binding.key: binding.value}, folder)
    ]
    search = {key: value for key, value in _SEARCH.items() if key not in shared}
    paragraphs = [
        [_HEADING, *_imports(experiment, folder), *dict.fromkeys(includes)],
        [*replay.lines(experiment, shared, folder), *scoped],
        [_SEARCH_COMMENT, *_assignments(search)],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs) + "\n"


def _imports(experiment: Experiment, folder: Path) -> list[str]:
    """Returns the import lines, and a hash by which a change of the user's code is seen."""
    plugins = experiment.plugins
    lines = []
    for module in dict.fromkeys(line.module for line in plugins.imports):
        source = plugins.sources.get(module)
        if source and source.path not in plugins.captured_texts():
            lines.append(syntax.import_line(module, replay.relative_path(source.folder, folder)))
        else:
            lines.append(f"import {module}")
    if plugins.sources:
        lines.append(f"# That code was checked and timed in version {short_hash(plugins.texts())}.")
    return lines


def _includes(blocks: Sequence[str]) -> list[str]:
    return [f"include {block!r}" for block in blocks]


def _assignments(values: dict) -> list[str]:
    return [f"{key} = {render(value)}" for key, value in values.items()]
