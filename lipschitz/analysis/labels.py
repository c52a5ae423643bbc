"""What a study's arms and conditions are called, in all that is found and drawn."""

import dataclasses
from typing import Any

from lipschitz.store.results import Results
from lipschitz.text import assignments, short


class ArmName(str):
    """An arm's label, which knows the arm's own name.

    Attributes:
        scope: That name, from which its colour follows.
    """

    scope: str


def arm_names(results: Results) -> dict[str, ArmName]:
    """Returns what each arm is called, by its scope. Labels that clash get the scope added."""
    arms, names = results.manifest.arms, {}
    labels = [" ".join((arm.label or arm.name).split()) for arm in arms]
    for arm, label in zip(arms, labels, strict=True):
        names[arm.name] = ArmName(label if labels.count(label) == 1 else f"{label} ({arm.name})")
        names[arm.name].scope = arm.name
    return names


def labelled(results: Results) -> Results:
    """Returns the same results, with each arm under its label."""
    manifest, names = results.manifest, {k: str(x) for k, x in arm_names(results).items()}
    if all(scope == label for scope, label in names.items()):
        return results
    renamed = dataclasses.replace(
        manifest,
        arms=[dataclasses.replace(arm, name=names[arm.name]) for arm in manifest.arms],
        runs=[dataclasses.replace(run, arm=names[run.arm]) for run in manifest.runs],
        focus=manifest.focus and names[manifest.focus],
    )
    return Results(results.path, renamed, results.dropped)


def briefs(points: dict[str, dict[str, Any]]) -> dict[str, str]:
    """Names sets of values in the fewest words that tell them apart."""
    shared = {
        key: {k: v for k, v in point.items() if "/" not in k} for key, point in points.items()
    }
    for names in (
        {key: brief(values) for key, values in shared.items()},
        {key: assignments(values) for key, values in points.items()},
    ):
        if len(set(names.values())) == len(names):
            return names
    return {key: key for key in points}


def brief(values: dict[str, Any]) -> str:
    """Returns "GradientPenalty, weight 10": a class by its name, and a value after its own."""
    return ", ".join(
        value
        if isinstance(value, str) and value[:1].isupper() and value != "None"
        else f"{key.rpartition('.')[2].replace('_', ' ')} {short(value)}"
        for key, value in values.items()
    )
