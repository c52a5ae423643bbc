"""Several studies, seen as one.

Runs that were scored on the same examples, under the same condition, are compared with each other
seed by seed, whichever study holds them. Other data, or another split, makes another condition.
"""

import collections
import dataclasses
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from lipschitz.errors import InputError
from lipschitz.measures import DEFAULT_MEASURE
from lipschitz.store.manifest import Arm, Manifest, PlannedRun
from lipschitz.store.report_folder import ReportFolder
from lipschitz.store.results import Results
from lipschitz.store.run import Run
from lipschitz.text import listing


@dataclasses.dataclass
class _Cell:
    """An arm's runs in one condition of one study.

    Attributes:
        name: The study's.
        settings: What decides the results of its confirming runs, as gin text by binding.
        scored_on: What those were scored on; "" if none has begun.
    """

    study: Results
    name: str
    arm: Arm
    label: str
    runs: list[Run]

    def __post_init__(self) -> None:
        self.settings: dict[str, str] = {}
        self.scored_on = ""
        for run in self.runs:
            if run.planned.phase == "confirm" and run.scorings:
                self.settings, self.scored_on = run.deciding_settings, run.problem
                break


def combine(studies: Sequence[Results], out: Path) -> Results:
    """Makes the folder `out`, and returns results whose runs are named relative to it."""
    select_by = _shared_measure(studies)
    ReportFolder(out, inputs=[path for study in studies for path in study.inputs()])
    out.mkdir(parents=True, exist_ok=True)
    out, names = out.resolve(), _names(studies)
    cells = [cell for x, name in zip(studies, names, strict=True) for cell in _cells(x, name)]
    groups: dict[tuple[str, str], list[_Cell]] = collections.defaultdict(list)
    for cell in cells:
        groups[cell.label, cell.scored_on].append(cell)

    conditions: dict[str, dict[str, Any]] = {}
    arms: dict[str, Arm] = {}
    runs: dict[tuple, PlannedRun] = {}
    baselines: dict[str, list[str]] = {}
    for (label, _), group in groups.items():
        values = dict(group[0].study.manifest.conditions[label])
        if sum(label == other[0] for other in groups) > 1:
            values["study"] = listing(dict.fromkeys(cell.name for cell in group))
            label = ", ".join(filter(None, [label, f"study={values['study']}"]))
        conditions[label] = values
        folders = [
            _relative(cell.study.path / folder, out)
            for cell in group
            for folder in cell.study.manifest.baselines.get(cell.label, [])
        ]
        if folders:
            baselines[label] = list(dict.fromkeys(folders))
        for cell in group:
            arm = _arm(cell, group)
            arms.setdefault(arm.name, arm)
            for stored in cell.runs:
                run = stored.planned
                path = _relative(cell.study.path / run.run, out)
                setting = repr(run.swept) if run.phase == "tune" else ""
                key = label, arm.name, run.phase, run.seed, setting
                if key not in runs or stored.has_ended:
                    runs[key] = dataclasses.replace(run, run=path, arm=arm.name, condition=label)
    manifests = [study.manifest for study in studies]
    title = _agreed(x.title for x in manifests)  # the parts of one study have the same
    descriptions = [*(x.description for x in manifests), f"This report joins {listing(names)}."]
    manifest = Manifest(
        name=out.name,
        title=title or f"{listing(names)}, together",
        description=" ".join(dict.fromkeys(filter(None, descriptions))) if title else "",
        arms=list(arms.values()),
        conditions=conditions,
        select_by=select_by,
        settings="\n".join(f"# {n}\n{x.settings}" for n, x in zip(names, manifests, strict=True)),
        faults={name: text for manifest in manifests for name, text in manifest.faults.items()},
        runs=list(runs.values()),
        complete=all(manifest.complete for manifest in manifests),
        threshold=_agreed(x.threshold if x.select_by == select_by else None for x in manifests),
        margin=_agreed(x.margin if x.select_by == select_by else None for x in manifests),
        focus=focus if (focus := _agreed(x.focus for x in manifests if x.focus)) in arms else None,
        show_real=all(manifest.show_real for manifest in manifests),
        tuned_for=_agreed(x.tuned_for for x in manifests),
        baselines=baselines,
    )
    return Results(out, manifest, sum(study.dropped for study in studies))


def _relative(path: Path, out: Path) -> str:
    return Path(os.path.relpath(path.resolve(), out)).as_posix()


def _agreed(values: Iterable[Any]) -> Any:
    """Returns the value that all studies give, or None."""
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


def _shared_measure(studies: Sequence[Results]) -> str:
    """Returns the measure that ranks the studies together, if they can be."""
    if len({study.path.resolve() for study in studies}) < len(studies):
        raise InputError("A study is named twice. Name each folder once.")
    names = {study.manifest.select_by for study in studies}
    shared = {x for x in names if all(x in study.results for study in studies)}
    if names == shared == {"w1", DEFAULT_MEASURE}:  # one distance, with its bias and without
        return DEFAULT_MEASURE
    if len(names) > 1 and len(shared) == 1:  # some study has not been scored by the others
        return shared.pop()
    if len(names) > 1:
        measures = listing(f"{x.path.name} by {x.manifest.select_by}" for x in studies)
        raise InputError(
            f"The studies rank by different measures: {measures}. Report on each alone, or run "
            "them again with one Study.select_by, which reuses their runs."
        )
    return names.pop()


def _names(studies: Sequence[Results]) -> list[str]:
    names = [study.path.resolve().name for study in studies]
    return [f"{x} {n}" if names.count(x) > 1 else x for n, x in enumerate(names, 1)]


def _cells(study: Results, name: str) -> list[_Cell]:
    runs = collections.defaultdict(list)
    for run in study.runs.values():
        runs[run.planned.condition, run.planned.arm].append(run)
    arms = {arm.name: arm for arm in study.manifest.arms}
    cells = [_Cell(study, name, arms[arm], label, own) for (label, arm), own in runs.items()]
    for cell in cells:  # one that has not begun goes with the others of its condition
        known = (x.scored_on for x in [cell, *cells] if x.label == cell.label and x.scored_on)
        cell.scored_on = next(known, "")
    return cells


def _arm(cell: _Cell, group: list[_Cell]) -> Arm:
    """Returns a cell's arm, renamed if a namesake differs, with all that sets it apart."""
    namesakes = [other for other in group if other.arm.name == cell.arm.name]
    confusing = any(_content(other) != _content(cell) for other in namesakes)
    differences = {
        key: value.strip("'").removeprefix("@").removesuffix("()")
        for key, value in cell.settings.items()
        if key not in cell.arm.constraint
        and not any(key in run.planned.swept for run in cell.runs)
        and any(_differs(x.settings, key, value) for x in group if x.study is not cell.study)
    }
    suffix = f" ({cell.name})" if confusing else ""
    return dataclasses.replace(
        cell.arm,
        name=cell.arm.name + suffix,
        label=cell.arm.label and cell.arm.label + suffix,
        differences=differences | cell.arm.differences,
    )


def _differs(settings: dict[str, str], key: str, value: str) -> bool:
    """A key that is missing has its neutral value, unless its whole configurable is not in use."""
    in_use = any(other.startswith(key.rpartition(".")[0] + ".") for other in settings)
    return in_use and settings.get(key) != value


def _content(cell: _Cell) -> object:
    """Returns what makes two arms of one name the same arm."""
    return cell.settings, cell.runs[0].folder.sources()
